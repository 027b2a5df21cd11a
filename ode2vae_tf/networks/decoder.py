"""The decoder: from a position and a content code to a distribution over one frame."""

import math
import pkgutil

import keras
import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from ode2vae_tf.config import Config
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.networks.custom import CustomNetwork
from vae_zoo.core.errors import InputError
from vae_zoo.core.nn import likelihoods, networks


class Decoder(keras.Layer):
    """`call` gives a tuple of parameters for each row, which `distribution` interprets."""

    def __init__(
        self,
        config: Config,
        spec: DataSpec,
        rng: np.random.Generator,
        custom: CustomNetwork | None = None,
    ) -> None:
        super().__init__(name="decoder")
        self._event_shape = spec.event_shape
        self._bernoulli = spec.likelihood == "bernoulli"
        self.location = self.log_variance = self.likelihood = None
        if custom is not None:
            _require_fit(custom, config, spec)
            self.trunk = custom
        else:
            kind = config.network_kind
            self.trunk = pkgutil.resolve_name(kind.decoder)(config, spec.event_shape, rng)
            if kind.flat:
                self.location = networks.linear(math.prod(spec.event_shape), "location", rng)
        if self._bernoulli:
            self.likelihood = likelihoods.BernoulliLikelihood(name="likelihood")
        elif config.noise == "decoded":
            self.log_variance = networks.linear(1, "log_variance", rng)
        else:
            self.likelihood = likelihoods.GaussianLikelihood(
                spec.event_shape, config.noise, config.noise_scale, "likelihood"
            )
        # Keras cannot tell that the likelihood, which is never called, is whole.
        self.built = True

    def call(
        self, latents: tf.Tensor, valid: tf.Tensor | None = None, training: bool = False
    ) -> tuple[tf.Tensor, ...]:
        if isinstance(self.trunk, CustomNetwork):
            return (tf.reshape(self.trunk(latents, training=training), [-1, *self._event_shape]),)
        features = self.trunk(latents, valid, training=training)
        if self.location is None:
            return (features,)
        location = tf.reshape(self.location(features), [-1, *self._event_shape])
        if self.log_variance is None:
            return (location,)
        log_variance = tf.sigmoid(self.log_variance(features))
        return location, tf.reshape(log_variance, [-1, *[1] * len(self._event_shape)])

    def distribution(self, parameters: tuple[tf.Tensor, ...]) -> tfd.Distribution:
        """Returns p(frame | latents), elementwise, over scaled values."""
        if self.likelihood is None:
            location, log_variance = parameters
            return tfd.Normal(location, tf.exp(0.5 * log_variance))
        return self.likelihood.distribution(*parameters)

    def start_at(self, mean: np.ndarray) -> None:
        """Sets the output's bias to the scaled data's mean, so that training starts from there."""
        start = mean
        if self._bernoulli:
            start = likelihoods.starting_logits(np.full(self._event_shape, mean.mean()))
        if self.location is not None:
            self.location.bias.assign(start.ravel())
        elif isinstance(self.trunk, networks.ConvDecoder):
            self.trunk.last.bias.assign(start.mean((0, 1)))


def dense_trunk(
    config: Config, event_shape: tuple[int, ...], rng: np.random.Generator
) -> keras.Layer:
    return networks.DenseStack(config.decoder_units, config.activation, rng, "trunk")


def conv_trunk(
    config: Config, event_shape: tuple[int, ...], rng: np.random.Generator
) -> keras.Layer:
    return networks.ConvDecoder(
        event_shape, config.decoder_filters, config.decoder_kernel, rng, "trunk"
    )


def _require_fit(custom: CustomNetwork, config: Config, spec: DataSpec) -> None:
    if custom.row_shape not in (spec.event_shape, (math.prod(spec.event_shape),)):
        raise InputError(
            f"The decoder must give frames of shape {list(spec.event_shape)}, or flat ones, "
            f"but it gives {list(custom.row_shape)}."
        )
    if config.noise == "decoded":
        raise InputError("--noise=decoded needs the built-in decoder.")
