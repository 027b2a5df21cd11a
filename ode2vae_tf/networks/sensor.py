"""What stands in for the encoder and the decoder of a model whose state comes from a filter."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

_SENSOR_WEIGHTS = ("observation", "log_noise", "log_start", "log_walk", "log_swing")


class Sensor(keras.Layer):
    """Reads a few signals from each frame, and holds the weights that `models.filtering` names.

    Args:
        size: The number of values in a frame.
        num_features, num_units: Those of the field, and of the filter's state.
    """

    def __init__(self, size: int, num_signals: int, num_features: int, num_units: int) -> None:
        super().__init__(name="encoder")
        shapes = {
            "readout": (size, num_signals),
            "shift": (num_signals,),
            "observation": (num_features, num_signals),
            "log_noise": (num_signals,),
            "log_start": (num_units,),
            "log_walk": (num_units,),
            "log_swing": (2,),
        }
        self.named = {
            name: self.add_weight(shape, "zeros", name=name) for name, shape in shapes.items()
        }
        self.built = True

    def signals(self, frames: tf.Tensor) -> tf.Tensor:
        """Maps centred, scaled frames `[..., value]` to float64. One mostly missing is NaN."""
        return read_signals(frames, self.named["readout"].value, self.named["shift"].value)

    def filter_weights(self) -> dict[str, tf.Tensor]:
        """Returns them as one sample."""
        found = {name: self.named[name].value[None] for name in _SENSOR_WEIGHTS}
        return {
            name: value if value.shape.rank == 3 else value[None] for name, value in found.items()
        }


class Painter(keras.Layer):
    """Maps a state to a scaled frame, linearly in `design`, and knows its own error.

    The noise at n rows ahead has the variance floor^2 + (growth n^power)^2, for each value.
    `tempering` narrows the sampled paths, which take the weights and the state as independent.
    """

    def __init__(self, size: int, num_inputs: int, num_bumps: int) -> None:
        super().__init__(name="decoder")
        self.num_bumps = num_bumps
        self.kernel = self.add_weight(
            (num_inputs + 1 + 2 * num_bumps, size), "zeros", name="kernel"
        )
        self.reach = self.add_weight((), "ones", name="reach")
        self.blur = self.add_weight((), "zeros", name="blur")
        self.tempering = self.add_weight((), "ones", name="tempering")
        self.floor, self.growth, self.power = (
            self.add_weight((size,), "zeros", name=name) for name in ("floor", "growth", "power")
        )
        self.built = True

    def paint(self, inputs: tf.Tensor, latent_dim: int, rows_ahead: Any) -> tf.Tensor:
        doubt = self.blur * tf.nn.relu(rows_ahead)
        return (
            design(inputs, latent_dim, self.num_bumps, self.reach.value, doubt) @ self.kernel.value
        )

    def noise(self, rows_ahead: tf.Tensor) -> tf.Tensor:
        grown = self.growth * tf.pow(tf.maximum(rows_ahead[..., None], 1e-6), self.power)
        return tf.sqrt(tf.square(self.floor) + tf.minimum(tf.square(grown), 2.0) + 1e-12)


def read_signals(frames: Any, readout: Any, shift: Any) -> tf.Tensor:
    seen, size = ~tf.math.is_nan(frames), tf.abs(readout)
    share = tf.cast(seen, tf.float32) @ size / tf.reduce_sum(size, 0)
    values = tf.cast(tf.where(seen, frames, 0.0) @ readout, tf.float64) + tf.cast(shift, tf.float64)
    return tf.where(share > 0.5, values, np.float64(math.nan))


def design(inputs: Any, latent_dim: int, num_bumps: int, reach: Any, doubt: Any = 0.0) -> tf.Tensor:
    """Adds to [features, levels] a constant, and bumps along the first mode's swing.

    What a camera sees is a function of the position, and the bumps resolve it however sharp it is.
    Each also comes times the speed, for motion blur and for what goes round. A `doubt` about the
    phase, in radians, widens them, as the expected frame is blurred.
    """
    speed, position = inputs[..., :1] / reach, inputs[..., latent_dim : latent_dim + 1] / reach
    centres = np.linspace(-1, 1, num_bumps, dtype=np.float32)
    width = tf.square(2 / num_bumps) + 2 * tf.square(doubt * speed)
    bumps = tf.nn.softmax(-tf.square(tf.clip_by_value(position, -1, 1) - centres) / width)
    return tf.concat(
        [inputs, tf.ones_like(speed), bumps, bumps * tf.clip_by_value(speed, -1, 1)], -1
    )
