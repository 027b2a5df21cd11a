"""The encoder and the decoder of a table's rows: real and categorical cells, any of them missing.

A category is held as its index. The real cells are whitened by the training data's covariance.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from vae_zoo.config import ModelOptions
from vae_zoo.core.nn import likelihoods, networks
from vae_zoo.data import moments
from vae_zoo.data.spec import DataSpec
from vae_zoo.models import elliptical
from vae_zoo.models.coders import dense, limited, matrix_power, square_weight

_NO_SUCH_LEVEL = -1e9
_BANDWIDTH_SHARE = 0.5


class RowEncoder(keras.Layer):
    """A missing value is seen at its mean given the others, under one Gaussian."""

    def __init__(self, options: ModelOptions, spec: DataSpec, rng: np.random.Generator) -> None:
        super().__init__(name="encoder")
        self._spec, self._limit = spec, options.encoder_limit
        self.trunk = dense(options.hidden_units, options, rng)
        self.whitening = (
            square_weight(self, "whitening", len(spec.real)) if spec.is_whitened else None
        )

    def call(self, scaled: tf.Tensor, training: bool = False) -> tf.Tensor:
        spec, (real, codes) = self._spec, _apart(scaled, self._spec)
        real = _completed(real, self.whitening, tf.ones(real.shape[-1]), spec, training)[0]
        # Far outliers must not drive the networks far.
        inputs = [tf.asinh(limited(_times(real, self.whitening), self._limit))]
        if spec.categorical:
            hot = networks.flatten(tf.one_hot(codes, level_exists(spec).shape[1]))
            inputs += [tf.gather(hot, np.flatnonzero(level_exists(spec)), axis=-1)]
        if spec.has_missing:
            inputs += [tf.cast(tf.math.is_nan(scaled), tf.float32)]
        return self.trunk(tf.concat(inputs, -1), training=training)

    def adapt(self, scaled: np.ndarray) -> None:
        if self.whitening is not None:
            self.whitening.assign(
                matrix_power(moments.shrunk(scaled[:, self._spec.real]).scatter, -0.5)
            )


class RowDecoder(keras.Layer):
    """Decodes a location and a scale along each whitened axis, and each category's logits."""

    def __init__(self, options: ModelOptions, spec: DataSpec, rng: np.random.Generator) -> None:
        super().__init__(name="decoder")
        self.spec, size = spec, len(spec.real)
        self.freedom = options.degrees_of_freedom if spec.likelihood == "student" else math.inf
        start = keras.initializers.Constant(options.noise_scale)
        self.floor = self.add_weight((), start, trainable=False, name="floor")
        self._chooses_floor = options.noise_scale == ModelOptions.noise_scale
        self.trunk = dense(options.hidden_units[::-1], options, rng)
        self.noise = None
        if options.noise != "decoded" and size:
            self.noise = likelihoods.GaussianLikelihood(
                (size,), options.noise, options.noise_scale, "likelihood"
            )
        self._sizes = [size, size * (self.noise is None), sum(spec.level_counts)]
        self.output_layer = networks.linear(sum(self._sizes), "output", rng, gain=0.3)
        self.whitening = self.colouring = None
        if spec.is_whitened:
            self.whitening = square_weight(self, "whitening", size)
            self.colouring = square_weight(self, "colouring", size)
        self.log_det = self.add_weight((), "zeros", trainable=False, name="log_det")
        self.built = True

    def call(self, latents: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, ...]:
        outputs = self.output_layer(self.trunk(latents, training=training))
        location, raw_scale, logits = tf.split(outputs, self._sizes, -1)
        if self.noise is None:
            scale = self.floor + tf.nn.softplus(raw_scale)
        else:
            scale = self.noise.distribution(location).stddev()
        exists = level_exists(self.spec)
        places = exists.cumsum().reshape(exists.shape) - 1
        logits = tf.where(exists, tf.gather(logits, places, axis=-1), _NO_SUCH_LEVEL)
        return _times(location, self.colouring), scale, tf.nn.log_softmax(logits)

    def distribution(self, parameters: tuple[tf.Tensor, ...], training: bool = False) -> "Row":
        return Row(self, training, *parameters)

    def adapt(self, scaled: np.ndarray) -> None:
        if self._chooses_floor:
            # Scott's bandwidth. Finer detail belongs to the rows at hand, or to their twins.
            self.floor.assign(_BANDWIDTH_SHARE * len(scaled) ** (-1 / (len(self.spec.real) + 4)))
        if self.whitening is not None and self.colouring is not None:
            covariance = moments.shrunk(scaled[:, self.spec.real]).scatter
            self.whitening.assign(matrix_power(covariance, -0.5))
            self.colouring.assign(matrix_power(covariance, 0.5))
            self.log_det.assign(np.linalg.slogdet(self.whitening.numpy().astype(float))[1])


class Row(NamedTuple):
    """p(row | latents), over scaled values. `log_levels` is `[..., category, level]`."""

    decoder: Any
    training: bool
    location: tf.Tensor
    scale: tf.Tensor
    log_levels: tf.Tensor

    def log_prob(self, scaled: tf.Tensor) -> tf.Tensor:
        """Returns that of the cells that are there, `[..., 1]`."""
        (real, codes), decoder = _apart(scaled, self.decoder.spec), self.decoder
        residual, log_volume = self._residual(real)
        square = tf.reduce_sum(tf.square(_times(residual, decoder.whitening) / self.scale), -1)
        count = tf.reduce_sum(tf.cast(~tf.math.is_nan(real), tf.float32), -1)
        total = elliptical.log_spherical(square, count, decoder.freedom) + log_volume
        total += decoder.log_det - tf.reduce_sum(tf.math.log(self.scale), -1)
        chosen = tf.one_hot(codes, self.log_levels.shape[-1])
        return (total + tf.reduce_sum(chosen * self.log_levels, [-2, -1]))[..., None]

    def mean(self) -> tf.Tensor:
        """A category of two levels gives its second's probability, and others their likeliest."""
        chances, spec = tf.exp(self.log_levels), self.decoder.spec
        likeliest = tf.cast(tf.argmax(chances, -1), tf.float32)
        is_binary = np.equal(spec.level_counts, 2)
        return _together(self.location, tf.where(is_binary, chances[..., 1], likeliest), spec)

    def given(self, scaled: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the real cells' means given those of `scaled`, and each level's probability."""
        real = self.location + self._residual(_apart(scaled, self.decoder.spec)[0])[0]
        return real, tf.exp(self.log_levels)

    def _residual(self, real: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        decoder = self.decoder
        return _completed(
            real - self.location, decoder.whitening, self.scale, decoder.spec, self.training
        )


def expected(parts: Sequence[tuple[Row, tf.Tensor]], scaled: tf.Tensor) -> tf.Tensor:
    """Returns each cell's mean or likeliest level given `scaled`, over rows with weights."""
    real = chances = 0.0
    for row, shares in parts:
        means, levels = row.given(scaled)
        real += tf.reduce_sum(shares[..., None] * means, 0)
        chances += tf.reduce_sum(shares[..., None, None] * levels, 0)
    return _together(real, tf.cast(tf.argmax(chances, -1), tf.float32), parts[0][0].decoder.spec)


def _completed(
    residual: tf.Tensor, whitening: Any, scale: tf.Tensor, spec: DataSpec, training: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """Spares whole rows the cost of `elliptical.completed`."""
    branches: list[Callable[[], Any]] = [
        lambda: (residual, tf.reduce_sum(residual[..., :0], -1)),
        lambda: elliptical.completed(residual, whitening, scale),
    ]
    if training:
        return branches[spec.has_missing]()
    return tf.cond(tf.reduce_any(tf.math.is_nan(residual)), *branches[::-1])


def _apart(scaled: tf.Tensor, spec: DataSpec) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the real cells, and the categories' indices with -1 where one is missing."""
    real, codes = (
        tf.gather(scaled, np.array(places, int), axis=-1)
        for places in (spec.real, spec.categorical)
    )
    return real, tf.cast(tf.round(tf.where(tf.math.is_nan(codes), -1.0, codes)), tf.int32)


def _together(real: tf.Tensor, codes: tf.Tensor, spec: DataSpec) -> tf.Tensor:
    return tf.gather(
        tf.concat([real, codes], -1), np.argsort(spec.real + spec.categorical), axis=-1
    )


def level_exists(spec: DataSpec) -> np.ndarray:
    return np.arange(max([2, *spec.level_counts])) < np.array(spec.level_counts)[:, None]


def _times(values: tf.Tensor, matrix: Any) -> tf.Tensor:
    return values if matrix is None else tf.linalg.matmul(values, matrix)
