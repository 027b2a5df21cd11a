import numpy as np
import pytest
import scipy

from ode2vae_tf import search
from ode2vae_tf.equations.law import FieldCall
from ode2vae_tf.equations.printing import describe
from ode2vae_tf.fitting import smoothing
from tests import simulated
from vae_zoo.core.errors import InputError

PENDULUM = "x'' = -g/L*sin(x) - c*x'"


def solved(rates, start, duration, count):
    times = np.linspace(0, duration, count)
    tolerance = 1e-10 * np.abs(start).max()
    found = scipy.integrate.solve_ivp(
        rates, (0, duration), start, "LSODA", times, rtol=1e-8, atol=tolerance
    )
    return times, found.y.T


def swing(stiffness=12.0, start=(2.0, 0.0), count=300):
    return solved(lambda t, s: [s[1], -stiffness * np.sin(s[0]) - 0.15 * s[1]], start, 10, count)


def noisy(times, values, names="x", **changes):
    values = values[:, : len(names.split())]
    values = simulated.noisy(values, 0.02 * values.std(0))
    return simulated.series_of(times, values, names, held_out=0.15).replace(**changes)


def fitted(series, equations, **others):
    request = search.Request(equations=equations, **others)
    whole = series.replace(held_out=np.zeros(len(series), bool))
    return search.choose(search.refitted(search.find(series, request), whole, request))


def assert_recovers(found, **truth):
    table = describe(found.law).parameters
    for name, value in truth.items():
        assert abs(table["value"][name] - value) < 4 * table["std"][name] < 0.2 * abs(value), table


def test_an_oscillator_of_many_periods_in_odd_units():
    data = solved(lambda t, s: [s[1], -4e6 * s[0] - 5 * s[1]], [1e-4, 0], 0.3, 1200)
    assert_recovers(fitted(noisy(*data), "x'' = -k*x - c*x'"), k=4e6, c=5)


def test_lorenz_from_x_alone():
    def rates(t, s):
        return [10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]]

    series = noisy(*solved(rates, [1, 5, 20], 8, 400))
    found = fitted(series, "x' = s*(y - x); y' = x*(r - z) - y; z' = x*y - b*z")
    assert_recovers(found, s=10, r=28, b=8 / 3)


def test_an_epidemic_from_the_ill_alone_keeps_the_state_that_nothing_shows():
    def rates(t, s):
        return [2e-6 * s[0] * s[1] - 0.15 * s[0], -2e-6 * s[0] * s[1]]

    series = noisy(*solved(rates, [50, 2e5], 100, 100), "ill")
    found = fitted(series, "S' = -b*S*ill; ill' = b*S*ill - g*ill; R' = g*ill - w*R")
    assert_recovers(found, b=2e-6, g=0.15)
    law = describe(found.law)
    assert law.equations[-1] == "R' = g*ill - w*R" and law.to_dict()["undetermined"] == ["w"]


def test_a_nonlinear_read_out():
    times, states = swing()
    series = noisy(times, 2.5 * np.sin(states) + 1.2, "volts")
    found = fitted(series, "x'' = -k*sin(x) - c*x'; volts = a*sin(x) + offset")
    assert_recovers(found, k=12, c=0.15, a=2.5, offset=1.2)


def test_growth_that_is_read_as_its_logarithm():
    times, counts = solved(lambda t, s: 0.8 * s * (1 - s / 1e9), [1e6], 20, 60)
    found = fitted(noisy(times, np.log(counts)), "N' = r*N*(1 - N/K); x = log(N)")
    assert_recovers(found, r=0.8, K=1e9)


def test_a_forces_period_and_phase():
    def rates(t, s):
        return [s[1], s[0] - s[0] ** 3 - 0.3 * s[1] + 0.5 * np.cos(1.2 * t + 0.7)]

    series = noisy(*solved(rates, [1, 0], 100, 600))
    found = fitted(series, "x'' = a*x - b*x^3 - c*x' + F*cos(2*pi*t/P + phi); F > 0; P > 0")
    assert_recovers(found, a=1, b=1, c=0.3, F=0.5, P=2 * np.pi / 1.2, phi=0.7)


def test_michaelis_menten():
    series = noisy(*solved(lambda t, s: -3e-7 * s / (4e-5 + s), [2e-4], 1200, 200))
    assert_recovers(fitted(series, "x' = -V*x/(K + x)"), V=3e-7, K=4e-5)


def test_what_the_data_cannot_determine_is_named_and_still_forecasts():
    found = fitted(noisy(*swing()), PENDULUM)
    assert describe(found.law).to_dict()["undetermined"] == ["g", "L"]
    assert found.law.values["g"] / found.law.values["L"] == pytest.approx(12, rel=0.01)
    assert_recovers(found, c=0.15)
    # No draw of the parameters may stray from the ratio.
    values = np.array([found.law.values[name] for name in found.law.free])
    assert (np.sqrt(found.law.covariance.diagonal()) < 0.05 * abs(values)).all()


def test_a_hidden_states_scale_is_not_determined():
    series = noisy(*swing(start=(0.05, 0)), "volts")
    found = fitted(series, "x'' = -k*x - c*x'; volts = a*x")
    assert describe(found.law).to_dict()["undetermined"] == ["a"]


def test_a_bound_holds_and_a_bad_start_does_no_harm():
    found = fitted(noisy(*swing()), f"{PENDULUM}; g = 9.81; L ~ 50; c > 0.16")
    assert 0.16 <= found.law.values["c"] < 0.161
    assert found.law.values["L"] == pytest.approx(9.81 / 12, rel=0.01)


def test_each_trial_gets_its_own_length():
    lengths = [0.2, 2.0, 1.0, 0.5, 1.5, 0.3]
    times, states = map(
        np.concatenate, zip(*(swing(9.81 / n, (1, 0)) for n in lengths), strict=True)
    )
    series = noisy(times, states, stretch=np.repeat(range(6), 300))
    found = fitted(series, f"{PENDULUM}; g = 9.81", per_sequence=("L",))
    path = smoothing.path(found.law, series, found.num_steps)
    np.testing.assert_allclose(path[::300, list(found.law.states).index("L")], lengths, rtol=0.01)
    with pytest.raises(InputError, match=r"l is no unknown parameter .* Those are: g, L, c"):
        fitted(series, PENDULUM, per_sequence=("l",))


def test_a_control_drives_an_implicit_equation():
    times = np.linspace(0, 20, 400)
    push = np.sin(0.1 * times**2)

    def rates(t, s):
        return [s[1], 2 * np.interp(t, times, push) - 4 * s[0] - 0.3 * s[1]]

    series = noisy(*solved(rates, [1, 0], 20, 400), controls=push[:, None], control_names=("u",))
    assert_recovers(fitted(series, "m*x'' + c*x' + k*x = u"), m=0.5, c=0.15, k=2)


def test_an_angle_that_goes_round():
    series = noisy(*swing(start=(0, 10)), turns=(2 * np.pi,))
    series = series.replace(values=series.wrapped(series.values))
    assert_recovers(fitted(series, "x'' = -k*sin(x) - c*x'"), k=12, c=0.15)


def test_the_rest_is_found_only_where_it_is_asked_for():
    def rates(t, s):
        return [s[1] - 0.2 * s[0], -s[0] - s[0] ** 3]

    series = noisy(*solved(rates, [2, 0], 20, 400), "x y")
    law = fitted(series, "x' = y - c*x; y' = -k*x + ...").law
    assert law.free == ["c", "k", "y': x**3"]
    assert fitted(series, "x' = y + ...; y' = -k*x").law.states["y"].rate.symbols == {"k", "x"}


def test_a_column_that_is_not_mentioned_follows_the_states():
    law = fitted(noisy(*swing(), "x v"), "x'' = -k*sin(x) - c*x'").law
    assert law.free == ["k", "c", "v: x'"] and law.values["v: x'"] == pytest.approx(1, rel=0.01)


def test_a_wall():
    times, heights, speed = np.linspace(0, 4, 400), [], 5.0
    for start in np.append(0, np.cumsum(2 * speed * 0.9 ** np.arange(6) / 9.81)):
        since = times + 0.3 - start
        heights.append(speed * since - 9.81 * since**2 / 2)
        speed *= 0.9
    series = noisy(times, 3 + np.max(heights, 0)[:, None])
    assert_recovers(fitted(series, "x'' = -g; if x < f: x' = -e*x'"), g=9.81, f=3, e=0.9)


def test_a_users_field_is_fitted_in_the_datas_units():
    def spring(size):
        def acceleration(state, weights):
            return -weights[:, None] * state[..., size:]

        return FieldCall((), ("Spring_1",), ("stiffness",), acceleration), np.ones(size)

    times = np.linspace(0, 3, 200)
    found = fitted(noisy(times, 3 * np.cos(20 * times)[:, None]), "", field=spring)
    assert_recovers(found, stiffness=400)


def test_equations_that_are_never_finite_are_refused():
    with pytest.raises(InputError, match="no finite values"):
        fitted(noisy(*swing(count=40)), "x' = k*log(-1 - x^2)")
