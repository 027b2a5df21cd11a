"""The filter, its frames and its fields, against NumPy and mechanics."""

import numpy as np
import pytest
import scipy
import tensorflow as tf

from ode2vae_tf import InputError, Sequences
from ode2vae_tf.data import angles, spectrum
from ode2vae_tf.data.sequences import Labels
from ode2vae_tf.identify import proposals, runner
from ode2vae_tf.identify.law import flat
from ode2vae_tf.identify.series import Stretch, thinned
from ode2vae_tf.models.binning import binned
from ode2vae_tf.models.filtering import cholesky
from ode2vae_tf.scoring import curves
from vae_zoo.core.errors import Notice


def test_on_a_linear_system_it_is_kalmans_filter():
    rng, pace, ratio = np.random.default_rng(0), 0.3, 0.02
    times = np.cumsum(rng.uniform(0.9, 1.1, 200))
    values = np.cos(pace * times) * np.exp(-ratio * pace * times) + 0.05 * rng.normal(size=200)
    values[50:55] = np.nan
    series, _ = thinned([Stretch(values[:, None], times, 200)], 1.0, 1, [0.0])
    law = proposals.with_oscillation(proposals.still(series, pace), series, pace)
    law.value["damping"][:], law.value["log_noise"][:] = ratio, np.log(0.05)
    found = runner.run(law, flat(law.value)[None], series)

    units = [0, 1, 4]  # Velocity, position and level.
    flow, seen = np.array([[-2 * ratio, -1, 0], [1, 0, 0], [0, 0, 0]]), np.zeros(3)
    seen[1:] = law.value["observation"][1, 0], 1
    mean, covariance = np.zeros(3), np.diag(np.exp(2 * law.value["log_start"][units]))
    expected = []
    for value, weight, gap in zip(
        series.values[:, 0], series.weight[:, 0], pace * series.gaps, strict=True
    ):
        move = scipy.linalg.expm(flow * gap)
        walk = np.diag(np.exp(2 * law.value["log_walk"][units])) * gap
        mean, covariance = move @ mean, move @ (covariance + walk) @ move.T
        variance = seen @ covariance @ seen + 0.05**2 / max(weight, 1e-3)
        expected.append((seen @ mean, variance))
        if weight:
            gain = covariance @ seen / variance
            mean, covariance = (
                mean + gain * (value - seen @ mean),
                covariance - np.outer(gain, gain) * variance,
            )
    settled = np.array(expected)[100:]
    np.testing.assert_allclose(found.mean[0, 100:, 0], settled[:, 0], atol=2e-3)
    np.testing.assert_allclose(found.variance[0, 100:, 0], settled[:, 1], rtol=5e-3)


def test_frames_are_means_counted_back_from_the_last_row():
    values = np.stack([np.arange(8.0), np.full(8, np.pi) + [0.1, -0.1 - 2 * np.pi] * 4], -1)
    values[6, 0] = np.nan
    rows = tf.constant(values[None]), tf.constant(1e9 + np.arange(8.0)[None])
    means, weight, _ = (part.numpy()[0] for part in binned(*rows, 1.0, 3, [0, 2 * np.pi], 10))
    np.testing.assert_allclose(means[:, 0], [0.5, 3, 6])
    np.testing.assert_allclose(weight[:, 0], [2 / 3, 1, 2 / 3])
    np.testing.assert_allclose(np.abs(means[:, 1]), np.pi, atol=0.04)
    np.testing.assert_allclose(binned(*rows, 1.0, 2, [0, 0], 2).times[0, 0] - 1e9, 4.5)


def test_the_factor_of_a_singular_covariance():
    root = np.random.default_rng(0).normal(size=(1, 5, 3)) * [[[1], [1e-6], [1], [0], [1]]]
    covariance = root @ root.swapaxes(1, 2)
    factor = cholesky(tf.constant(covariance)).numpy()
    np.testing.assert_allclose(factor @ factor.swapaxes(1, 2), covariance, atol=1e-8)


@pytest.mark.parametrize("dynamics", ["modal", "linkage"])
def test_the_trace_is_that_of_the_full_jacobian(dynamics):
    field, rng = runner.blank_field(dynamics, 2), np.random.default_rng(0)
    draw = {
        name: tf.constant(0.3 * rng.normal(size=(1, *shape)))
        for name, shape in field.noise_shapes().items()
    }
    draw["content"], state = (
        tf.constant(0.1 * rng.normal(size=(1, 6, 5))),
        rng.normal(size=(1, 6, 4)),
    )
    slopes = [
        (
            field.acceleration(draw, tf.constant(state + step))
            - field.acceleration(draw, tf.constant(state - step))
        )[..., unit]
        for unit, step in enumerate(1e-6 * np.eye(4)[:2])
    ]
    trace = field.acceleration_and_trace(draw, tf.constant(state))[1]
    np.testing.assert_allclose(trace, sum(slopes) / 2e-6, atol=1e-6)


def test_a_growing_mode_stays_bounded():
    field = runner.blank_field("modal", 1)
    draw = {
        "log_frequency": [[[0.0]]],
        "damping": [[[-0.2]]],
        "correction": np.full((1, 8, 1), 0.05),
        "content": np.zeros((1, 1, 3)),
    }
    draw = {name: tf.constant(value, tf.float64) for name, value in draw.items()}
    acceleration = tf.function(lambda state: field.acceleration(draw, state), autograph=False)
    path = scipy.integrate.solve_ivp(
        lambda _, state: [float(acceleration(state[None, None])[0, 0, 0]), state[0]],
        (0, 100),
        [0, 1.0],
    )
    assert 2 < np.abs(path.y).max() < 6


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
