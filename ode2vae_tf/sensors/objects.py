"""The sensor of a clip's objects: it finds them in frames, and paints them on the background.

An object is a cloud of points, each with a colour times its opacity, and that opacity. Colours are
shares of the data's peak, and places are in the model's pixels.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.networks.scaler import Scaler
from ode2vae_tf.sensors.readout import Painting, Readout

_FRAMES_AT_ONCE = 64
_FEW_POINTS, _NUM_PEAKS, _NUM_ANGLES = 48, 4, 16
_NUM_CLIMBS, _NUM_ALIGNMENTS, _FINEST = 4, 4, 0.35
_MISFIT, _VISIBLE = 0.3, 0.2
_DARK = 0.05  # A frame that is darker says little about the light.


class Thing(NamedTuple):
    """Attributes:
    coordinates: The indices of its own.
    num_painted, num_read: Its points for either duty.
    starts: `[start, own coordinate]` to look at. With none, it is sought in the whole frame.
    steps: For each own coordinate, the change that moves it by about a pixel.
    radius: In pixels.
    usual: The score that it has where it is.
    twins: The earlier objects that look and move like it, so that only their paths differ.
    """

    coordinates: list[int]
    num_painted: int
    num_read: int
    starts: list[list[float]]
    steps: list[float]
    radius: float
    usual: float = 0.0
    twins: tuple[int, ...] = ()


class Stage(NamedTuple):
    """`matrix` is a `Chart`'s. `things` are by object."""

    matrix: Any
    things: list[Thing]

    @classmethod
    def from_json(cls, matrix: Any, things: list[list[Any]]) -> "Stage":
        return cls(np.array(matrix), [Thing(*one) for one in things])


class Objects(Readout):
    """Its signals are a chart's coordinates. What the objects leave unexplained is painted as a
    `Readout` does.
    """

    def __init__(self, scaler: Scaler, stage: Stage, num_features: int, painting: Painting) -> None:
        count, (*_, channels) = len(stage.matrix) // 3, scaler.spec.event_shape
        super().__init__(scaler, np.zeros(count), num_features, painting)
        object.__setattr__(self, "stage", stage)  # Keras would take its lists apart.
        painted, read = np.sum([(one.num_painted, one.num_read) for one in stage.things], 0)
        # Each row is a point's place, its colour and its opacity.
        self.sprites = self.add_weight((int(painted), channels + 3), "zeros", name="sprites")
        self.templates = self.add_weight((int(read), channels + 3), "zeros", name="templates")
        self.background = self.add_weight(self._shape, "zeros", name="background")

    def read(self, frames: tf.Tensor) -> tf.Tensor:
        batch_size, length = tf.unstack(tf.shape(frames)[:2])
        flat, count = tf.reshape(frames, [-1, *self._shape]), len(self.shift)

        def add(start: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            end = start + _FRAMES_AT_ONCE
            return end, tf.concat([found, self._coordinates(flat[start:end])], 0)

        shapes = tf.TensorShape([]), tf.TensorShape([None, count])
        loop = tf.constant(0), tf.zeros([0, count])
        found = tf.while_loop(lambda start, _: start < batch_size * length, add, loop, shapes)[1]
        found = tf.reshape(found, [batch_size, length, count])
        for one in self.stage.things:
            if one.twins:
                group = [*(self.stage.things[at] for at in one.twins), one]
                found = _told_apart(found, [thing.coordinates for thing in group])
        return tf.cast(found, tf.float64)

    def drawn(self, values: tf.Tensor) -> tf.Tensor:
        """Maps coordinates `[row, coordinate]` to flat, scaled frames."""
        (height, width, channels), rows = self._shape, tf.shape(values)[0]
        sizes = [one.num_painted for one in self.stage.things]
        places = [
            self._placed(values, at, part[:, :2])
            for at, part in enumerate(tf.split(self.sprites.value, sizes))
        ]
        pixels, weights = corners(tf.concat(places, 1), height, width)
        pixels += height * width * tf.range(rows)[:, None, None]
        layers = weights[..., None] * self.sprites.value[:, None, 2:]
        layers = tf.math.unsorted_segment_sum(layers, pixels, rows * height * width)
        colour, opacity = tf.split(tf.reshape(layers, [rows, height, width, -1]), [channels, 1], -1)
        frames = colour / tf.maximum(opacity, 1) + tf.nn.relu(1 - opacity) * self.background.value
        frames = (self._scaler.spec.peak * frames - self._scaler.mean) / self._scaler.scale
        return tf.reshape(frames, [rows, height * width * channels])

    def _direct(self, signals: tf.Tensor, exact: tf.DType) -> tf.Tensor:
        flat = self.drawn(tf.cast(tf.reshape(signals, [-1, len(self.shift)]), tf.float32))
        return tf.reshape(flat, [*tf.unstack(tf.shape(signals)[:3]), math.prod(self._shape)])

    def _placed(self, values: tf.Tensor, at: int, points: tf.Tensor) -> tf.Tensor:
        """Maps `[..., coordinate]` to `[..., point, (x, y)]`."""
        terms = tf.concat(
            [tf.ones_like(values[..., :1]), values, tf.cos(values), tf.sin(values)], -1
        )
        x, y, angle = tf.split(terms @ np.float32(self.stage.matrix[:, at]), 3, -1)
        cosine, sine, across, down = tf.cos(angle), tf.sin(angle), points[:, 0], points[:, 1]
        return tf.stack([x + cosine * across + sine * down, y - sine * across + cosine * down], -1)

    def _coordinates(self, frames: tf.Tensor) -> tf.Tensor:
        """Maps `[row, *event]` to `[row, coordinate]`, with NaN for what is hidden."""
        background, things = self.background.value, self.stage.things
        frames = frames / self._scaler.spec.peak
        frames = tf.where(tf.math.is_nan(frames), background, frames)
        usual = tf.reduce_mean(self._scaler.mean / self._scaler.spec.peak)
        gain = (usual + _DARK) / (tf.reduce_mean(frames, [1, 2, 3], keepdims=True) + _DARK)
        difference = frames * tf.clip_by_value(gain, 0.7, 1.4) - background
        templates = tf.split(self.templates.value, [one.num_read for one in things])
        values = tf.zeros([tf.shape(frames)[0], len(self.shift)])
        hidden = tf.zeros_like(values, tf.bool)
        for at in range(len(things)):
            values, score = self._sought(difference, values, at, templates[at])
            own = np.isin(range(len(self.shift)), things[at].coordinates)
            # A link cannot be placed without the one that it hangs from.
            needed = np.any(self.stage.matrix[1:, at].reshape(3, -1, 3), (0, 2))
            lost = tf.reduce_any(hidden & needed, 1) | (score <= _VISIBLE * things[at].usual)
            hidden |= lost[:, None] & own
        return tf.where(hidden, math.nan, values)

    def _sought(
        self, difference: tf.Tensor, values: tf.Tensor, at: int, template: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Fills in one object's coordinates: from its best start, uphill, and then to the least
        misfit. Also returns its score there.
        """
        thing = self.stage.things[at]
        own = np.eye(len(self.shift), dtype=np.float32)[thing.coordinates]
        starts = np.float32(thing.starts) if thing.starts else self._peaks(difference, at, template)
        starts = values[:, None] + starts @ own
        scores, misfits = self._compared(difference, starts, at, template[:_FEW_POINTS])
        scores *= tf.square(1 - misfits)  # Another object may stand out more, but fits worse.
        for twin in thing.twins:
            there, here = (
                self._placed(own_values, which, np.zeros((1, 2), np.float32))[..., 0, :]
                for own_values, which in ((values[:, None], twin), (starts, at))
            )
            scores = tf.where(tf.norm(here - there, axis=-1) < 1.5 * thing.radius, -1e9, scores)
        values = tf.gather(starts, tf.argmax(scores, 1), batch_dims=1)
        axes = own * np.array(thing.steps, np.float32)[:, None]
        stencil = np.vstack([0 * axes[:1], axes, -axes])

        def improve(index: tf.Tensor, values: tf.Tensor, _: Any) -> tuple[tf.Tensor, ...]:
            step = tf.maximum(thing.radius * 0.6 ** tf.cast(index + 1, tf.float32), _FINEST)
            score, misfit = self._compared(
                difference, values[:, None] + step * stencil, at, template
            )
            heights = tf.where(index < _NUM_CLIMBS, score, -misfit)
            here, ahead, behind = tf.split(heights, [1, len(axes), len(axes)], 1)
            # The top of a parabola, no more than a step away.
            bend = tf.maximum(2 * here - ahead - behind, tf.abs(ahead - behind) / 2)
            moved = values + step * tf.math.divide_no_nan(ahead - behind, 2 * bend) @ axes
            return index + 1, tf.ensure_shape(moved, values.shape), score[:, 0]

        count, loop = _NUM_CLIMBS + _NUM_ALIGNMENTS, (0, values, values[:, 0])
        return tuple(tf.while_loop(lambda index, *_: index < count, improve, loop)[1:])

    def _peaks(self, difference: tf.Tensor, at: int, template: tf.Tensor) -> tf.Tensor:
        """Returns starts where the frame has most of a free object's colour."""
        thing, matrix = self.stage.things[at], self.stage.matrix[:, at]
        colour = tf.reduce_sum(template[:, 2:-1], 0) / (tf.reduce_sum(template[:, -1]) + 1e-6)
        misses = difference + (self.background.value - colour)
        likeness = tf.reduce_sum(difference**2 - misses**2, -1, keepdims=True)
        cell = max(1, round(thing.radius / 1.5))
        likeness = tf.pad(
            tf.nn.relu(likeness), [[0, 0], *([0, -n % cell] for n in self._shape[:2]), [0, 0]]
        )
        likeness = tf.nn.avg_pool2d(likeness, cell, cell, "VALID")
        likeness += tf.nn.avg_pool2d(likeness, 3, 1, "SAME")
        peaks = tf.where(likeness == tf.nn.max_pool2d(likeness, 3, 1, "SAME"), likeness, 0)
        _, rows, columns, _ = peaks.shape
        count = min(_NUM_PEAKS + len(self.stage.things), rows * columns)
        cells = tf.math.top_k(tf.reshape(peaks, [-1, rows * columns]), count).indices
        places = tf.cast(tf.stack([cells % columns, cells // columns], -1), tf.float32)
        places = cell * (places + 0.5) - 0.5 - matrix[0, :2]
        starts = places @ np.float32(np.linalg.pinv(matrix[1:][thing.coordinates, :2]))
        if len(thing.coordinates) == 2:
            return starts
        angles = np.arange(_NUM_ANGLES)[:, None] * [0, 0, 2 * math.pi / _NUM_ANGLES]
        return tf.reshape(starts[:, :, None] + angles, [-1, count * _NUM_ANGLES, 3])

    def _compared(
        self, difference: tf.Tensor, values: tf.Tensor, at: int, template: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes `[row, start, coordinate]`. Returns the mean squared difference that each start
        explains less some of what it misses, and what it misses. A blurred object is fainter.
        """
        height, width, channels = self._shape
        pixels, weights = corners(self._placed(values, at, template[:, :2]), height, width)
        first = height * width * tf.range(tf.shape(values)[0])[:, None, None, None]
        seen, behind = (
            tf.einsum(
                "rspk,rspkc->rspc", weights, tf.gather(tf.reshape(image, [-1, channels]), index)
            )
            for image, index in ((difference, pixels + first), (self.background.value, pixels))
        )
        inside = tf.reduce_sum(weights, -1, keepdims=True)
        expected = inside * template[:, 2:-1] - template[:, -1:] * behind
        match, power, total = (
            tf.reduce_mean(a * b, [2, 3])
            for a, b in ((seen, expected), (expected, expected), (seen, seen))
        )
        strength = tf.clip_by_value(tf.math.divide_no_nan(match, power), 0, 1)
        gain = strength * (2 * match - strength * power)
        return gain - _MISFIT * (total - gain), tf.math.divide_no_nan(total - gain, total)


def corners(places: Any, height: int, width: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the four pixels around each `[..., (x, y)]`, flat, and their bilinear weights."""
    places = tf.clip_by_value(tf.where(tf.math.is_nan(places), -2.0, places), -2, height + width)
    x, y = places[..., :1], places[..., 1:]
    column, row = tf.add(tf.floor(x), [0, 1, 0, 1]), tf.add(tf.floor(y), [0, 0, 1, 1])
    inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
    weights = tf.where(inside, (1 - tf.abs(x - column)) * (1 - tf.abs(y - row)), 0)
    return tf.cast(tf.where(inside, row * width + column, 0), tf.int32), weights


def _told_apart(values: tf.Tensor, groups: list[list[int]]) -> tf.Tensor:
    """Swaps twins in `[batch, row, coordinate]` so that each goes on as it went.

    In the first frame, they are taken from left to right.
    """
    orders = np.tile(np.arange(values.shape[-1]), (math.factorial(len(groups)), 1))
    orders[:, np.ravel(groups)] = np.reshape(
        list(itertools.permutations(groups)), (len(orders), -1)
    )
    leftwards = np.zeros(values.shape[-1], np.float32)
    leftwards[np.array(groups)[:, 0]] = np.arange(len(groups))[::-1]

    def step(known: tuple[tf.Tensor, ...], row: tf.Tensor) -> tuple[tf.Tensor, ...]:
        (last, speed, _), options = known, tf.gather(row, orders, axis=1)
        misses = tf.square(options - (last + speed)[:, None])
        costs = tf.where(tf.math.is_nan(last[:, None]), options * leftwards, misses)
        costs = tf.reduce_sum(tf.where(tf.math.is_nan(costs), 0.0, costs), -1)
        now = tf.gather(options, tf.argmin(costs, 1), batch_dims=1)
        # Twins on one line cannot pass each other, so their speed would only mislead.
        speed = tf.where(tf.math.is_nan(now - last), speed, (len(groups[0]) > 1) * (now - last))
        return tf.where(tf.math.is_nan(now), last + speed, now), speed, now

    nothing = tf.zeros_like(values[:, 0])
    start = nothing + math.nan, nothing, nothing
    return tf.transpose(tf.scan(step, tf.transpose(values, [1, 0, 2]), start)[2], [1, 0, 2])
