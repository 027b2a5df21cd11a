"""Independent oscillators, each a linear one with a bounded correction.

With w a mode's frequency and u = v / w:   dv/dt = w^2 (-s - 2 z u + correction . terms(s, u))

A mode's amplitude is about 1 at its largest. The terms saturate beyond that, and further out a
friction sets in that no growth can overcome, so every path stays bounded. Two static units for each
mode shift its frequency and its damping ratio z.
"""

from typing import Any

import tensorflow as tf

from ode2vae_tf.fields.base import Field

TERMS = ("s^2", "s^3", "s^5", "s u", "u^2", "s^2 u", "u |u|", "sign u")
NUM_HARMONICS = 7
_SATURATION = 1.5
_FENCE = 3.0
_STICKING_SPEED = 0.05
_LARGEST_SHIFT = 0.5


class ModalField(Field):
    """It computes in the type of its state and draw, which a filter makes float64."""

    rates_per_unit = 2

    def create_weights(self) -> None:
        self.add_bayesian_weight("log_frequency", [self.latent_dim])
        self.add_bayesian_weight("damping", [self.latent_dim])
        self.add_bayesian_weight("correction", [len(TERMS), self.latent_dim])

    @property
    def num_features(self) -> int:
        return (2 + NUM_HARMONICS) * self.latent_dim

    def features(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        """Returns what measured values are linear in: u, s, then their products up to cubes."""
        _, speed, position = self._scaled(draw, state)
        u, s = _saturated(speed), _saturated(position)
        products = [s * s, s * u, u * u, s * s * s, s * s * u, s * u * u, u * u * u]
        return tf.concat([speed, position, *products], -1)

    def acceleration(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        frequency, speed, position = self._scaled(draw, state)
        u, s = _saturated(speed), _saturated(position)
        square, dry = s * s, u * tf.math.rsqrt(u * u + _STICKING_SPEED**2)
        terms = [square, square * s, square * square * s, s * u, u * u, square * u, u * abs(u), dry]
        weights = tf.split(draw["correction"], len(TERMS), 1)
        correction = tf.add_n([weight * term for weight, term in zip(weights, terms, strict=True)])
        ratio = draw["damping"] + draw["content"][..., self.latent_dim : 2 * self.latent_dim]
        outside = tf.clip_by_value((position * position + speed * speed) / _FENCE**2 - 1, 0, 1)
        ratio += outside * (tf.abs(ratio) + 0.25 - ratio)
        return frequency * frequency * (correction - position - 2 * ratio * speed)

    def acceleration_and_trace(self, draw: Any, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Modes are independent, so one gradient gives the whole diagonal."""
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(state)
            acceleration = self.acceleration(draw, state)
        slopes = tape.gradient(acceleration, state)
        return acceleration, tf.reduce_sum(slopes[..., : self.latent_dim], -1)

    def _scaled(self, draw: Any, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        velocity, position = tf.split(state, 2, -1)
        shift = tf.clip_by_value(
            draw["content"][..., : self.latent_dim], -_LARGEST_SHIFT, _LARGEST_SHIFT
        )
        frequency = tf.exp(draw["log_frequency"] + shift)
        return frequency, velocity / frequency, position


def _saturated(values: tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value(values, -_SATURATION, _SATURATION)
