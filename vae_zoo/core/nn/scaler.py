"""Converts between the data's units and the networks'."""

import keras
import tensorflow as tf

from vae_zoo.core.nn.scaling import Statistics


class Scaler(keras.Layer):
    """Holds the training data's `Statistics` as weights, so that they travel with the model."""

    def __init__(self, event_shape: tuple[int, ...], has_density: bool) -> None:
        super().__init__(name="scaler")
        self._has_density = has_density
        self.offset, self.scale, self.mean = (
            self.add_weight(event_shape, start, trainable=False, name=name)
            for name, start in (("offset", "zeros"), ("scale", "ones"), ("mean", "zeros"))
        )
        self.built = True

    def adapt(self, statistics: Statistics) -> None:
        self.offset.assign(statistics.offset)
        self.scale.assign(statistics.scale)
        self.mean.assign(statistics.mean)

    def to_model(self, values: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        """Scales the values under `mask`, and makes the others zero."""
        scaled = (values - self.offset) / self.scale
        return scaled if mask is None else tf.where(mask, scaled, 0.0)

    def to_data(self, values: tf.Tensor) -> tf.Tensor:
        return values * self.scale + self.offset

    def log_jacobian(self) -> tf.Tensor:
        """What turns an element's scaled log-likelihood into one in the data's units."""
        return -tf.math.log(self.scale) if self._has_density else tf.zeros([])
