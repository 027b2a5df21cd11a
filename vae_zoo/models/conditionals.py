"""Diagonal Gaussians whose parameters come from a network."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from vae_zoo.core.nn import networks
from vae_zoo.core.nn.likelihoods import diagonal_normal

# Keeps exp from overflowing on a wild step, and is flat only far from any useful variance.
_LOG_VARIANCE_LIMIT = 30.0


class ConditionalGaussian(keras.Layer):
    """q or p of one variable, given other draws, the encoder's features, or both."""

    def __init__(
        self, size: int, units: Sequence[int], activation: str, rng: np.random.Generator, name: str
    ) -> None:
        super().__init__(name=name)
        self.trunk = networks.DenseStack(units, activation, rng, "trunk")
        self.output_layer = networks.linear(2 * size, "output", rng, gain=0.5)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return self.output_layer(self.trunk(inputs))

    def given(self, *conditions: tf.Tensor) -> tfd.Distribution:
        mean, log_variance = tf.split(over_leading_axes(self, joined(*conditions)), 2, -1)
        limit = _LOG_VARIANCE_LIMIT
        return diagonal_normal(mean, tf.clip_by_value(log_variance, -limit, limit))


def joined(first: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
    """Features, `[batch, size]`, broadcast against a first part that has a sample axis."""
    zeros = tf.reduce_sum(first[..., :0], -1, keepdims=True)
    return tf.concat([first, *(other + zeros for other in others)], -1)


def transform(gaussian: tfd.Distribution, noise: tf.Tensor) -> tf.Tensor:
    """Maps standard normal `noise` to draws. Zero noise gives the mean."""
    return gaussian.distribution.loc + gaussian.distribution.scale * noise


def over_leading_axes(network: keras.Layer, inputs: tf.Tensor, **settings: bool) -> Any:
    """Applies a network that takes and gives `[row, size]` to `[..., size]`."""

    def restore(rows: tf.Tensor) -> tf.Tensor:
        outputs = tf.reshape(rows, tf.concat([tf.shape(inputs)[:-1], rows.shape[1:]], 0))
        return tf.ensure_shape(outputs, inputs.shape[:-1] + rows.shape[1:])

    rows = tf.reshape(inputs, [-1, inputs.shape[-1]])
    return tf.nest.map_structure(restore, network(rows, **settings))
