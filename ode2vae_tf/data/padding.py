"""Rows of unequal length, held end to end and padded only on request."""

import math
from typing import Self

import numpy as np

from vae_zoo.core.errors import InputError
from vae_zoo.core.io import array_files


class Ragged:
    """`flat` holds the rows one after another, and `sizes` says how many entries each has."""

    def __init__(self, flat: np.ndarray, sizes: np.ndarray) -> None:
        self._flat, self._starts, self.sizes = flat, first_places(sizes), sizes

    @classmethod
    def of(cls, array: np.ndarray) -> Self:
        return cls(array.reshape(-1, *array.shape[2:]), np.full(len(array), array.shape[1]))

    @property
    def flat(self) -> np.ndarray:
        if len(self._flat) == self.sizes.sum():
            return self._flat
        return self.pieces(np.arange(len(self.sizes)), 0, self.sizes)

    @property
    def entry_shape(self) -> tuple[int, ...]:
        return tuple(self._flat.shape[1:])

    def take(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Returns `[row, place, ...]`. A place past the end of its row repeats the last entry."""
        inside = np.minimum(places, self.sizes[rows, None] - 1)
        return np.asarray(self._flat[self._starts[rows, None] + inside])

    def pieces(self, rows: np.ndarray, starts: np.ndarray | int, sizes: np.ndarray) -> np.ndarray:
        """Returns so many entries of each of `rows`, end to end."""
        first = np.repeat(self._starts[rows] + starts, sizes)
        return np.asarray(self._flat[first + places_within(sizes)])

    def padded(self, width: int) -> np.ndarray:
        """Pads with NaN. The rows then live in the result, so that writing to it changes them."""
        shape = (len(self.sizes), width, *self.entry_shape)
        if len(self._flat) != shape[0] * width:
            if 4 * math.prod(shape) > array_files.MAX_BYTES_IN_MEMORY:
                raise InputError(
                    f"Padded to the longest, the sequences have the shape {list(shape)}, which is "
                    f"past the limit of {array_files.MAX_BYTES_IN_MEMORY // 2**30} GiB. Take "
                    "fewer sequences at a time."
                )
            padded = np.full(shape, np.nan, self._flat.dtype)
            padded[np.arange(width) < self.sizes[:, None]] = self.flat
            self._flat, self._starts = padded.reshape(-1, *shape[2:]), width * np.arange(shape[0])
        return self._flat.reshape(shape)


def first_places(sizes: np.ndarray) -> np.ndarray:
    """Returns where each row begins, if rows of these sizes lie end to end."""
    return np.asarray(np.cumsum(sizes) - sizes)


def places_within(sizes: np.ndarray) -> np.ndarray:
    """Returns each entry's index within its row."""
    return np.asarray(np.arange(sizes.sum()) - np.repeat(first_places(sizes), sizes))


def observed(frames: np.ndarray) -> np.ndarray:
    """Returns which of `[frame, *event]` hold any value."""
    # The first value settles nearly every frame, which spares a video's other pixels.
    first = (slice(None),) + (0,) * (frames.ndim - 1)
    seen = ~np.isnan(frames[first])
    seen[~seen] = ~np.isnan(frames[~seen]).all(tuple(range(1, frames.ndim)))
    return np.asarray(seen)


def observed_lengths(frames: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    if observed(frames[np.cumsum(sizes) - 1]).all():
        return sizes.copy()
    return np.maximum.reduceat(observed(frames) * (places_within(sizes) + 1), first_places(sizes))


def timed_lengths(stamps: np.ndarray, sizes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Returns where each row's times become NaN or stand still, after its observed length."""
    places = places_within(sizes)
    late = places >= np.repeat(np.maximum(lengths, 1), sizes)
    stalled = late & ~(np.diff(stamps, prepend=np.nan) > 0)
    ends = np.where(stalled, places, np.repeat(sizes, sizes))
    return np.minimum.reduceat(ends, first_places(sizes))
