"""Networks for frames with exactly `num_objects` bright, round objects (`network="tracks"`).

A long forecast needs a velocity that is right to a few parts in a thousand, which a network does
not read from pixels. So the encoder measures each object's centre in each frame, and learns only a
correction to their differences: for a bounce within the context, or an object that is cut off by
the frame. No weight depends on the number of objects.
"""

import math

import keras
import numpy as np
import tensorflow as tf

from ode2vae_tf.config import Config
from ode2vae_tf.networks.blobs import BlobDecoder, pixel_centres, positions_first
from vae_zoo.core.nn import networks

_REFINEMENTS = 3
_CORRECTION = 0.1
# A change of step that is well above the error of a measured centre.
_BEND = 0.01
_LOG_VARIANCE = -10.0
# An object moves a small share of the frame between two frames.
_STEP_GAIN = 5.0


class TrackEncoder(keras.Layer):
    def __init__(self, config: Config, rng: np.random.Generator) -> None:
        super().__init__(name="encoder")
        self._num_objects, self._frame_time = config.num_objects, config.time_per_frame
        units, outputs = config.encoder_units, 4 + config.static_dim // config.num_objects
        self.neighbour = networks.DenseStack(units, config.activation, rng, "neighbour")
        self.reader = networks.DenseStack(units, config.activation, rng, "reader")
        self.mean = networks.linear(outputs, "mean", rng, gain=0.01)
        self.log_variance = networks.linear(
            outputs, "log_variance", rng, gain=0.1, bias=_LOG_VARIANCE
        )

    def call(
        self,
        frames: tf.Tensor,
        gaps: tf.Tensor | None,
        valid: tf.Tensor | None = None,
        training: bool = False,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Has the inputs and outputs of `StateEncoder`."""
        count = self._num_objects
        places, radius = track(frames[..., 0], count)
        steps = places[:, :, 1:] - places[:, :, :-1]
        if gaps is not None:
            steps /= tf.maximum(tf.math.expm1(gaps), 1e-3)[:, None, :, None]
        first, second = steps[:, :, :1], steps[:, :, 1:] - steps[:, :, :-1]
        own = tf.concat([places[:, :, :1], _STEP_GAIN * first, _STEP_GAIN * second], 2)
        own = tf.reshape(own, [-1, count, 2 * frames.shape[1]])
        near = self._near(own, radius)
        rows = tf.concat([own, near], -1)
        features = self.reader(tf.reshape(rows, [-1, rows.shape[-1]]))
        correction, log_variance = (
            tf.reshape(head(features), [-1, count, head.units])
            for head in (self.mean, self.log_variance)
        )
        # On a straight track the measurement is better than any network's correction of it.
        bend = tf.reduce_sum(tf.square(second / _BEND), [2, 3])[..., None]
        bent = 1 - tf.exp(-bend) if second.shape[2] else 1.0
        step = bent * tf.reduce_sum(first, 2) + (1 - bent) * tf.reduce_mean(steps, 2)
        measured = tf.concat([places[:, :, 0], step / self._frame_time], -1)
        state = measured + bent * _CORRECTION * correction[..., :4]
        mean = tf.concat([state, correction[..., 4:]], -1)
        return positions_first(mean, 2), positions_first(log_variance, 2)

    def _near(self, own: tf.Tensor, radius: tf.Tensor) -> tf.Tensor:
        """Sums what the others tell of each object, as far as they are close enough to touch it."""
        relative = own[:, None] - own[:, :, None]
        distance = tf.norm(relative[..., :2], axis=-1) / radius[:, None, None]
        weight = tf.sigmoid(6 * (3 - distance)) * (1 - tf.eye(self._num_objects))
        features = self.neighbour(tf.reshape(relative, [-1, own.shape[-1]]))
        features = tf.reshape(features, [-1, *weight.shape[1:], features.shape[-1]])
        return tf.reduce_sum(weight[..., None] * features, 2)


class TrackDecoder(BlobDecoder):
    def __init__(
        self, config: Config, image_shape: tuple[int, ...], rng: np.random.Generator
    ) -> None:
        super().__init__(config, image_shape, rng)
        self._sizes = [config.content_size, config.static_dim]

    def traits(self, slots: tf.Tensor, content: tf.Tensor) -> tf.Tensor:
        """A look depends on the content code and the object's own static units."""
        shared, static = tf.split(content, self._sizes, -1)
        each = tf.ones_like(slots[..., :1])
        own = tf.stack(tf.split(static, self._num_objects, -1), 1)
        return tf.concat([each, shared[:, None] * each, own], -1)


def track(frames: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Finds `count` objects in `[row, time, height, width]`, by k-means on the bright pixels.

    Returns:
        Their centres, `[row, object, time, 2]`, and their common radius, `[row]`.
    """
    down, across = map(pixel_centres, frames.shape[2:])
    grid = np.stack(np.meshgrid(down, across, indexing="ij"), -1).reshape(-1, 2)
    pixel_area = 16 / len(grid)
    radius = tf.sqrt(pixel_area * (tf.reduce_sum(frames[:, 0], [1, 2]) + 1e-3) / count / math.pi)

    def squared_distances(places: tf.Tensor) -> tf.Tensor:
        return tf.square(grid[:, 0] - places[..., :1]) + tf.square(grid[:, 1] - places[..., 1:])

    def blur(centres: np.ndarray) -> tf.Tensor:
        return tf.exp(-tf.square((centres[:, None] - centres) / radius[:, None, None]))

    left, found = frames[:, 0], []
    for _ in range(count):
        blurred = networks.flatten(blur(down) @ left @ blur(across))
        found.append(tf.gather(grid, tf.argmax(blurred, -1)))
        outside = squared_distances(found[-1]) > tf.square(1.2 * radius[:, None])
        left *= tf.reshape(tf.cast(outside, tf.float32), [-1, *frames.shape[2:]])
    places, path = tf.stack(found, 1), []
    for frame in tf.unstack(frames, axis=1):
        for _ in range(_REFINEMENTS if count > 1 else 1):
            distances = squared_distances(places)
            nearest = tf.cast(distances <= tf.reduce_min(distances, 1, keepdims=True), tf.float32)
            weights = nearest * networks.flatten(frame)[:, None]
            mass = tf.reduce_sum(weights, -1, keepdims=True)
            # An object with no pixels left stays where it was.
            places = (tf.einsum("rkp,pd->rkd", weights, grid) + 1e-6 * places) / (mass + 1e-6)
        path.append(places)
    return tf.stack(path, 2), radius
