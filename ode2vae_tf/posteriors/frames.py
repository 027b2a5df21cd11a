"""From rows of signals to the frames that a law is fitted to, and that its filter takes in."""

import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.solvers.scanning import subdivided


class Frames(NamedTuple):
    """Attributes:
    values: `[batch, frame, signal]`, NaN where a frame has no row.
    weight: Like `values`: the number of rows, as a share of `stride`.
    times: The rows' mean time, `[batch, frame]`. It stands still before the first row.
    """

    values: Any
    weight: Any
    times: Any


def binned(
    values: tf.Tensor, times: tf.Tensor, gap: float, stride: int, turns: np.ndarray, limit: int
) -> Frames:
    """Counts spans of `stride` gaps back from each sequence's last time, `limit` at the most.

    Args:
        values: float64 `[batch, row, signal]`.
        turns: For each signal, the period of an angle, or 0.
    """
    age = times[:, -1:] - times
    place = tf.floor((age / gap + 0.5) / stride)
    place = tf.cast(tf.where((place >= 0) & (place < limit), place, -1), tf.int32)
    batch_size, count = tf.shape(times)[0], tf.maximum(1, tf.reduce_max(place) + 1)
    index = tf.where(place < 0, -1, (tf.range(batch_size)[:, None] + 1) * count - 1 - place)

    def total(rows: tf.Tensor) -> tf.Tensor:
        sums = tf.math.unsorted_segment_sum(rows, index, batch_size * count)
        return tf.reshape(sums, [batch_size, count, rows.shape[-1]])

    seen = ~tf.math.is_nan(values)
    number = total(tf.cast(seen, tf.float64))
    means = total(tf.where(seen, values, 0)) / number
    if np.any(turns):
        rate = tf.constant([2 * math.pi / (turn or 1) for turn in turns], tf.float64)
        sine, cosine = (total(tf.where(seen, part(rate * values), 0)) for part in (tf.sin, tf.cos))
        circular = tf.atan2(sine, cosine) / rate + 0 * means
        means = tf.where([bool(turn) for turn in turns], circular, means)

    share = tf.reduce_mean(tf.cast(seen, tf.float64), -1, keepdims=True)
    filled = total(share)[..., 0]
    nominal = gap * (stride * tf.cast(tf.range(count)[::-1], tf.float64) + (stride - 1) / 2)
    ages = tf.where(filled > 0, total(share * age[..., None])[..., 0] / filled, nominal)
    begun = tf.cumsum(filled, 1) > 0
    oldest = tf.reduce_max(tf.where(begun, ages, 0), 1, keepdims=True)
    return Frames(means, number / stride, times[:, -1:] - tf.where(begun, ages, oldest))


def unbinned(values: tf.Tensor, times: tf.Tensor, longest: float) -> Frames:
    """Takes each row as a frame, unless it is more than `longest` before the last."""
    seen = ~tf.math.is_nan(values) & (times[:, -1:] - times <= longest)[..., None]
    first = tf.reduce_min(tf.where(tf.reduce_any(seen, -1), times, times[:, -1:]), 1, keepdims=True)
    values = tf.where(seen, values, np.float64("nan"))
    return Frames(values, tf.cast(seen, tf.float64), tf.maximum(times, first))


def filled_in(frames: Frames, gap: float, corners: tf.Tensor | None = None) -> Frames:
    """Adds empty frames at the times `corners`, and within any gap that is longer than `gap`."""
    times = frames.times
    if corners is not None:
        corners = tf.clip_by_value(corners, times[:, :1], times[:, -1:])
        times = tf.sort(tf.concat([times, corners], 1))
    times = subdivided(times, gap)
    rows = tf.searchsorted(frames.times, times, "right") - 1
    values, weight, nearest = (tf.gather(part, rows, batch_dims=1) for part in frames)
    new = tf.pad(times[:, 1:] > times[:, :-1], [[0, 0], [1, 0]], constant_values=True)
    seen = (new & (nearest == times))[..., None]
    return Frames(tf.where(seen, values, np.float64("nan")), tf.where(seen, weight, 0), times)
