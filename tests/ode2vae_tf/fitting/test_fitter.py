import numpy as np
import pytest
import scipy

from ode2vae_tf.equations.expressions import call, symbol
from ode2vae_tf.equations.law import Law, Parameter, Signal, State, Wall
from ode2vae_tf.fitting import gauss_newton, smoothing
from ode2vae_tf.fitting.flow import Flow, Span
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.problem import Linearised, Problem
from tests.simulated import noisy, series_of

X, V, K, C = map(symbol, ["x", "x'", "k", "c"])


def spring(k=4.0, c=0.3, push=0.5, noise=0.1, **sensor):
    return Law(
        {"x'": State(-K * X - C * V, 0, 3, symbol("push") ** 2), "x": State(V, 0, 2)},
        {"x": Signal(X, symbol("noise") ** 2, **sensor)},
        {"k": Parameter(k, 1e3), "c": Parameter(c, 1e3)},
        {"push": push, "noise": noise},
    )


def fitted(law, series):
    return gauss_newton.fit(Fit(law, series, smoothing.found_path(law, series, 1)))


def damped_sine(seed, count=400):
    times = 0.1 * np.arange(count)
    return times, noisy(np.exp(-0.025 * times) * np.cos(np.sqrt(4 - 0.025**2) * times), 0.05, seed)


def test_a_linear_law_s_loss_is_a_kalman_filter_s_likelihood():
    rng = np.random.default_rng(0)
    times, values = np.cumsum(rng.uniform(0.05, 0.15, 60)), rng.normal(0, 0.1, 60)
    values[[7, 8, 30]] = np.nan
    series = series_of(times, values, stretch=np.repeat([0, 1], 30))
    expected = 0.0
    for gap, value, is_first in zip(series.gaps, values, series.first, strict=True):
        if is_first:
            mean, covariance = np.zeros(2), np.diag([9.0, 4.0])
        step = scipy.linalg.expm(gap * np.array([[-0.3, -4], [1, 0]]))
        mean, covariance = step @ mean, step @ covariance @ step.T + np.diag([0.25 * gap, 0])
        if not np.isnan(value):
            variance, error = covariance[1, 1] + 0.01, value - mean[1]
            expected += (error**2 / variance + np.log(variance)) / 2
            gain = covariance[1] / variance
            mean, covariance = mean + gain * error, covariance - np.outer(gain, covariance[1])
    law = spring()
    point = Linearised(Problem(law, series, 4), law.values, np.zeros((2, 60)), False)
    assert point.loss == pytest.approx(expected, abs=1e-3)


def test_the_flow_s_jacobians_are_its_finite_differences_through_a_wall_and_a_control():
    rate = -K * call("sin", X) - C * V**3 + symbol("u") * call("cos", symbol("t"))
    law = spring().replace(
        states={"x'": State(rate, 0, 1), "x": State(V, 0, 1)},
        controls=("u",),
        walls=(Wall("x", 1.0, C - 0.3, K / 5),),
    )
    state = np.array([[-1.0, 0.5, -0.8], [0.05, 0.4, 0.6]])
    span = Span(np.arange(3.0), np.full(3, 0.2), np.ones((1, 3)), np.zeros((1, 3)))
    flow, values = Flow(law, 2), law.values
    linear = flow.linearised(values, state, span, 2)
    assert linear.after[0, 0] > 0
    for at, name in enumerate(law.free):
        moved = flow.advance(values | {name: values[name] + 1e-7}, state, span)
        np.testing.assert_allclose(linear.by_weight[at], (moved - linear.after) / 1e-7, atol=1e-5)
        moved = flow.advance(values, state + 1e-7 * np.eye(2)[at, :, None], span)
        np.testing.assert_allclose(linear.by_state[at], (moved - linear.after) / 1e-7, atol=1e-5)


def test_a_spring_that_noise_drives_gets_its_damping():
    """The likeliest path alone is too smooth, and would give far too little."""
    rng, state, values = np.random.default_rng(1), np.zeros(2), []
    step = scipy.linalg.expm(0.1 * np.array([[-0.8, -4], [1, 0]]))
    for kick in rng.normal(0, 0.1**0.5, 6000):
        state = step @ state + [kick, 0]
        values.append(state[1])
    law = fitted(spring(3, 0.1), series_of(0.1 * np.arange(6000), noisy(np.array(values), 0.2))).law
    assert law.values == pytest.approx({"k": 4, "c": 0.8, "push": 1, "noise": 0.2}, rel=0.15)


def test_error_bars_are_the_scatter_of_repeated_fits():
    exact = spring(3.98, 0.04).substituted({"push": 0})
    laws = [fitted(exact, series_of(*damped_sine(seed))).law for seed in range(40)]
    errors = np.array([[law.values["k"] - 4, law.values["c"] - 0.05] for law in laws])
    ratios = np.sqrt(np.mean(errors**2 / [np.diag(law.covariance) for law in laws], 0))
    assert ((ratios > 0.8) & (ratios < 1.25)).all()


def test_a_fit_finds_a_frequency_from_afar_through_outliers_and_gaps():
    times, values = damped_sine(0)
    values[[50, 200]], values[100:130] = 8.0, np.nan
    law = fitted(spring(k=1.0, push=2.0), series_of(times, values)).law
    assert law.values["k"] == pytest.approx(4, rel=0.003)
    assert law.values["noise"] == pytest.approx(0.05, rel=0.15)


def test_a_saturated_sensor_does_not_shrink_the_swing():
    times, values = damped_sine(0)
    fit = fitted(spring(low=-0.7, high=0.7), series_of(times, values.clip(-0.7, 0.7)))
    assert fit.state("x")[0] == pytest.approx(1, abs=0.05)


def test_a_forecast_crosses_a_long_gap():
    times = np.array([*0.1 * np.arange(50), 9.0, 20.0])
    law = spring(c=0.0, push=1e-4, noise=1e-3)
    states = smoothing.forecast(law, series_of(times, np.cos(2 * times)), 2, times < 5)
    np.testing.assert_allclose(states[:, 1], np.cos(2 * times), atol=1e-3)
