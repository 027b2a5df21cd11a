"""Nested tensors as one vector, for which XLA compiles one kernel where it would compile many."""

from typing import Any

import tensorflow as tf


def packed(tensors: Any) -> tf.Tensor:
    return tf.concat([tf.reshape(part, [-1]) for part in tf.nest.flatten(tensors)], 0)


def unpacked(vector: tf.Tensor, shapes: Any) -> Any:
    """Takes nested `tf.TensorShape`s, all fully known."""
    flat = tf.nest.flatten(shapes)
    parts = tf.split(vector, [shape.num_elements() for shape in flat])
    return tf.nest.pack_sequence_as(shapes, list(map(tf.reshape, parts, flat)))
