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
from vae_zoo.data.spec import UNSEEN_LEVEL, UNSEEN_LOG_PROBABILITY, DataSpec
from vae_zoo.models import bounds, classes, fallback, posteriors, priors, rows
from vae_zoo.models.bounds import Draws, Latents
from vae_zoo.models.coders import Decoder, Encoder
from vae_zoo.models.conditionals import ConditionalGaussian, over_leading_axes, transform
from vae_zoo.models.rows import RowDecoder, RowEncoder


class VAE(keras.Layer):
    """The networks of one run, built and seeded by `config`. Examples are in the data's units."""

    def __init__(self, config: Config, spec: DataSpec) -> None:
        devices.prepare()
        super().__init__(name="vae")
        self.config = config
        self.spec = spec
        rng = seeds.generator(config.seed, "weights")
        # Within, examples are flat: XLA is several times slower over a short last axis.
        self.scaler = Scaler((spec.size,), has_density=spec.likelihood != "bernoulli")
        self.encoder = (RowEncoder if spec.is_table else Encoder)(config, spec, rng)
        self.decoder = (RowDecoder if spec.is_table else Decoder)(config, spec, rng)
        self.posterior = posteriors.make(config, rng)
        self.prior = priors.make(config, rng, spec)
        self.classifier: Any = None
        self.lower: Any = None
        if spec.classes:
            self.classifier = classes.Classifier(config, len(spec.classes), rng)
        if config.lower_dim:
            self.lower = ConditionalGaussian(
                config.lower_dim, config.auxiliary_units, config.activation, rng, "lower"
            )
        has_fallback = spec.likelihood == "student" and spec.is_whitened
        self.fallback = fallback.Fallback(spec) if has_fallback else None
        self._noise_sizes = [self.posterior.noise_size, len(spec.classes), config.lower_dim]
        self.noise_size = sum(self._noise_sizes)
        self.draw(tf.zeros([1, *spec.event_shape]), tf.zeros([1, 1, self.noise_size]))
        self.built = True

    def adapt(self, examples: np.ndarray) -> None:
        """Fits a new model's scaling, and its first output, to training examples."""
        # A pixel that is nearly always dark has no spread of its own worth dividing by.
        kind = "shared" if self.spec.is_image else "feature"
        kind = "none" if self.spec.likelihood == "bernoulli" else kind
        statistics = scaling.measure(examples.reshape(len(examples), -1), kind, self.spec.peak)
        places = self.spec.categorical
        statistics.offset[places], statistics.scale[places] = 0, 1
        self.scaler.adapt(statistics)
        scaled = self._scaled(examples).numpy()
        self.encoder.adapt(scaled)
        self.decoder.adapt(scaled)
        if self.config.num_components and not self.spec.is_table:
            assert self.encoder.axes is not None and self.decoder.axes is not None
            self.decoder.axes.set_weights(self.encoder.axes.get_weights())
        if self.fallback is not None:
            self.fallback.adapt(scaled)

    def sample_noise(self, num_samples: Any, batch_size: Any, seed: tf.Tensor) -> tf.Tensor:
        """Returns standard normal `[sample, batch, size]`."""
        noise = tf.random.stateless_normal([batch_size, num_samples, self.noise_size], seed)
        return tf.transpose(noise, [1, 0, 2])

    def infer(
        self,
        observations: tf.Tensor,
        noise: tf.Tensor,
        training: bool = False,
        hook: posteriors.Hook | None = None,
        choose: classes.Choice | None = None,
    ) -> tuple[Latents, tf.Tensor, tf.Tensor]:
        """Returns draws from the posterior, their log q, and the encoder's features.

        Args:
            hook: For `bounds.with_dreg`.
            choose: For `classes.summed`. By default a class is drawn.
        """
        features = self.features(observations, training)
        if hook is not None:
            return *self.posterior.without_score(features, noise, hook), features
        noise, class_noise, lower_noise = tf.split(noise, self._noise_sizes, -1)
        if self.classifier is None:
            latents, log_q = self.posterior(features, noise)
        else:
            auxiliary = self.posterior.auxiliary_of(features, noise)
            choose = choose or classes.drawn(class_noise)
            label, log_share = choose(self.classifier.log_probabilities(auxiliary, features))
            latents, log_q = self.posterior(
                features, noise, self.classifier.classed(label, features)
            )
            latents, log_q = latents._replace(label=label), log_q + log_share
        if self.lower is not None:
            second = self.lower.given(*priors.parents(latents), features)
            lower = transform(second, lower_noise)
            latents, log_q = latents._replace(lower=lower), log_q + second.log_prob(lower)
        return latents, log_q, features

    def class_log_probabilities(self, features: tf.Tensor, noise: Any = None) -> tf.Tensor:
        """Returns log q(y | a, x), `[batch, class]`, for `[batch, size]` of noise or else none."""
        size = self.posterior.noise_size
        noise = tf.zeros([tf.shape(features)[0], size]) if noise is None else noise[:, :size]
        auxiliary = self.posterior.auxiliary_of(features, noise)
        return self.classifier.log_probabilities(auxiliary, features)

    def features(self, observations: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.encoder(self._scaled(observations), training=training)

    def log_weights(self, observations: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Returns `[sample, batch]`, whose exponentials have the mean p(x), with any fallback."""
        terms = self._weight_terms(observations, self.draw(observations, noise))
        return terms[0] if self.fallback is None else tf.reduce_logsumexp(terms, 0)

    def impute(self, observations: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Fills each NaN of a table's rows, by importance sampling."""
        draws = self.draw(observations, noise)
        terms, parts = self._weight_terms(observations, draws), [self.decode(draws.latents)]
        parts += [self.fallback.row()] if self.fallback is not None else []
        shares = tf.unstack(tf.exp(terms - tf.reduce_logsumexp(terms, [0, 1])))
        expected = rows.expected(list(zip(parts, shares, strict=True)), self._scaled(observations))
        expected = tf.reshape(self.scaler.to_data(expected), tf.shape(observations))
        return tf.where(tf.math.is_nan(observations), expected, observations)

    def centre(self, observations: tf.Tensor) -> Latents:
        """Returns the draw at zero noise, `[batch, size]`: a Gaussian posterior's mean."""
        noise = tf.zeros([1, tf.shape(observations)[0], self.noise_size])
        return tf.nest.map_structure(lambda part: part[0], self.infer(observations, noise)[0])

    def decode(self, latents: Latents, training: bool = False) -> tfd.Distribution:
        """Returns p(x | latents), elementwise, over scaled and flattened values."""
        inputs = self.prior.decoder_inputs(latents)
        parameters = over_leading_axes(self.decoder, inputs, training=training)
        return self.decoder.distribution(parameters, training)

    def decode_mean(self, latents: Latents) -> tf.Tensor:
        """Maps latents `[batch, size]` to `[batch, *event]`."""
        mean = self.scaler.to_data(self.decode(latents).mean())
        return tf.reshape(mean, [-1, *self.spec.event_shape])

    def log_likelihood(
        self, observations: tf.Tensor, latents: Latents, training: bool = False
    ) -> tf.Tensor:
        return self._log_prob(self.decode(latents, training), observations)

    def draw(
        self,
        observations: tf.Tensor,
        noise: tf.Tensor,
        training: bool = False,
        hook: posteriors.Hook | None = None,
        choose: classes.Choice | None = None,
    ) -> Draws:
        """Maps `[batch, *event]` and `sample_noise` to the record behind every bound."""
        latents, log_posterior, features = self.infer(observations, noise, training, hook, choose)
        log_likelihood = self.log_likelihood(observations, latents, training)
        return Draws(latents, log_likelihood, self.prior(latents, features), log_posterior)

    def _log_prob(self, distribution: Any, observations: tf.Tensor) -> tf.Tensor:
        scaled, log_jacobian = self._scaled(observations), self.scaler.log_jacobian()
        total = tf.reduce_sum(distribution.log_prob(scaled), -1)
        if not self.spec.is_table:
            return total + tf.reduce_sum(log_jacobian)
        unread = tf.where(self._is_unseen(observations), UNSEEN_LOG_PROBABILITY, 0.0)
        return total + tf.reduce_sum(tf.where(tf.math.is_nan(scaled), unread, log_jacobian), -1)

    def _weight_terms(self, observations: tf.Tensor, draws: Draws) -> tf.Tensor:
        if self.fallback is None:
            return bounds.log_weights(draws)[None]
        other = self._log_prob(self.fallback.row(), observations)
        return tf.stack(fallback.mixed(bounds.log_weights(draws), other))

    def _scaled(self, observations: tf.Tensor) -> tf.Tensor:
        """A category that training lacked says nothing of the other cells, so it becomes NaN."""
        scaled = self.scaler.to_model(networks.flatten(observations))
        if not self.spec.levels:
            return scaled
        return tf.where(self._is_unseen(observations), np.nan, scaled)

    def _is_unseen(self, observations: tf.Tensor) -> tf.Tensor:
        is_category = np.isin(range(self.spec.size), self.spec.categorical)
        return tf.equal(networks.flatten(observations), UNSEEN_LEVEL) & is_category
