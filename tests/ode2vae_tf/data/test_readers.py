"""Users' arrays and videos, and how they are split and batched."""

from pathlib import Path

import av
import h5py
import imageio.v3 as iio
import numpy as np
import pytest
import scipy.io
from PIL import Image

from ode2vae_tf import Config, InputError, Sequences, load_dataset, read_sequences
from ode2vae_tf.data import spec, splitting
from ode2vae_tf.data.batches import TrainingBatches
from ode2vae_tf.jobs import from_data
from vae_zoo.core.io import array_files

pytestmark = pytest.mark.usefixtures("in_tmp_path")

VALUES = np.random.default_rng(0).normal(size=(10, 7, 2)).astype(np.float32)
TIMES = np.arange(7.0) ** 2
FRAMES = np.kron(np.eye(12, dtype=np.uint8).reshape(12, 3, 4), np.full((8, 8), 255, np.uint8))


def ramps(*lengths):
    """Each value is its own time."""
    times = [100.0 * row + np.arange(length) for row, length in enumerate(lengths)]
    return Sequences.of_unequal_length([part[:, None] for part in times], times)


def write_video(path, frames):
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate=10)
        stream.height, stream.width = frames.shape[1:3]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def test_every_container_gives_the_same_sequences():
    np.savez("a.npz", observations=VALUES, times=TIMES)
    scipy.io.savemat("a.mat", {"X": VALUES, "t": TIMES})
    with h5py.File("a.H5", "w") as file:
        file["walks/x"], file["walks/Time"] = VALUES, np.tile(TIMES, (10, 1))
    np.save("a.npy", VALUES)
    for name in ("a.npz", "a.mat", "a.H5", "a.npy"):
        data = read_sequences(name)
        np.testing.assert_array_equal(data.observations, VALUES)
        np.testing.assert_array_equal(data.times[3], np.arange(7) if name == "a.npy" else TIMES)


def test_a_missing_axis_is_added_only_where_there_is_no_doubt():
    np.savez("one.npz", observations=VALUES[0], times=TIMES)
    np.savez("scalar.npz", observations=VALUES[..., 0], times=TIMES)
    np.save("doubt.npy", VALUES[..., 0])
    assert read_sequences("one.npz").observations.shape == (1, 7, 2)
    assert read_sequences("scalar.npz").observations.shape == (10, 7, 1)
    with pytest.raises(InputError, match=r"x\[None\] for one sequence"):
        read_sequences("doubt.npy")


@pytest.mark.parametrize("padding", [np.nan, 0, 2])
def test_the_times_of_padding_do_not_matter(padding):
    data = Sequences([[[1], [2], [np.nan]], [[1], [2], [3]]], [[0, 2, padding], [0, 2, 4]])
    assert (data.lengths.tolist(), data.times[0].tolist()) == ([2, 3], [0, 2, 4])
    assert not spec.describe(data, Config()).has_missing


def test_dates_are_times():
    data = Sequences(VALUES[:, :2], np.array(["1970-01-02", "1970-01-04"], "datetime64[D]"))
    assert (data.times[0].tolist(), data.labels.dates) == ([86400, 3 * 86400], True)


def test_a_gif_and_a_folder_give_the_same_frames_in_order():
    iio.imwrite("clip.gif", FRAMES, duration=50, is_batch=True)
    for name, count in (("one", 12), ("two", 9)):
        Path("clips", name).mkdir(parents=True)
        for number in range(count):
            iio.imwrite(f"clips/{name}/frame{number}.png", FRAMES[number])
    gif, folders = read_sequences("clip.gif"), read_sequences("clips")
    np.testing.assert_array_equal(gif.observations, FRAMES[None, ..., None])
    np.testing.assert_allclose(gif.times[0], 0.05 * np.arange(12))
    np.testing.assert_array_equal(folders.observations[0], gif.observations[0])
    assert (folders.names, folders.lengths.tolist()) == (("one", "two"), [12, 9])
    assert spec.describe(folders, Config()).peak == 255
    assert read_sequences("clip.gif", image_size=(16,)).event_shape == (12, 16, 1)


def test_a_video_keeps_its_colour_and_its_clock():
    frames = FRAMES[..., None] * np.array([1, 0, 0], np.uint8)
    write_video("clip.mp4", frames)
    data = read_sequences("clip.mp4")
    assert np.abs(data.observations[0].astype(float) - frames).mean() < 3
    np.testing.assert_allclose(data.times[0], 0.1 * np.arange(12))
    assert read_sequences("clip.mp4", grey=True, image_size=(5, 9)).event_shape == (5, 9, 1)
    Path("cut.mp4").write_bytes(Path("clip.mp4").read_bytes()[:200])
    with pytest.raises(InputError, match=r"cut\.mp4: cannot be read as a GIF or a video"):
        read_sequences("cut.mp4")
    with pytest.raises(InputError, match="more than the limit of 1,048,576 values"):
        read_sequences("clip.mp4", image_size=(2000, 2000))


def test_a_recording_is_split_in_time_and_no_window_crosses_a_border():
    splits = splitting.with_test_windows(splitting.split(ramps(100, 40), Config()), 10)
    batches = TrainingBatches(splits.train, Config(window_length=10, late_starts=True))
    seen = [(batch := batches(step, 10)).observations[batch.mask] for step in range(30)]
    assert set(np.concatenate(seen)) == {*range(70), *range(100, 128)}
    for part, expected in (
        (splits.validation, {*range(70, 85), *range(128, 134)}),
        (splits.test, {*range(85, 100), *range(134, 140)}),
    ):
        present = ~np.isnan(part.observations[..., 0])
        assert (part.length, set(part.times[present])) == (10, expected)
        np.testing.assert_array_equal(part.observations[present, 0], part.times[present])
    with pytest.raises(InputError, match="it has 15 frames, and needs 16"):
        splitting.split(ramps(15), Config())


def test_reversed_windows_keep_their_padding_at_the_end():
    batch = TrainingBatches(ramps(9, 5, 5, 5, 5, 5), Config(augment=("reverse",)))(0, 9)
    mask = batch.mask[..., 0]
    assert mask[:, :5].all()
    assert (np.diff(batch.times) >= 0).all()
    assert (batch.times < 0).any()
    np.testing.assert_array_equal(np.abs(batch.times[mask]), batch.observations[mask, 0])


def test_a_changed_speed_keeps_the_clock():
    config = Config(window_length=10, slow_down=0.2, speed_up=0.1, batch_size=64)
    batch = TrainingBatches(ramps(50, 50), config)(0, 10)
    speeds = np.diff(batch.observations[..., 0]) / np.diff(batch.times)
    assert batch.mask.all()
    assert np.ptp(speeds, axis=1).max() < 1e-4
    assert 0.8 <= speeds.min() < 0.85 < 1.05 < speeds.max() <= 1.1


@pytest.mark.parametrize("name", ["a.npy", "a.h5"])
def test_streamed_batches_equal_those_from_memory(name, monkeypatch):
    np.save("a.npy", VALUES)
    with h5py.File("a.h5", "w") as file:
        file["observations"], file["times"] = VALUES, TIMES + np.arange(10)[:, None]
    config = Config(data=name, window_length=5, batch_size=4)
    whole = load_dataset(config)
    monkeypatch.setattr(array_files, "STREAM_ABOVE_BYTES", 0)
    streamed = load_dataset(config)
    assert whole.stream is None
    for step in range(5):
        np.testing.assert_equal(
            TrainingBatches(streamed.train[:2], config, streamed.stream)(step, 5),
            TrainingBatches(whole.train, config)(step, 5),
        )


@pytest.mark.parametrize("pace", [0.07, 0.3])
def test_defaults_follow_the_pace_of_the_data_and_leave_given_options_alone(pace):
    data = Sequences(50 + 9 * np.sin(pace * np.arange(3000))[None, :, None])
    assert from_data.radians_per_frame(data) == pytest.approx(pace, rel=0.03)
    assert from_data.choose(data, Config())["time_per_frame"] == pytest.approx(pace, rel=0.05)
    given = Config(solver="dopri5").replace(window_length=None)
    assert not {"solver", "window_length"} & from_data.choose(data, given).keys()
    assert from_data.choose(data, Config().settled()) == {}
    assert from_data.radians_per_frame(Sequences(np.ones((1, 9, 2)))) > 0


def test_each_part_of_a_recording_starts_with_an_observation():
    values = np.arange(100.0)[None, :, None]
    values[:, [0, 1, 2, 70, 71, 72]] = np.nan
    splits = splitting.split(Sequences(values), Config())
    assert [part.observations[0, 0, 0] for part in (splits.train, splits.validation)] == [3, 73]


def test_transparency_is_white_and_pixels_that_would_turn_black_are_refused():
    Path("frames").mkdir()
    iio.imwrite("frames/t_0.1.png", np.zeros((4, 4, 4), np.uint8))
    iio.imwrite("frames/t_0.05.png", np.zeros((4, 4), np.uint8))
    assert read_sequences("frames").observations.mean((0, 2, 3, 4)).tolist() == [0, 255]
    Image.fromarray(np.full((4, 4), 0.5, np.float32)).save("frames/t_0.2.tif")
    with pytest.raises(InputError, match="not integers of up to 16 bits"):
        read_sequences("frames")
