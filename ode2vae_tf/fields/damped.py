"""Adds the force -D v to any field. D is positive definite, so it only ever takes energy away."""

from typing import Any

import keras
import tensorflow as tf

from ode2vae_tf.fields.base import Field
from ode2vae_tf.fields.bayesian import positive_definite


class Damped(Field):
    """A draw is that of `inner`, and D."""

    def __init__(self, inner: Field, **settings: Any) -> None:
        super().__init__(**settings, name="damping")
        self.inner, self.has_energy = inner, inner.has_energy
        start = keras.initializers.Identity(0.1)
        self.factor = self.add_bayesian_weight("factor", [inner.block_size] * 2, start)

    @property
    def num_weights(self) -> int:
        return self.inner.num_weights + super().num_weights

    def kl_divergence(self) -> tf.Tensor:
        return self.inner.kl_divergence() + super().kl_divergence()

    def noise_shapes(self) -> Any:
        return self.inner.noise_shapes(), self.factor.noise_shape

    def draw(self, noise: Any, content: tf.Tensor, with_trace: bool) -> Any:
        block = positive_definite(self.factor.draw(noise[1]))
        count = self.latent_dim // self.inner.block_size
        repeated = tf.einsum("ab,sij->saibj", tf.eye(count), block)
        damping = tf.reshape(repeated, [-1, self.latent_dim, self.latent_dim])
        return self.inner.draw(noise[0], content, with_trace), damping

    def energy(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        return self.inner.energy(draw[0], state)

    def inverse_mass(self, draw: Any, state: tf.Tensor) -> tf.Tensor | None:
        return self.inner.inverse_mass(draw[0], state)

    def acceleration(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        return self.inner.acceleration(draw[0], state) - self._drag(draw, state)[0]

    def acceleration_and_trace(self, draw: Any, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        acceleration, trace = self.inner.acceleration_and_trace(draw[0], state)
        drag, own_trace = self._drag(draw, state)
        return acceleration - drag, trace - own_trace

    def _drag(self, draw: Any, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns inverse(M) D v, and Tr(inverse(M) D)."""
        damping, inverse = draw[1], self.inner.inverse_mass(draw[0], state)
        force = state[..., : self.latent_dim] @ damping
        if inverse is None:
            return force, tf.linalg.trace(damping)[:, None]
        return tf.linalg.matvec(inverse, force), tf.reduce_sum(inverse * damping[:, None], [-2, -1])
