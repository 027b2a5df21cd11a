"""A clip's slowly changing light: read from its frames, and carried on into their forecast.

    frame = (1 + levels(t) @ gains) * the frame in the usual light

The gains mix the colours' own with a slope each way. Each level is a Gaussian process.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.timelines import Timeline

_NUM_ROWS, _NUM_VALUES, _NUM_PASSES = 192, 4096, 4
# Shares of the clip. What changes faster than the first may go with the motion, and is painted so.
_LENGTHS = 0.03 * 1.5 ** np.arange(13)
_POWERS, _NOISES = (1.0, 1.7, 2.0), 10 ** np.arange(-5, 1.1, 0.25)
_LEAST_NATS, _DIMMEST = 5.0, 0.2


class Drift(NamedTuple):
    """Levels so many frames apart are correlated by exp(-(frames / length) ** power).

    Attributes:
        noise: The variance of the flicker, as a share of the level's.
    """

    length: float
    power: float
    noise: float


class Lighting(keras.Layer):
    """Frames are less the spec's origin. Only a sample of their values is read."""

    def __init__(self, spec: DataSpec, drifts: Sequence[Sequence[float]]) -> None:
        super().__init__(name="lighting")
        self._spec, self._drifts = spec, np.array(drifts, float)
        self._picked, count = _picked(spec), len(drifts)
        self.gains = self.add_weight((count, math.prod(spec.event_shape)), "zeros", name="gains")
        self.usual = self.add_weight((len(self._picked),), "zeros", name="usual")
        self.readout = self.add_weight((len(self._picked), count), "zeros", name="readout")
        self.built = True

    def infer(self, context: tf.Tensor, given: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns the latest times, and each one's weight in a forecast of each level."""
        times, levels = given[:, -_NUM_ROWS:], self._read(context[:, -_NUM_ROWS:])
        levels = tf.cast(tf.linalg.matrix_transpose(levels), tf.float64)
        missing = tf.math.is_nan(levels)
        noise = self._drifts[:, 2:] + 1e9 * tf.cast(missing, tf.float64)
        factor = tf.linalg.cholesky(self._correlation(times, times) + tf.linalg.diag(noise))
        weights = tf.linalg.cholesky_solve(factor, tf.where(~missing, levels, 0)[..., None])
        return {"light/times": times, "light/weights": weights}

    def lit(self, frames: tf.Tensor, belief: dict[str, Any], times: tf.Tensor) -> tf.Tensor:
        """Takes `[sample, batch, time, *event]`, in the usual light."""
        levels = (self._correlation(times, belief["light/times"]) @ belief["light/weights"])[..., 0]
        frames *= self._gain(tf.cast(tf.linalg.matrix_transpose(levels), tf.float32))
        is_bounded = self._spec.likelihood == "bernoulli"
        return tf.clip_by_value(frames, 0, self._spec.peak) if is_bounded else frames

    def relit(self, frames: np.ndarray) -> np.ndarray:
        """Brings `[row, *event]`, in the data's own units, to the usual light."""
        frames = np.array(self._spec.centred(frames))
        for part in np.array_split(frames, 1 + len(frames) // _NUM_ROWS):
            part /= self._gain(np.nan_to_num(self._read(part[None])))[0].numpy()
        return np.asarray(self._spec.restored(frames))

    def _read(self, frames: Any) -> tf.Tensor:
        flat = tf.reshape(frames, [*tf.unstack(tf.shape(frames)[:2]), self.gains.shape[1]])
        patterns = tf.gather(self.gains.value, self._picked, axis=1) * self.usual.value
        change = tf.gather(flat, self._picked, axis=2) - self.usual.value
        return _levels(change, patterns, self.readout.value)

    def _gain(self, levels: Any) -> tf.Tensor:
        gain = tf.maximum(1 + tf.tensordot(levels, self.gains.value, 1), _DIMMEST)
        return tf.reshape(gain, [*tf.unstack(tf.shape(levels)[:2]), *self._spec.event_shape])

    def _correlation(self, times: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, level, time, other]`."""
        length, power, _ = self._drifts.T[..., None, None]
        apart = tf.abs(times[:, None, :, None] - others[:, None, None]) / self._spec.frame_gap
        return tf.exp(-((apart / length) ** power))


def fit(timelines: Sequence[Timeline], spec: DataSpec) -> tuple[list[Drift], dict[str, np.ndarray]]:
    """Returns a `Lighting`'s drifts and arrays. A steady light has no drift."""
    longest, picked = max(timelines, key=lambda one: one.size), _picked(spec)
    rows = np.arange(longest.size)[:: 1 + longest.size // (2 * _NUM_ROWS)]
    frames = spec.centred(longest.frames[rows]).reshape(len(rows), -1)[:, picked]
    seen = np.isfinite(frames).mean(1) > 0.5
    usual = np.ma.median(np.ma.masked_invalid(frames), 0).filled(0)
    down, across, colour = np.indices(spec.event_shape).reshape(3, -1)
    slopes = [(one - one.mean()) / (one.max() + 1) for one in (down, across)]
    gains = np.vstack([np.eye(colour.max() + 1)[:, colour], slopes])
    # Patterns of one size and at right angles, turned so that their levels are uncorrelated.
    sizes, axes = np.linalg.eigh(np.inner(*[gains[:, picked] * usual] * 2))
    kept = sizes > 1e-6 * sizes.max()
    gains = (axes[:, kept] / np.sqrt(sizes[kept])).T @ gains
    patterns = np.float32(gains[:, picked] * usual)
    levels = _levels((frames - usual)[None, seen], patterns, patterns.T)[0].numpy().astype(float)
    turn = np.linalg.eigh(levels.T @ levels)[1]
    drifts = _drifts((longest.times[rows] - longest.times[0])[seen] / spec.frame_gap, levels @ turn)
    gains = (turn.T @ gains)[list(drifts)]
    arrays = {"gains": gains, "usual": usual, "readout": (gains[:, picked] * usual).T}
    return list(drifts.values()), arrays


def _picked(spec: DataSpec) -> np.ndarray:
    """A golden step spreads them evenly over the frame and its colours."""
    size = math.prod(spec.event_shape)
    return np.unique((np.arange(_NUM_VALUES) * (5**0.5 - 1) / 2 % 1 * size).astype(int))


def _levels(change: Any, patterns: Any, readout: Any) -> tf.Tensor:
    """Huber's regression, which the objects hardly sway. A mostly missing frame gives NaN."""
    seen = ~tf.math.is_nan(change)
    levels = tf.tensordot(tf.where(seen, change, 0), readout, 1)
    for _ in range(_NUM_PASSES):
        misses = tf.where(seen, change - tf.tensordot(levels, patterns, 1), 0)
        limit = tf.reduce_mean(tf.abs(misses), -1, keepdims=True)
        levels += tf.tensordot(tf.clip_by_value(misses, -limit, limit), readout, 1)
    return tf.where(
        tf.reduce_mean(tf.cast(seen, tf.float32), -1)[..., None] > 0.5, levels, math.nan
    )


def _drifts(rows: np.ndarray, levels: np.ndarray) -> dict[int, Drift]:
    """Returns the likeliest drift of each column of `levels` that changes slowly."""
    apart, options, losses = np.abs(rows - rows[:, None]), [], []
    if len(rows) < 8:
        return {}
    for length, power in itertools.product(_LENGTHS * apart.max(), _POWERS):
        variances, axes = np.linalg.eigh(np.exp(-((apart / length) ** power)))
        variances = variances.clip(0) + _NOISES[:, None]
        size = (1 / variances) @ np.square(axes.T @ levels) / len(rows)
        losses.append(len(rows) * np.log(size + 1e-300) + np.log(variances).sum(1, keepdims=True))
        options += [Drift(float(length), power, float(noise)) for noise in _NOISES]
    flicker = len(rows) * np.log(np.square(levels).mean(0) + 1e-300)
    return {
        at: options[own.argmin()]
        for at, own in enumerate(np.concatenate(losses).T)
        if own.min() < flicker[at] - 2 * _LEAST_NATS
        and options[own.argmin()].length > options[0].length
    }
