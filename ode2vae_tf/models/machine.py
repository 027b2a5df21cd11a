"""ODE2VAE for a driven table: a Kalman filter finds the state, and the controls then push it.

Its loops are float64, and XLA compiles them, since a record may have 100,000 rows.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.config import Config
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.fields import choice
from ode2vae_tf.fields.machine import product
from ode2vae_tf.models.base import ROUNDING, LatentModel
from ode2vae_tf.solvers import MAX_STEPS
from ode2vae_tf.solvers.drive import Drive

# The noise is kept for leads of 1, 2, 4, ... rows.
NUM_LEADS = 18
_NUDGE = 1e-6


class Pieces(NamedTuple):
    """What leads up to each knot, `[knot, batch, ...]`: a gap, and the controls over it."""

    gap: tf.Tensor
    first: tf.Tensor
    last: tf.Tensor
    controls: tf.Tensor


class DrivenODE2VAE(LatentModel):
    """`identify.machines` finds its shape and its weights. Values are scaled, and flat.

    Attributes:
        observation: Each member's map from the field's features to the values.
        start, start_covariance: Each member's prior of the state.
        white, walk: The filter's noise: of a value, and of a state in a row, relative to its prior.
        limits: Where each sensor saturates.
        errors: What the sampled paths leave unexplained of each value, at each lead.
    """

    def __init__(self, config: Config, spec: DataSpec) -> None:
        super().__init__(config, spec)
        self.field: Any = choice.build(config, "", np.random.default_rng(0), len(spec.controls))
        count, size, signals = config.num_members, self.latent_size, math.prod(spec.event_shape)

        def kept(name: str, *shape: int) -> Any:
            return self.add_weight(shape, "zeros", trainable=False, name=name)

        self.observation = kept("observation", count, self.field.num_features, signals)
        self.start = kept("start", count, 1, size)
        self.start_covariance = kept("start_covariance", count, 1, size, size)
        self.white, self.walk = kept("white", signals), kept("walk")
        self.limits, self.errors = kept("limits", 2, signals), kept("errors", NUM_LEADS, signals)
        self.built = True

    def weights_for(self, noise: Any) -> dict[str, tf.Tensor]:
        members = self.field.members_of(tf.shape(noise["speed"])[0])
        own = {"observation": tf.gather(self.observation.value, members)}
        return _double(self.field.draw(noise, None, False) | own)

    def pieces(self, drive: Drive, knots: tf.Tensor) -> Pieces:
        """The first knot has a gap of 0."""
        controls = tf.cast(drive.at(knots), tf.float64)
        first = tf.concat([controls[:, :1], controls[:, :-1]], 1)
        gaps = tf.pad(knots[:, 1:] - knots[:, :-1], [[0, 0], [1, 0]])[..., None] * self.time_factor
        parts = gaps, first, first if drive.held else controls, controls
        return Pieces(*(tf.transpose(part, [1, 0, 2]) for part in parts))

    def infer(self, weights: Any, pieces: Pieces, values: tf.Tensor) -> tuple[Any, Any]:
        """An extended Kalman filter, over `[knot, batch, signal]` with NaN where none was seen.

        Returns each member's last mean and covariance, and [state, values] at each knot.
        """
        size, everyone = self.latent_size, tf.zeros_like(values[0, :, :1])
        mean, covariance, white, walk, limits = _double(
            [self.start, self.start_covariance, self.white, self.walk, self.limits]
        )
        walk = tf.linalg.diag(walk**2 * tf.linalg.diag_part(covariance))

        def step(belief: Any, inputs: Any, given: Any) -> tuple[Any, tf.Tensor]:
            (piece, seen), (weights, white, walk, limits) = inputs, given
            joint, slopes = self._linearised(weights, belief[0], piece)
            before = belief[1] + walk * piece.gap[..., None]
            covariance = tf.matmul(slopes, before @ slopes, transpose_a=True)
            for index in range(values.shape[-1]):
                column = covariance[..., size + index]
                error = seen[:, index] - joint[..., size + index]
                # A sensor at its limit says only that the truth is there or beyond.
                counts = (error < 0) & (seen[:, index] < limits[1, index])
                counts |= (error >= 0) & (seen[:, index] > limits[0, index])
                gain = tf.where(counts, 1 / (column[..., size + index] + white[index] ** 2), 0)
                joint += (gain * tf.where(counts, error, 0))[..., None] * column
                covariance -= gain[..., None, None] * column[..., None] * column[..., None, :]
            covariance = covariance[..., :size, :size]
            return (
                joint[..., :size],
                (covariance + tf.linalg.matrix_transpose(covariance)) / 2,
            ), joint

        prior = mean + everyone, covariance + everyone[..., None]
        return _scan(step, prior, (pieces, values), (weights, white, walk, limits))

    def run(self, weights: Any, pieces: Pieces, state: tf.Tensor, density: bool) -> tf.Tensor:
        """Returns [state, values] at each knot, and then the change of log q if it is asked for."""

        def step(carried: Any, piece: Pieces, weights: Any) -> tuple[Any, tf.Tensor]:
            state, change = carried
            joint = self._advanced(weights, state, piece)
            after = joint[..., : self.latent_size]
            if not density:
                return (after, change), joint
            for end, controls in ((state, piece.first), (after, piece.last)):  # A trapezoid.
                trace = self.field.acceleration_and_trace(weights | {"controls": controls}, end)[1]
                change -= piece.gap * trace[..., None] / 2
            return (after, change), tf.concat([joint, change], -1)

        return _scan(step, (state, tf.zeros_like(state[..., :1])), pieces, weights)[1]

    def noise(self, rows_ahead: tf.Tensor) -> tf.Tensor:
        place = tf.math.log(tf.clip_by_value(rows_ahead, 1, 2 ** (NUM_LEADS - 1))) / math.log(2)
        shares = tf.nn.relu(1 - tf.abs(place[..., None] - np.arange(NUM_LEADS)))
        return tf.tensordot(shares, self.errors.value, 1)

    def _advanced(self, weights: Any, state: tf.Tensor, piece: Pieces) -> tf.Tensor:
        count = tf.math.ceil(piece.gap * self.config.steps_per_frame - ROUNDING)
        count = tf.cast(tf.clip_by_value(count, 1, MAX_STEPS), tf.int32)
        state = self.field.advance(weights, state, (piece.first, piece.last), piece.gap, count)
        features = self.field.features(weights | {"controls": piece.controls}, state)
        return tf.concat([state, product(features, weights["observation"])], -1)

    def _linearised(self, weights: Any, mean: tf.Tensor, piece: Pieces) -> tuple[Any, Any]:
        """Returns the next [state, values], and their derivatives `[..., before, after]`."""
        size, count = self.latent_size, self.config.num_members
        points = mean[..., None, :] + _NUDGE * np.eye(size + 1)[:, 1:]
        repeated = Pieces(*(tf.repeat(part, size + 1, 0) for part in piece))
        after = self._advanced(weights, tf.reshape(points, [count, -1, size]), repeated)
        after = tf.reshape(after, [count, -1, size + 1, after.shape[-1]])
        return after[:, :, 0], (after[:, :, 1:] - after[:, :, :1]) / _NUDGE


def _double(tensors: Any) -> Any:
    return tf.nest.map_structure(lambda part: tf.cast(part, tf.float64), tensors)


def _scan(step: Callable[..., Any], first: Any, inputs: Any, given: Any) -> tuple[Any, tf.Tensor]:
    """Returns the last that `step` carries, and its outputs as `[batch, knot, sample, size]`."""

    @tf.function(jit_compile=True, autograph=False)
    def compiled(first: Any, inputs: Any, given: Any, count: tf.Tensor) -> Any:
        def body(index: tf.Tensor, carried: Any, kept: Any) -> tuple[Any, ...]:
            row = tf.nest.map_structure(lambda part: tf.gather(part, index), inputs)
            after, output = step(carried, row, given)
            after = tf.nest.map_structure(lambda a, b: tf.ensure_shape(a, b.shape), after, carried)
            return index + 1, after, kept.write(index, output)

        room = tf.shape(tf.nest.flatten(inputs)[0])[0]
        loop = 0, first, tf.TensorArray(tf.float64, room)
        _, last, kept = tf.while_loop(lambda index, *_: index < count, body, loop)
        return last, kept.stack()

    # XLA compiles for each length, so lengths are rounded up.
    count = tf.shape(tf.nest.flatten(inputs)[0])[0]
    room = 2 ** tf.cast(
        tf.math.ceil(tf.math.log(tf.cast(count, tf.float64)) / math.log(2)), tf.int32
    )
    spare = [[0, tf.maximum(room, tf.maximum(count, 64)) - count], [0, 0], [0, 0]]
    last, kept = compiled(
        first, tf.nest.map_structure(lambda a: tf.pad(a, spare), inputs), given, count
    )
    return last, tf.transpose(tf.ensure_shape(kept, [None] * 4)[:count], [2, 0, 1, 3])
