"""A conservative field: dv/dt = -grad V(position, content), whose trace is zero.

V = a dense network + sum_k ramp(g_k(content) (w_k . position + b_k(content)))^2 / 2

The network alone never grows the steep walls that a bounce needs. A squared ramp is a wall that
acts as a spring, and two opposite ones make a well. Its foot gets sharper as it gets steeper.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ode2vae_tf.fields.base import Field

_RAMPS_PER_UNIT = 8
_SHARPNESS = 10.0
# Ramps start this far from the origin, around the bulk of the standard normal prior.
_FEET = (0.0, 1.8)


class PotentialField(Field):
    """A subclass may define another `potential`."""

    has_energy = True

    def create_weights(self) -> None:
        self.add_landscape(self.latent_dim, self.content_dim)

    def potential(self, draw: Any, position: tf.Tensor) -> tf.Tensor:
        """Maps `[sample, batch, latent]` to V, `[sample, batch]`."""
        return self.landscape(draw, position, draw.get("content"))

    def energy(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        velocity, position = tf.split(state, 2, -1)
        return tf.reduce_sum(tf.square(velocity), -1) / 2 + self.potential(draw, position)

    def acceleration(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        position = state[..., self.latent_dim :]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(position)
            potential = self.potential(draw, position)
        return -tape.gradient(potential, position)

    def acceleration_and_trace(self, draw: Any, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.acceleration(draw, state), tf.zeros_like(state[..., 0])

    def add_landscape(self, size: int, content_size: int) -> None:
        count = _RAMPS_PER_UNIT * size
        directions = self.rng.normal(size=(size, count // 2))
        directions = np.concatenate([directions, -directions], 1)
        directions /= np.linalg.norm(directions, axis=0)
        self.add_ramps("walls", directions, -self.rng.uniform(*_FEET, count))
        if content_size:
            self.add_bayesian_weight("walls_by_content", [content_size, 2 * count])
        self.add_bayesian_network("potential", size + content_size, 1, self.output_gain)

    def landscape(self, draw: Any, position: tf.Tensor, content: tf.Tensor | None) -> tf.Tensor:
        """Returns V for rows `[sample, row, size]`."""
        if content is None:
            return self.network("potential", draw, position)[..., 0] + ramps(
                "walls", draw, position
            )
        smooth = self.network("potential", draw, tf.concat([position, content], -1))[..., 0]
        shift, log_gain = tf.split(content @ draw["walls_by_content"], 2, -1)
        return smooth + ramps("walls", draw, position, shift, log_gain)

    def add_ramps(self, name: str, directions: np.ndarray, offsets: np.ndarray) -> None:
        start = np.full(len(offsets), np.log(self.output_gain) / 2)
        for part, values in (("direction", directions), ("offset", offsets), ("log_gain", start)):
            constant = keras.initializers.Constant(values.tolist())
            self.add_bayesian_weight(f"{name}_{part}", values.shape, constant)


def ramps(
    name: str, draw: Any, inputs: tf.Tensor, shift: Any = 0.0, log_gain: Any = 0.0
) -> tf.Tensor:
    depth = inputs @ draw[f"{name}_direction"] + draw[f"{name}_offset"] + shift
    steepness = _SHARPNESS * tf.exp(draw[f"{name}_log_gain"] + log_gain)
    return tf.reduce_sum(tf.square(tf.nn.softplus(steepness * depth) / _SHARPNESS), -1) / 2
