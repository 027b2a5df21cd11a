"""Videos and animations are read as a player shows them, at the times that they mean."""

import warnings
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from ode2vae_tf import InputError, read_sequences
from vae_zoo.core.errors import Notice

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path"),
    pytest.mark.filterwarnings("error::vae_zoo.core.errors.Notice"),
]

CASES = Path(__file__).absolute().parents[2] / "cases" / "video"
NOISE = np.random.default_rng(0).integers(0, 256, (60, 32, 48), np.uint8)


def pixels(path):
    return read_sequences(path, grey=True).observations[0, ..., 0]


def write(path, codec, frames=NOISE, kinds=("gray", "yuv420p"), rate=25, stamps=None, **settings):
    """`kinds` are the pixel formats of `frames` and of the file."""
    sound = settings.pop("sound_seconds", 0)
    with av.open(path, "w", options=settings) as container:
        stream = container.add_stream(codec, rate=rate)
        (stream.height, stream.width), stream.pix_fmt = frames.shape[1:3], kinds[1]
        if stamps is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if sound:
            audio = container.add_stream("pcm_s16le", rate=8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), "i2"), layout="mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(audio.encode(silence))
        for index, values in enumerate(frames):
            packets = stream.encode(av.VideoFrame.from_ndarray(values, kinds[0]))
            if stamps is not None:
                packets[0].pts = packets[0].dts = stamps[index]
            container.mux(packets)
        container.mux(stream.encode())
    return path


def animate(path, durations):
    first, *rest = map(Image.fromarray, NOISE[: len(durations)])
    first.save(path, save_all=True, append_images=rest, duration=list(durations), lossless=True)
    return path


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("hflip", lambda base: base[:, :, ::-1]),
        ("vflip", lambda base: base[:, ::-1]),
        ("transpose", lambda base: base.swapaxes(1, 2)),
        ("anti", lambda base: base.swapaxes(1, 2)[:, ::-1, ::-1]),
    ],
)
def test_a_mirrored_clip_is_as_shown(name, shown):
    np.testing.assert_array_equal(pixels(CASES / f"{name}.mp4"), shown(pixels(CASES / "base.mp4")))


def test_wide_pixels_become_square():
    def centre(frames):
        weights = frames.sum(1, dtype=float)
        return weights @ (np.arange(frames.shape[2]) + 0.5) / weights.sum(1)

    with av.open(CASES / "sar.mp4") as container:
        stored = np.array([frame.to_image().convert("L") for frame in container.decode(video=0)])
    wide = pixels(CASES / "sar.mp4")
    assert (stored.shape, wide.shape) == ((60, 48, 64), (60, 48, 85))
    np.testing.assert_allclose(centre(wide), 4 / 3 * centre(stored), rtol=0.01)


def test_transparency_is_white():
    with av.open(CASES / "alpha.mov") as container:
        alpha = [frame.to_ndarray()[..., 3] for frame in container.decode(video=0)]
    np.testing.assert_array_equal(pixels(CASES / "alpha.mov"), 255 - np.array(alpha))


@pytest.mark.parametrize(
    ("name", "codec", "stored"),
    [("a.mov", "qtrle", "argb"), ("a.mkv", "ffv1", "yuva420p"), ("a.webm", "vp9", "yuva420p")],
)
def test_each_codec_has_its_transparency(name, codec, stored):
    frames = np.zeros((3, 32, 48, 4), np.uint8)
    frames[:, :, :16, 3] = 255
    found = pixels(write(name, codec, frames, ("rgba", stored)))
    np.testing.assert_array_equal(found < 128, frames[..., 3] == 255)


def test_deep_clips_share_the_scale_of_their_brightest():
    with pytest.warns(Notice, match="1023 is white"):
        assert np.unique(pixels(CASES / "dark16.mkv")).tolist() == [0, 127, 254]
    Path("clips").mkdir()
    for name, level in {"a": 200, "b": 4095}.items():
        write(f"clips/{name}.mkv", "ffv1", np.full((2, 8, 8), level, "u2"), ("gray16le",) * 2)
    with pytest.warns(Notice, match="4095 is white"):
        assert read_sequences("clips").observations[:, 0, 0, 0, 0].tolist() == [12, 255]


@pytest.mark.parametrize(
    ("name", "count", "rate"),
    [("g30.gif", 60, 30), ("w30.webp", 60, 30), ("ts600.mov", 300, 120000 / 1001)],
)
def test_rounded_stamps_give_the_constant_rate(name, count, rate):
    np.testing.assert_allclose(read_sequences(CASES / name).times[0], np.arange(count) / rate)


@pytest.mark.parametrize(("name", "tick"), [("a.gif", 10), ("a.webp", 1), ("a.png", 1)])
@pytest.mark.parametrize("rate", [12, 24, 60])
def test_an_animation_has_its_rate(name, tick, rate):
    durations = tick * np.diff(np.round(1000 / tick * np.arange(41) / rate)).astype(int)
    found = read_sequences(animate(name, durations.tolist())).times[0]
    np.testing.assert_allclose(found, np.arange(40) / rate)


def test_a_frame_that_stands_for_several_is_repeated():
    stamps = np.round(1000 * np.delete(np.arange(21), [8, 9]) / 30).astype(int)
    found = pixels(animate("a.webp", np.diff(stamps).tolist()))
    np.testing.assert_array_equal(found, NOISE[[*range(8), 7, 7, *range(8, 18)]])


@pytest.mark.parametrize("durations", [[30] * 9, [50, 20, 20, 20, 40, 20], [30] * 9 + [40] * 9])
def test_an_animation_that_is_not_rounded_keeps_its_stamps(durations):
    found = read_sequences(animate("a.gif", durations)).times[0]
    np.testing.assert_allclose(1000 * found, np.cumsum([0, *durations[:-1]]))


def test_a_repeated_stamp_leaves_the_other_times():
    with pytest.warns(Notice, match=r"1 frame\(s\) have no time"):
        found = read_sequences(CASES / "dup.mkv").times[0]
    with av.open(CASES / "dup.mkv") as container:
        expected = [frame.time for frame in container.decode(video=0)]
    expected[10] = 0.33
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(("wrong", "like"), [(3, 2), (3, 4), (7, 6), (0, 1)])
def test_a_frame_with_its_neighbours_stamp_returns_to_its_place(wrong, like):
    stamps = 40 * np.arange(8)
    stamps[wrong] = stamps[like]
    write("a.mkv", "ffv1", NOISE[:8], stamps=stamps.tolist())
    with pytest.warns(Notice, match="no time of their own"):
        np.testing.assert_allclose(read_sequences("a.mkv").times[0], np.arange(8) / 25)


def test_joined_recordings_are_not_shuffled_in_time():
    Path("b.mts").write_bytes(2 * Path(write("a.mts", "mpeg2video")).read_bytes())
    with warnings.catch_warnings(record=True, action="always") as notices:
        np.testing.assert_allclose(np.diff(read_sequences("b.mts").times[0]), 1 / 25)
    assert "no usable times" in str(notices[-1].message)


@pytest.mark.parametrize(("name", "count"), [("half.avi", 146), ("half.mkv", 149)])
def test_half_a_file_is_read_with_a_notice(name, count):
    with pytest.warns(Notice, match=f"cut short, at 4.9.* s of 10. Read {count} frames"):
        assert len(pixels(CASES / name)) == count


def test_a_cut_mp4_is_read_if_its_index_comes_first():
    whole = pixels(write("a.mp4", "mpeg4", movflags="faststart"))
    for name in ("a.mp4", write("b.mp4", "mpeg4")):
        Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size // 2])
    with pytest.warns(Notice, match="cut short"):
        found = pixels("a.mp4")
    assert 5 < len(found) < 40
    np.testing.assert_array_equal(found, whole[: len(found)])
    with pytest.raises(InputError, match="cannot be read as a GIF or a video"):
        pixels("b.mp4")


def test_sound_that_outlasts_the_pictures_is_no_cut():
    assert len(pixels(write("a.mkv", "ffv1", sound_seconds=5))) == 60


def test_a_capture_rate_is_reported():
    with pytest.warns(Notice, match=r"captured at 240 frames a second.* by 0\.125"):
        assert read_sequences(CASES / "slow.mp4").median_gap == pytest.approx(1 / 30)


def test_a_tag_need_not_be_utf8():
    assert len(pixels(CASES / "latin1.avi")) == 60


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.MTS", "libx264"), ("a.wmv", "wmv2"), ("a.3gp", "mpeg4"), ("a.flv", "flv")],
)
def test_the_files_of_camcorders_and_old_phones_are_read(name, codec):
    levels = np.broadcast_to(20 * np.arange(12, dtype=np.uint8)[:, None, None], (12, 32, 48))
    data = read_sequences(write(name, codec, levels.copy()), grey=True)
    np.testing.assert_allclose(data.observations[0, ..., 0], levels, atol=4)
    np.testing.assert_allclose(data.times[0], np.arange(12) / 25)


def test_a_coarse_clock_gives_even_times_and_dropped_frames_do_not():
    coarse = 16 * np.round(np.arange(60) * 100 / 3 / 16).astype(int)
    times = read_sequences(write("webcam.mkv", "ffv1", stamps=coarse.tolist())).times[0]
    np.testing.assert_allclose(times, np.arange(60) / 30, atol=2e-3)
    dropped = 40 * (np.arange(60) + np.arange(60) // 12)
    times = read_sequences(write("dropped.mkv", "ffv1", stamps=dropped.tolist())).times[0]
    np.testing.assert_allclose(times, dropped / 1000)
