"""A chain of rigid links that swing in a plane, such as a single or a double pendulum.

Its positions are the links' angles a in radians, and its Lagrangian is that of any such chain:

M_ij = m_i m_j c_ij cos(a_i - a_j + p_i - p_j), with c_ii = 1
V    = -sum_i m_i^2 (g_i cos a_i + h_i sin a_i)

Friction adds the force -D v, with D positive semi-definite.
"""

from typing import Any

import tensorflow as tf

from ode2vae_tf.fields.lagrangian import LagrangianField


class LinkageField(LagrangianField):
    """It computes in the type of its state and draw, which a filter makes float64."""

    rates_per_unit = 0

    def create_weights(self) -> None:
        size = self.latent_dim
        for name in ("log_inertia", "phase", "gravity", "side_gravity"):
            self.add_bayesian_weight(name, [size])
        for name in ("coupling", "friction"):
            self.add_bayesian_weight(name, [size, size])

    @property
    def num_features(self) -> int:
        return 4 * self.latent_dim

    def features(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        """Returns what measured values are linear in."""
        angles = state[..., self.latent_dim :]
        return tf.concat([state, tf.sin(angles), tf.cos(angles)], -1)

    def mass(self, draw: Any, position: tf.Tensor) -> tf.Tensor:
        # Rows of unit length give a correlation matrix c, which keeps M positive definite.
        rows = tf.eye(self.latent_dim, dtype=position.dtype) + draw["coupling"]
        rows = tf.math.l2_normalize(rows, -1) * tf.exp(draw["log_inertia"] / 2)[:, 0, :, None]
        angles = position + draw["phase"]
        coupled = tf.matmul(rows, rows, transpose_b=True)[:, None]
        return coupled * tf.cos(angles[..., None] - angles[..., None, :])

    def potential(self, draw: Any, position: tf.Tensor) -> tf.Tensor:
        height = draw["gravity"] * tf.cos(position) + draw["side_gravity"] * tf.sin(position)
        return -tf.reduce_sum(tf.exp(draw["log_inertia"]) * height, -1)

    def acceleration_and_trace(self, draw: Any, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        acceleration, trace = super().acceleration_and_trace(draw, state)
        friction = tf.matmul(draw["friction"], draw["friction"], transpose_b=True)[:, None]
        inverse, velocity = self.inverse_mass(draw, state), state[..., None, : self.latent_dim]
        force = tf.reduce_sum(friction * velocity, -1)
        drag = tf.reduce_sum(inverse * force[..., None, :], -1)
        return acceleration - drag, trace - tf.reduce_sum(inverse * friction, [-2, -1])
