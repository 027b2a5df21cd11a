"""Validated sequences, with their times and what their source calls things."""

import copy
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ode2vae_tf.data import padding
from ode2vae_tf.data.times import as_times, require_increasing
from ode2vae_tf.data.values import as_numbers, as_observations
from vae_zoo.core.errors import InputError

_GAP_TOLERANCE = 1e-3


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
    time_zone: str = ""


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
        self.lengths = padding.observed_lengths(self.observations)
        self.labels = Labels(dates=getattr(times, "dtype", np.dtype(float)).kind == "M")
        self.names: tuple[str, ...] = ()
        stamps = as_numbers(np.arange(length) if times is None else times, "times", dates=True)
        self.given_lengths = np.full(count, length)
        if stamps.shape == (count, length) and self.lengths.min() < length:
            stamps, self.given_lengths = padding.continue_times(stamps, self.lengths)
        self.times = as_times(stamps, "times", count, length)
        require_increasing(self.times, "times")
        self.timed = times is not None

    @classmethod
    def of_unequal_length(
        cls, observations: Sequence[ArrayLike], times: Sequence[ArrayLike] | None = None
    ) -> "Sequences":
        """Takes a list of arrays `[time, *event]`, and one of their times."""
        parts = [as_numbers(part, "observations") for part in observations]
        stamps = [np.arange(len(part)) for part in parts] if times is None else times
        seconds = [as_numbers(part, "times", dates=True) for part in stamps]
        if [part.shape for part in seconds] != [part.shape[:1] for part in parts]:
            raise InputError("'times' must hold one time for each frame of each sequence.")
        data = cls(padding.stack(parts, np.float32), padding.stack(seconds, np.float64))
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
