"""Checks a user's times, and turns them back into dates."""

import numpy as np
from numpy.typing import ArrayLike

from ode2vae_tf.data import zones
from ode2vae_tf.data.values import as_numbers
from vae_zoo.core.errors import InputError

_FIRST_STAMP = 1e9


def as_times(values: ArrayLike, name: str, count: int, length: int | None = None) -> np.ndarray:
    """Returns float64 `[count, length]` from one grid, or from a grid for each sequence."""
    times = as_numbers(values, name, dates=True).astype(np.float64)
    length = length or (times.shape[-1] if times.ndim else 0)
    if not length or times.shape not in ((length,), (count, length)):
        size = length or "time"
        raise InputError(
            f"'{name}' must have the shape [{size}] or [{count}, {size}], "
            f"but it is {list(times.shape)}."
        )
    _require_finite(times, name)
    return np.broadcast_to(times, (count, length)).copy()


def require_increasing(times: np.ndarray, name: str) -> None:
    rows, places = np.indices(times.shape).reshape(2, -1)
    require_ordered(times.ravel(), rows, places, name)


def require_ordered(stamps: np.ndarray, rows: np.ndarray, places: np.ndarray, name: str) -> None:
    """Checks the times of sequences that lie end to end, given each one's row and place in it."""
    _require_finite(stamps, name)
    stalls = np.flatnonzero((np.diff(stamps) <= 0) & (places[1:] > 0))
    if len(stalls):
        at = stalls[0] + 1
        raise InputError(
            f"'{name}' must strictly increase, but sequence {rows[at]} goes from "
            f"{stamps[at - 1]} to {stamps[at]} at index {places[at]}.\n"
            "Sort each sequence by time and drop repeated stamps."
        )


def _require_finite(times: np.ndarray, name: str) -> None:
    if not np.isfinite(times).all():
        raise InputError(f"'{name}' must be finite, but it holds NaN or infinity.")


def as_dates(times: np.ndarray) -> np.ndarray:
    """Returns seconds since 1970 as datetime64, in days or seconds if nothing finer is needed."""
    whole, fraction = np.divmod(times, 1)
    microseconds = 10**6 * whole.astype(np.int64) + np.round(1e6 * fraction).astype(np.int64)
    dates = microseconds.astype("datetime64[us]")
    coarser = (dates.astype(f"datetime64[{unit}]") for unit in ("D", "s", "ms", "us"))
    return next(rounded for rounded in coarser if (rounded == dates).all())


def as_text(times: np.ndarray, dates: bool, time_zone: str = "") -> np.ndarray:
    """Spells times exactly. Dates are ISO 8601, with their offset if they have a zone."""
    if not dates:
        return as_written(times).astype(str)
    if not time_zone:
        return np.datetime_as_string(as_dates(times))
    offsets = zones.offsets(times, time_zone)
    local = as_dates(times + offsets)
    clock = np.datetime_as_string(local.astype(np.promote_types(local.dtype, "datetime64[s]")))
    return np.char.add(clock, zones.spelled(offsets))


def as_written(times: np.ndarray) -> np.ndarray:
    """Returns whole stamps that count from 1970 as integers, as loggers write them."""
    counted = (times % 1 == 0) & (times >= _FIRST_STAMP) & (times < 2.0**63)
    return times.astype(np.int64) if counted.all() else times
