"""The encoder, from examples to features, and the decoder, from latents to p(x | latents)."""

import keras
import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from vae_zoo.config import ModelOptions
from vae_zoo.core.nn import likelihoods, networks
from vae_zoo.data.spec import DataSpec
from vae_zoo.models.bypass import Axes

# A direction with less variance than this is not magnified any further.
_WHITENING_FLOOR = 1e-4


class Encoder(keras.Layer):
    def __init__(self, options: ModelOptions, spec: DataSpec, rng: np.random.Generator) -> None:
        super().__init__(name="encoder")
        self._shape = spec.image_shape if options.network == "conv" else (spec.size,)
        self.trunk = (
            networks.ConvEncoder(options.filters, options.kernel_size, rng, "trunk")
            if options.network == "conv"
            else dense(options.hidden_units, options, rng)
        )
        self.whitening = square_weight(self, "whitening", spec.size) if options.whiten else None
        self._limit = options.encoder_limit
        self.axes = _bypass(options, spec, "encoder_axes")

    def call(self, scaled: tf.Tensor, training: bool = False) -> tf.Tensor:
        inputs = tf.reshape(scaled, [-1, *self._shape])
        if self.whitening is not None:
            inputs = tf.matmul(inputs, self.whitening)
        if self.axes is None:
            return self.trunk(limited(inputs, self._limit), training=training)
        inputs = limited(self.axes.components(inputs), self._limit)
        return tf.concat([self.trunk(self.axes.graded(inputs), training=training), inputs], -1)

    def adapt(self, scaled: np.ndarray) -> None:
        if self.axes is not None:
            self.axes.adapt(scaled)
        if self.whitening is not None:
            self.whitening.assign(_covariance_power(scaled, -0.5))


class Decoder(keras.Layer):
    """`call` maps `[row, size]` to a tuple of flat parameters, which `distribution` interprets."""

    def __init__(self, options: ModelOptions, spec: DataSpec, rng: np.random.Generator) -> None:
        super().__init__(name="decoder")
        self._bernoulli = spec.likelihood == "bernoulli"
        self._noise_floor = options.noise_scale
        self.likelihood = self.location = self.raw_scale = None
        if self._bernoulli:
            self.likelihood = likelihoods.BernoulliLikelihood(name="likelihood")
        elif options.noise != "decoded":
            self.likelihood = likelihoods.GaussianLikelihood(
                (spec.size,), options.noise, options.noise_scale, "likelihood"
            )
        self._num_parameters = 2 if self.likelihood is None else 1
        if options.network == "conv":
            height, width, channels = spec.image_shape
            shape = (height, width, channels * self._num_parameters)
            self.trunk = networks.ConvDecoder(
                shape, options.filters, options.kernel_size, rng, "trunk"
            )
        else:
            self.trunk = dense(options.hidden_units[::-1], options, rng)
            size, gain = options.num_components or spec.size, 0.1 if options.num_components else 1.0
            self.location = networks.linear(size, "location", rng, gain=gain)
            if self.likelihood is None:
                self.raw_scale = networks.linear(spec.size, "raw_scale", rng, gain=0.1)
        self.colouring = square_weight(self, "colouring", spec.size) if options.whiten else None
        self.axes = _bypass(options, spec, "decoder_axes")
        # Keras cannot tell that the likelihood, which is never called, is whole.
        self.built = True

    def call(self, latents: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, ...]:
        outputs = self.trunk(latents, training=training)
        if self.location is None:
            return tuple(map(networks.flatten, tf.split(outputs, self._num_parameters, -1)))
        if self.axes is None:
            location = self.location(outputs)
        else:
            location = self.axes.values(self.location(tf.concat([outputs, latents], -1)))
        if self.colouring is not None:
            location = tf.matmul(location, self.colouring)
        return (location,) if self.raw_scale is None else (location, self.raw_scale(outputs))

    def distribution(
        self, parameters: tuple[tf.Tensor, ...], training: bool = False
    ) -> tfd.Distribution:
        """Returns p(x | latents), elementwise, over scaled values."""
        location, *raw_scale = parameters
        if self.likelihood is None:
            return tfd.Normal(location, self._noise_floor + tf.nn.softplus(raw_scale[0]))
        return self.likelihood.distribution(location)

    def adapt(self, scaled: np.ndarray) -> None:
        """Starts pixels at their mean. Gaussian data is centred already."""
        if self.colouring is not None:
            self.colouring.assign(_covariance_power(scaled, 0.5))
        if self._bernoulli:
            logits = likelihoods.starting_logits(scaled.mean(0, np.float64))
            bias = self.trunk.last.bias if self.location is None else self.location.bias
            bias.assign(logits.reshape(-1, bias.shape[0]).mean(0))


def _bypass(options: ModelOptions, spec: DataSpec, name: str) -> Axes | None:
    return Axes(spec.size, options.num_components, name) if options.num_components else None


def limited(inputs: tf.Tensor, limit: float) -> tf.Tensor:
    """Far from the data the log-variances run wild. Any q(z | x) still gives a bound."""
    if not limit:
        return inputs
    excess = tf.reduce_mean(
        tf.square(inputs / limit), [*range(1, len(inputs.shape))], keepdims=True
    )
    return inputs * tf.math.rsqrt(tf.maximum(excess, 1.0))


def dense(units: tuple[int, ...], options: ModelOptions, rng: np.random.Generator) -> keras.Layer:
    return networks.DenseStack(units, options.activation, rng, "trunk", options.batch_norm)


def square_weight(layer: keras.Layer, name: str, size: int) -> keras.Variable:
    return layer.add_weight((size, size), "identity", trainable=False, name=name)


def _covariance_power(scaled: np.ndarray, power: float) -> np.ndarray:
    return matrix_power(np.atleast_2d(np.cov(scaled.T, bias=True)), power, _WHITENING_FLOOR)


def matrix_power(covariance: np.ndarray, power: float, floor: float = 1e-6) -> np.ndarray:
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes * (variances.clip(0) + floor) ** power @ axes.T)
