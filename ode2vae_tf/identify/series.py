"""The frames that a law is fitted to: every stretch of a recording, end to end."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.data import angles
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.models.binning import binned

MAX_FRAMES = 3000
_LEAST_STRETCH = 512


class Stretch(NamedTuple):
    """Rows with no pause between them. Those from `num_fitted` on only judge a fit."""

    values: np.ndarray
    times: np.ndarray
    num_fitted: int


@dataclasses.dataclass(frozen=True)
class Series:
    """Attributes:
    values, weight: `[frame, signal]`, as in `Bins`.
    times: In frames, from the start of each stretch.
    stretch: The index of each frame's stretch.
    held_out: Which frames only judge a fit.
    turns: For each signal, the period of an angle, or 0.
    """

    values: np.ndarray
    weight: np.ndarray
    times: np.ndarray
    stretch: np.ndarray
    held_out: np.ndarray
    turns: tuple[float, ...]

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, frames: np.ndarray) -> "Series":
        arrays = (self.values, self.weight, self.times, self.stretch, self.held_out)
        values, weight, times, stretch, held_out = (array[frames] for array in arrays)
        return Series(values, weight, times, stretch, held_out, self.turns)

    @property
    def first(self) -> np.ndarray:
        return np.diff(self.stretch, prepend=-1) != 0

    @property
    def gaps(self) -> np.ndarray:
        return np.where(self.first, 0, np.diff(self.times, prepend=0))

    @property
    def progress(self) -> np.ndarray:
        """Runs from 0 to 1 along each stretch."""
        return np.concatenate([np.linspace(0, 1, len(part)) for part in self.pieces(self.times)])

    def pieces(self, values: np.ndarray) -> list[np.ndarray]:
        """Splits an array `[frame, ...]` by stretch."""
        return np.split(values, np.flatnonzero(self.first)[1:])

    def wrapped(self, errors: np.ndarray) -> np.ndarray:
        """Takes whole turns out of the angles' errors."""
        return angles.wrapped(errors, np.array(self.turns))


def thinned(
    stretches: Sequence[Stretch], gap: float, stride: int, turns: Sequence[float]
) -> tuple[Series, list[float]]:
    """Keeps each stretch's latest frames, and also returns the time of the first that it keeps."""
    parts, starts = [], []
    sizes = np.array([len(one.times) / stride + 1 for one in stretches])
    limits = np.maximum(_LEAST_STRETCH, MAX_FRAMES * sizes / sizes.sum()).astype(int)
    for index, (values, times, num_fitted) in enumerate(stretches):
        rows = tf.constant(values[None], tf.float64), tf.constant(times[None])
        # Room for the held-out rows comes on top, or they might be all that is left.
        limit = int(limits[index] + (len(times) - num_fitted) // stride * (num_fitted > 0))
        means, weight, when = (part.numpy()[0] for part in binned(*rows, gap, stride, turns, limit))
        # A frame that holds any held-out row is held out.
        edge = times[num_fitted] - gap * stride / 2 if num_fitted < len(times) else np.inf
        frames = (when - when[0]) / (gap * stride)
        parts.append((means, weight, frames, np.full(len(when), index), when > edge))
        starts.append(float(when[0]))
    means, weight, frames, stretch, held_out = map(np.concatenate, zip(*parts, strict=True))
    return Series(means, weight, frames, stretch, held_out, tuple(turns)), starts


def some(timelines: Sequence[Timeline], stride: int) -> list[Timeline]:
    """Returns an even spread of them, in which those with validation rows keep their share."""
    typical = min(np.mean([one.size for one in timelines]) / stride + 1, _LEAST_STRETCH)
    share, kept = min(1.0, MAX_FRAMES / typical / len(timelines)), []
    for judges in (False, True):
        group = [one for one in timelines if (one.validation_from < one.size) == judges]
        places = np.linspace(len(group) - 1, 0, int(np.ceil(share * len(group))))
        kept += [group[place] for place in np.unique(places.round().astype(int))]
    return kept
