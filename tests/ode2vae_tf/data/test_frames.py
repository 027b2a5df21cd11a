"""Frames as cameras, phones and renderers save them."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

import vae_zoo
from ode2vae_tf import InputError, read_sequences
from vae_zoo.core.errors import Notice
from vae_zoo.core.io import images
from vae_zoo.data.catalog import read_examples

pytestmark = pytest.mark.usefixtures("in_tmp_path")

CASES = Path(__file__).absolute().parents[2] / "cases"
NTSC = Fraction(30000, 1001)
# Only the top left corner is white.
CORNER = np.pad(np.full((16, 16), 255, np.uint8), [(0, 16), (0, 32)])


def levels(path, **options):
    return read_sequences(path, **options).observations[:, :, 0, 0, 0].tolist()


def zoo_levels(path, **options):
    return read_examples(Path(path), vae_zoo.Config(**options)).read()[:, 0, 0, 0].tolist()


def test_frames_counted_after_a_dot_are_in_order():
    order = list(range(1, 13))
    assert levels(CASES / "dotframes") == [order]
    assert zoo_levels(CASES / "dotframes") == order


@pytest.mark.parametrize(
    "numbers",
    [
        "0.0 0.05 0.1 0.15 1.0",
        "0.25 0.5 0.75 1 1.25",
        "0.05 0.10 0.2",
        "1.9 1.10 2.1 2.2 10.1",
        "3.7 3.9 3.11 3.13",
        "1.01 1.99 1.100",
        "1.2.9 1.2.10 1.10.1",
    ],
)
def test_digits_after_a_dot_are_decimals_or_counts(numbers):
    names = [f"a/t_{number}_x.png" for number in numbers.split()] + ["b/t_0.05", "b/t_0.1"]
    assert images.in_natural_order(reversed(names)) == names


def test_a_dark_frame_has_the_scale_of_its_folder():
    expected = [(300 + 10_000 * index) // 257 for index in range(6)]
    assert levels(CASES / "u16dark") == [expected]
    assert zoo_levels(CASES / "u16dark") == expected


def test_twelve_bits_have_one_scale_over_all_sequences():
    for name, value in {"a/1": 0, "a/2": 200, "b/1": 2048, "b/2": 4095}.items():
        Path("tiffs", name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((4, 4), value, np.uint16)).save(f"tiffs/{name}.tif")
    with pytest.warns(Notice, match="4095 is white"):
        assert levels("tiffs") == [[0, 12], [127, 255]]


@pytest.mark.parametrize("name", ["clips/a.png", "clips/a.webp"])
def test_an_animation_is_a_sequence(name):
    Path("clips").mkdir()
    first, *rest = (Image.new("L", (4, 4), level) for level in (0, 100, 200))
    first.save(name, save_all=True, append_images=rest, duration=[50, 70, 50], lossless=True)
    assert levels(name) == levels("clips") == [[0, 100, 200]]
    np.testing.assert_allclose(read_sequences(name).times, [[0, 0.05, 0.12]])
    with pytest.raises(InputError, match="it holds several"):
        zoo_levels("clips")


@pytest.mark.parametrize("kind", ["MPO", "JPEG", "PNG", "WEBP", "TIFF"])
def test_a_rotated_photograph_is_upright(kind):
    Path("photos").mkdir()
    image, exif = Image.fromarray(CORNER).convert("RGB"), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    preview = {"save_all": True, "append_images": [image]} if kind == "MPO" else {}
    image.save("photos/a.jpg", kind, exif=exif, **preview)
    found = read_sequences("photos", grey=True).observations[0, 0, ..., 0]
    np.testing.assert_array_equal(found > 127, np.rot90(CORNER, -1) > 127)


def write_video(path, codec, rotation=0, milliseconds=None):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=NTSC)
        stream.height, stream.width = CORNER.shape
        if rotation:
            stream.set_display_rotation(rotation)
        if milliseconds:
            stream.codec_context.time_base = Fraction(1, 1000)
        for index in range(len(milliseconds or range(12))):
            frame = av.VideoFrame.from_ndarray(CORNER, "gray")
            if milliseconds:
                frame.pts, frame.time_base = milliseconds[index], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("turns", [-1, 1, 2])
def test_a_phone_clip_is_upright(turns):
    write_video("a.mp4", "libx264", rotation=90 * turns)
    found = read_sequences("a.mp4", grey=True).observations
    np.testing.assert_array_equal(found[0, 5, ..., 0] > 127, np.rot90(CORNER, turns) > 127)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mkv", "libx264"), ("a.webm", "libvpx"), ("a.avi", "libx264"), ("a.mpg", "mpeg1video")],
)
def test_a_constant_rate_gives_even_times(name, codec):
    data = read_sequences(write_video(name, codec))
    np.testing.assert_allclose(data.times[0], np.arange(12) / float(NTSC), atol=1e-12)


def test_a_variable_rate_keeps_the_stamps():
    stamps = [0, 33, 67, 140, 167, 300]
    data = read_sequences(write_video("a.mkv", "libx264", milliseconds=stamps))
    np.testing.assert_allclose(1000 * data.times[0], stamps)
