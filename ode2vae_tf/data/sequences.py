"""Validated sequences, and their split into training, validation and test parts."""

import copy
import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vae_zoo.core import array_files, seeds
from vae_zoo.core.errors import InputError

_HELD_OUT_SHARE = 0.1
_GAP_TOLERANCE = 1e-3
_EPOCH = np.datetime64(0, "s")


@dataclasses.dataclass(frozen=True)
class Labels:
    """What the source calls things, so that outputs can do the same.

    Attributes:
        dates: Whether times are seconds since 1970, in UTC.
        pixel_bytes: Whether values are 0 to 255 although NaN padding has made them floats.
    """

    columns: tuple[str, ...] = ()
    time_column: str = ""
    sequence_column: str = ""
    dates: bool = False
    pixel_bytes: bool = False


class Sequences:
    """Observations with their times.

    Attributes:
        observations: `[sequence, time, *event]`, float32 or uint8. NaN marks a missing value, and
            pads a short sequence. Images have the event shape `[height, width, channels]`.
        times: float64 `[sequence, time]`, strictly increasing. May be given as `[time]`, as
            dates, or left out for 0, 1, 2, ... Those given for padding may be NaN.
        timed: Whether times were given. If not, a trained model assumes its own frame gap.
        lengths: Each sequence's frames up to its last observation.
        given_lengths: The same, but up to its last time that was given.
        names: Of the sequences, if they have any.
    """

    def __init__(self, observations: ArrayLike, times: ArrayLike | None = None) -> None:
        self.observations = as_observations(observations, "observations")
        count, length = self.observations.shape[:2]
        self.lengths = _lengths(self.observations)
        self.labels = Labels(dates=getattr(times, "dtype", np.dtype(float)).kind == "M")
        self.names: tuple[str, ...] = ()
        stamps = _as_numbers(np.arange(length) if times is None else times, "times", dates=True)
        self.given_lengths = np.full(count, length)
        if stamps.shape == (count, length) and self.lengths.min() < length:
            stamps, self.given_lengths = _continued_over_padding(stamps, self.lengths)
        self.times = as_times(stamps, "times", count, length)
        require_increasing(self.times, "times")
        self.timed = times is not None

    @classmethod
    def of_unequal_length(
        cls, observations: Sequence[ArrayLike], times: Sequence[ArrayLike] | None = None
    ) -> "Sequences":
        """Takes a list of arrays `[time, *event]`, and one of their times."""
        parts = [_as_numbers(part, "observations") for part in observations]
        stamps = [np.arange(len(part)) for part in parts] if times is None else times
        seconds = [_as_numbers(part, "times", dates=True) for part in stamps]
        if [part.shape for part in seconds] != [part.shape[:1] for part in parts]:
            raise InputError("'times' must hold one time for each frame of each sequence.")
        data = cls(_padded(parts, np.float32), _padded(seconds, np.float64))
        data.timed = times is not None
        dates = np.asarray(stamps[0]).dtype.kind == "M"
        return data.labelled(Labels(dates=dates, pixel_bytes=parts[0].dtype == np.uint8))

    def __len__(self) -> int:
        return len(self.observations)

    def __getitem__(self, index: Any) -> "Sequences":
        """Selects sequences, or sequences and frames: `data[:10]`, `data[:, :50]`."""
        selected = Sequences(self.observations[index], self.times[index])
        rows = index[0] if isinstance(index, tuple) else index
        if not isinstance(index, tuple):
            selected.given_lengths = self.given_lengths[rows]
        return self._passed_on(selected, np.arange(len(self))[rows].ravel())

    def cut(self, rows: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> "Sequences":
        """Returns a new sequence for each of `rows`: its frames from a start up to an end."""
        pieces = [np.s_[row, a:b] for row, a, b in zip(rows, starts, ends, strict=True)]
        observations, times = (
            [part[at] for at in pieces] for part in (self.observations, self.times)
        )
        return self._passed_on(Sequences.of_unequal_length(observations, times), rows)

    def labelled(self, labels: Labels, names: Sequence[str] = ()) -> "Sequences":
        data = copy.copy(self)
        data.labels, data.names = labels, tuple(names)
        return data

    def with_default_gap(self, gap: float) -> "Sequences":
        """Puts frames `gap` apart, unless they have times of their own."""
        if self.timed:
            return self
        data = copy.copy(self)
        data.times, data.timed = gap * self.times, True
        return data

    def name_of(self, row: int) -> str:
        return self.names[row] if self.names else str(row)

    @property
    def length(self) -> int:
        return int(self.observations.shape[1])

    @property
    def median_gap(self) -> float:
        return float(np.median(np.diff(self.times))) if self.length > 1 else 1.0

    @property
    def is_irregular(self) -> bool:
        return bool((np.abs(np.diff(self.times) / self.median_gap - 1) > _GAP_TOLERANCE).any())

    @property
    def event_shape(self) -> tuple[int, ...]:
        return tuple(self.observations.shape[2:])

    @property
    def feature_names(self) -> tuple[str, ...]:
        count = math.prod(self.event_shape)
        return self.labels.columns or tuple(f"feature_{index}" for index in range(count))

    def _passed_on(self, part: "Sequences", rows: np.ndarray) -> "Sequences":
        part.timed = self.timed
        return part.labelled(self.labels, [self.names[row] for row in rows] if self.names else ())


@dataclasses.dataclass(frozen=True)
class Splits:
    """Attributes:
    imputed_frame: If set, `test` holds the training sequences whole, and the test is to predict
        this one frame of each from its context in `train`.
    stream: If set, the training sequences on the disk, of which `train` is a sample.
    """

    train: Sequences
    validation: Sequences
    test: Sequences
    imputed_frame: int | None = None
    stream: Any = None

    def map(self, change: Callable[[Sequences], Sequences]) -> "Splits":
        train, validation, test = map(change, (self.train, self.validation, self.test))
        return dataclasses.replace(self, train=train, validation=validation, test=test)


def split(data: Sequences, seed: int) -> Splits:
    """Holds out a random tenth of the sequences for validation, and another for the test."""
    train, validation, test = (data[rows] for rows in split_rows(len(data), seed))
    return Splits(train, validation, test)


def split_rows(count: int, seed: int) -> list[np.ndarray]:
    if count < 3:
        raise InputError(
            f"Training needs at least 3 sequences, to hold out a validation and a test part, but "
            f"there are {count}. Add --split_by=time."
        )
    held = max(1, round(_HELD_OUT_SHARE * count))
    order = seeds.generator(seed, "split").permutation(count)
    return [np.sort(part) for part in reversed(np.split(order, [held, 2 * held]))]


def as_observations(values: ArrayLike, name: str) -> np.ndarray:
    array = _as_numbers(values, name)
    if array.ndim < 3 or array.size == 0:
        raise InputError(
            f"'{name}' must have the shape [sequence, time, *event] with no empty axis, but it is "
            f"{list(array.shape)}. Use x[None] for one sequence and x[..., None] for one feature."
        )
    if array.dtype == np.uint8:
        return array
    with np.errstate(over="ignore"):
        array = array.astype(np.float32, copy=False)
    if np.isinf(array).any():
        sequence, frame, *_ = np.argwhere(np.isinf(array))[0]
        raise InputError(
            f"'{name}' is infinite or too large for float32 in sequence {sequence}, frame {frame}. "
            "Mark missing values with NaN."
        )
    return array


def as_times(values: ArrayLike, name: str, count: int, length: int | None = None) -> np.ndarray:
    """Returns float64 `[count, length]` from one grid, or from a grid for each sequence."""
    times = _as_numbers(values, name, dates=True).astype(np.float64)
    length = length or (times.shape[-1] if times.ndim else 0)
    if not length or times.shape not in ((length,), (count, length)):
        size = length or "time"
        raise InputError(
            f"'{name}' must have the shape [{size}] or [{count}, {size}], "
            f"but it is {list(times.shape)}."
        )
    if not np.isfinite(times).all():
        raise InputError(f"'{name}' must be finite, but it holds NaN or infinity.")
    return np.broadcast_to(times, (count, length)).copy()


def require_increasing(times: np.ndarray, name: str) -> None:
    stalls = np.argwhere(np.diff(times) <= 0)
    if len(stalls):
        sequence, index = stalls[0]
        raise InputError(
            f"'{name}' must strictly increase, but sequence {sequence} goes from "
            f"{times[sequence, index]} to {times[sequence, index + 1]} at index {index + 1}.\n"
            "Sort each sequence by time and drop repeated stamps."
        )


def as_dates(times: np.ndarray) -> np.ndarray:
    """Returns seconds since 1970 as datetime64, in days or seconds if nothing finer is needed."""
    dates = np.round(times * 1e6).astype(np.int64).astype("datetime64[us]")
    coarser = (dates.astype(f"datetime64[{unit}]") for unit in ("D", "s", "ms", "us"))
    return next(rounded for rounded in coarser if (rounded == dates).all())


def _lengths(observations: np.ndarray) -> np.ndarray:
    count, length = observations.shape[:2]
    if not np.isnan(observations[:, -1]).any():
        return np.full(count, length)
    seen = ~np.isnan(observations).reshape(count, length, -1).all(-1)
    return np.asarray((seen * np.arange(1, length + 1)).max(1))


def _continued_over_padding(
    times: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Replaces times that are NaN or stand still after the last observation by even steps."""
    frames, gaps = np.arange(times.shape[1]), np.diff(times.astype(float))
    stalled = np.pad(~(gaps > 0), [(0, 0), (1, 0)]) & (frames >= lengths[:, None])
    ends = np.where(stalled.any(1), stalled.argmax(1), len(frames))[:, None]
    real = gaps[(frames[1:] < ends) & (gaps > 0)]
    steps = (frames - ends + 1) * (np.median(real) if len(real) else 1.0)
    return np.where(frames < ends, times, np.take_along_axis(times, ends - 1, 1) + steps), ends[
        :, 0
    ]


def _padded(parts: Sequence[np.ndarray], dtype: type) -> np.ndarray:
    if len({part.shape[1:] for part in parts}) != 1:
        raise InputError("There must be at least one sequence, and all frames need one shape.")
    shape = (len(parts), max(map(len, parts)), *parts[0].shape[1:])
    if 4 * math.prod(shape) > array_files.MAX_BYTES_IN_MEMORY:
        raise InputError(
            f"Padded to the longest, the sequences have the shape {list(shape)}, which is past the "
            f"limit of {array_files.MAX_BYTES_IN_MEMORY // 2**30} GiB. Cut the longest ones."
        )
    if all(len(part) == shape[1] for part in parts):
        return np.stack(parts)
    padded: np.ndarray = np.full(shape, np.nan, dtype)
    with np.errstate(over="ignore"):
        for row, part in zip(padded, parts, strict=True):
            row[: len(part)] = part
    return padded


def _as_numbers(values: ArrayLike, name: str, dates: bool = False) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(
            f"'{name}' must be rectangular. Pad short sequences with NaN at later times, or use "
            "Sequences.of_unequal_length."
        ) from error
    if dates and array.dtype.kind in "Mm":
        elapsed = array - _EPOCH if array.dtype.kind == "M" else array
        return np.asarray(elapsed / np.timedelta64(1, "s"))
    if array.dtype.kind not in "buif":
        raise InputError(f"'{name}' must hold real numbers, but its type is {array.dtype}.")
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan, array)
    return array
