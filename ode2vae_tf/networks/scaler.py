"""The shared scaler, built from a `DataSpec`."""

from ode2vae_tf.data.spec import DataSpec
from vae_zoo.core.nn import scaler


class Scaler(scaler.Scaler):
    def __init__(self, spec: DataSpec) -> None:
        super().__init__(spec.event_shape, has_density=spec.likelihood == "gaussian")
