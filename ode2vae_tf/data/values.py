"""Checks a user's arrays of observations."""

import numpy as np
from numpy.typing import ArrayLike

from vae_zoo.core.errors import InputError

_EPOCH = np.datetime64(0, "s")


def as_observations(values: ArrayLike, name: str) -> np.ndarray:
    array = as_numbers(values, name)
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


def as_numbers(values: ArrayLike, name: str, dates: bool = False) -> np.ndarray:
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
