"""Like objects that push each other: V = sum_i V1(s_i, c_i) + sum_{i<j} V2(|s_i - s_j|).

The position and the static units are split evenly among the objects. No weight depends on their
number or their order.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.fields.potential import PotentialField, ramps

_PAIR_FEET = np.linspace(0.3, 1.2, 6)
# Keeps the distance differentiable where two objects coincide.
_SOFTENING = 1e-4


class PairwiseField(PotentialField):
    @property
    def block_size(self) -> int:
        return self.latent_dim // self.num_objects

    def create_weights(self) -> None:
        shared = self.content_dim - self.static_dim
        self.add_landscape(self.block_size, shared + self.static_dim // self.num_objects)
        self.add_ramps("contact", -np.ones((1, len(_PAIR_FEET))), _PAIR_FEET)
        self.add_bayesian_network("pair", 1, 1, self.output_gain)

    def potential(self, draw: Any, position: tf.Tensor) -> tf.Tensor:
        objects = tf.split(position, self.num_objects, -1)
        own = self.landscape(draw, tf.concat(objects, 1), self._own_content(draw))
        total = tf.add_n(tf.split(own, self.num_objects, 1))
        offsets = [first - second for i, first in enumerate(objects) for second in objects[:i]]
        if not offsets:
            return total
        squares = tf.reduce_sum(tf.square(tf.concat(offsets, 1)), -1, keepdims=True)
        distance = tf.sqrt(squares + _SOFTENING)
        pairs = self.network("pair", draw, distance)[..., 0] + ramps("contact", draw, distance)
        return total + tf.add_n(tf.split(pairs, len(offsets), 1))

    def _own_content(self, draw: Any) -> tf.Tensor | None:
        """Returns what each object sees, with the objects along the batch axis."""
        if not self.content_dim:
            return None
        each = [self.static_dim // self.num_objects] * self.num_objects
        shared, *own = tf.split(draw["content"], [self.content_dim - self.static_dim, *each], -1)
        return tf.concat([tf.concat([shared, part], -1) for part in own], 1)
