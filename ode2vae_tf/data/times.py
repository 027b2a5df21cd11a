"""Checks a user's times, and turns them back into dates."""

import numpy as np
from numpy.typing import ArrayLike

from ode2vae_tf.data.values import as_numbers
from vae_zoo.core.errors import InputError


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
