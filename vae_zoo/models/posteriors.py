"""q(latents | x). Each maps the encoder's features and standard normal noise to draws and log q.

With labels, the class is inferred from `auxiliary_of`, and z from `classed`: features that know it.
"""

import pkgutil
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from vae_zoo.config import ModelOptions
from vae_zoo.models import flows
from vae_zoo.models.bounds import Latents
from vae_zoo.models.conditionals import ConditionalGaussian, transform

Hook = Callable[[tf.Tensor], tf.Tensor]


class FlowPosterior(keras.Layer):
    """A diagonal Gaussian, followed by `flow` if there is one."""

    def __init__(
        self, options: ModelOptions, flow: keras.Layer | None, rng: np.random.Generator
    ) -> None:
        super().__init__(name="posterior")
        self.noise_size = options.latent_dim
        self.base = ConditionalGaussian(options.latent_dim, (), options.activation, rng, "z")
        self.flow = flow

    def auxiliary_of(self, features: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return noise[..., :0]

    def call(
        self, features: tf.Tensor, noise: tf.Tensor, classed: tf.Tensor | None = None
    ) -> tuple[Latents, tf.Tensor]:
        features = features if classed is None else classed
        base = self.base.given(features)
        latent = transform(base, noise)
        log_density = base.log_prob(latent)
        if self.flow is not None:
            latent, log_det = self.flow(latent, features)
            log_density -= log_det
        return Latents(latent, latent[..., :0]), log_density

    def without_score(
        self, features: tf.Tensor, noise: tf.Tensor, hook: Hook
    ) -> tuple[Latents, tf.Tensor]:
        """The same values without a flow, but gradients reach q's weights through `hook` only."""
        base = self.base.given(features)
        latent = hook(transform(base, noise))
        loc, scale = map(tf.stop_gradient, (base.distribution.loc, base.distribution.scale))
        log_density = tfd.Independent(tfd.Normal(loc, scale), 1).log_prob(latent)
        return Latents(latent, latent[..., :0]), log_density


class AuxiliaryPosterior(keras.Layer):
    """q(a | x) q(z | a, x), of ADGM and SDGM (Maaløe et al. 2016)."""

    def __init__(self, options: ModelOptions, rng: np.random.Generator) -> None:
        super().__init__(name="posterior")
        size, activation = options.latent_dim, options.activation
        self.noise_size = 2 * size
        self.auxiliary = ConditionalGaussian(size, (), activation, rng, "a")
        self.latent = ConditionalGaussian(size, options.auxiliary_units, activation, rng, "z")

    def auxiliary_of(self, features: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return transform(self.auxiliary.given(features), tf.split(noise, 2, -1)[1])

    def call(
        self, features: tf.Tensor, noise: tf.Tensor, classed: tf.Tensor | None = None
    ) -> tuple[Latents, tf.Tensor]:
        latent_noise, auxiliary_noise = tf.split(noise, 2, -1)
        first = self.auxiliary.given(features)
        auxiliary = transform(first, auxiliary_noise)
        second = self.latent.given(auxiliary, features if classed is None else classed)
        latent = transform(second, latent_noise)
        return Latents(latent, auxiliary), first.log_prob(auxiliary) + second.log_prob(latent)


def gaussian(options: ModelOptions, rng: np.random.Generator) -> FlowPosterior:
    return FlowPosterior(options, None, rng)


def householder(options: ModelOptions, rng: np.random.Generator) -> FlowPosterior:
    flow = flows.Householder(options.latent_dim, options.num_flows, rng)
    return FlowPosterior(options, flow, rng)


def inverse_autoregressive(options: ModelOptions, rng: np.random.Generator) -> FlowPosterior:
    flow = flows.InverseAutoregressive(
        options.latent_dim, options.num_flows, options.flow_units, rng
    )
    return FlowPosterior(options, flow, rng)


def planar(options: ModelOptions, rng: np.random.Generator) -> FlowPosterior:
    return FlowPosterior(options, flows.Planar(options.latent_dim, options.num_flows, rng), rng)


def make(options: ModelOptions, rng: np.random.Generator) -> keras.Layer:
    return pkgutil.resolve_name(options.kind.posterior)(options, rng)
