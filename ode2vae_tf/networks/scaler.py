"""The shared scaler, built from a `DataSpec`."""

import tensorflow as tf

from ode2vae_tf.data.spec import DataSpec
from vae_zoo.core.nn import scaler


class Scaler(scaler.Scaler):
    def __init__(self, spec: DataSpec) -> None:
        super().__init__(spec.event_shape, has_density=spec.likelihood == "gaussian")
        self.spec = spec

    def to_model(self, values: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        """A constant is zero whatever its value, since no weight has learned what it means."""
        scaled = super().to_model(values, mask)
        return tf.where(self.spec.is_constant, 0.0, scaled) if self.spec.constants else scaled

    def scored(self, mask: tf.Tensor) -> tf.Tensor:
        """Leaves the constants out of a mask."""
        return mask & self.spec.is_scored if self.spec.constants else mask
