import numpy as np
import pytest

from ode2vae_tf import Config, InputError, Sequences
from ode2vae_tf.data import spec
from ode2vae_tf.data.batches import TrainingBatches
from ode2vae_tf.data.splits import split

VALUES = np.zeros((2, 4, 1))


@pytest.mark.parametrize(
    ("observations", "times", "message"),
    [
        (np.zeros((5, 3)), None, r"\[sequence, time, \*event\]"),
        (np.zeros((0, 3, 1)), None, "no empty axis"),
        ([[[1], [2]], [[1]]], None, "rectangular"),
        (VALUES.astype(str), None, "real numbers"),
        (VALUES + 1e300, None, "too large for float32 in sequence 0, frame 0"),
        (VALUES, [0, 1, 2], r"\[4\] or \[2, 4\]"),
        (VALUES, [0, 1, np.nan, 3], "finite"),
        (VALUES, [[0, 1, 2, 3], [0, 0.2, 0.2, 1]], "sequence 1 goes from 0.2 to 0.2 at index 2"),
    ],
)
def test_bad_arrays_are_named(observations, times, message):
    with pytest.raises(InputError, match=message):
        Sequences(observations, times)


def test_a_masked_array_keeps_its_mask():
    data = Sequences(np.ma.masked_equal([[[1], [9], [3]]], 9))
    np.testing.assert_array_equal(data.observations.ravel(), [1, np.nan, 3])


def test_only_sequences_without_times_take_a_models_gap():
    np.testing.assert_allclose(
        Sequences(VALUES)[:1].with_default_gap(0.1).times, [[0, 0.1, 0.2, 0.3]]
    )
    assert Sequences(VALUES, [0, 1, 2, 3])[:1].with_default_gap(0.1).times.max() == 3


def test_a_split_holds_each_sequence_once():
    splits = split(Sequences(np.arange(30)[:, None, None] * np.ones((1, 4, 1))), seed=0)
    parts = [part.observations[:, 0, 0] for part in (splits.train, splits.validation, splits.test)]
    assert [len(part) for part in parts] == [24, 3, 3]
    assert sorted(np.concatenate(parts)) == list(range(30))
    with pytest.raises(InputError, match="at least 3 sequences"):
        split(Sequences(VALUES), seed=0)


@pytest.mark.parametrize(
    ("scale", "dtype", "likelihood", "peak"),
    [
        (1, float, "bernoulli", 1),
        (255, np.uint8, "bernoulli", 255),
        (1, np.uint8, "bernoulli", 1),
        (255, float, "gaussian", 255),
    ],
)
def test_the_likelihood_follows_the_pixels(scale, dtype, likelihood, peak):
    pixels = scale * np.linspace(0, 1, 32).reshape(2, 4, 2, 2, 1)
    found = spec.describe(Sequences(pixels.astype(dtype)), Config())
    assert (found.likelihood, found.peak) == (likelihood, peak)


def test_statistics_ignore_missing_values_and_survive_constant_columns():
    values = np.random.default_rng(0).normal(5, 3, (6, 5, 3)).astype(np.float32)
    values[..., 1], values[0, 0, 0], values[..., 2] = 0.1, np.nan, np.nan
    data = Sequences(values, [0, 2, 4, 6, 9])
    found = spec.describe(data, Config())
    assert (found.frame_gap, found.irregular, found.has_missing) == (2, True, True)
    statistics = spec.measure(data, found, "feature")
    np.testing.assert_allclose(statistics.offset, [np.nanmean(values[..., 0]), 0.1, 0], rtol=1e-5)
    np.testing.assert_allclose(statistics.scale, [np.nanstd(values[..., 0]), 1, 1], rtol=1e-5)


def test_windows_keep_their_times_and_a_horizon_stops_the_clock():
    times = np.arange(60.0).reshape(3, 20) ** 2
    batches = TrainingBatches(Sequences(times[..., None], times), Config(window_length=6))
    batch = batches(step=3, horizon=4)
    np.testing.assert_array_equal(np.diff(np.sqrt(batch.observations[..., 0])), 1)
    np.testing.assert_array_equal(batch.times, batch.observations[:, [0, 1, 2, 3, 3, 3], 0])
    assert batch.mask[..., 0].sum(0).tolist() == [32] * 4 + [0] * 2
    assert len(np.unique(batch.times[:, 0])) > 3
