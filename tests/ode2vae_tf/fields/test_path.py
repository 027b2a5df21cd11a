import numpy as np
import pytest
import tensorflow as tf

from ode2vae_tf.fields.path import integrate
from ode2vae_tf.solvers import DormandPrince, RungeKutta4
from tests.helpers import noise_for, small_model

each_solver = pytest.mark.parametrize(
    "solver", [DormandPrince(1e-6, 200), RungeKutta4(0.05)], ids=["dopri5", "rk4"]
)
START = np.array([[[0.3, -0.8, 0.5, 1.0]]], np.float32)


def follow(field, noise, solver, start, gaps):
    draw = field.draw(noise.weights, None, with_trace=True)
    return integrate(
        field,
        draw,
        solver,
        position=start[..., :2],
        velocity=start[..., 2:],
        log_density=tf.fill(start.shape[:2], -1.0),
        gaps=tf.broadcast_to(gaps, [start.shape[1], len(gaps)]),
    )


def end_state(path):
    return np.concatenate([path.position[:, :, -1], path.velocity[:, :, -1]], -1)


@each_solver
def test_friction_raises_the_density_at_a_known_rate(solver):
    model = small_model(field_units=(), field="deterministic")
    friction, times = 0.6, np.array([0, 0.5, 2.0])
    model.field.dense[0].kernel.assign(-friction * np.eye(4, 2))
    path = tf.function(follow)(model.field, noise_for(model, 1, 1), solver, START, [0.5, 1.5])
    decay = np.exp(-friction * times)[:, None]
    position, velocity = START[0, 0, :2], START[0, 0, 2:]
    np.testing.assert_allclose(path.log_density[0, 0], -1 + friction * 2 * times, atol=1e-5)
    np.testing.assert_allclose(path.velocity[0, 0], velocity * decay, atol=1e-5)
    expected = position + velocity * (1 - decay) / friction
    np.testing.assert_allclose(path.position[0, 0], expected, atol=1e-5)


@each_solver
def test_the_density_changes_by_the_flows_jacobian(solver):
    model, step = small_model(), 0.01
    nudges = step * np.concatenate([np.zeros((1, 4)), np.eye(4), -np.eye(4)]).astype(np.float32)
    path = tf.function(follow)(model.field, noise_for(model, 1, 1), solver, START + nudges, [2.0])
    ends = end_state(path)[0]
    log_determinant = np.linalg.slogdet((ends[1:5] - ends[5:]) / (2 * step))[1]
    assert abs(log_determinant) > 0.05
    np.testing.assert_allclose(path.log_density[0, 0, -1], -1 - log_determinant, atol=2e-3)


@each_solver
def test_one_draw_serves_a_whole_trajectory_and_two_draws_differ(solver):
    model, traced = small_model(), tf.function(follow)
    noise, start = noise_for(model, 2, 1), tf.constant(START.repeat(2, 0))

    def advance(state, gap):
        return tf.constant(end_state(traced(model.field, noise, solver, state, tf.constant([gap]))))

    direct = advance(start, 2.0)
    np.testing.assert_allclose(advance(advance(start, 1.0), 1.0), direct, atol=1e-4)
    assert np.abs(direct[0] - direct[1]).max() > 0.01


@each_solver
def test_gradients_match_finite_differences(solver):
    model, start = small_model(), tf.Variable(START)
    noise, rng = noise_for(model, 1, 1), np.random.default_rng(0)
    variables = [start, *(variable.value for variable in model.field.trainable_variables)]

    @tf.function
    def value_and_gradients():
        with tf.GradientTape() as tape:
            path = follow(model.field, noise, solver, tf.identity(start), [0.7, 0.8])
            total = sum(tf.reduce_sum(tf.sin(part)) for part in path)
        return total, tape.gradient(total, variables)

    for variable, gradient in zip(variables, value_and_gradients()[1], strict=True):
        original, direction = variable.numpy(), np.float32(rng.normal(size=variable.shape))
        values = []
        for step in (0.005, -0.005, 0):
            variable.assign(original + step * direction)
            values.append(value_and_gradients()[0])
        expected = (values[0] - values[1]) / 0.01
        np.testing.assert_allclose(np.sum(gradient * direction), expected, rtol=0.01, atol=5e-4)
        assert np.abs(gradient).max() > 5e-3, variable.name


@each_solver
def test_the_graph_does_not_grow_with_the_sequence(solver):
    model = small_model()

    def size(length):
        def gradients(gaps):
            with tf.GradientTape() as tape:
                path = follow(model.field, noise_for(model, 1, 1), solver, START, gaps)
            return tape.gradient(path.log_density, model.field.dense[0].kernel.value)

        graph = tf.function(gradients).get_concrete_function(tf.ones(length)).graph.as_graph_def()
        return len(graph.node) + sum(len(f.node_def) for f in graph.library.function)

    assert size(10) == size(300)
