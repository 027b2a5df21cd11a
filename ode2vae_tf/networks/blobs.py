"""Networks for frames that show a few bright, round objects (`network="blobs"`).

The position is split into one slot for each object. A slot's first two units are the object's place
in the frame, and any others are free. Dense networks blur several objects, because they must learn
every combination of places; these learn one object. All is learned from the frames.
"""

import functools
import math

import keras
import numpy as np
import tensorflow as tf

from ode2vae_tf.config import Config
from ode2vae_tf.networks.encoders import QUIET_LOG_VARIANCE
from vae_zoo.core.nn import networks

# A frame spans [-2, 2] in both axes, which suits the standard normal prior.
_HALF_SIDE = 2.0
_GLIMPSE_OFFSETS = np.linspace(-0.9, 0.9, 10, dtype=np.float32)
_GLIMPSE_BLUR = 0.1
_GLIMPSE_UNITS = (128, 128)
_INITIAL_RADIUS = 0.4
_INITIAL_SHARPNESS = 3.0


class BlobEncoder(keras.Layer):
    """Guesses the objects' places from the first frame, then reads each state from a glimpse."""

    def __init__(self, config: Config, rng: np.random.Generator) -> None:
        super().__init__(name="encoder")
        self._num_objects, self._pooling = config.num_objects, config.encoder_pooling
        self._slot_size = config.latent_dim // config.num_objects
        self.search = networks.DenseStack(config.encoder_units, config.activation, rng, "search")
        self.guess = networks.linear(2 * config.num_objects, "guess", rng)
        self.reader = networks.DenseStack(_GLIMPSE_UNITS, config.activation, rng, "reader")
        outputs = 2 * self._slot_size + config.static_dim // config.num_objects
        self.mean = networks.linear(outputs, "mean", rng, gain=0.1)
        self.log_variance = networks.linear(
            outputs, "log_variance", rng, gain=0.1, bias=QUIET_LOG_VARIANCE
        )

    def call(
        self,
        frames: tf.Tensor,
        gaps: tf.Tensor | None,
        valid: tf.Tensor | None = None,
        training: bool = False,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Has the inputs and outputs of `StateEncoder`."""
        count, size = self._num_objects, self._slot_size
        coarse = tf.nn.avg_pool2d(frames[:, 0], self._pooling, self._pooling, "SAME")
        places = tf.reshape(self.guess(self.search(coarse)), [-1, count, 2])
        seen = [networks.flatten(glimpses(frames, places))]
        if gaps is not None:
            seen.append(tf.repeat(gaps, count, 0))
        features = self.reader(tf.concat(seen, -1))
        mean, log_variance = (
            tf.reshape(head(features), [-1, count, head.units])
            for head in (self.mean, self.log_variance)
        )
        mean += tf.pad(places, [[0, 0], [0, 0], [0, mean.shape[-1] - 2]])
        return positions_first(mean, size), positions_first(log_variance, size)


class BlobDecoder(keras.Layer):
    """Maps [position, content] to logits that fall linearly with the distance to each object.

    Far from an object the slope stays, so a misplaced one is still drawn towards its pixels.
    """

    def __init__(
        self, config: Config, image_shape: tuple[int, ...], rng: np.random.Generator
    ) -> None:
        super().__init__(name="trunk")
        self._num_objects, self._latent_dim = config.num_objects, config.latent_dim
        self._image_shape = image_shape
        self.hidden = networks.DenseStack(config.decoder_units, config.activation, rng, "hidden")
        self.look = networks.linear(2, "look", rng, gain=0.1)

    def call(
        self, latents: tf.Tensor, valid: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        count, (height, width, _) = self._num_objects, self._image_shape
        slots = tf.reshape(latents[:, : self._latent_dim], [-1, count, self._latent_dim // count])
        traits = self.traits(slots, latents[:, self._latent_dim :])
        look = self.look(self.hidden(tf.reshape(traits, [-1, traits.shape[-1]])))
        look = tf.reshape(look, [-1, count, 2])
        logits = []
        for slot in range(count):
            down = tf.square(pixel_centres(height) - slots[:, slot, :1])[:, :, None]
            across = tf.square(pixel_centres(width) - slots[:, slot, 1:2])[:, None, :]
            radius = _INITIAL_RADIUS + look[:, slot, 0, None, None]
            sharpness = _INITIAL_SHARPNESS * tf.exp(look[:, slot, 1, None, None])
            logits.append(sharpness * (radius - tf.sqrt(down + across + 1e-4)))
        return functools.reduce(tf.maximum, logits)[..., None]

    def traits(self, slots: tf.Tensor, content: tf.Tensor) -> tf.Tensor:
        """A look depends on the free units, the content and which slot it is, but not the place."""
        each = tf.zeros_like(slots[..., :1])
        which = tf.eye(self._num_objects) + each
        return tf.concat([slots[..., 2:], content[:, None] + each, which], -1)


def positions_first(slots: tf.Tensor, size: int) -> tf.Tensor:
    """Reorders each object's [position, velocity, static], `[row, object, *]`, by kind."""
    parts = tf.split(slots, [size, size, slots.shape[-1] - 2 * size], -1)
    return tf.concat([networks.flatten(part) for part in parts if part.shape[-1]], -1)


def glimpses(frames: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Samples a small grid around each of `places`, `[row, object, 2]`, from every frame.

    Returns:
        `[row * object, grid, grid, frame * channels]`: the first frame, then the changes from it.
    """

    def weights(axis: int) -> tf.Tensor:
        centres = pixel_centres(frames.shape[2 + axis])
        distance = (places[..., axis, None] + _GLIMPSE_OFFSETS)[..., None] - centres
        spacing = 2 * _HALF_SIDE / len(centres)
        blur = max(_GLIMPSE_BLUR, spacing / 2)
        return tf.exp(-0.5 * tf.square(distance / blur)) * (spacing / blur / math.sqrt(2 * math.pi))

    first, *later = tf.unstack(frames, axis=1)
    stacked = tf.concat([first, *(frame - first for frame in later)], -1)
    strips = tf.einsum("rkih,rhwc->rkiwc", weights(0), stacked)
    grids = tf.einsum("rkjw,rkiwc->rkijc", weights(1), strips)
    return tf.reshape(grids, [-1, *grids.shape[2:]])


def pixel_centres(num_pixels: int) -> np.ndarray:
    return (_HALF_SIDE * ((2 * np.arange(num_pixels) + 1) / num_pixels - 1)).astype(np.float32)
