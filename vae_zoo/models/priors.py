"""Every factor of p(x, latents) but the decoder's, and what the decoder sees.

Calling a prior with draws and the encoder's features gives their log-density, `[sample, batch]`.
"""

import math
import pkgutil
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from vae_zoo import kinds
from vae_zoo.config import ModelOptions
from vae_zoo.core.nn.likelihoods import standard_normal_like
from vae_zoo.data.spec import DataSpec
from vae_zoo.models.bounds import Latents
from vae_zoo.models.conditionals import ConditionalGaussian, transform


class StandardPrior(keras.Layer):
    """p(z), for p(z) p(x | z). It is N(0, I) unless `extend` gives it a learned density.

    Attributes:
        lower: p(h | z) of a second stochastic layer. The latents hold h in units of it.
        log_shares: log p(y), of the classes.
    """

    def __init__(self) -> None:
        super().__init__(name="prior")
        self.learned: Any = None
        self.lower: Any = None
        self.log_shares: Any = None

    def extend(self, options: ModelOptions, spec: DataSpec, rng: np.random.Generator) -> None:
        """Adds the parts that combine with every model."""
        self._lower_dim = options.lower_dim
        kind = "mixture" if options.prior == "auto" and spec.is_table else options.prior
        if kind in kinds.PRIORS:
            self.learned = pkgutil.resolve_name(kinds.PRIORS[kind])(options, rng)
        if options.lower_dim:
            self.lower = ConditionalGaussian(
                options.lower_dim, options.auxiliary_units, options.activation, rng, "h"
            )
        if num_classes := len(spec.classes):
            even = keras.initializers.Constant(-math.log(num_classes))
            self.log_shares = self.add_weight([num_classes], even, trainable=False, name="classes")

    def call(self, latents: Latents, features: tf.Tensor) -> tf.Tensor:
        total = (self.learned or standard_normal_like(latents.latent)).log_prob(latents.latent)
        if self.lower is not None:
            total += standard_normal_like(latents.lower).log_prob(latents.lower)
        if self.log_shares is not None:
            total += tf.reduce_sum(latents.label * self.log_shares, -1)
        return total

    def sample(
        self, num_samples: tf.Tensor, size: int, seed: tf.Tensor, label: Any = None
    ) -> Latents:
        """Draws all that the decoder needs, with z of shape `[num_samples, size]`.

        Args:
            label: The index of each one's class. None draws it.
        """
        latent, noise = tf.unstack(tf.random.stateless_normal([2, num_samples, size], seed))
        seeds, lower = tf.unstack(tf.random.split(seed, 3)), None
        if self.learned is not None:
            latent = self.learned.sample(latent, seeds[0])
        if self.lower is not None:
            lower = tf.random.stateless_normal([num_samples, self._lower_dim], seeds[1])
        if self.log_shares is not None and label is None:
            label = tfd.Categorical(self.log_shares.value).sample(num_samples, seed=seeds[2])
        return self.complete(latent, noise, label, lower)

    def complete(
        self, latent: tf.Tensor, noise: tf.Tensor, label: Any = None, lower: Any = None
    ) -> Latents:
        """Given z and a class, draws whatever else the decoder needs. `noise` has z's shape."""
        latents = Latents(latent, latent[..., :0])
        if self.log_shares is not None:
            latents = latents._replace(label=tf.one_hot(label, self.log_shares.shape[0]))
        if self.lower is not None:
            centre = tf.zeros([tf.shape(latent)[0], self._lower_dim])
            latents = latents._replace(lower=centre if lower is None else lower)
        return latents

    def decoder_inputs(self, latents: Latents) -> tf.Tensor:
        inputs = parents(latents)
        if self.lower is not None:
            inputs += [transform(self.lower.given(*inputs), latents.lower)]
        return tf.concat(inputs, -1)


def parents(latents: Latents) -> list[tf.Tensor]:
    """Returns what every other variable depends on: z, and any class."""
    return tf.nest.flatten([latents.latent, latents.label])


class _WithAuxiliary(StandardPrior):
    def __init__(self, options: ModelOptions, rng: np.random.Generator) -> None:
        super().__init__()
        self.auxiliary = ConditionalGaussian(
            options.latent_dim, options.auxiliary_units, options.activation, rng, "a"
        )


class AuxiliaryPrior(_WithAuxiliary):
    """ADGM's p(z) p(a | x, z). It sees x through the encoder's features."""

    def call(self, latents: Latents, features: tf.Tensor) -> tf.Tensor:
        auxiliary = self.auxiliary.given(*parents(latents), features)
        return super().call(latents, features) + auxiliary.log_prob(latents.auxiliary)


class SkipPrior(_WithAuxiliary):
    """SDGM's p(z) p(a | z), for a decoder p(x | a, z)."""

    def call(self, latents: Latents, features: tf.Tensor) -> tf.Tensor:
        auxiliary = self.auxiliary.given(*parents(latents))
        return super().call(latents, features) + auxiliary.log_prob(latents.auxiliary)

    def complete(
        self, latent: tf.Tensor, noise: tf.Tensor, label: Any = None, lower: Any = None
    ) -> Latents:
        latents = super().complete(latent, noise, label, lower)
        return latents._replace(auxiliary=transform(self.auxiliary.given(*parents(latents)), noise))

    def decoder_inputs(self, latents: Latents) -> tf.Tensor:
        return tf.concat([super().decoder_inputs(latents), latents.auxiliary], -1)


def standard(options: ModelOptions, rng: np.random.Generator) -> StandardPrior:
    return StandardPrior()


def make(
    options: ModelOptions, rng: np.random.Generator, spec: DataSpec | None = None
) -> StandardPrior:
    prior: StandardPrior = pkgutil.resolve_name(options.kind.prior)(options, rng)
    if spec is not None:
        prior.extend(options, spec, rng)
    return prior
