"""Encoders from a few frames to the mean and log-variance of a diagonal Gaussian."""

import keras
import numpy as np
import tensorflow as tf

from ode2vae_tf.config import Config
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.networks.custom import CustomNetwork
from vae_zoo.core.nn import networks

QUIET_LOG_VARIANCE = -6.0


class GaussianEncoder(keras.Layer):
    """Sees the first `num_frames` of its frames, and the gaps between those."""

    def __init__(
        self, size: int, num_frames: int, config: Config, rng: np.random.Generator, name: str
    ) -> None:
        super().__init__(name=name)
        self._num_frames = num_frames
        self._pooling = config.encoder_pooling
        self._convolutional = config.network_kind.convolutional
        self.trunk = (
            networks.ConvEncoder(config.encoder_filters, config.encoder_kernel, rng, "trunk")
            if self._convolutional
            else networks.DenseStack(config.encoder_units, config.activation, rng, "trunk")
        )
        self.mean, self.log_variance = _heads(size, config, rng)

    def call(
        self,
        frames: tf.Tensor,
        gaps: tf.Tensor | None,
        valid: tf.Tensor | None = None,
        training: bool = False,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes `frames` `[row, context, *event]` and `gaps`, which any controls follow."""
        frames = frames[:, : self._num_frames]
        side = [] if gaps is None or self._num_frames == 1 else [gaps]
        if self._convolutional or self._pooling > 1:
            frames = tf.concat(tf.unstack(frames, axis=1), -1)  # Frames become channels.
        if self._pooling > 1:
            frames = tf.nn.avg_pool2d(frames, self._pooling, self._pooling, "SAME")
        if self._convolutional:
            features = tf.concat([self.trunk(frames, valid, training=training), *side], -1)
        else:
            features = self.trunk(tf.concat([networks.flatten(frames), *side], -1))
        return self.mean(features), self.log_variance(features)


class StateEncoder(keras.Layer):
    """Gives the mean and the log-variance of [position, velocity, static], each `[row, size]`."""

    def __init__(self, config: Config, rng: np.random.Generator) -> None:
        super().__init__(name="encoder")
        size, context = config.latent_dim, config.context_length
        if config.encoder == "joint":
            self.parts = [
                GaussianEncoder(2 * size + config.static_dim, context, config, rng, "state")
            ]
        else:
            self.parts = [
                GaussianEncoder(size, 1, config, rng, "position"),
                GaussianEncoder(size + config.static_dim, context, config, rng, "velocity"),
            ]

    def call(
        self,
        frames: tf.Tensor,
        gaps: tf.Tensor | None,
        valid: tf.Tensor | None = None,
        training: bool = False,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        outputs = [part(frames, gaps, valid, training=training) for part in self.parts]
        means, log_variances = zip(*outputs, strict=True)
        return tf.concat(means, -1), tf.concat(log_variances, -1)


class CustomEncoder(keras.Layer):
    """Gives what `StateEncoder` does, from the features of a user's network.

    That network sees only the values. Where gaps differ or values are missing, a dense layer joins
    its features with the gaps and each frame's share of missing values.
    """

    def __init__(
        self, network: CustomNetwork, config: Config, spec: DataSpec, rng: np.random.Generator
    ) -> None:
        super().__init__(name="encoder")
        self._has_missing = spec.has_missing
        self.network = network
        has_side = spec.irregular or spec.has_missing or spec.controls
        units = config.encoder_units[-1:] if has_side else ()
        self.joint = networks.DenseStack(units, config.activation, rng, "joint")
        self.mean, self.log_variance = _heads(
            2 * config.latent_dim + config.static_dim, config, rng
        )

    def call(
        self,
        frames: tf.Tensor,
        gaps: tf.Tensor | None,
        valid: tf.Tensor | None = None,
        training: bool = False,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        side = [] if gaps is None else [gaps]
        if self._has_missing:
            frames, missing = tf.split(frames, 2, -1)
            side.append(tf.reduce_mean(missing, list(range(2, missing.shape.rank))))
        own = networks.flatten(self.network(frames, training=training))
        features = self.joint(tf.concat([own, *side], -1))
        return self.mean(features), self.log_variance(features)


def _heads(size: int, config: Config, rng: np.random.Generator) -> tuple[keras.Layer, keras.Layer]:
    start = {"gain": 0.1, "bias": QUIET_LOG_VARIANCE} if config.initialization == "quiet" else {}
    return networks.linear(size, "mean", rng), networks.linear(size, "log_variance", rng, **start)
