import numpy as np
import pytest
import scipy

from ode2vae_tf import search
from ode2vae_tf.equations.expressions import call, symbol
from ode2vae_tf.equations.programs import Program
from ode2vae_tf.fitting import gauss_newton, smoothing
from ode2vae_tf.search import autoregression, editing, starts
from ode2vae_tf.search.growth import Grower
from ode2vae_tf.search.judging import Judge
from ode2vae_tf.search.moves import slow_states
from ode2vae_tf.search.selection import Quadratic
from tests.simulated import noisy, series_of, solution
from vae_zoo.core.errors import Notice


def found(times, values, names="x", **more):
    series = series_of(times, values, names, held_out=0.2, **more)
    return search.choose(search.find(series, search.Request()))


def terms(candidate):
    return {name: candidate.law.values[name] for name in candidate.law.free}


def duffing():
    times = 0.1 * np.arange(500)
    path = solution(lambda x, v: [v, x - x**3 - 0.05 * v], [2.1, 0], times)
    return times, noisy(path[:, 0], 0.02)


def test_a_duffing_oscillator_gets_exactly_its_terms():
    expected = {"x'': x": 1, "x'': x**3": -1, "x'': x'": -0.05}
    assert terms(found(*duffing())) == pytest.approx(expected, rel=0.02)


def test_a_refit_that_goes_astray_leaves_the_earlier_law(monkeypatch):
    before = found(*duffing())
    fitted = Grower.fitted

    def astray(self, start, *limits):
        fit = fitted(self, start, *limits)
        pumped = fit.law.parameters["x'': x'"]._replace(value=1.0)
        law = fit.law.replace(parameters={**fit.law.parameters, "x'': x'": pumped})
        return fit.replace(law=law)

    monkeypatch.setattr(Grower, "fitted", astray)
    monkeypatch.setattr(Grower, "improved", lambda *given: [])
    monkeypatch.setattr(Grower, "best", lambda *given: None)
    with pytest.warns(Notice, match="keeps its earlier values"):
        after = search.refitted([before], series_of(*duffing(), "x"), search.Request())
    assert terms(search.choose(after)) == terms(before)


@pytest.mark.parametrize("seed", [0, 2])
def test_a_swing_that_hardly_decays_gets_a_spring_and_no_odd_power(seed):
    times = np.arange(20_000) / 20
    values = np.exp(-times / 1000) * np.cos(2 * np.pi * times)
    values += np.random.default_rng(seed).normal(0, 0.05, len(times))
    law = terms(found(times[11_000:14_750], values[11_000:14_750]))
    assert law["x'': x"] == pytest.approx(-4 * np.pi**2, rel=1e-3)
    assert set(law) <= {"x'': x", "x'': x'"}


def test_other_units_and_a_shifted_time_give_the_same_law():
    times, values = duffing()
    expected = {"x'': x": 1e6, "x'': x**3": -1e6 / 250**2, "x'': x'": -50}
    assert terms(found(1e-3 * times + 7000, 250 * values)) == pytest.approx(expected, rel=0.02)


def test_lorenz_gets_exactly_its_terms_in_any_column_order():
    times = 0.02 * np.arange(700)
    path = solution(
        lambda x, y, z: [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], [-6, -9, 20], times
    )
    expected = {"x': x": -10, "x': y": 10, "y': x": 28, "y': y": -1, "y': z*x": -1}
    expected |= {"z': x*y": 1, "z': z": -8 / 3}
    law = found(times, noisy(path[:, [2, 0, 1]], 0.3), "z x y")
    assert terms(law) == pytest.approx(expected, rel=0.03)


def test_an_orbit_gets_the_inverse_square():
    times = 0.06 * np.arange(400)

    def gravity(x, y, u, v):
        return [u, v, -x / np.hypot(x, y) ** 3, -y / np.hypot(x, y) ** 3]

    law = found(times, noisy(solution(gravity, [0.5, 0, 0, 1.7], times)[:, :2], 0.005), "x y")
    expected = {f"{name}'': {name}/(x**2 + y**2)**1.5": -1 for name in "xy"}
    assert terms(law) == pytest.approx(expected, rel=0.01)


def test_a_ball_gets_gravity_and_a_floor():
    times, heights, start, speed = np.arange(400) / 60, np.zeros(400), -0.3, 6.0
    while start < times[-1]:
        since = times - start
        heights = np.where(since > 0, 0.5 + speed * since - 9.81 * since**2 / 2, heights)
        start, speed = start + 2 * speed / 9.81, 0.93 * speed
    expected = {
        "x'': 1": -9.81,
        "lower limit of x": 0.5,
        "restitution at the lower limit of x": 0.93,
    }
    assert terms(found(times, noisy(heights, 0.01))) == pytest.approx(expected, rel=0.01)


def test_each_trial_gets_its_own_stiffness():
    times, stiffness = np.arange(100) / 20, np.linspace(8, 20, 7)[[3, 0, 5, 1, 6, 2, 4]]
    swings = [
        solution(lambda x, v, k=k: [v, -k * np.sin(x) - 0.2 * v], [1.4, 0], times)[:, 0]
        for k in stiffness
    ]
    data = np.tile(times, 7), noisy(np.concatenate(swings), 0.01)
    stretch = np.repeat(np.arange(7), 100)
    chosen = found(*data, stretch=stretch)
    assert terms(chosen) == pytest.approx({"x'': x'": -0.2}, rel=0.02)
    path = smoothing.path(chosen.law, series_of(*data, stretch=stretch), chosen.num_steps)
    np.testing.assert_allclose(-path[::100, -1], stiffness, rtol=0.01)


def test_noise_that_grows_with_the_value_is_learned():
    times = np.linspace(0, 10, 300)
    values = solution(lambda x: [x * (1 - x / 50)], [0.1], times) * noisy(np.ones((300, 1)), 0.05)
    chosen = found(times, values)
    assert terms(chosen) == pytest.approx({"x': x": 1, "x': x**2": -0.02}, rel=0.03)
    assert chosen.law.noises["relative noise of x"] == pytest.approx(0.05, rel=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_white_noise_gets_no_law(seed):
    assert found(np.arange(300.0), noisy(np.zeros(300), 1.0, seed)).title == "constant levels"


def test_an_autoregression_s_law_runs_as_its_recursion_does():
    rng = np.random.default_rng(0)
    # Its poles are complex, positive and negative.
    poles = np.poly([0.95 * np.exp(0.5j), 0.95 * np.exp(-0.5j), 0.8, -0.7]).real
    values = 3 + scipy.signal.lfilter([1], poles, rng.normal(size=3000))
    series = series_of(0.5 * np.arange(3000), values, held_out=0.2)
    chosen = autoregression.candidate(series[:2400], Judge(series), False, 4.0)
    law, order = chosen.law, int(chosen.title.split()[-1])
    start, frames = law.shocks[:, :1], [np.arange(1, 31)]
    states = np.hstack([start, smoothing.free_runs(law, series, chosen.num_steps, start, frames)])
    (response,) = Program([law.signals["x"].mean])(dict(zip(law.states, states, strict=True)))
    centred = values[:2400] - values[:2400].mean()
    past = np.stack([centred[order - lag : -lag] for lag in range(1, order + 1)], 1)
    weights = np.linalg.lstsq(past, centred[order:])[0]
    expected = scipy.signal.lfilter([1], [1, *-weights], np.eye(31)[0])
    response = response - values[:2400].mean()
    np.testing.assert_allclose(response / response[0], expected, atol=1e-5)
    assert response[0] == pytest.approx(1, rel=0.05)


def test_each_change_s_gain_is_that_of_a_refit():
    rng = np.random.default_rng(0)
    inputs, target, now = rng.normal(size=(30, 6)), rng.normal(size=30), rng.normal(size=6)
    model = Quadratic(now, inputs.T @ (inputs @ now - target), inputs.T @ inputs, np.full(6, 0.3))

    def cost(subset):
        weights = np.linalg.lstsq(inputs[:, subset], target)[0]
        return np.square(inputs[:, subset] @ weights - target).sum() / 2 + 0.3 * subset.sum()

    subset = np.arange(6) < 3
    for gain, changed in model.changes(subset, 16):
        assert gain == pytest.approx(cost(subset) - cost(changed), abs=1e-6)


def test_exact_data_gets_its_formula_and_no_autoregression():
    times = 0.1 * np.arange(200)
    assert terms(found(times, np.sin(2 * times))) == pytest.approx({"x'': x": -4}, rel=1e-3)


def test_a_column_that_stands_still_leaves_the_other_its_law():
    times = 0.1 * np.arange(100)
    values = np.stack([noisy(np.sin(2 * times), 0.02), np.where(times < 9, 1.0, 2.0)], 1)
    series = series_of(times, values, "x y", held_out=0.2)
    laws = [one.law for one in search.find(series, search.Request())]
    assert any(law.values.get("x'': x") == pytest.approx(-4, rel=0.02) for law in laws)


def test_in_pixels_far_from_the_origin_powers_are_about_the_middle():
    times = 0.05 * np.arange(500)
    path = solution(lambda x, v: [v, -4 * x - x**3 / 2500 - 0.1 * v], [100, 0], times)
    expected = {"x: 1": 400, "x'': x": -4, "x'': x**3": -1 / 2500, "x'': x'": -0.1}
    assert terms(found(times, noisy(400 + path[:, 0], 0.3))) == pytest.approx(expected, rel=0.02)


def test_dry_friction_is_found_and_only_ever_brakes():
    times = 0.05 * np.arange(500)
    for push, count in ((-0.05, 1), (0.05, 0)):
        path = solution(lambda x, v, f=push: [v, -4 * x + f * np.tanh(25 * v)], [1, 0], times)
        dry = [v for k, v in terms(found(times, noisy(path[:, 0], 0.002))).items() if "tanh" in k]
        assert dry == pytest.approx([push] * count, rel=0.1)


def test_one_sine_takes_over_from_two_powers_that_differ_by_trial():
    times, stiffness = np.arange(60) / 20, [8, 12, 20]
    swings = [solution(lambda x, v, k=k: [v, -k * np.sin(x)], [1, 0], times) for k in stiffness]
    values = noisy(np.concatenate(swings)[:, 0], 0.005)
    fit = starts.unforced(series_of(np.tile(times, 3), values, stretch=np.arange(180) // 60), 2)
    for name, term, value in (("k1", symbol("x"), -12), ("k2", symbol("x") ** 3, 2)):
        fit = editing.with_terms(fit, [(term := editing.Term("x'", term), value)])
        fit = slow_states.each_its_own(fit, term.name, name)
    best = min(map(gauss_newton.fit, slow_states.reshaped(fit)), key=lambda one: one.loss)
    assert best.law.states["x'"].rate is symbol("k1") * call("sin", symbol("x"))
    np.testing.assert_allclose(-best.state("k1")[::60], stiffness, rtol=0.01)
