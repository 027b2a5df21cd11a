"""The one model class. `config.model` chooses its posterior and its prior."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from vae_zoo.config import Config
from vae_zoo.core import devices, seeds
from vae_zoo.core.nn import networks, scaling
from vae_zoo.core.nn.scaler import Scaler
from vae_zoo.data.spec import DataSpec
from vae_zoo.models import posteriors, priors
from vae_zoo.models.bounds import Draws, Latents
from vae_zoo.models.coders import Decoder, Encoder
from vae_zoo.models.conditionals import over_leading_axes


class VAE(keras.Layer):
    """The networks of one run, built and seeded by `config`. Examples are in the data's units."""

    def __init__(self, config: Config, spec: DataSpec) -> None:
        devices.prepare()
        super().__init__(name="vae")
        self.config = config
        self.spec = spec
        rng = seeds.generator(config.seed, "weights")
        # Within, examples are flat: XLA is several times slower over a short last axis.
        self.scaler = Scaler((spec.size,), has_density=spec.likelihood == "gaussian")
        self.encoder = Encoder(config, spec, rng)
        self.decoder = Decoder(config, spec, rng)
        self.posterior = posteriors.make(config, rng)
        self.prior = priors.make(config, rng)
        self.draw(tf.zeros([1, *spec.event_shape]), tf.zeros([1, 1, self.posterior.noise_size]))
        self.built = True

    def adapt(self, examples: np.ndarray) -> None:
        """Fits a new model's scaling, and its first output, to training examples."""
        # A pixel that is nearly always dark has no spread of its own worth dividing by.
        kind = "shared" if self.spec.is_image else "feature"
        kind = "none" if self.spec.likelihood == "bernoulli" else kind
        self.scaler.adapt(
            scaling.measure(examples.reshape(len(examples), -1), kind, self.spec.peak)
        )
        scaled = self._scaled(examples).numpy()
        self.encoder.adapt(scaled)
        self.decoder.adapt(scaled)

    def sample_noise(self, num_samples: Any, batch_size: Any, seed: tf.Tensor) -> tf.Tensor:
        """Returns standard normal `[sample, batch, size]`."""
        noise = tf.random.stateless_normal(
            [batch_size, num_samples, self.posterior.noise_size], seed
        )
        return tf.transpose(noise, [1, 0, 2])

    def infer(
        self,
        observations: tf.Tensor,
        noise: tf.Tensor,
        training: bool = False,
        hook: posteriors.Hook | None = None,
    ) -> tuple[Latents, tf.Tensor, tf.Tensor]:
        """Returns draws from the posterior, their log q, and the encoder's features.

        Args:
            hook: For `bounds.with_dreg`.
        """
        features = self.encoder(self._scaled(observations), training=training)
        if hook is not None:
            return *self.posterior.without_score(features, noise, hook), features
        return *self.posterior(features, noise), features

    def centre(self, observations: tf.Tensor) -> Latents:
        """Returns the draw at zero noise, `[batch, size]`: a Gaussian posterior's mean."""
        noise = tf.zeros([1, tf.shape(observations)[0], self.posterior.noise_size])
        return tf.nest.map_structure(lambda part: part[0], self.infer(observations, noise)[0])

    def decode(self, latents: Latents, training: bool = False) -> tfd.Distribution:
        """Returns p(x | latents), elementwise, over scaled and flattened values."""
        inputs = self.prior.decoder_inputs(latents)
        return self.decoder.distribution(over_leading_axes(self.decoder, inputs, training=training))

    def decode_mean(self, latents: Latents) -> tf.Tensor:
        """Maps latents `[batch, size]` to `[batch, *event]`."""
        mean = self.scaler.to_data(self.decode(latents).mean())
        return tf.reshape(mean, [-1, *self.spec.event_shape])

    def log_likelihood(
        self, observations: tf.Tensor, latents: Latents, training: bool = False
    ) -> tf.Tensor:
        elementwise = self.decode(latents, training).log_prob(self._scaled(observations))
        return tf.reduce_sum(elementwise, -1) + tf.reduce_sum(self.scaler.log_jacobian())

    def draw(
        self,
        observations: tf.Tensor,
        noise: tf.Tensor,
        training: bool = False,
        hook: posteriors.Hook | None = None,
    ) -> Draws:
        """Maps `[batch, *event]` and `sample_noise` to the record behind every bound."""
        latents, log_posterior, features = self.infer(observations, noise, training, hook)
        log_likelihood = self.log_likelihood(observations, latents, training)
        return Draws(latents, log_likelihood, self.prior(latents, features), log_posterior)

    def _scaled(self, observations: tf.Tensor) -> tf.Tensor:
        return self.scaler.to_model(networks.flatten(observations))
