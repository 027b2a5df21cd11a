"""The frames that a law is fitted to: every stretch of a recording, end to end."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np

from ode2vae_tf.data import angles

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

    @property
    def progress(self) -> np.ndarray:
        """Runs from 0 to 1 along each stretch."""
        return np.concatenate([np.linspace(0, 1, len(part)) for part in self.pieces(self.times)])

    def pieces(self, values: np.ndarray) -> list[np.ndarray]:
        """Splits an array `[frame, ...]` by stretch."""
        return np.split(values, np.flatnonzero(self.first)[1:])

    def wrapped(self, errors: np.ndarray) -> np.ndarray:
        """Takes whole turns out of the angles' errors."""
        return angles.wrapped(errors, np.array(self.turns)) if any(self.turns) else errors
