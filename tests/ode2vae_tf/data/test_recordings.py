"""Precision, pauses and unequal lengths, up to the batches that training sees."""

import tracemalloc

import numpy as np
import pytest

from ode2vae_tf import Config, InputError, Sequences, Splits
from ode2vae_tf.data import spec, splitting
from ode2vae_tf.data.batches import TrainingBatches
from ode2vae_tf.jobs import from_data
from ode2vae_tf.store import fingerprints
from tests.helpers import ROOT
from vae_zoo.core.errors import Notice

pytestmark = pytest.mark.filterwarnings("error::vae_zoo.core.errors.Notice")

CASES = ROOT / "tests" / "cases"
WAVE = np.sin(0.3 * np.arange(40))


def case(name):
    table = np.loadtxt(CASES / name, delimiter=",", skiprows=1)
    return Sequences.of_unequal_length([table[:, 1:]], [table[:, 0]])


def recording(times):
    return Sequences(np.sin(np.arange(len(times)))[None, :, None], times)


def trials(sizes):
    """Each value is 1000 times its trial, plus its frame."""
    parts = [1000.0 * row + np.arange(size)[:, None] for row, size in enumerate(sizes)]
    return Sequences.of_unequal_length(parts, [0.5 * np.arange(size) for size in sizes])


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (WAVE, np.float32),
        (300 + 10 * WAVE, np.float32),
        (0.5 + 0 * WAVE, np.float32),
        (9.81 + 0 * WAVE, np.float64),
        (1e9 + 10 * WAVE, np.float64),
        (-60.17 + 1e-5 * WAVE, np.float64),
        (10**12 + np.arange(40), np.int64),
    ],
)
def test_float32_serves_unless_it_blurs_a_feature(values, dtype):
    frames = np.stack([values, np.arange(40)], -1)
    ragged = Sequences.of_unequal_length([frames, frames[:9]])
    for data in (Sequences(frames[None]), ragged, ragged[:1, :40]):
        assert data.observations[0, :, 0].tolist() == values.astype(dtype).tolist()


@pytest.mark.parametrize("speed_up", [0.0, 1e-9])
def test_batches_are_centred_before_they_become_float32(speed_up):
    values = np.load(CASES / "offset.npz")["observations"]
    data = Sequences(values)
    found = spec.describe(data, Config())
    batch = TrainingBatches(data, Config(speed_up=speed_up), None, found.centred)(0, 40)
    assert batch.observations.dtype == np.float32
    np.testing.assert_allclose(found.restored(batch.observations), values, rtol=0, atol=1e-5)
    assert spec.measure(data, found, "feature").scale == pytest.approx(values.std())


@pytest.mark.parametrize("value", [0.1, 3.3, 9.81, 1.9073486328125e-06])
def test_a_constant_is_recorded_exactly_and_leaves_the_pace_alone(value):
    data = Sequences(np.stack([WAVE, np.full(40, value)], -1)[None])
    found = spec.describe(data, Config())
    assert found.constants == ((1, value),)
    assert spec.measure(data, found, "feature").scale[1] == 1
    assert from_data.radians_per_frame(data) == pytest.approx(0.3, rel=0.05)


def test_rounding_is_no_motion_but_a_small_signal_is():
    data = Sequences(
        np.stack([50 * WAVE, 1e-5 + 1e-14 * WAVE, 1e-14 * WAVE, 60 + 1e-7 * WAVE], -1)[None]
    )
    assert [index for index, _ in spec.describe(data, Config()).constants] == [1]


@pytest.mark.parametrize(("name", "end"), [("long_gap", 2020.0), ("overnight_gap", 50020.0)])
def test_training_is_cut_at_a_pause_after_the_split(name, end):
    with pytest.warns(Notice, match=f"training part is split .* from 19.9 to {end}"):
        splits = splitting.split(case(f"{name}.csv"), Config())
    parts = splits.train, splits.validation, splits.test
    assert [part.lengths.tolist() for part in parts] == [[200, 80], [60], [60]]
    assert not spec.describe(splits.train, Config()).irregular
    batches = TrainingBatches(splits.train, Config(window_length=20, late_starts=True))
    assert max(np.diff(batches(step, 20).times).max() for step in range(9)) == pytest.approx(0.1)


def test_a_scrap_between_pauses_is_left_out():
    times = np.concatenate([np.arange(50), [500, 501], 1000 + np.arange(48)])
    with pytest.warns(Notice, match="2 long pause.*leaves out 2 frame"):
        assert splitting.split(recording(times), Config()).train.lengths.tolist() == [50, 18]


@pytest.mark.parametrize(
    "gaps",
    [
        np.random.default_rng(0).exponential(1, 100_000),
        np.tile([1, 1, 1, 1, 3], 100),
        np.tile([1, 1, 500], 100),
    ],
    ids=["poisson", "weekdays", "bursts"],
)
def test_naturally_uneven_times_have_no_pause(gaps):
    assert len(splitting.split(recording(gaps.cumsum()), Config()).train) == 1


def test_pixels_stay_pixels_when_a_pause_cuts_them():
    frames = np.arange(160, dtype=np.uint8).reshape(1, 40, 2, 2, 1)
    with pytest.warns(Notice):
        train = splitting.split(Sequences(frames, np.r_[:10, 900:930]), Config()).train
    assert spec.describe(train, Config()).peak == 255


def test_unequal_sequences_still_read_and_write_as_padded_arrays():
    data = trials([2, 4])
    np.testing.assert_array_equal(data[:1].observations[..., 0], [[0, 1, np.nan, np.nan]])
    np.testing.assert_array_equal(data.times, [[0, 0.5, 1, 1.5]] * 2)
    data.observations[1, 0] = 7
    assert data.frames.ravel().tolist() == [0, 1, 7, 1001, 1002, 1003]


def test_memory_follows_the_rows():
    config = Config(window_length=20, late_starts=True)
    tracemalloc.start()
    try:
        data = trials([5] * 5000 + [20_000])
        splits = splitting.prepared(Splits(data, data[4000:], data[:9]), config)
        from_data.choose(data, config)
        spec.measure(data, spec.describe(data, config), "feature")
        fingerprints.of(splits, "")
        splitting.windows(splits.validation, 20)
        batch = TrainingBatches(splits.train, config)(0, 20)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6  # Padded, the values alone take 400 MB.
    assert (np.diff(batch.observations[..., 0])[batch.mask[:, 1:, 0]] == 1).all()
    assert set(batch.mask.sum((1, 2))) <= {4, 5, 20}


def test_short_sequences_are_dropped_and_refused_only_if_none_is_left():
    with pytest.warns(Notice, match="Left out 2 of 5 sequences as too short: '0', '3'"):
        splits = splitting.split(trials([1, 6, 6, 3, 6]), Config())
    parts = splits.train, splits.validation, splits.test
    assert sorted(part.frames[0, 0] for part in parts) == [1000, 2000, 4000]
    with pytest.warns(Notice, match="Left out 1 of 2"):
        assert splitting.split(trials([9, 40]), Config()).train.lengths.tolist() == [28]
    with pytest.raises(InputError, match="'1' is too short: it has 3 frames"):
        splitting.split(trials([2, 3, 1]), Config())
