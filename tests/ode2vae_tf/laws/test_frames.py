"""The signals and the frames that a law is given, and the baselines beside it."""

import numpy as np
import pytest
import scipy
import tensorflow as tf

from ode2vae_tf import Config, InputError, Sequences
from ode2vae_tf.data import angles, spectrum, timelines
from ode2vae_tf.data import spec as specs
from ode2vae_tf.data.sequences import Labels
from ode2vae_tf.jobs.study import Study
from ode2vae_tf.posteriors.frames import binned
from ode2vae_tf.posteriors.kalman import cholesky
from ode2vae_tf.scoring import curves
from vae_zoo.core.errors import Notice


def test_frames_are_means_counted_back_from_the_last_row():
    values = np.stack([np.arange(8.0), np.full(8, np.pi) + [0.1, -0.1 - 2 * np.pi] * 4], -1)
    values[6, 0] = np.nan
    rows = tf.constant(values[None]), tf.constant(1e9 + np.arange(8.0)[None])
    means, weight, _ = (
        part.numpy()[0] for part in binned(*rows, 1.0, 3, np.array([0, 2 * np.pi]), 10)
    )
    np.testing.assert_allclose(means[:, 0], [0.5, 3, 6])
    np.testing.assert_allclose(weight[:, 0], [2 / 3, 1, 2 / 3])
    np.testing.assert_allclose(np.abs(means[:, 1]), np.pi, atol=0.04)
    np.testing.assert_allclose(binned(*rows, 1.0, 2, [0, 0], 2).times[0, 0] - 1e9, 4.5)


def test_the_factor_of_a_singular_covariance():
    root = np.random.default_rng(0).normal(size=(1, 5, 3)) * [[[1], [1e-6], [1], [0], [1]]]
    covariance = root @ root.swapaxes(1, 2)
    factor = cholesky(tf.constant(covariance)).numpy()
    np.testing.assert_allclose(factor @ factor.swapaxes(1, 2), covariance, atol=1e-8)


def study_of(values, times=None):
    data = Sequences(values[None], times)
    spec = specs.for_filter(data, Config())
    whole = timelines.of_sequences(data, spec)
    return Study(data, whole, Config(), spec, ""), whole


def test_thinning_keeps_the_size_of_a_swing_and_the_corners_of_a_bounce():
    rng, turns = np.random.default_rng(0), np.arange(12_000)[:, None] / 400
    noise = 1e-3 * rng.normal(size=turns.shape)
    study, whole = study_of(np.sin(2 * np.pi * turns) + noise)
    series = study.series(whole)
    assert study.stride == 10 and len(series) == 1200
    np.testing.assert_allclose(series.values[:, 0], np.sin(np.pi * series.times / 200), atol=2.5e-3)
    assert study_of(4 * (turns % 1) * (1 - turns % 1) + noise)[0].stride <= 5
    broad = scipy.signal.lfilter([1], [1, -0.95], rng.normal(size=turns.shape), 0)
    assert study_of(broad)[0].stride == 1


def test_rows_in_bursts_become_one_frame_each():
    times = (3600 * np.arange(60)[:, None] + np.arange(3)).ravel().astype(float)
    study, whole = study_of(np.sin(times / 9000)[:, None], times)
    series = study.series(whole).filled()[0]
    assert len(series) < 200 and np.isfinite(series.values).sum() == 60


def test_wide_data_gives_components_from_which_its_frames_come_back():
    rng = np.random.default_rng(0)
    values = 7 + rng.normal(size=(300, 3)) @ rng.normal(size=(3, 30))
    assert study_of(values[:, :12])[0].signals.labels == [f"feature_{at}" for at in range(12)]
    signals = study_of(values + 0.01 * rng.normal(size=values.shape))[0].signals
    assert signals.are_components and signals.labels == [f"pc{at}" for at in range(1, 9)]
    assert (
        signals.leading(3).residual(values).max() < 0.01 < signals.leading(2).residual(values).max()
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_line_stands_out_of_noise_and_nothing_out_of_a_random_walk(seed):
    noise = np.random.default_rng(seed).normal(size=(2000, 1))
    assert spectrum.peaks([noise]) == spectrum.peaks([noise.cumsum(0)]) == []
    steps = np.arange(2000)[:, None]
    pulses = 0.8 * np.sin(0.11 * steps) + np.sin(0.22 * steps) + 0.5 * noise
    assert spectrum.fundamental([pulses]) == pytest.approx(0.11, rel=2e-3)


def test_the_baselines_continue_what_they_can_describe():
    steps = np.arange(600.0)
    values = (3 + np.exp(-0.002 * steps) * np.cos(0.2 * steps + 1))[:, None]
    ahead = np.arange(1.0, 101)
    recursion = curves.fit_autoregression([values[:500]], 3)
    for forecast in (curves.damped_oscillation, recursion.forecast):
        np.testing.assert_allclose(forecast(values[:500], ahead), values[500:], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "values", "turn"),
    [
        ("a", 20 * np.sin(np.arange(2000) / 30), 360),
        ("a", np.arange(2000) * 7.0 % 360, 360),
        ("a", np.arange(2000) * -0.05, 2 * np.pi),
        ("a", np.arange(2000) * 0.3 % (2 * np.pi), 2 * np.pi),
        ("a (deg)", np.sin(np.arange(2000) / 30), 360),
    ],
)
def test_an_angles_unit_is_found_and_said(name, values, turn):
    data = Sequences(values[None, :, None]).labelled(Labels(columns=(name,)))
    with pytest.warns(Notice, match="degrees" if turn == 360 else "radians"):
        assert angles.find(data, [name.upper()]) == ((0, turn),)
    with pytest.raises(InputError, match="'b' is not among the values"):
        angles.find(data, ["b"])
