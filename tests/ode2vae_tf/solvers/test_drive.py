"""A driven linear oscillator, x'' = -damping x' - stiffness x + gain u, against its closed form."""

import numpy as np
import pytest
import scipy
import tensorflow as tf

from ode2vae_tf.fields import choice
from ode2vae_tf.fields.law import LawField, Piece
from ode2vae_tf.fields.path import integrate
from ode2vae_tf.solvers import DormandPrince, DormandPrinceApart, RungeKutta4
from ode2vae_tf.solvers.drive import Along, Drive, Piecewise
from tests.helpers import small_config
from tests.ode2vae_tf.laws.making import law_of, symbols

pytestmark = pytest.mark.usefixtures("uncompiled")

TIMES = np.array([0, 0.3, 0.4, 1.1, 1.5, 2.2])
CONTROLS = np.array([0.5, -1, 2, 0, 1, -0.5])
# The initial velocity and position, the damping, the stiffness and the gain.
SETTING = np.array([0.2, 1.0, 0.3, 2.5, 1.5])
SOLVERS = {"dopri5": DormandPrince(1e-6, 200), "rk4": RungeKutta4(0.05, capacity=20)}


def exact(setting, held, times=TIMES):
    """With u and its slope in the state, each piece is a matrix exponential."""
    flow = np.eye(4, k=-1) * [1, 0, 0, 0]
    flow[0, :3], flow[2, 3] = setting[2:] * [-1, -1, 1], 1
    slopes = np.diff(CONTROLS) / np.diff(TIMES) * (not held)
    positions = []
    for time in times:
        state = setting[:2]
        for row, gap in enumerate(np.diff(np.minimum(TIMES, time))):
            state = (scipy.linalg.expm(flow * gap) @ [*state, CONTROLS[row], slopes[row]])[:2]
        positions.append(state[1])
    return np.array(positions)


@pytest.fixture(scope="module")
def field():
    config = small_config(latent_dim=1, dynamics="linear", field_units=())
    return choice.build(config, "", np.random.default_rng(0), control_dim=1)


def solve(field, solver, setting):
    draw = {
        "inner": ((), tf.reshape(setting[2:4], [1, 2, 1])),
        "gain": tf.reshape(setting[4], [1, 1, 1]),
        "force_0": (tf.zeros([1, 2, 1]), tf.zeros([1, 1, 1])),
    }
    velocity, position = tf.unstack(tf.reshape(setting[:2], [2, 1, 1, 1]))
    start = {"position": position, "velocity": velocity, "log_density": tf.zeros([1, 1])}
    return integrate(
        field, draw, solver, **start, gaps=tf.constant(np.diff(TIMES)[None], tf.float32)
    )


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("name", SOLVERS)
def test_the_forecast_its_density_and_its_gradients(field, name, held):
    solver = Piecewise(SOLVERS[name], tf.constant(CONTROLS[None, :, None], tf.float32), held)

    @tf.function(autograph=False)
    def differentiated(setting):
        with tf.GradientTape() as tape:
            tape.watch(setting)
            path = solve(field, solver, setting)
            loss = tf.reduce_sum(path.position**2)
        return path, tape.gradient(loss, setting)

    path, gradient = differentiated(tf.constant(SETTING, tf.float32))
    np.testing.assert_allclose(path.position[0, 0, :, 0], exact(SETTING, held), atol=1e-4)
    np.testing.assert_allclose(path.log_density[0, 0], SETTING[2] * TIMES, atol=1e-5)
    expected = scipy.optimize.approx_fprime(SETTING, lambda one: np.sum(exact(one, held) ** 2))
    np.testing.assert_allclose(gradient, expected, atol=2e-3)


@pytest.mark.parametrize("inner", [SOLVERS["rk4"], DormandPrinceApart(1e-6, 200)])
def test_any_times_between_the_controls_rows(field, inner):
    drive = Drive(tf.constant(CONTROLS[None, :, None], tf.float32), tf.constant(TIMES[None]), False)
    times = np.array([1.9, 0.35, -1, 0.35, 2.2])
    solver = Along(inner, drive, tf.zeros([1, 1], tf.float64), tf.constant(times[None]), 1.0)
    found = solve(field, solver, tf.constant(SETTING, tf.float32)).position[0, 0, 1:, 0]
    expected = np.where(times < 0, np.nan, exact(SETTING, False, times))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("held", [False, True])
def test_a_laws_own_steps(held):
    damping, stiffness, gain = SETTING[2:]
    x, speed, u = symbols("x x' u")
    rates = {"x'": gain * u - damping * speed - stiffness * x, "x": speed}
    field = LawField([law_of(rates, "x", 1.0, controls=("u",))], 1.0, 10, None)
    drive = Drive(tf.constant(CONTROLS[None, :, None]), tf.constant(TIMES[None]), held)
    pieces = field.pieces(drive.times[:, :-1], drive.times[:, 1:], drive)
    draw, state = field.mean_draw(), tf.constant(SETTING[None, None, :2])
    for row in range(len(TIMES) - 1):
        state = field.advance(draw, state, Piece(*(part[:, row] for part in pieces)))
    assert float(state[0, 0, 1]) == pytest.approx(exact(SETTING, held)[-1], abs=1e-5)
