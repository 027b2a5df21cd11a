"""Every factor of p(x, latents) but the decoder's, and what the decoder sees.

Calling a prior with draws and the encoder's features gives their log-density, `[sample, batch]`.
"""

import keras
import numpy as np
import tensorflow as tf

from vae_zoo.bounds import Latents
from vae_zoo.config import ModelOptions
from vae_zoo.core.likelihoods import standard_normal_like
from vae_zoo.models.conditionals import ConditionalGaussian, transform


class StandardPrior(keras.Layer):
    """p(z) = N(0, I), for p(z) p(x | z)."""

    def __init__(self) -> None:
        super().__init__(name="prior")

    def call(self, latents: Latents, features: tf.Tensor) -> tf.Tensor:
        return standard_normal_like(latents.latent).log_prob(latents.latent)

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
        return tf.concat(list(latents), -1)


def make(options: ModelOptions, rng: np.random.Generator) -> StandardPrior:
    kind = {"adgm": AuxiliaryPrior, "sdgm": SkipPrior}.get(options.model)
    return kind(options, rng) if kind else StandardPrior()
