"""A law's sensor: a few signals that are linear in a frame, and the way back to the frame."""

import math
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from ode2vae_tf.networks.scaler import Scaler


class Painting(NamedTuple):
    """How `design` lays bumps along a swing. Without bumps, nothing is painted.

    Attributes:
        reach: The largest position.
        blur: Radians of doubt about the phase, for each row ahead.
    """

    num_bumps: int = 0
    reach: float = 1.0
    blur: float = 0.0


class Readout(keras.Layer):
    """With flat frames that are centred and scaled:

        signals = frame @ readout + shift
        frame   = (signals - shift) @ direct + design(features) @ kernel

    Its latents are the signals, their variances and the features. A value's noise is that of the
    signals, or the `residual` that they leave unexplained if that is more.
    """

    def __init__(
        self, scaler: Scaler, shift: np.ndarray, num_features: int, painting: Painting
    ) -> None:
        super().__init__(name="sensor")
        self._scaler, self.shift, self.painting = scaler, shift, painting
        self._shape = scaler.spec.event_shape
        self._num_latents = 2 * len(shift) + num_features
        size, rows = math.prod(self._shape), num_features + 1 + 2 * painting.num_bumps
        self.readout = self.add_weight((size, len(shift)), "zeros", name="readout")
        self.direct = self.add_weight((len(shift), size), "zeros", name="direct")
        self.residual = self.add_weight((size,), "zeros", name="residual")
        if painting.num_bumps:
            self.kernel = self.add_weight((rows, size), "zeros", name="kernel")
        self.built = True

    @property
    def specs(self) -> tuple[tf.TensorSpec, tf.TensorSpec]:
        shapes = [None, None, None, self._num_latents], [None, None, 1]
        return tf.TensorSpec(shapes[0], tf.float64), tf.TensorSpec(shapes[1], tf.float64)

    def read(self, frames: tf.Tensor) -> tf.Tensor:
        """Maps `[batch, row, *event]` to float64 `[batch, row, signal]`."""
        scaled = (frames - self._scaler.mean) / self._scaler.scale
        flat = tf.reshape(scaled, [*tf.unstack(tf.shape(frames)[:2]), math.prod(self._shape)])
        return read_signals(flat, self.readout.value, self.shift)

    def show(self, latents: tf.Tensor, widening: tf.Tensor, rows_ahead: Any) -> tuple[Any, Any]:
        """Returns frames `[sample, batch, time, *event]`, and their scaled noise."""
        count, spec = len(self.shift), self._scaler.spec
        # A pixel needs no more than float32, and there are many.
        exact = tf.float32 if spec.is_image else tf.float64
        flat = self._direct(latents[..., :count], exact)
        if self.painting.num_bumps:
            doubt = tf.cast(self.painting.blur * rows_ahead[..., None], exact)
            inputs = design(tf.cast(latents[..., 2 * count :], exact), self.painting, doubt)
            flat += tf.tensordot(inputs, tf.cast(self.kernel.value, exact), 1)
        variance = tf.cast(latents[..., count : 2 * count], tf.float32) @ self.direct.value**2
        noise = tf.maximum(self.residual.value, tf.sqrt(tf.nn.relu(variance) + 1e-14))
        noise *= tf.cast(widening[:, :, None], tf.float32)

        def shaped(values: tf.Tensor) -> tf.Tensor:
            shape = tf.concat([tf.shape(latents)[:3], self._shape], 0)
            return tf.ensure_shape(tf.reshape(values, shape), [None, None, None, *self._shape])

        mean, scale = (tf.cast(part, exact) for part in (self._scaler.mean, self._scaler.scale))
        frames = mean + scale * shaped(flat)
        if spec.likelihood == "bernoulli":
            return tf.clip_by_value(frames, 0, spec.peak), None
        return frames, shaped(noise)

    def _direct(self, signals: tf.Tensor, exact: tf.DType) -> tf.Tensor:
        return tf.cast(signals - self.shift, exact) @ tf.cast(self.direct.value, exact)


def read_signals(frames: Any, readout: Any, shift: Any) -> tf.Tensor:
    """A missing value counts as the mean, and a signal that is mostly missing is NaN."""
    seen, size = ~tf.math.is_nan(frames), tf.abs(readout)
    share = tf.cast(seen, tf.float32) @ size / tf.reduce_sum(size, 0)
    values = tf.cast(tf.where(seen, frames, 0.0) @ readout, tf.float64) + shift
    return tf.where(share > 0.5, values, np.float64(math.nan))


def design(features: Any, painting: Painting, doubt: Any = 0.0) -> tf.Tensor:
    """Adds to [speed, position, other features] a constant, and bumps along the swing.

    What a camera sees is a function of the position, and the bumps resolve it however sharp it is.
    Each also comes times the speed, for motion blur and for what goes round. A `doubt` about the
    phase, in radians, widens them, as the expected frame is blurred.
    """
    speed, position = (features[..., at : at + 1] / painting.reach for at in (0, 1))
    centres = np.linspace(-1, 1, painting.num_bumps).tolist()
    width = (2 / painting.num_bumps) ** 2 + 2 * tf.square(doubt * speed)
    bumps = tf.nn.softmax(-tf.square(tf.clip_by_value(position, -1, 1) - centres) / width)
    return tf.concat(
        [features, tf.ones_like(speed), bumps, bumps * tf.clip_by_value(speed, -1, 1)], -1
    )
