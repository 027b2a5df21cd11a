"""Columns that are angles: values a whole turn apart are the same."""

import math
from collections.abc import Sequence

import numpy as np

from ode2vae_tf.data.sequences import Sequences
from vae_zoo.core.errors import InputError, notice

# No recording that can be forecast turns further than this from one row to the next.
_LONGEST_STEP_RADIANS = 1.5
_SWINGS = 6


def find(train: Sequences, names: Sequence[str]) -> tuple[tuple[int, float], ...]:
    """Returns each named column's index and its full turn, 2 pi or 360."""
    known = [name.casefold() for name in train.feature_names] if len(train.event_shape) == 1 else []
    found = {}
    for name in names:
        # As elsewhere, a number is a position in the file, which a headerless column is named for.
        spellings = [name.casefold(), f"column_{name}", f"feature_{name}"]
        matches = [known.index(spelling) for spelling in spellings if spelling in known]
        if not matches:
            raise InputError(
                f"--angle_columns: {name!r} is not among the values, which are "
                f"{', '.join(train.feature_names) if known else 'not columns'}."
            )
        label = train.feature_names[matches[0]]
        degrees = _in_degrees(label, train.frames[:, matches[0]].astype(float), train.places)
        found[matches[0]] = 360.0 if degrees else 2 * math.pi
        notice(f"{label} is an angle in {'degrees' if degrees else 'radians'}.")
    return tuple(found.items())


def wrapped(values: np.ndarray, turns: np.ndarray | float) -> np.ndarray:
    """Takes whole turns out of `values`. A turn of 0 leaves a value as it is."""
    return np.asarray(values - turns * np.round(values / np.where(turns, turns, 1)))


def unwrapped(values: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Returns `[row, column]` with no jump of a turn between an angle's known values."""
    values = values.astype(float)
    for column in np.flatnonzero(turns):
        seen = ~np.isnan(values[:, column])
        values[seen, column] = np.unwrap(values[seen, column], period=turns[column])
    return values


def _in_degrees(name: str, values: np.ndarray, places: np.ndarray) -> bool:
    if "deg" in name.casefold() or "°" in name or "rad" in name.casefold():
        return "rad" not in name.casefold()
    steps, values = np.diff(values)[places[1:] > 0], values[~np.isnan(values)]
    if not len(values) or np.ptp(values) < 2.1 * math.pi:
        return False
    if np.nanquantile(np.abs(wrapped(steps, 360.0)), 0.95) > _LONGEST_STEP_RADIANS:
        return True
    # In radians, this would be a swing of several whole turns each way, again and again.
    low, high = np.quantile(values, [0.3, 0.7])
    return bool(
        np.count_nonzero(np.diff(values[(values < low) | (values > high)] > high)) >= _SWINGS
    )
