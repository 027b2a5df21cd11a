"""A stable linear system with a bounded correction: dv/dt = -K s - D v + g(v, s, content).

K and D are positive definite. g is the dense field with tanh units, so it is bounded, and it
starts at zero. No path can then run away, however far it is from the training data.
"""

from typing import Any

import keras
import tensorflow as tf

from ode2vae_tf.fields.base import Field
from ode2vae_tf.fields.bayesian import positive_definite
from ode2vae_tf.fields.dense import AccelerationField


class LinearField(AccelerationField):
    """A draw is the correction's, and [D; K], which multiplies the state."""

    def create_weights(self) -> None:
        self.activation = "tanh"
        if self.units:
            super().create_weights()
            self.dense[-1].kernel.assign(0 * self.dense[-1].kernel)
        square = [self.latent_dim] * 2
        self.factors = [
            self.add_bayesian_weight(name, square, keras.initializers.Identity(gain))
            for name, gain in (("damping_factor", 0.1), ("stiffness_factor", 1.0))
        ]

    def noise_shapes(self) -> Any:
        own = tuple(factor.noise_shape for factor in self.factors)
        return super().noise_shapes() if self.units else (), own

    def draw(self, noise: Any, content: tf.Tensor, with_trace: bool) -> Any:
        pairs = zip(self.factors, noise[1], strict=True)
        linear = tf.concat([positive_definite(factor.draw(part)) for factor, part in pairs], 1)
        return super().draw(noise[0], content, with_trace) if self.units else (), linear

    def acceleration(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        correction = super().acceleration(draw[0], state) if self.units else 0.0
        return correction - state @ draw[1]

    def acceleration_and_trace(self, draw: Any, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        correction, trace = 0.0, tf.zeros_like(state[..., 0])
        if self.units:
            correction, trace = super().acceleration_and_trace(draw[0], state)
        friction = tf.linalg.trace(draw[1][:, : self.latent_dim])
        return correction - state @ draw[1], trace - friction[:, None]

    acceleration_over_time = Field.acceleration_over_time
