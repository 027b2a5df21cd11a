"""Validated sequences, and their split into training, validation and test parts."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vae_zoo.core import seeds
from vae_zoo.core.errors import InputError

_HELD_OUT_SHARE = 0.1


class Sequences:
    """Observations with their times.

    Attributes:
        observations: `[sequence, time, *event]`, float32 or uint8. NaN marks a missing value.
            Images have the event shape `[height, width, channels]`.
        times: float64 `[sequence, time]`, strictly increasing. May be given as `[time]`, or
            left out for 0, 1, 2, ...
        timed: Whether times were given. If not, a trained model assumes its own frame gap.
    """

    def __init__(self, observations: ArrayLike, times: ArrayLike | None = None) -> None:
        self.observations = as_observations(observations, "observations")
        count, length = self.observations.shape[:2]
        self.times = as_times(np.arange(length) if times is None else times, "times", count, length)
        require_increasing(self.times, "times")
        self.timed = times is not None

    def __len__(self) -> int:
        return len(self.observations)

    def __getitem__(self, index: Any) -> "Sequences":
        """Selects sequences, or sequences and frames: `data[:10]`, `data[:, :50]`."""
        selected = Sequences(self.observations[index], self.times[index])
        selected.timed = self.timed
        return selected

    def with_default_gap(self, gap: float) -> "Sequences":
        """Puts frames `gap` apart, unless they have times of their own."""
        return self if self.timed else Sequences(self.observations, gap * self.times)

    @property
    def length(self) -> int:
        return int(self.observations.shape[1])

    @property
    def median_gap(self) -> float:
        return float(np.median(np.diff(self.times)))

    @property
    def event_shape(self) -> tuple[int, ...]:
        return tuple(self.observations.shape[2:])


@dataclasses.dataclass(frozen=True)
class Splits:
    """Attributes:
    imputed_frame: If set, `test` holds the training sequences whole, and the test is to predict
        this one frame of each from its context in `train`.
    """

    train: Sequences
    validation: Sequences
    test: Sequences
    imputed_frame: int | None = None

    def map(self, change: Callable[[Sequences], Sequences]) -> "Splits":
        return Splits(
            change(self.train), change(self.validation), change(self.test), self.imputed_frame
        )


def split(data: Sequences, seed: int) -> Splits:
    """Holds out a random tenth of the sequences for validation, and another for the test."""
    if len(data) < 3:
        raise InputError(
            f"Training needs at least 3 sequences, to hold out a validation and a test part, but "
            f"there are {len(data)}. Cut the recording into shorter sequences."
        )
    held = max(1, round(_HELD_OUT_SHARE * len(data)))
    order = seeds.generator(seed, "split").permutation(len(data))
    test, validation, train = (data[np.sort(part)] for part in np.split(order, [held, 2 * held]))
    return Splits(train, validation, test)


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
    times = _as_numbers(values, name).astype(np.float64)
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


def _as_numbers(values: ArrayLike, name: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(
            f"'{name}' must be rectangular. Pad short sequences with NaN at later times."
        ) from error
    if array.dtype.kind not in "buif":
        raise InputError(f"'{name}' must hold real numbers, but its type is {array.dtype}.")
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan, array)
    return array
