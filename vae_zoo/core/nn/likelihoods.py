"""Elementwise observation models, p(x | decoder output)."""

import math
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

_DARKEST_START = 1e-3


@tf.custom_gradient
def _softplus(logits: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """Errs by 1e-7 at most, which suits a sum over pixels. TensorFlow's own takes longer."""
    small = tf.exp(-tf.abs(logits))
    value = tf.nn.relu(logits) + tf.math.log(1 + small)
    return value, lambda upstream: upstream * tf.where(logits > 0, 1.0, small) / (1 + small)


class _Bernoulli(tfd.Bernoulli):
    def _log_prob(self, event: tf.Tensor) -> tf.Tensor:
        # TFP's own takes two softplus calls a pixel, which is a large share of a dense step.
        return event * self.logits - _softplus(tf.convert_to_tensor(self.logits))


class BernoulliLikelihood(keras.Layer):
    """Takes logits. A grey level x scores x log p + (1 - x) log(1 - p)."""

    def distribution(self, location: tf.Tensor) -> tfd.Distribution:
        return _Bernoulli(logits=location, dtype=tf.float32)


class GaussianLikelihood(keras.Layer):
    """Takes means. The noise has one scale for each element of an event.

    Args:
        noise: "fixed" at `scale`; "learned", starting from it; or "bounded", learned above it.
    """

    def __init__(self, event_shape: tuple[int, ...], noise: str, scale: float, name: str) -> None:
        super().__init__(name=name)
        self._floor = {"fixed": scale, "bounded": scale, "learned": 0.0}[noise]
        self._log_excess = None
        if noise != "fixed":
            self._log_excess = self.add_weight(
                name="log_scale",
                shape=event_shape,
                initializer=keras.initializers.Constant(math.log(scale)),
            )

    def distribution(self, location: tf.Tensor) -> tfd.Distribution:
        excess = 0.0 if self._log_excess is None else tf.exp(self._log_excess)
        return tfd.Normal(location, self._floor + excess)


def starting_logits(mean: np.ndarray) -> np.ndarray:
    """Returns the logits of mean pixels, kept finite where a pixel never changes."""
    mean = np.clip(mean, _DARKEST_START, 1 - _DARKEST_START)
    return np.asarray(np.log(mean / (1 - mean)))


def diagonal_normal(mean: tf.Tensor, log_variance: tf.Tensor) -> tfd.Distribution:
    """Returns a Gaussian whose event is the last axis."""
    return tfd.Independent(tfd.Normal(mean, tf.exp(0.5 * log_variance)), 1)


def standard_normal_like(values: tf.Tensor) -> tfd.Distribution:
    """Returns N(0, I) over the last axis of `values`."""
    return diagonal_normal(tf.zeros(values.shape[-1:]), tf.zeros(values.shape[-1:]))
