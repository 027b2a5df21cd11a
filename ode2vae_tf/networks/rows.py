"""Applies a network that takes `[row, ...]` to tensors with several leading axes."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def apply_to_rows(
    network: Callable[..., Any],
    inputs: tuple[tf.Tensor | None, ...],
    valid: tf.Tensor,
    *,
    training: bool,
    skip_padding: bool,
) -> Any:
    """Calls `network(*inputs, valid, training=training)` with the leading axes merged.

    Args:
        valid: bool, whose shape is the leading axes. Outputs elsewhere are finite but meaningless.
        skip_padding: Leave the other rows out, which saves work but needs dynamic shapes.
    """
    rank = valid.shape.rank
    flat_valid = tf.reshape(valid, [-1])
    kept = tf.where(flat_valid) if skip_padding else None

    def merge(tensor: tf.Tensor) -> tf.Tensor:
        flat = tf.reshape(tensor, [tf.size(valid), *tensor.shape[rank:]])
        return flat if kept is None else tf.gather_nd(flat, kept)

    def unmerge(tensor: tf.Tensor) -> tf.Tensor:
        row_shape = tensor.shape[1:]
        if kept is not None:
            tensor = tf.scatter_nd(kept, tensor, [tf.size(valid, tf.int64), *row_shape])
        full = tf.reshape(tensor, tf.concat([tf.shape(valid), row_shape], 0))
        return tf.ensure_shape(full, valid.shape + row_shape)

    rows = [None if tensor is None else merge(tensor) for tensor in inputs]
    outputs = network(*rows, None if skip_padding else flat_valid, training=training)
    return tf.nest.map_structure(unmerge, outputs)
