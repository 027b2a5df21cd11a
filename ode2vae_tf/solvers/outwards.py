"""Solves to times in any order, so that none of them can spoil another."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.solvers.interface import Derivative, Solver


@dataclasses.dataclass(frozen=True)
class Outwards:
    """Runs `solver` from the initial state to the later times, and again to the earlier ones.

    Attributes:
        offsets: Each output's time since the initial state, float64 `[batch, time]`. They stand in
            for the gaps, whose float32 would lose a near time that follows a far one.
        reach: An output that lies further away is NaN, and costs nothing.
    """

    solver: Solver
    offsets: tf.Tensor
    reach: float

    def __call__(
        self, derivative: Derivative, state: tf.Tensor, gaps: tf.Tensor, constants: Any
    ) -> tf.Tensor:
        # A solver needs at least one time.
        offsets = tf.pad(self.offsets, [[0, 0], [1, 0]])
        reachable = tf.abs(offsets) <= self.reach
        offsets = tf.where(reachable, offsets, 0)

        def towards(direction: tf.Tensor) -> tf.Tensor:
            distances = tf.nn.relu(direction * offsets)
            order = tf.argsort(distances)
            count = tf.reduce_max(tf.math.count_nonzero(distances, 1, dtype=tf.int32))
            skipped = tf.shape(offsets)[1] - tf.maximum(count, 1)
            stops = tf.gather(distances, order[:, skipped:], batch_dims=1)
            steps = direction * (stops - tf.pad(stops[:, :-1], [[0, 0], [1, 0]]))
            states = tf.transpose(self.solver(derivative, state, steps, constants), [1, 2, 0, 3])
            return tf.gather(states, tf.nn.relu(tf.argsort(order) - skipped), batch_dims=1)

        directions = tf.constant([1, -1], tf.float64)
        both = tf.map_fn(towards, directions, fn_output_signature=state.dtype)
        sign = offsets[..., None, None]
        start = tf.where(
            reachable[..., None, None], tf.transpose(state, [1, 0, 2])[:, None], np.nan
        )
        states = tf.where(sign == 0, start, tf.where(sign > 0, both[0], both[1]))
        states = tf.transpose(states[:, 1:], [2, 0, 1, 3])
        return tf.ensure_shape(states, [*state.shape[:2], None, state.shape[-1]])
