"""An extended Kalman filter for any law. For a linear one it is Kalman's own.

predict:  m = flow(m)             P = F P F' + Q
update:   m = m + K (y - h(m))    P = P - K H P,   with K = P H' / (H P H' + R)

All is float64, with the leading axes `[member, batch]`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.fields.law import Draw, LawField, Piece

# Of a state's scale: the step of the differences behind a Jacobian.
_LONGEST_NUDGE, _ROUNDED_LEVEL = 0.1, 1e-11
# A run of large errors means that the motion was disturbed, and the filter starts to forget.
_MEMORY, _MOST_SURPRISE, _LOST_SURPRISE, _FORGETTING = 0.8, 25.0, 8.0, 0.2
# Of a sensor's limit. A value in float32 may lie so far within the limit that it shows.
_ROUNDING = 2e-6


class Tuning(NamedTuple):
    """Attributes:
    outlier: An error beyond so many deviations moves the state no further, since it may be a
        tracker's glitch, and a run of them makes the filter forget. With 0, all count in full.
    curved: Whether what a linearisation misses, one deviation from the mean, counts as noise.
        Without that, a filter that starts vague grows sure of a wrong state.
    vague_noise: For each signal, a deviation that is added while the first state is still vague.
    shocks_first: Whether the process noise comes before each flow, and not after it.
    """

    outlier: float = 4.0
    curved: bool = True
    vague_noise: tuple[float, ...] = ()
    shocks_first: bool = False


class Gaussian(NamedTuple):
    """`surprise` is a running mean of squared errors, in deviations."""

    mean: tf.Tensor
    covariance: tf.Tensor
    surprise: tf.Tensor


class Frame(NamedTuple):
    """Attributes:
    values: `[batch, signal]`, NaN where missing.
    weight: Like `values`: each one's rows, as a share of those in a whole frame.
    inputs: The law's, at its time.
    """

    values: tf.Tensor
    weight: tf.Tensor
    inputs: tf.Tensor


class Kalman:
    def __init__(self, field: LawField, tuning: Tuning) -> None:
        self._field, self._tuning = field, tuning

    def prior(self, batch_size: tf.Tensor) -> Gaussian:
        field = self._field
        mean = tf.repeat(field.centre, batch_size, 1)
        covariance = tf.repeat(field.start_covariance, batch_size, 1)
        return Gaussian(mean, covariance, tf.zeros_like(mean[..., 0]))

    def predict(self, draw: Draw, belief: Gaussian, piece: Piece) -> Gaussian:
        field, tuning = self._field, self._tuning
        before = belief.covariance
        noise = _gram(field.shocks(draw, belief.mean, piece, np.eye(len(field.noisy))))
        if tuning.outlier:
            lost = _FORGETTING * tf.nn.relu(belief.surprise - _LOST_SURPRISE)[..., None]
            most = np.diagonal(field.start_covariance, 0, -2, -1) / 4
            variances = tf.minimum(tf.linalg.diag_part(before), most)
            before += tf.linalg.diag(lost * variances)
        if tuning.shocks_first:
            before, noise = before + noise, 0.0

        def flow(points: tf.Tensor, count: int) -> tf.Tensor:
            return field.advance(draw, points, Piece(*(_each(part, count) for part in piece)))

        mean, slopes, misses = self._linearised(flow, belief, field.is_linear)
        covariance = tf.matmul(slopes, before @ slopes, transpose_a=True) + _gram(misses) + noise
        # A state that has blown up starts again from its prior.
        sound = tf.math.is_finite(tf.reduce_sum(covariance + mean[..., None], [-2, -1]))
        after = Gaussian(mean, covariance, _MEMORY * belief.surprise)
        after = _where(sound, after, Gaussian(field.centre, field.start_covariance, 0.0))
        return _where(piece.gap[:, 0] > 0, after, belief)

    def update(
        self, draw: Draw, belief: Gaussian, frame: Frame, vagueness: tf.Tensor
    ) -> tuple[Gaussian, tf.Tensor]:
        """Takes in one signal at a time. Also returns each one's squared error, in deviations."""
        field, tuning = self._field, self._tuning
        size, count = field.size, len(field.law.signals)

        def sense(points: tf.Tensor, copies: int) -> tf.Tensor:
            return field.signals(draw, points, _each(frame.inputs, copies))

        shown, slopes, misses = self._linearised(sense, belief, field.shows_linearly)
        noise = shown[..., count:] / tf.maximum(frame.weight, 1e-3)
        noise += tf.reduce_sum(tf.square(misses[..., :count]), -2)
        if tuning.vague_noise:
            noise += tf.square(vagueness[..., None] * tuning.vague_noise)
        # The signals join the state, so that each one's update moves the later ones too.
        joint = tf.concat([belief.mean, shown[..., :count]], -1)
        upper = tf.concat([belief.covariance, belief.covariance @ slopes[..., :count]], -1)
        covariance = tf.concat([upper, tf.matmul(slopes[..., :count], upper, transpose_a=True)], -2)
        surprises = []
        for index, signal in enumerate(field.law.signals.values()):
            column, value = covariance[..., size + index], frame.values[:, index]
            variance = tf.abs(column[..., size + index]) + noise[..., index]
            error = value - joint[..., size + index]
            if signal.turn:
                error -= signal.turn * tf.round(error / signal.turn)
            counts = tf.math.is_finite(error / variance)
            # A sensor at its limit says only that the truth is there or beyond.
            for side, limit in ((-1, signal.low), (1, signal.high)):
                if math.isfinite(limit):
                    counts &= (side * error > 0) | (side * (limit - value) > _ROUNDING * abs(limit))
            surprises.append(tf.where(counts, error * error / variance, np.float64("nan")))
            if tuning.outlier:
                variance *= tf.maximum(tf.sqrt(surprises[-1]) / tuning.outlier, 1)
            gain = column / variance[..., None]
            joint = tf.where(counts[..., None], joint + gain * error[..., None], joint)
            less = covariance - gain[..., None] * column[..., None, :]
            covariance = tf.where(counts[..., None, None], less, covariance)
        surprise, covariance = tf.stack(surprises, -1), covariance[..., :size, :size]
        latest = tf.reduce_mean(tf.where(surprise > 0, surprise, 0), -1)
        after = Gaussian(
            joint[..., :size],
            (covariance + tf.linalg.matrix_transpose(covariance)) / 2,
            belief.surprise + (1 - _MEMORY) * tf.minimum(latest, _MOST_SURPRISE),
        )
        seen = ~tf.reduce_all(tf.math.is_nan(surprise), -1)
        return _where(seen, after, belief), surprise

    def _linearised(
        self, function: Callable[[tf.Tensor, int], tf.Tensor], belief: Gaussian, is_linear: bool
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the value at the mean, its slopes `[..., state, value]`, and what they miss.

        Args:
            function: Takes `[member, row, state]`, and how many rows each sequence has.
        """
        size, mean = self._field.size, belief.mean[..., None, :]
        scale = self._field.scale[..., None].clip(1e-100)
        # A step must stand out from the rounding of a far level, such as 1e9.
        far = np.max(np.abs(self._field.centre[..., None]) / scale)
        nudges = scale * (
            1.0 if is_linear else np.clip(_ROUNDED_LEVEL * far, self._field.nudge, _LONGEST_NUDGE)
        )
        points = [mean, mean + nudges * np.eye(size)]
        deviations = tf.sqrt(tf.abs(tf.linalg.diag_part(belief.covariance)))[..., None]
        if curved := self._tuning.curved and not is_linear:
            points.append(mean + deviations * np.eye(size))
        count = 1 + size * (len(points) - 1)
        values = function(tf.reshape(tf.concat(points, -2), [len(nudges), -1, size]), count)
        values = tf.reshape(values, [len(nudges), -1, count, values.shape[-1]])
        changes = values[:, :, 1:] - values[:, :, :1]
        slopes, misses = changes[:, :, :size] / nudges, changes[:, :, size:]
        if curved:
            misses -= deviations * slopes
            misses = tf.where(tf.math.is_finite(misses), misses, 0)
        return values[:, :, 0], slopes, misses


def cholesky(covariance: tf.Tensor) -> tf.Tensor:
    """States that are known exactly make it singular, and `tf.linalg.cholesky` would fail."""
    size = covariance.shape[-1]
    least = 1e-10 * tf.abs(tf.linalg.diag_part(covariance)) + 1e-100

    def add_column(index: tf.Tensor, left: tf.Tensor, factor: tf.Tensor) -> tuple[tf.Tensor, ...]:
        unit = tf.one_hot(index, size, dtype=tf.float64)
        column = tf.where(tf.range(size) >= index, tf.gather(left, index, axis=-1), 0)
        pivot, floor = (tf.gather(part, [index], axis=-1) for part in (column, least))
        column = tf.where(pivot > floor, column * tf.math.rsqrt(pivot), tf.sqrt(floor) * unit)
        left -= column[..., None] * column[..., None, :]
        factor += column[..., None] * unit
        return index + 1, *(tf.ensure_shape(part, covariance.shape) for part in (left, factor))

    loop = 0, covariance, tf.zeros_like(covariance)
    return tf.while_loop(lambda index, *_: index < size, add_column, loop)[2]


def _each(rows: tf.Tensor, count: int) -> tf.Tensor:
    """As `tf.repeat` along the first axis, in fewer operations."""
    return tf.reshape(tf.tile(rows, [1, count]), [tf.shape(rows)[0] * count, rows.shape[1]])


def _gram(rows: tf.Tensor) -> tf.Tensor:
    return tf.matmul(rows, rows, transpose_a=True)


def _where(chosen: tf.Tensor, one: Gaussian, other: Gaussian) -> Gaussian:
    return Gaussian(
        tf.where(chosen[..., None], one.mean, other.mean),
        tf.where(chosen[..., None, None], one.covariance, other.covariance),
        tf.where(chosen, one.surprise, other.surprise),
    )
