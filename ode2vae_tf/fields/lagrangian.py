"""The Euler-Lagrange equations of L = v' M(s) v / 2 - V(s, content), with M positive definite.

M dv/dt = dL/ds - (dM/dt) v

The flow keeps volume in (s, M v), so Tr(df/dv) = -d log det M / dt = -Tr(inverse(M) dM/dt).
"""

from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.fields.potential import PotentialField


class LagrangianField(PotentialField):
    """A subclass may define another `mass` and `potential`."""

    def create_weights(self) -> None:
        super().create_weights()
        size = self.latent_dim
        self.add_bayesian_network("mass", size + self.content_dim, size * size, self.output_gain)

    def mass(self, draw: Any, position: tf.Tensor) -> tf.Tensor:
        """Returns M, `[sample, batch, latent, latent]`. It starts near the identity."""
        inputs, size = position, self.latent_dim
        if self.content_dim:  # Under XLA, `tf.concat` has no third derivative.
            places = tf.eye(size + self.content_dim)
            inputs = position @ places[:size] + draw["content"] @ places[size:]
        rows = tf.split(self.network("mass", draw, inputs), self.latent_dim, -1)
        # A Cholesky factor whose diagonal is positive never passes through a singular M.
        entries, eye = tf.stack(rows, -2), tf.eye(self.latent_dim)
        factor = np.tri(self.latent_dim, k=-1, dtype="float32") * entries + eye * tf.exp(
            eye * entries
        )
        return tf.reduce_sum(factor[..., None, :] * factor[..., None, :, :], -1)

    def inverse_mass(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        return _inverse(self.mass(draw, state[..., self.latent_dim :]))

    def energy(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        velocity, position = tf.split(state, 2, -1)
        return _kinetic(self.mass(draw, position), velocity) + self.potential(draw, position)

    def acceleration(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        return self.acceleration_and_trace(draw, state)[0]

    def acceleration_and_trace(self, draw: Any, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        velocity, position = tf.split(state, 2, -1)
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(position)
            mass = self.mass(draw, position)
            lagrangian = _kinetic(mass, velocity) - self.potential(draw, position)
        force = tape.gradient(lagrangian, position, unconnected_gradients="zero")
        # A gradient is linear in its weights, so a second one gives dM/ds times the velocity.
        probe = tf.zeros_like(mass)
        with tf.GradientTape(watch_accessed_variables=False) as outer:
            outer.watch(probe)
            pulled = tape.gradient(mass, position, probe, unconnected_gradients="zero")
        rate = outer.gradient(pulled, probe, velocity, unconnected_gradients="zero")
        inverse = _inverse(mass)
        acceleration = _times(inverse, force - _times(rate, velocity))
        return acceleration, -tf.reduce_sum(inverse * rate, [-2, -1])


def _kinetic(mass: tf.Tensor, velocity: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(velocity * _times(mass, velocity), -1) / 2


def _times(matrix: tf.Tensor, vector: tf.Tensor) -> tf.Tensor:
    """XLA fuses this with its neighbours, and does not fuse a batch of tiny products."""
    return tf.reduce_sum(matrix * vector[..., None, :], -1)


def _inverse(matrix: tf.Tensor) -> tf.Tensor:
    """Gauss-Jordan for a small positive definite matrix. `tf.linalg.inv` would raise on NaN."""
    size = matrix.shape[-1]
    eye = tf.eye(size, dtype=matrix.dtype)
    both = tf.concat([matrix, eye + tf.zeros_like(matrix)], -1)
    for index in range(size):
        row = both[..., index : index + 1, :] / both[..., index : index + 1, index : index + 1]
        both -= (both[..., index : index + 1] - eye[:, index : index + 1]) * row
    return both[..., size:]
