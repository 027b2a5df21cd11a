"""What holds for the model of any law: its filter, its paths, its storage and its export."""

import warnings

import numpy as np
import pytest
import scipy
import tensorflow as tf

import ode2vae_tf
from ode2vae_tf import Config, InputError
from ode2vae_tf.analysis import motion, own_parameters
from ode2vae_tf.data import timelines
from ode2vae_tf.equations.expressions import call, clip, number, symbol, total
from ode2vae_tf.equations.law import FieldCall, Law, Parameter, Signal, State, Wall
from ode2vae_tf.equations.programs import Program
from ode2vae_tf.fields.formulas import Formulas
from ode2vae_tf.inference import trials
from ode2vae_tf.posteriors.filtered import Pace
from ode2vae_tf.store import runs, weights
from tests.ode2vae_tf.laws.making import law_of, model_of, symbols
from tests.released.answers import Spring
from vae_zoo.core.errors import Notice
from vae_zoo.core.training.checkpoints import Position

pytestmark = pytest.mark.usefixtures("uncompiled")
x, y, z, dx, dy, t, u = symbols("x y z x' y' t u")


def solved(rates, start, times):
    return scipy.integrate.odeint(rates, start, times, rtol=1e-10, atol=1e-12)


def test_batched_formulas_are_the_formulas():
    a, b = symbols("a b")
    formulas = [
        number(3),
        a * b + call("exp", a),
        -a * x + 2 * (y - b * x) * b,
        x**2 * y * a + x**3 - (x + a) * (y - 1) / call("sqrt", 1 + (a * x) ** 2),
        clip(x * b, -a, 0.5) ** 2 + call("abs", y) ** b + call("sin", x * y + b),
    ]
    rng = np.random.default_rng(0)
    inputs, parameters = rng.normal(size=(3, 5, 2)), rng.uniform(1, 2, (3, 2))
    batched = Formulas(formulas, ["x", "y"], ["a", "b"])
    found = batched(batched.constants(tf.constant(parameters)), tf.constant(inputs))
    values = dict(zip("xyab", [*inputs.transpose(2, 0, 1), *parameters.T[..., None]], strict=True))
    for index, expected in enumerate(Program(formulas)(values)):
        np.testing.assert_allclose(found[..., index], expected + np.zeros((3, 5)), rtol=1e-12)


@pytest.mark.parametrize(("size", "jitter"), [(3, 0.2), (12, 0.0)])
def test_for_a_linear_law_it_is_kalmans_filter(size, jitter):
    rng, gap, names = np.random.default_rng(size), 0.05, [f"h{at}" for at in range(size)]
    turning, shocks, root = rng.normal(size=(3, size, size))
    flow, seen, start = (
        turning - turning.T - np.eye(size),
        rng.normal(size=(2, size)),
        root @ root.T,
    )
    diffusions = np.where(np.arange(size) < 2, 0.3, 0.0)

    def linear(row):
        return total(weight * symbol(name) for weight, name in zip(row, names, strict=True))

    states = [
        State(linear(row), 0.5, 1.0, number(q)) for row, q in zip(flow, diffusions, strict=True)
    ]
    signals = {
        name: Signal(linear(row) + 1, number(0.04)) for name, row in zip("ab", seen, strict=True)
    }
    law = Law(dict(zip(names, states, strict=True)), signals, start_covariance=start, shocks=shocks)
    times = gap * np.cumsum(rng.uniform(1 - jitter, 1 + jitter, 30))
    mean, covariance, values = np.full(size, 0.5), start, np.full((30, 2), np.nan)
    for row, step in enumerate(np.diff(times, prepend=times[0])):
        move = scipy.linalg.expm(flow * step)
        mean = move @ mean
        covariance = move @ covariance @ move.T + step * shocks * diffusions @ shocks.T
        given = [0] if row % 4 == 3 else [] if 10 <= row < 14 else [0, 1]
        variance = seen[given] @ covariance @ seen[given].T + 0.04 * np.eye(len(given))
        error = np.linalg.cholesky(variance) @ rng.uniform(-2, 2, len(given))
        values[row, given] = seen[given] @ mean + 1 + error
        gain = covariance @ seen[given].T @ np.linalg.inv(variance)
        mean, covariance = mean + gain @ error, covariance - gain @ seen[given] @ covariance

    predictor = model_of(law, gap, num_steps=4).predictor
    belief = predictor.infer(values[None], times[None])
    factor = belief.tensors["factor"][0, 0].numpy()
    np.testing.assert_allclose(belief.tensors["means"][0, -1, 0], mean, atol=2e-5)
    np.testing.assert_allclose(factor @ factor.T, covariance, atol=2e-5)
    leads = np.array([1, 7.3, 20]) * gap
    expected = [seen @ scipy.linalg.expm(flow * lead) @ mean + 1 for lead in leads]
    found = predictor.mean_path(belief, times[-1] + leads[None])["mean"][0]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def lorenz():
    rates = {"x": 10 * (y - x), "y": x * (28 - z) - y, "z": x * y - 8 / 3 * z}
    return law_of(rates, "x", 0.05, 1e-4, scale=20.0), 0.01, [3.0, 5.0, 20.0]


def kepler():
    pull = (x**2 + y**2) ** -1.5
    rates = {"x": dx, "y": dy, "x'": -x * pull, "y'": -y * pull}
    return law_of(rates, "x y", 1e-3), 0.05, [0.4, 0.0, 0.0, 2.0]


def double_pendulum():
    sine, cosine = call("sin", x - y), call("cos", x - y)
    upper, lower = -20 * call("sin", x) - sine * dy**2, -10 * call("sin", y) + sine * dx**2
    first = (upper - cosine * lower) / (2 - cosine**2)
    rates = {"x": dx, "y": dy, "x'": first, "y'": lower - cosine * first}
    return law_of(rates, "x y", 1e-3, scale=6.0, turn=2 * np.pi), 0.02, [2.5, -2.9, 3.0, -7.0]


@pytest.mark.parametrize("system", [lorenz, kepler, double_pendulum])
def test_the_filter_locks_on_from_a_vague_start(system):
    law, gap, start = system()
    rates, times = Program([state.rate for state in law.states.values()]), gap * np.arange(230)
    truth = solved(lambda state, _: rates(dict(zip(law.states, state, strict=True))), start, times)
    truth, signal = truth[:, : len(law.signals)], law.signals["x"]
    noise = signal.variance.leaf**0.5
    seen = truth[:200] + noise * np.random.default_rng(0).normal(size=truth[:200].shape)
    shown = seen % signal.turn if signal.turn else seen
    contexts = np.stack([shown, np.where(np.arange(200)[:, None] < 80, np.nan, shown)])
    mean = model_of(law, gap, 4).mean_path(contexts, times[:200], times[200:])["mean"]
    assert np.abs(mean - (truth[200:] + shown[-1] - seen[-1])).max() < 8 * noise


def test_the_filter_follows_a_state_near_1e9():
    x, velocity = symbols("x x'")
    swing = x - 1e9
    law = law_of({"x'": -4 * swing - swing**3, "x": velocity}, "x", 1e-3, scale=0.1)
    states = {**law.states, "x": law.states["x"]._replace(centre=1e9)}
    law = law.replace(states=states, signals={"x": law.signals["x"]._replace(mean=swing)})
    times = 0.1 * np.arange(120)
    truth = solved(lambda s, _: [-4 * s[1] - s[1] ** 3, s[0]], [0, 0.05], times)[:, 1:]
    mean = model_of(law, 0.1).mean_path(truth[None, :100], times[:100], times[100:])["mean"]
    np.testing.assert_allclose(mean[0], truth[100:], atol=1e-3)


@pytest.fixture(scope="module")
def trap():
    """dx = -k x dt + dW, with a level whose two parts are known only in their sum."""
    k, a, b = symbols("k a b")
    parameters = {"k": Parameter(0.5), "a": Parameter(1.0, 9.0), "b": Parameter(-1.0, 9.0)}
    covariance = np.array([[4.0, -3.99], [-3.99, 4.0]])
    law = law_of({"x": -k * x}, "x", 0.01, 1.0, parameters=parameters, covariance=covariance)
    law = law.replace(signals={"x": Signal(x + a + b, number(1e-4))})
    return model_of(law, 0.02, pace=Pace(usual_error=0.75))


def wander(size):
    kicks = size * 0.02**0.5 * np.random.default_rng(0).normal(size=100)
    return scipy.signal.lfilter([1], [1, -0.99], kicks)[None, :, None], 0.02 * np.arange(-99, 1)


def test_paths_carry_the_process_noise_and_the_weights_full_covariance(trap):
    leads = np.array([0.01, 0.1, 1.0, 6.0])
    found = trap.sample(*wander(1), leads, num_samples=3000)["mean"][:, 0, :, 0]
    np.testing.assert_allclose(found.var(0), 0.02 + 1 - np.exp(-leads), rtol=0.1)
    alone = trap.sample(*wander(1), leads[1:2], num_samples=3000)["mean"][:, 0, :, 0]
    np.testing.assert_allclose(alone, found[:, 1:2], atol=1e-6)


def test_a_context_that_does_not_fit_is_said_and_widens_the_forecast(trap):
    context, times = wander(1)
    context[0, 90] += 50  # One outlier is no misfit.
    with warnings.catch_warnings(action="error", category=Notice):
        usual = trap.forecast(context, times, [0.5], num_samples=300)
    with pytest.warns(Notice, match="does not fit this data"):
        rough = trap.forecast(*wander(6), [0.5], num_samples=300)
    assert usual.misfit < 1.5 and rough.misfit > 3
    assert rough.upper - rough.lower > 3 * (usual.upper - usual.lower)


def test_a_what_if_starts_from_a_stated_state(trap):
    times = np.array([2.0, 3.0, 2.51])
    for parameters, rate in ((None, 0.5), ({"k": 2}, 2)):
        found = trap.solve({"x": 3}, times, parameters)
        np.testing.assert_allclose(found.mean[0, :, 0], 3 * np.exp(-rate * (times - 2)), rtol=1e-5)
    assert list(found.to_frame()) == ["time", "x", "x_lower", "x_upper"]
    for initial, parameters, message in [
        ({}, None, "none for x"),
        ({"y": 1}, None, "Unknown state 'y'"),
        ({"x": 1}, {"kk": 1}, "Did you mean 'k'"),
        ({"x": np.nan}, None, "finite number"),
    ]:
        with pytest.raises(InputError, match=message):
            trap.solve(initial, times, parameters)


@pytest.fixture(scope="module")
def swings():
    """Three trials, each about a level of its own."""
    k, c, level = symbols("k c level")
    parameters = {"k": Parameter(9.0, 9.0), "c": Parameter(0.2, 9.0)}
    rates = {"x": dx, "x'": -k * (x - level) - c * dx, "level": 0.0}
    law = law_of(rates, "x", 0.01, parameters=parameters, covariance=np.diag([1e-2, 1e-4]))
    model, times = model_of(law, 0.05), 0.05 * np.arange(150)
    wave = np.exp(-0.1 * times) * np.cos(8.99**0.5 * times)
    data = ode2vae_tf.Sequences((wave + np.array([[0.3], [-0.5], [1.0]]))[..., None], times)
    return model, timelines.of_sequences(data, model.network.spec)


def test_each_trial_has_its_own_parameter(swings):
    found = [own["level"] for own in own_parameters.of(*swings).values()]
    np.testing.assert_allclose([one["value"] for one in found], [0.3, -0.5, 1.0], atol=1e-4)
    np.testing.assert_allclose([one["std"] for one in found], 0.01 / 150**0.5, rtol=0.05)


def test_the_motion_has_the_deviations_of_the_parameters_if_the_law_forecasts_well(swings):
    model, (timeline, *_) = swings
    belief = trials.infer(model.predictor, [trials.Trial.at_end(timeline)])

    def measured(error):
        errors = {"training_mean": [1.0], "last_context_frame": [2.0], "autoregression": [0.1]}
        backtest = {"leads": [1.0], "errors": errors | {"model": [error]}}
        return motion.measure(model, timeline, belief, backtest, duration=22.5)

    found, period = measured(0.1), 2 * np.pi / 8.99**0.5
    assert (found["period"], found["damping"]) == pytest.approx((period, 0.1), rel=1e-4)
    deviations = found["period_std"], found["damping_std"]
    assert deviations == pytest.approx((period * 0.1 / 18, 0.005), rel=0.15)
    assert measured(0.2)["period"] is None


@pytest.fixture(scope="module")
def everything():
    """A pushed ball on a user's spring, above a floor and seen by a sensor with a limit, beside a
    wheel whose speed grows with the time. The third member runs away.
    """
    rates = {"x": dx, "x'": symbol("spring") - 3 + u, "y": symbol("c") * t}
    law = law_of(
        rates,
        "x y",
        0.003,
        1e-6,
        scale=3.0,
        parameters={"stiffness": Parameter(2.0, 1.0), "c": Parameter(0.5)},
        covariance=np.array([[1e-8]]),
        controls=("u",),
        walls=(Wall("x", 1.0, number(0), number(0.9)),),
        field=FieldCall((dx, x), ("spring",), ("stiffness",)),
    )
    ball, wheel = law.signals.values()
    law = law.replace(signals={"x": ball._replace(high=0.75), "y": wheel._replace(turn=2 * np.pi)})
    wild = law.replace(parameters=law.parameters | {"stiffness": Parameter(-400.0, 1.0)})
    config = Config(method="law", control_interpolation="hold")
    name = ode2vae_tf.fields.own.name_of(Spring)
    model = model_of(law, 0.01, 1, config, (law, law, wild), pace=Pace(stride=2), own_field=name)

    times = 0.01 * np.arange(400)
    push, state, heights = np.sign(np.sin(3 * times)), np.array([1.0, 0.0]), []
    for held in push:
        heights.append(state[0])
        for _ in range(200):
            state[1] += 5e-5 * (held - 3 - 2 * state[0])
            state[0] += 5e-5 * state[1]
            state[1] *= -0.9 if state[0] < 0 and state[1] < 0 else 1
    truth = np.column_stack([np.minimum(heights, 0.75), times**2 / 4 + 5])
    context = truth[:300] + 0.003 * np.random.default_rng(0).normal(size=(300, 2))
    context = np.column_stack([np.minimum(context[:, 0], 0.75), context[:, 1] % (2 * np.pi)])
    context[truth[:300, 0] == 0.75, 0], context[120:150], context[280, 0] = 0.75, np.nan, -5
    inputs = {
        "context": np.float32(context[None]),
        "context_times": times[None, :300],
        "times": times[None, 300:],
        "controls": np.float32(push[None, :, None]),
        "control_times": times[None],
    }
    return model, inputs, truth[300:] - [0, 2 * np.pi]


def test_all_that_a_law_may_have_works_at_once(everything):
    model, inputs, truth = everything
    np.testing.assert_allclose(model.mean_path(**inputs)["mean"][0], truth, atol=0.02)


def test_it_is_stored_and_served_without_xla(everything, tmp_path):
    model, inputs, _ = everything
    run = runs.at(tmp_path / "run")
    runs.create(run, runs.Record(model.config, model.network.spec, None))
    weights.keep(model.network, run, Position(0, 0.0))
    again = ode2vae_tf.Forecaster(weights.best_of(run))
    assert again.law.equations == model.law.equations and model.law.equations[0] in repr(again)
    again.export(tmp_path / "served")
    served = tf.saved_model.load(tmp_path / "served").signatures
    found = served["sample"](**inputs, num_samples=tf.constant(4), seed=tf.constant([3, 0]))
    for name, expected in model.sample(**inputs, num_samples=4, seed=3).items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-5, err_msg=name)

    drive = {name: inputs[name] for name in ("controls", "control_times")}
    stated = served["solve"](
        state_names=tf.constant(["y", "x", "x'"]),
        initial=tf.constant([[1, 0.5, 0]], tf.float64),
        parameter_names=tf.constant(["c"]),
        parameters=tf.constant([2], tf.float64),
        times=tf.constant([[0, 3]], tf.float64),
        **drive,
    )
    expected = again.solve({"x": 0.5, "x'": 0, "y": 1}, [0, 3], {"c": 2}, **drive).mean
    np.testing.assert_allclose(stated["mean"], expected, atol=1e-6)
    np.testing.assert_allclose(expected[0, :, 1], [1, 10], rtol=1e-6)
