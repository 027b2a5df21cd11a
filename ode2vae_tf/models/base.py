"""What every model has, however it infers its state."""

from typing import Any

import keras
import tensorflow as tf

from ode2vae_tf.config import Config
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.fields.base import Field
from ode2vae_tf.models import noise
from ode2vae_tf.models.intervals import Calibration
from ode2vae_tf.networks.scaler import Scaler
from ode2vae_tf.solvers.drive import Drive
from vae_zoo.core import devices

# Of a frame. Times that differ by less are the same.
ROUNDING = 1e-3


class LatentModel(keras.Layer):
    """A second-order latent ODE behind frames in the data's units. A subclass sets `field`."""

    field: Field

    def __init__(self, config: Config, spec: DataSpec) -> None:
        devices.prepare()
        super().__init__(name="ode2vae")
        self.calibration = Calibration()
        self.baseline: Any = None  # A driven run's linear rival.
        self.config = config
        self.spec = spec
        self.latent_size = 2 * config.latent_dim + config.content_size + config.static_dim
        self.time_factor = config.time_per_frame / spec.frame_gap
        self.scaler = Scaler(spec)

    def sample_noise(self, num_samples: Any, batch_size: Any, seed: tf.Tensor) -> noise.Noise:
        return noise.sample(self.field, self.latent_size, num_samples, batch_size, seed)

    def gaps(self, times: tf.Tensor) -> tf.Tensor:
        """Returns the model time between neighbouring `times`.

        The difference is taken in float64, where time stamps such as 1.7e9 keep their fractions.
        """
        return tf.cast((times[..., 1:] - times[..., :-1]) * self.time_factor, tf.float32)

    def drive(self, controls: tf.Tensor, times: tf.Tensor) -> Drive:
        """Takes controls in the data's units. Those of padding may be NaN."""
        scaled = self.spec.scaled_controls(controls)
        scaled = tf.where(tf.math.is_nan(scaled), tf.zeros_like(scaled), scaled)
        held = self.config.control_interpolation == "hold"
        return Drive(scaled, times, held, ROUNDING * self.spec.frame_gap)
