"""The fields that have a law built in, against mechanics and finite differences."""

import functools

import numpy as np
import pytest
import tensorflow as tf

from ode2vae_tf.fields.lagrangian import LagrangianField
from ode2vae_tf.fields.path import energy_along, integrate
from ode2vae_tf.solvers import DormandPrince, RungeKutta4, rules
from tests.helpers import noise_for, small_model

pytestmark = pytest.mark.usefixtures("uncompiled")
COMPILED = functools.partial(tf.function, jit_compile=True)
CONSERVATIVE = ["potential", "pairwise", "lagrangian"]


def drawn(dynamics, count=5, **changes):
    """Returns a field far from its start, one sample of its weights, and random states."""
    options = {"latent_dim": 4, "num_objects": 2, "static_dim": 2, "field_units": (5,)} | changes
    model, rng = small_model(dynamics=dynamics, **options), np.random.default_rng(0)
    for weight in model.field.trainable_weights:
        weight.assign_add(0.1 * rng.normal(size=weight.shape))
    content = np.float32(rng.normal(size=(1, count, options["static_dim"])))
    noise = noise_for(model, 1, count).weights

    def draw(content=content):
        return model.field.draw(noise, tf.constant(content), with_trace=True)

    state = np.float32(0.7 * rng.normal(size=(1, count, 2 * options["latent_dim"])))
    return model.field, draw, state


def follow(field, draw, state, solver, gaps, density=None):
    velocity, position = tf.split(state, 2, -1)
    gaps = tf.constant([gaps] * state.shape[1], tf.float32)
    start = {"position": position, "velocity": velocity, "log_density": density}
    return integrate(field, draw, solver, gaps=gaps, **start)


@pytest.mark.parametrize("damping", [False, True])
@pytest.mark.parametrize("dynamics", ["dense", "linear", *CONSERVATIVE])
def test_the_trace_is_that_of_the_full_jacobian(dynamics, damping):
    field, draw, state = drawn(dynamics, damping=damping)
    weights, steps = draw(), 1e-2 * np.eye(8, dtype=np.float32)[:4]
    jacobian = [
        field.acceleration(weights, tf.constant(state + step))
        - field.acceleration(weights, tf.constant(state - step))
        for step in steps
    ]
    expected = np.trace(np.stack(jacobian, -1), axis1=-2, axis2=-1) / 2e-2
    acceleration, trace = field.acceleration_and_trace(weights, tf.constant(state))
    np.testing.assert_allclose(trace + 0 * expected, expected, atol=2e-3, rtol=2e-3)
    np.testing.assert_allclose(acceleration, field.acceleration(weights, tf.constant(state)), 1e-5)


@pytest.mark.parametrize(
    ("dynamics", "rule", "order"),
    [
        ("potential", rules.leapfrog, 2),
        ("potential", rules.rk4, 4),
        ("pairwise", rules.rk4, 4),
        ("lagrangian", rules.rk4, 4),
    ],
)
def test_energy_is_conserved_to_the_solvers_order(dynamics, rule, order):
    field, draw, state = drawn(dynamics, count=30)

    @tf.function(autograph=False)
    def drift(gap):
        velocity, position = tf.split(state, 2, -1)
        start = {"position": position, "velocity": velocity, "log_density": None}
        gaps = tf.fill([30, tf.cast(1.6 / gap + 0.5, tf.int32)], gap)
        path = integrate(field, draw(), RungeKutta4(1.0, rule=rule), gaps=gaps, **start)
        energy = energy_along(field, draw(), path)[0]
        return tf.reduce_max(tf.abs(energy - energy[:, :1]), 1) / (1 + tf.abs(energy[:, 0]))

    coarse, fine = (drift(tf.constant(gap)).numpy() for gap in (0.1, 0.05))
    above_rounding = coarse > 1e-5
    assert np.median(np.log2(coarse / fine)[above_rounding]) > order - 0.4
    assert np.median(fine) < 10.0**-order


@pytest.mark.parametrize("dynamics", CONSERVATIVE)
def test_damping_never_adds_energy(dynamics):
    field, draw, state = drawn(dynamics, count=200, damping=True)
    weights, state = draw(), tf.constant(state)
    with tf.GradientTape() as tape:
        tape.watch(state)
        energy = field.energy(weights, state)
    flow = np.concatenate([field.acceleration(weights, state), state[..., :4]], -1)
    power = (tape.gradient(energy, state).numpy() * flow).sum(-1)
    assert power.max() < 0
    damping, velocity = weights[1].numpy()[0], state.numpy()[..., :4]
    np.testing.assert_allclose(power, -(velocity @ damping * velocity).sum(-1), atol=1e-4)


def test_the_linear_field_stays_bounded_far_from_its_data():
    field, draw, state = drawn("linear", field_activation="relu")
    solve = tf.function(lambda: follow(field, draw(), 1000 * state, RungeKutta4(0.25), [2000.0]))
    path = solve()
    assert np.abs(path.position[:, :, -1]).max() < 0.1 * np.abs(path.position[:, :, 0]).max()


def test_pairwise_ignores_the_order_of_objects():
    field, draw, state = drawn("pairwise", latent_dim=6, num_objects=3, static_dim=3)
    content, order = np.float32(np.random.default_rng(1).normal(size=(1, 5, 3))), [2, 0, 1]
    units = np.arange(6).reshape(3, 2)[order].ravel()
    swapped = tf.constant(state[..., [*units, *(6 + units)]])
    before = field.acceleration(draw(content), tf.constant(state)).numpy()
    after = field.acceleration(draw(content[..., order]), swapped)
    np.testing.assert_allclose(after, before[..., units], atol=1e-5)
    assert np.abs(before - before[..., units]).max() > 0.1
    assert field.num_weights == drawn("pairwise")[0].num_weights


def test_the_lagrangian_gives_the_double_pendulums_equations():
    m1, m2, l1, l2, g = 1.3, 0.7, 0.9, 1.1, 9.81

    class DoublePendulum(LagrangianField):
        def mass(self, draw, position):
            cross = m2 * l1 * l2 * tf.cos(position[..., :1] - position[..., 1:])
            diagonal = np.diag(np.float32([(m1 + m2) * l1**2, m2 * l2**2]))
            return diagonal + cross[..., None] * (1 - tf.eye(2))

        def potential(self, draw, position):
            return -g * tf.reduce_sum([(m1 + m2) * l1, m2 * l2] * tf.cos(position), -1)

    rng = np.random.default_rng(0)
    settings = {"content_dim": 0, "units": (), "activation": "tanh", "kind": "deterministic"}
    field = DoublePendulum(latent_dim=2, initial_variance=1.0, output_gain=1.0, rng=rng, **settings)
    state = rng.uniform(-3, 3, (1, 20, 4))
    w1, w2, a1, a2 = state[0].T
    apart, below = a1 - a2, 2 * m1 + m2 - m2 * np.cos(2 * (a1 - a2))
    first = -g * (2 * m1 + m2) * np.sin(a1) - m2 * g * np.sin(a1 - 2 * a2)
    first -= 2 * np.sin(apart) * m2 * (w2**2 * l2 + w1**2 * l1 * np.cos(apart))
    second = w1**2 * l1 * (m1 + m2) + g * (m1 + m2) * np.cos(a1) + w2**2 * l2 * m2 * np.cos(apart)
    expected = np.stack([first / l1, 2 * np.sin(apart) * second / l2], -1) / below[:, None]
    found = field.acceleration({}, tf.constant(state, tf.float32))
    np.testing.assert_allclose(found[0], expected, atol=1e-4)


@pytest.mark.parametrize("dynamics", ["linear", *CONSERVATIVE])
def test_both_solvers_give_the_same_path_density_and_gradients(dynamics):
    field, draw, state = drawn(dynamics, latent_dim=2, damping=dynamics == "pairwise")

    def solve(solver):
        with tf.GradientTape() as tape:
            path = follow(field, draw(), state, solver, [0.5], tf.zeros([1, 5]))
            total = tf.reduce_sum(tf.square(path.position)) + tf.reduce_sum(path.log_density)
        weights = [weight.value for weight in field.trainable_weights]
        return total, tape.gradient(total, weights, unconnected_gradients="zero")

    adaptive = tf.function(solve, autograph=False)(DormandPrince(1e-6, 500))
    fixed = COMPILED(solve, autograph=False)(RungeKutta4(0.002, capacity=250))
    for found, expected in zip(*map(tf.nest.flatten, (adaptive, fixed)), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-2, atol=2e-3)
    assert sum(np.any(part) for part in fixed[1]) >= len(fixed[1]) - 4  # V's constants do nothing.
