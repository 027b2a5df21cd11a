"""Rules for one fixed step. Each maps a state to the one `size` later."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from ode2vae_tf.solvers.interface import Derivative

Rule = Callable[[Derivative, tf.Tensor, tf.Tensor, Any], tf.Tensor]


def rk4(derivative: Derivative, state: tf.Tensor, size: tf.Tensor, constants: Any) -> tf.Tensor:
    first = derivative(state, constants)
    second = derivative(state + size / 2 * first, constants)
    third = derivative(state + size / 2 * second, constants)
    fourth = derivative(state + size * third, constants)
    return tf.ensure_shape(state + size / 6 * (first + 2 * (second + third) + fourth), state.shape)


def leapfrog(
    derivative: Derivative, state: tf.Tensor, size: tf.Tensor, constants: Any
) -> tf.Tensor:
    """Of second order, from one evaluation. It is symplectic, so the energy does not drift.

    The state must be [velocity, position], and perhaps a log-density, which cannot change: the
    acceleration must not depend on the velocity.
    """
    latent = state.shape[-1] // 2
    velocity, position, rest = tf.split(state, [latent, latent, state.shape[-1] % 2], -1)
    position += size / 2 * velocity
    velocity += (
        size * derivative(tf.concat([velocity, position, rest], -1), constants)[..., :latent]
    )
    after = tf.concat([velocity, position + size / 2 * velocity, rest], -1)
    return tf.ensure_shape(after, state.shape)
