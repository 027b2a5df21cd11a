"""Thins rows of signals to frames, each the mean of the rows in one span of time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf


class Bins(NamedTuple):
    """Attributes:
    values: `[batch, frame, signal]`, NaN where a frame has no row.
    weight: Like `values`: the number of rows, as a share of `stride`.
    times: The rows' mean time, `[batch, frame]`. It stands still before the first row.
    """

    values: Any
    weight: Any
    times: Any


def binned(
    values: tf.Tensor, times: tf.Tensor, gap: float, stride: int, turns: Sequence[float], limit: int
) -> Bins:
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
    if any(turns):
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
    return Bins(means, number / stride, times[:, -1:] - tf.where(begun, ages, oldest))
