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
_LENGTHS, _CYCLES = 0.03 * 1.8 ** np.arange(10), np.geomspace(0.4, 12, 150)
_MEMORIES, _NOISES = (4.0, 12.0), 10 ** np.arange(-5, 1.1, 1 / 3)
_FITTED_ROWS, _LEAST_ROWS, _PRICE_OF_PACE, _DIMMEST = 128, 12, 2.0, 0.2


class Drift(NamedTuple):
    """Levels n frames apart are correlated by exp(-(n / length) ** power) * cos(pace * n).

    Attributes:
        pace: In radians a frame. A lamp on the mains beats slowly with a camera's rate.
        memory, noise: The flicker's frames, and its variance as a share of the level's.
    """

    length: float
    power: float
    pace: float
    memory: float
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
        # A padded context repeats its times.
        noise = 1e-7 + 1e9 * tf.cast(missing, tf.float64)
        factor = tf.linalg.cholesky(self._covariance(times, times) + tf.linalg.diag(noise))
        weights = tf.linalg.cholesky_solve(factor, tf.where(~missing, levels, 0)[..., None])
        return {"light/times": times, "light/weights": weights}

    def lit(self, frames: tf.Tensor, belief: dict[str, Any], times: tf.Tensor) -> tf.Tensor:
        """Takes `[sample, batch, time, *event]`, in the usual light."""
        levels = (self._covariance(times, belief["light/times"]) @ belief["light/weights"])[..., 0]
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

    def _covariance(self, times: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, level, time, other]`."""
        length, power, pace, memory, noise = self._drifts.T[..., None, None]
        apart = tf.abs(times[:, None, :, None] - others[:, None, None]) / self._spec.frame_gap
        return _slow(apart, length, power, pace, tf) + noise * _flicker(apart, memory, tf)


def fit(timelines: Sequence[Timeline], spec: DataSpec) -> tuple[list[Drift], dict[str, np.ndarray]]:
    """Returns a `Lighting`'s drifts and arrays. A steady light has no drift."""
    longest, picked = max(timelines, key=lambda one: one.size), _picked(spec)
    rows = np.arange(longest.size)[:: 1 + longest.size // _FITTED_ROWS]
    frames = spec.centred(longest.frames[rows]).reshape(len(rows), -1)[:, picked]
    seen = np.isfinite(frames).mean(1) > 0.5
    if seen.sum() < _LEAST_ROWS:
        return [], {}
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
    steps = longest.times[rows[seen]] / spec.frame_gap
    found = {at: _drift(steps - steps[0], own) for at, own in enumerate((levels @ turn).T)}
    drifts = {at: drift for at, drift in found.items() if drift}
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


def _drift(rows: np.ndarray, levels: np.ndarray) -> Drift | None:
    """Returns the likeliest, unless the level only flickers."""
    apart, options = np.abs(rows - rows[:, None]), {}
    lengths, paces = _LENGTHS * apart.max(), 2 * np.pi * _CYCLES / apart.max()
    waves = np.stack([np.cos(paces[:, None] * rows - by) for by in (0, np.pi / 2)], -1)
    waves = np.linalg.qr(waves - waves.mean(1, keepdims=True))[0]
    beat = float(paces[np.square(levels @ waves).sum(1).argmax()])
    for memory in _MEMORIES:
        white = np.linalg.inv(np.linalg.cholesky(_flicker(apart, memory, np)))
        for length, (power, pace) in itertools.product(lengths, [(1, 0.0), (2, 0.0), (2, beat)]):
            slow = _slow(apart, length, power, pace, np)
            variances, axes = np.linalg.eigh(white @ slow @ white.T)
            variances = variances.clip(0) + _NOISES[:, None]
            size = (np.square(axes.T @ white @ levels) / variances).mean(1) + 1e-300
            losses = len(rows) * np.log(size) + np.log(variances / white.diagonal() ** 2).sum(1)
            drift = Drift(float(length), power, pace, memory, float(_NOISES[losses.argmin()]))
            options[drift] = losses.min() / 2 + _PRICE_OF_PACE * (drift.pace > 0)
    best = min(options, key=options.__getitem__)
    return best if best.noise < 1 and best.length > lengths[0] else None


def _slow(apart: Any, length: Any, power: Any, pace: Any, math: Any) -> Any:
    """The constant is the doubt about the mean level."""
    return math.exp(-((apart / length) ** power)) * math.cos(pace * apart) + 0.5


def _flicker(apart: Any, memory: Any, math: Any) -> Any:
    """A codec holds a level for a few frames. The rest is white."""
    white = 0.8 / memory
    return (1 - white) * math.exp(-apart / memory) + white * (1 - math.sign(apart))
