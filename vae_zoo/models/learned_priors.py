"""Densities of z that are learned with the model. Each can be evaluated and sampled in one pass."""

import keras
import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from vae_zoo.config import ModelOptions
from vae_zoo.core.nn import networks
from vae_zoo.core.nn.likelihoods import diagonal_normal, standard_normal_like
from vae_zoo.models.conditionals import over_leading_axes

_NUM_COMPONENTS = 64
_NUM_COUPLINGS = 6


class Mixture(keras.Layer):
    """Diagonal Gaussians."""

    def __init__(self, options: ModelOptions, rng: np.random.Generator) -> None:
        super().__init__(name="mixture")
        shape = _NUM_COMPONENTS, options.latent_dim
        self.means = self.add_weight(shape, networks.glorot(rng, 3.0), name="means")
        self.log_variances = self.add_weight(shape, "zeros", name="log_variances")
        self.logits = self.add_weight(shape[:1], "zeros", name="logits")
        self.built = True

    def log_prob(self, latent: tf.Tensor) -> tf.Tensor:
        each = diagonal_normal(self.means.value, self.log_variances.value)
        return tf.reduce_logsumexp(
            each.log_prob(latent[..., None, :]) + tf.nn.log_softmax(self.logits), -1
        )

    def sample(self, noise: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        chosen = tfd.Categorical(self.logits.value).sample(tf.shape(noise)[0], seed=seed)
        mean, log_variance = (tf.gather(part, chosen) for part in (self.means, self.log_variances))
        return mean + tf.exp(0.5 * log_variance) * noise


class Couplings(keras.Layer):
    """Affine coupling steps (Dinh et al. 2017): half of the units move and scale the others."""

    def __init__(self, options: ModelOptions, rng: np.random.Generator) -> None:
        super().__init__(name="couplings")
        self.steps = [_Coupling(options, step, rng) for step in range(_NUM_COUPLINGS)]
        self.built = True

    def log_prob(self, latent: tf.Tensor) -> tf.Tensor:
        log_det = 0.0
        for step in self.steps:
            shift, log_scale = over_leading_axes(step, latent)
            latent = (latent - shift) * tf.exp(-log_scale)
            log_det -= tf.reduce_sum(log_scale, -1)
        return standard_normal_like(latent).log_prob(latent) + log_det

    def sample(self, noise: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        for step in reversed(self.steps):
            shift, log_scale = step(noise)
            noise = shift + noise * tf.exp(log_scale)
        return noise


class _Coupling(keras.Layer):
    def __init__(self, options: ModelOptions, step: int, rng: np.random.Generator) -> None:
        super().__init__(name=f"coupling_{step}")
        # Each pair of steps halves the units by another binary digit of their index.
        self._moves = np.float32((np.arange(options.latent_dim) >> (step // 2)) % 2 == step % 2)
        self.trunk = networks.DenseStack(options.flow_units, "silu", rng, "trunk")
        self.output_layer = networks.linear(2 * options.latent_dim, "output", rng, gain=0.1)

    def call(self, latent: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        shift, raw = tf.split(self.output_layer(self.trunk(latent * (1 - self._moves))), 2, -1)
        return shift * self._moves, tf.tanh(raw) * self._moves
