"""The frames that a law is fitted to: every stretch of a recording, end to end."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy

from ode2vae_tf.data import angles, spectrum

_BY_FRAME = ("values", "weight", "times", "controls", "stretch", "held_out")


@dataclasses.dataclass(frozen=True, eq=False)
class Series:
    """All is in the data's units, and float64.

    Attributes:
        values: `[frame, signal]`, NaN where missing.
        weight: Like `values`: the rows that each one averages, as a share of a whole frame's.
        controls: `[frame, control]`.
        stretch: The index of each frame's stretch, in which times rise.
        held_out: Which frames only judge a fit.
        names, control_names: As equations spell them.
        turns: For each signal, the period of an angle, or 0.
        controls_held: Whether controls keep their value until the next frame, or go in a line.
    """

    values: np.ndarray
    weight: np.ndarray
    times: np.ndarray
    controls: np.ndarray
    stretch: np.ndarray
    held_out: np.ndarray
    names: tuple[str, ...]
    turns: tuple[float, ...]
    control_names: tuple[str, ...] = ()
    controls_held: bool = False

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, frames: Any) -> Self:
        return self.replace(**{name: getattr(self, name)[frames] for name in _BY_FRAME})

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    @functools.cached_property
    def first(self) -> np.ndarray:
        return np.diff(self.stretch, prepend=-1) != 0

    @functools.cached_property
    def gaps(self) -> np.ndarray:
        """The time since the frame before, or 0 at the start of a stretch."""
        return np.where(self.first, 0, np.diff(self.times, prepend=0))

    @functools.cached_property
    def gap(self) -> float:
        return float(np.median(self.gaps[~self.first])) if not self.first.all() else 1.0

    @functools.cached_property
    def centre(self) -> np.ndarray:
        return np.asarray(np.ma.masked_invalid(self.values).mean(0).filled(0))

    @functools.cached_property
    def spread(self) -> np.ndarray:
        spread = np.ma.masked_invalid(self.values).std(0).filled(0)
        spread = np.where(self.turns, np.minimum(spread, np.array(self.turns) / 4), spread)
        return np.where(spread > 0, spread, 1.0)

    @functools.cached_property
    def memory(self) -> int:
        """The lag at which the quickest signal's correlation is half of what it is at lag 1."""
        values = (self.interpolated() - self.centre) / self.spread
        power = np.square(np.abs(scipy.fft.rfft(values, 2 * len(self), axis=0)))
        correlation = scipy.fft.irfft(power, axis=0)[1 : len(self) + 1]
        return 1 + int((correlation < np.abs(correlation[0]) / 2).any(1).argmax())

    @property
    def progress(self) -> np.ndarray:
        """Runs from 0 to 1 along each stretch."""
        return np.concatenate([np.linspace(0, 1, len(part)) for part in self.pieces(self.times)])

    def pieces(self, values: np.ndarray) -> list[np.ndarray]:
        """Splits an array `[frame, ...]` by stretch."""
        return np.split(values, np.flatnonzero(self.first)[1:])

    def on_grid(self, values: np.ndarray, from_end: bool = False) -> list[np.ndarray]:
        """Interpolates each stretch of `[frame, column]` onto even gaps, from one of its ends."""
        way = -1 if from_end else 1
        return [
            spectrum.on_grid(part[::way], way * times[::way] / self.gap)[::way]
            for part, times in zip(self.pieces(values), self.pieces(self.times), strict=True)
        ]

    def interpolated(self) -> np.ndarray:
        """Returns the values with none missing."""
        frames = np.arange(len(self))
        columns = [
            np.interp(frames, frames[seen], column[seen]) if seen.any() else 0.0 * frames
            for column, seen in zip(self.values.T, ~np.isnan(self.values.T), strict=True)
        ]
        return np.stack(columns, 1)

    def unwrapped(self) -> Self:
        """Returns it with angles that wind on, as plain values."""
        if not any(self.turns):
            return self
        pieces = [angles.unwrapped(part, np.array(self.turns)) for part in self.pieces(self.values)]
        return self.replace(values=np.concatenate(pieces), turns=(0.0,) * len(self.turns))

    def filled(self) -> tuple[Self, np.ndarray]:
        """Puts empty frames into long gaps, since each frame gets the same number of solver steps.

        Also returns where the given frames now are.
        """
        counts = np.round(self.gaps / self.gap).astype(int).clip(1)
        places = counts.cumsum() - 1
        if (counts == 1).all():
            return self, places
        later = np.repeat(np.arange(len(self)), counts)
        back = (places[later] - np.arange(len(later))) / counts[later]
        series, is_new = self[later], (back > 0)[:, None]
        share = is_new if self.controls_held else back[:, None]
        return series.replace(
            values=np.where(is_new, np.nan, series.values),
            times=series.times - back * self.gaps[later],
            controls=series.controls + share * (self.controls[later - 1] - series.controls),
        ), places

    def windows(self, ranges: Sequence[np.ndarray]) -> Self:
        """Returns a series that has each range of frames as a stretch."""
        stretch = np.repeat(np.arange(len(ranges)), [len(one) for one in ranges])
        return self[np.concatenate(ranges)].replace(stretch=stretch)

    def wrapped(self, errors: np.ndarray) -> np.ndarray:
        """Takes whole turns out of the angles' errors."""
        return angles.wrapped(errors, np.array(self.turns)) if any(self.turns) else errors
