"""Every factor of p(x, latents) but the decoder's, and what the decoder sees.

Calling a prior with draws and the encoder's features gives their log-density, `[sample, batch]`.
"""

import pkgutil

import keras
import numpy as np
import tensorflow as tf

from vae_zoo.config import ModelOptions
from vae_zoo.core.nn.likelihoods import standard_normal_like
from vae_zoo.models.bounds import Latents
from vae_zoo.models.conditionals import ConditionalGaussian, transform


class StandardPrior(keras.Layer):
    """p(z) = N(0, I), for p(z) p(x | z)."""

    def __init__(self) -> None:
        super().__init__(name="prior")

    def call(self, latents: Latents, features: tf.Tensor) -> tf.Tensor:
        return standard_normal_like(latents.latent).log_prob(latents.latent)

    def sample(self, num_samples: tf.Tensor, size: int, seed: tf.Tensor) -> Latents:
        """Draws all that the decoder needs, with z of shape `[num_samples, size]`."""
        latent, noise = tf.unstack(tf.random.stateless_normal([2, num_samples, size], seed))
        return self.complete(latent, noise)

    def complete(self, latent: tf.Tensor, noise: tf.Tensor) -> Latents:
        """Given z, draws whatever else the decoder needs. `noise` has z's shape."""
        return Latents(latent, latent[..., :0])

    def decoder_inputs(self, latents: Latents) -> tf.Tensor:
        return latents.latent


class _WithAuxiliary(StandardPrior):
    def __init__(self, options: ModelOptions, rng: np.random.Generator) -> None:
        super().__init__()
        self.auxiliary = ConditionalGaussian(
            options.latent_dim, options.auxiliary_units, options.activation, rng, "a"
        )


class AuxiliaryPrior(_WithAuxiliary):
    """ADGM's p(z) p(a | x, z). It sees x through the encoder's features."""

    def call(self, latents: Latents, features: tf.Tensor) -> tf.Tensor:
        auxiliary = self.auxiliary.given(latents.latent, features)
        return super().call(latents, features) + auxiliary.log_prob(latents.auxiliary)


class SkipPrior(_WithAuxiliary):
    """SDGM's p(z) p(a | z), for a decoder p(x | a, z)."""

    def call(self, latents: Latents, features: tf.Tensor) -> tf.Tensor:
        auxiliary = self.auxiliary.given(latents.latent)
        return super().call(latents, features) + auxiliary.log_prob(latents.auxiliary)

    def complete(self, latent: tf.Tensor, noise: tf.Tensor) -> Latents:
        return Latents(latent, transform(self.auxiliary.given(latent), noise))

    def decoder_inputs(self, latents: Latents) -> tf.Tensor:
        return tf.concat([latents.latent, latents.auxiliary], -1)


def standard(options: ModelOptions, rng: np.random.Generator) -> StandardPrior:
    return StandardPrior()


def make(options: ModelOptions, rng: np.random.Generator) -> StandardPrior:
    return pkgutil.resolve_name(options.kind.prior)(options, rng)
