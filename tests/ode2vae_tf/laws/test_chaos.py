"""Chaos and noise: the exponent, the mean of many paths, and a network's law in a whole run."""

import json
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import ode2vae_tf
from ode2vae_tf.analysis import character
from ode2vae_tf.search import Request, learning
from ode2vae_tf.search.judging import Judge
from tests.ode2vae_tf.laws.making import law_of, model_of, symbols
from tests.simulated import noisy, series_of, solution


def lorenz(x, y, z):
    return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]


def test_lorenz_has_its_known_lyapunov_exponent():
    law = law_of(dict(zip("xyz", lorenz(*symbols("x y z")), strict=True)), "x", 0.1)
    starts = solution(lorenz, [-6, -9, 20], np.linspace(0, 30, 64)).T
    exponents = character.lyapunov_exponents(law, 1, 0.02, np.zeros(64), starts)
    assert exponents.mean() == pytest.approx(0.906, rel=0.04)


def test_a_motion_that_fades_into_a_tiny_attractor_is_not_chaotic():
    law = law_of(dict(zip("xyz", lorenz(*symbols("x y z")), strict=True)), "x", 0.1)
    starts = np.random.default_rng(0).normal(0, 100, (3, 64))
    assert not character.lyapunov_exponents(law, 8, 0.02, np.zeros(64), starts).any()


@pytest.mark.parametrize("is_chaos", [True, False])
def test_a_trial_that_the_filter_loses_is_judged_from_its_encoder(monkeypatch, is_chaos):
    times = 0.04 * np.arange(1700)
    values = noisy(is_chaos * solution(lorenz, [-6, -9, 20], times)[:, 0], 0.08)
    series = series_of(times, values, "x", held_out=0.2)
    lost, full = (mock.Mock(error=error) for error in (1.0, 0.1))
    monkeypatch.setattr(learning, "_judged", mock.Mock(side_effect=[lost, full]))
    monkeypatch.setattr(learning, "_STEPS", 1)
    assert learning.candidate(series, Judge(series), 0.5, Request()) is (full if is_chaos else lost)


def test_between_two_wells_the_mean_fades_but_a_stated_state_stays():
    (x,) = symbols("x")
    model = model_of(law_of({"x": x - x**3}, "x", 0.01, diffusion=0.5), 0.05, averaged=True)
    forecast = model.forecast(np.ones((1, 3, 1)), [-0.1, -0.05, 0], [40.0], 2000)
    grid = np.linspace(-3, 3, 601)
    boltzmann = np.exp((grid**2 / 2 - grid**4 / 4) / 0.25)
    assert abs(forecast.mean.item()) < 0.25
    assert forecast.position.item() == pytest.approx(forecast.mean.item(), abs=1e-5)
    assert forecast.samples.var() == pytest.approx(np.average(grid**2, weights=boltzmann), rel=0.1)
    assert model.solve({"x": 1}, [0.0, 40.0]).mean[0, -1, 0] == pytest.approx(1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    times, path = 0.04 * np.arange(1700), tmp_path_factory.mktemp("lorenz") / "run"
    values = noisy(solution(lorenz, [-6, -9, 20], times)[None, :, :1], 0.08)
    config = ode2vae_tf.Config(num_steps=30, num_members=1, refit=False)
    model = ode2vae_tf.fit(ode2vae_tf.Sequences(values, times), config, path, verbose=False)
    return model, path, (values[:, -200:], times[None, -200:], times[None, -1:] + times[1:30])


def test_lorenz_from_x_alone_gets_hidden_states_and_is_called_chaotic(run):
    model, path, _ = run
    motion, valid = json.loads((path / "metrics.json").read_text())["motion"], model.backtest
    assert "network(" in model.law.equations[0]
    assert motion["kind"] == "chaotic" and motion["period"] is None
    assert motion["lyapunov_exponent"] == pytest.approx(0.906, rel=0.3)
    assert valid["valid_times"]["model"] > 3 * valid["valid_times"]["autoregression"]
    assert "90% intervals" in valid["verdict"] and (path / "figures" / "simulation.png").exists()


def test_far_ahead_its_samples_stay_on_the_attractor(run):
    model, _, (context, given, _) = run
    far = model.sample(context, given, given[0, -1] + np.arange(20.0, 60), 50)["mean"]
    assert np.abs(far).max() < 22 and far.std() == pytest.approx(7.9, rel=0.15)


def test_the_stored_and_the_exported_network_forecast_alike(run):
    model, path, inputs = run
    expected = model.mean_path(*inputs)["mean"]
    np.testing.assert_allclose(
        ode2vae_tf.load(path).mean_path(*inputs)["mean"], expected, atol=1e-3
    )
    served = tf.saved_model.load(str(path / "saved_model")).signatures["serving_default"]
    context, given, times = inputs
    outputs = served(context=np.float32(context), context_times=given, times=times)
    np.testing.assert_allclose(outputs["mean"], expected, atol=1e-2)
