import numpy as np
import pytest
import scipy

from ode2vae_tf import search
from ode2vae_tf.equations.expressions import symbol
from ode2vae_tf.fitting import smoothing
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.search import editing, starts
from ode2vae_tf.search.driven import free_runs, laws, records
from ode2vae_tf.search.editing import Term
from ode2vae_tf.search.growth import Grower
from tests.simulated import noisy, series_of

SMALL = search.Request(max_order=2)


def pushes(count, width, seed=0):
    white = np.random.default_rng(seed).normal(size=count + width - 1)
    return np.convolve(white, np.ones(width) / width**0.5, "valid")


def response(acceleration, times, controls):
    def rates(state, time):
        return state[1], acceleration(*state, np.interp(time, times, controls))

    return scipy.integrate.odeint(rates, [0, 0], times, rtol=1e-6, atol=1e-6)[:, 0]


def record(times, controls, values, names="y", **more):
    controls = controls.reshape(len(times), -1)
    series = series_of(times, values, names, **more)
    return series.replace(controls=controls, control_names=("u", "w")[: controls.shape[1]])


def terms(candidate):
    return {name: candidate.law.values[name] for name in candidate.law.free}


def free_run(candidate, series):
    given = np.arange(len(series)) < 30
    states = smoothing.forecast(candidate.law, series, candidate.num_steps, given)
    return editing.shown(Fit(candidate.law, series, states.T))


@pytest.fixture(scope="module")
def spring():
    """It stiffens, and its sensor saturates at 0.8."""
    times, controls = 0.1 * np.arange(400), 0.5 * pushes(400, 5)
    path = response(lambda y, v, u: 4 * u - 0.4 * v - 4 * y - 2 * y**3, times, controls)
    series = record(times, controls, noisy(path, 0.01, 9).clip(max=0.8), held_out=0.3)
    return series, search.find(series, SMALL)


def test_a_stiffening_spring_gets_exactly_its_terms_through_a_saturating_sensor(spring):
    series, found = spring
    whole = series.replace(held_out=np.zeros(len(series), bool))
    chosen = search.choose(search.refitted(found, whole, SMALL))
    expected = {"y'': u": 4, "y'': y'": -0.4, "y'': y": -4, "y'': y**3": -2}
    assert terms(chosen) == pytest.approx(expected, rel=0.03)
    assert chosen.law.signals["y"].high == 0.8
    assert np.std(free_run(chosen, series) - series.values) < 0.012


def test_a_softening_spring_runs_away_and_a_stiffening_one_does_not(spring):
    series, chosen = spring[0], search.choose(spring[1])
    fit = Fit(chosen.law, series, smoothing.path(chosen.law, series, 2).T, 2)
    softening = editing.with_terms(fit, [(Term("y'", symbol("y") ** 5), 2.0)])
    assert not free_runs.Judge(series).runs_away(fit)
    assert free_runs.Judge(series).runs_away(softening)


def test_a_driven_pendulum_is_found_from_wrapped_trials_with_gaps_and_outliers():
    times, controls = 0.05 * np.arange(200), [4 * pushes(200, 15, seed) for seed in (1, 2)]
    paths = [response(lambda y, v, u: u - 1.5 * v - 9 * np.sin(y), times, one) for one in controls]
    values = noisy(np.concatenate(paths), 0.01) % (2 * np.pi)
    values[[40, 170, 260]] += 1
    values[100:110] = values[::13] = np.nan
    trials = np.repeat([0, 1], 200)
    series = record(
        np.tile(times, 2), np.concatenate(controls), values, stretch=trials, turns=(2 * np.pi,)
    )
    expected = {"y'': u": 1, "y'': y'": -1.5, "y'': sin(y)": -9}
    assert terms(search.choose(search.find(series, SMALL))) == pytest.approx(expected, rel=0.03)


def test_hidden_modes_follow_two_controls_and_a_direct_path():
    rates = [[-0.1, 1, 0], [-1, -0.1, 0], [0, 0, -0.3]]
    system = rates, [[1, 0], [0.5, -1], [1, 1]], [[1, 0.4, 0.5]], [[0.3, 0]]
    times, series = 0.4 * np.arange(400), []
    for seed in (0, 2):
        controls = np.stack([pushes(400, 2, seed), 5 + pushes(400, 3, seed + 1)], 1)
        series.append(record(times, controls, scipy.signal.lsim(system, controls, times)[1]))
    train = series[0].replace(values=noisy(series[0].values, 0.05, 9))
    fit = free_runs.fitted(next(laws.linear(train, 8)), Grower(np.inf, 30))
    found = search.Candidate("", (fit.law,), fit.num_steps, 0, 0)
    assert len(fit.law.states) == 3
    assert np.std((free_run(found, series[1]) - series[1].values)[30:]) < 0.025


def test_errors_that_last_count_once():
    white = np.random.default_rng(0).normal(size=4000)
    for values, expected in ((white, 4000), (pushes(4000, 20), 200)):
        series = record(np.arange(4000), white, values)
        fit = starts.constant(series)
        assert free_runs.num_errors(fit) == pytest.approx([expected], rel=0.35)


def test_a_sensor_saturates_only_where_it_runs_into_its_limit():
    wave = np.sin(0.05 * np.arange(1000))
    assert records.limits(wave.clip(-0.7, 0.9)) == (-0.7, 0.9)
    assert records.limits(wave.round(2)) == (-np.inf, np.inf)
    from_rest = np.append(np.zeros(50), 1 - np.exp(-0.05 * np.arange(100)))
    assert records.limits(from_rest) == (-np.inf, np.inf)


def test_a_record_is_thinned_only_while_its_controls_stay_smooth():
    times = np.arange(8000.0)
    slow = np.sin(times / 200)
    thin = records.thinned(record(times, slow, slow), 1000)
    assert len(thin) == 1000
    np.testing.assert_allclose(thin.values[:, 0], np.sin(thin.times / 200), atol=1e-3)
    assert len(records.thinned(record(times, pushes(8000, 2), slow), 1000)) == 8000
