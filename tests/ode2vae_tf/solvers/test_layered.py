"""The hand-written gradient against TensorFlow's own, of the same steps written out in full."""

import numpy as np
import pytest
import tensorflow as tf

from ode2vae_tf.fields import choice
from ode2vae_tf.fields.activations import ACTIVATIONS, CURVATURES
from ode2vae_tf.fields.path import integrate
from ode2vae_tf.solvers import RungeKutta4, layered
from ode2vae_tf.solvers.drive import Piecewise
from tests import helpers

# Gaps of several steps, of none, and backwards.
GAPS = tf.constant([[0.5, 0.0, 0.2], [0.25, -0.3, 0.0], [0.1, 0.1, 0.1]])
SAMPLES, BATCH = 2, len(GAPS)


def path_and_gradients(solver, num_controls=0, **options):
    config = helpers.small_config(initialization="glorot", static_dim=1, **options)
    rng = np.random.default_rng(0)
    field = choice.build(config, "", rng, num_controls)

    def normal(*shape):
        return tf.constant(rng.normal(size=shape), tf.float32)

    for weight in field.trainable_weights:
        weight.assign_add(0.3 * normal(*weight.shape))
    noise = tf.nest.map_structure(lambda shape: normal(SAMPLES, *shape), field.noise_shapes())
    position, velocity, static, density = (normal(SAMPLES, BATCH, size) for size in (2, 2, 1, 1))
    sources = [position, velocity, static, density, *(w.value for w in field.trainable_weights)]
    if num_controls:
        solver = Piecewise(solver, normal(BATCH, 4, num_controls), held=False)
    with tf.GradientTape() as tape:
        tape.watch(sources)
        draw = field.draw(noise, static, with_trace=True)
        start = {"position": position, "velocity": velocity, "log_density": density[..., 0]}
        path = integrate(field, draw, solver, **start, gaps=GAPS)
        loss = sum(tf.reduce_sum(part * normal(*part.shape)) for part in path)
    return [*path, *tape.gradient(loss, sources)]


@pytest.mark.parametrize(
    ("options", "max_growth"),
    [({}, 0), ({"field_activation": "silu", "num_controls": 2}, 0), ({}, 0.5)],
)
def test_kept_layers_give_the_same_path_and_gradients(options, max_growth, monkeypatch):
    # Only the other adjoint can limit a gradient's growth.
    plain = RungeKutta4(0.2, max_growth=max_growth, adjoint=bool(max_growth))
    expected = path_and_gradients(plain, **options)
    calls, march = [], layered.Problem.march
    monkeypatch.setattr(layered.Problem, "march", lambda *given: calls.append(1) or march(*given))
    found = path_and_gradients(RungeKutta4(0.2, capacity=5, max_growth=max_growth), **options)
    assert calls
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=2e-5)


def test_a_solve_too_large_to_keep_repeats_its_steps(monkeypatch):
    expected = path_and_gradients(RungeKutta4(0.2, capacity=5))
    monkeypatch.setattr(layered, "_MAX_KEPT", 100)
    monkeypatch.delattr(layered, "Problem")
    found = path_and_gradients(RungeKutta4(0.2, capacity=5))
    np.testing.assert_allclose(found[-1], expected[-1], rtol=2e-4, atol=2e-5)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_a_curvature_is_the_second_difference(name):
    apply, x, step = ACTIVATIONS[name].apply, tf.constant([-2.0, -0.3, 0.4, 3.0], tf.float64), 1e-4
    expected = (apply(x + step) - 2 * apply(x) + apply(x - step)) / step**2
    np.testing.assert_allclose(CURVATURES[name](x, apply(x)), expected, atol=1e-6)
