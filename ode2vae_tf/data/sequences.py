"""Validated sequences, with their times and what their source calls things."""

import copy
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ode2vae_tf.data import padding
from ode2vae_tf.data.labels import Labels
from ode2vae_tf.data.padding import Ragged
from ode2vae_tf.data.times import as_text, as_times, require_ordered
from ode2vae_tf.data.values import as_controls, as_frames, as_numbers, as_observations
from vae_zoo.core.errors import InputError

_GAP_TOLERANCE = 1e-3


class Sequences:
    """Observations with their times. Memory follows the frames, not the longest sequence.

    Attributes:
        observations: `[sequence, time, *event]`: uint8, float32, or float64 where float32 would
            blur a feature. NaN marks a missing value, and pads a short sequence. Images have the
            event shape `[height, width, channels]`.
        times: float64 `[sequence, time]`, strictly increasing. May be given as `[time]`, as
            dates, or left out for 0, 1, 2, ... Those given for padding may be NaN.
        controls: Measured inputs that push the system, float64 `[sequence, time, control]`, or
            None. Rows at the end that have controls and no observations are a plan.
        timed: Whether times were given. If not, a trained model assumes its own frame gap.
        lengths: Each sequence's frames up to its last observation.
        given_lengths: The same, but up to its last time that was given.
        names: Of the sequences, if they have any.

    Examples:
        >>> ode2vae_tf.Sequences(np.zeros((4, 10, 2)), 0.1 * np.arange(10)).event_shape
        (2,)
    """

    _controls: Ragged | None = None

    def __init__(
        self,
        observations: ArrayLike,
        times: ArrayLike | None = None,
        controls: ArrayLike | None = None,
    ) -> None:
        values = as_observations(observations, "observations")
        count, length = values.shape[:2]
        stamps = as_numbers(np.arange(length) if times is None else times, "times", dates=True)
        if stamps.shape != (count, length):
            stamps = as_times(stamps, "times", count, length)
        self._hold(Ragged.of(values), stamps.astype(np.float64).ravel(), length)
        self.labels = Labels(dates=getattr(times, "dtype", np.dtype(float)).kind == "M")
        self.names: tuple[str, ...] = ()
        self.timed = times is not None
        if controls is not None:
            self._controls = self.with_controls(list(np.atleast_1d(controls)))._controls

    @classmethod
    def of_unequal_length(
        cls,
        observations: Sequence[ArrayLike],
        times: Sequence[ArrayLike] | None = None,
        controls: Sequence[ArrayLike] | None = None,
    ) -> "Sequences":
        """Takes a list of arrays `[time, *event]`, one of their times and one of their controls.

        Examples:
            >>> ode2vae_tf.Sequences.of_unequal_length([np.ones((5, 1)), np.ones((3, 1))]).lengths
            array([5, 3])
        """
        parts = [as_numbers(part, "observations") for part in observations]
        frames, sizes = as_frames(parts, "observations"), np.array([len(part) for part in parts])
        stamps = [np.arange(size) for size in sizes] if times is None else times
        seconds = [as_numbers(part, "times", dates=True) for part in stamps]
        if [part.shape for part in seconds] != [part.shape[:1] for part in parts]:
            raise InputError("'times' must hold one time for each frame of each sequence.")
        data = cls.__new__(cls)
        data._hold(Ragged(frames, sizes), np.concatenate(seconds, dtype=float), int(sizes.max()))
        data.timed = times is not None
        dates = np.asarray(stamps[0]).dtype.kind == "M"
        data = data.labelled(Labels(dates=dates, pixel_bytes=parts[0].dtype == np.uint8))
        return data if controls is None else data.with_controls(controls)

    def with_controls(self, controls: Sequence[ArrayLike]) -> "Sequences":
        """Takes `[time, control]` for each sequence."""
        data = copy.copy(self)
        data._controls = Ragged(as_controls(controls, self.sizes), self.sizes)
        data.require_controls_until(self.lengths)
        return data

    def require_controls_until(self, ends: np.ndarray) -> None:
        missing = ~np.isfinite(self.control_frames) & (self.places < ends[self.rows])[:, None]
        for frame, control in np.argwhere(missing)[:1]:
            time = as_text(self.stamps[[frame]], self.labels.dates, self.labels.time_zone)[0]
            raise InputError(
                f"the control {self.control_names[control]!r} is missing at the time {time}"
                + f" of sequence {self.name_of(self.rows[frame])!r}" * (len(self) > 1)
                + f", and {missing.sum() - 1} more time(s)" * (int(missing.sum()) > 1)
                + ".\nControls are never forecast: fill them in, or leave those rows out."
            )

    def _hold(self, values: Ragged, stamps: np.ndarray, length: int) -> None:
        """Times that are NaN or stand still after the last observation become even steps."""
        frames, sizes = values.flat, values.sizes
        if frames.dtype == np.uint8 and sizes.min() < length:
            values = Ragged(frames.astype(np.float32), sizes)
        self._values, self._length = values, length
        self.lengths = padding.observed_lengths(frames, sizes)
        self.given_lengths = padding.timed_lengths(stamps, sizes, self.lengths)
        places, rows = self.places, self.rows
        beyond = np.maximum(0, places + 1 - self.given_lengths[rows])
        gaps = np.diff(stamps, prepend=np.nan)[(places > 0) & (beyond == 0)]
        self._padding_gap = float(np.median(gaps)) if len(gaps) and (gaps > 0).all() else 1.0
        if beyond.any():
            stamps = stamps[np.arange(len(stamps)) - beyond] + beyond * self._padding_gap
        require_ordered(stamps, rows, places, "times")
        self._times = Ragged(stamps, sizes)

    @property
    def observations(self) -> np.ndarray:
        return self._values.padded(self.length)

    @observations.setter
    def observations(self, values: np.ndarray) -> None:
        self._pad_controls()
        self._values, self._times = Ragged.of(values), Ragged.of(self.times)
        self._length = values.shape[1]

    @property
    def times(self) -> np.ndarray:
        times = self._times.padded(self.length)
        if self.is_ragged and np.isnan(times[:, -1]).any():
            times[:] = self._times_at(np.arange(len(self)), np.arange(self.length))
        return times

    @times.setter
    def times(self, times: np.ndarray) -> None:
        self._pad_controls()
        self._values, self._times = Ragged.of(self.observations), Ragged.of(times)

    @property
    def controls(self) -> np.ndarray | None:
        return self._controls.padded(self.length) if self._controls else None

    def _pad_controls(self) -> None:
        self._controls = self._controls and Ragged.of(self._controls.padded(self.length))

    @property
    def control_frames(self) -> np.ndarray:
        """The controls at each of `frames`, `[frame, control]`. There may be none."""
        return self._controls.flat if self._controls else np.zeros((self.sizes.sum(), 0))

    def take_controls(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray | None:
        """As `take`. Past the end of a sequence, they hold their last value."""
        return self._controls.take(rows, places) if self._controls else None

    def window(self, rows: np.ndarray, places: np.ndarray) -> "Sequences":
        """Returns what `take` does, with the controls."""
        return Sequences(*self.take(rows, places), self.take_controls(rows, places))

    @property
    def frames(self) -> np.ndarray:
        """All that are held, end to end: `[frame, *event]`."""
        return self._values.flat

    @property
    def stamps(self) -> np.ndarray:
        """The time of each of `frames`."""
        return self._times.flat

    @property
    def rows(self) -> np.ndarray:
        """The sequence of each of `frames`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def places(self) -> np.ndarray:
        """The index of each of `frames` within its sequence."""
        return padding.places_within(self.sizes)

    @property
    def sizes(self) -> np.ndarray:
        """How many of `frames` each sequence has."""
        return self._values.sizes

    @property
    def is_ragged(self) -> bool:
        return bool(self.sizes.min() < self.length)

    @property
    def gaps(self) -> np.ndarray:
        """The time between neighbouring frames, for all the sequences end to end."""
        return np.asarray(np.diff(self.stamps)[self.places[1:] > 0])

    def take(self, rows: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns `observations` and `times` at `[rows[:, None], places]`, and pads no more."""
        values, beyond = self._values.take(rows, places), places >= self.sizes[rows, None]
        if beyond.any():
            values[beyond] = np.nan
        return values, self._times_at(rows, places)

    def _times_at(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        beyond = np.maximum(0, places + 1 - self.sizes[rows, None])
        return np.asarray(self._times.take(rows, places) + beyond * self._padding_gap)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: Any) -> "Sequences":
        """Selects sequences, or sequences and frames: `data[:10]`, `data[:, :50]`."""
        first, *rest = index if isinstance(index, tuple) else (index,)
        rows = np.arange(len(self))[first]
        plain = self.is_ragged and rows.ndim == 1 and len(rows) > 0
        if plain and not rest:
            selected = self.cut(rows, 0 * rows, self.sizes[rows], self.length)
            selected._padding_gap = self._padding_gap
        elif plain and len(rest) == 1 and isinstance(rest[0], slice):
            selected = self.window(rows, np.arange(self.length)[rest[0]])
        else:
            controls = None if self.controls is None else self.controls[index]
            selected = Sequences(self.observations[index], self.times[index], controls)
        if not rest:
            selected.given_lengths = self.given_lengths[rows]
        return self._passed_on(selected, rows.ravel())

    def cut(
        self, rows: np.ndarray, starts: np.ndarray, ends: np.ndarray, length: int = 0
    ) -> "Sequences":
        """Returns a new sequence for each of `rows`: its frames from a start up to an end.

        Args:
            length: That of the result's time axis, if it is to be longer than the longest.
        """
        rows, starts = np.asarray(rows), np.asarray(starts)
        sizes = np.minimum(ends, self.sizes[rows]) - starts
        frames, stamps = (part.pieces(rows, starts, sizes) for part in (self._values, self._times))
        part = copy.copy(self)
        part._hold(Ragged(frames, sizes), stamps, max(length, int(sizes.max())))
        part._controls = self._controls and Ragged(
            self._controls.pieces(rows, starts, sizes), sizes
        )
        part = self._passed_on(part, rows)
        if frames.dtype == np.uint8 and part.is_ragged:
            part.labels = dataclasses.replace(self.labels, pixel_bytes=True)
        return part

    def labelled(self, labels: Labels, names: Sequence[str] = ()) -> "Sequences":
        data = copy.copy(self)
        data.labels, data.names = labels, tuple(names)
        return data

    def with_default_gap(self, gap: float) -> "Sequences":
        """Puts frames `gap` apart, unless they have times of their own."""
        if self.timed:
            return self
        data = copy.copy(self)
        data._times, data.timed = Ragged(gap * self.stamps, self.sizes), True
        data._padding_gap = gap * self._padding_gap
        return data

    def name_of(self, row: int) -> str:
        return self.names[row] if self.names else str(row)

    @property
    def length(self) -> int:
        return self._length

    @property
    def median_gap(self) -> float:
        return float(np.median(self.gaps)) if self.sizes.max() > 1 else 1.0

    @property
    def is_irregular(self) -> bool:
        gap, rounding = self.median_gap, 2 * np.spacing(np.abs(self.stamps).max())
        return bool((np.abs(self.gaps - gap) > max(_GAP_TOLERANCE * gap, rounding)).any())

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self._values.entry_shape

    @property
    def feature_names(self) -> tuple[str, ...]:
        count = math.prod(self.event_shape)
        return self.labels.columns or tuple(f"feature_{index}" for index in range(count))

    @property
    def control_names(self) -> tuple[str, ...]:
        count = self._controls.entry_shape[0] if self._controls else 0
        return self.labels.control_columns[:count] or tuple(f"control_{i}" for i in range(count))

    def _passed_on(self, part: "Sequences", rows: np.ndarray) -> "Sequences":
        part.timed = self.timed
        return part.labelled(self.labels, [self.names[row] for row in rows] if self.names else ())
