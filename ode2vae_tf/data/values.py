"""Checks a user's arrays of observations."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from vae_zoo.core.errors import InputError

_EPOCH = np.datetime64(0, "s")
# Of a feature's range, which makes about 1e-4 of its standard deviation.
TOLERATED_LOSS = 2.5e-5


def as_observations(values: ArrayLike, name: str) -> np.ndarray:
    array = as_numbers(values, name)
    if array.ndim < 3 or array.size == 0:
        raise InputError(
            f"'{name}' must have the shape [sequence, time, *event] with no empty axis, but it is "
            f"{list(array.shape)}. Use x[None] for one sequence and x[..., None] for one feature."
        )
    frames = array.reshape(-1, *array.shape[2:])
    return _narrowed(frames, [array.shape[1]] * len(array), name).reshape(array.shape)


def as_frames(parts: Sequence[np.ndarray], name: str) -> np.ndarray:
    """Joins arrays `[time, *event]` end to end."""
    if len({part.shape[1:] for part in parts}) != 1:
        raise InputError("There must be at least one sequence, and all frames need one shape.")
    for row, part in enumerate(parts):
        if part.ndim < 2 or part.size == 0:
            raise InputError(
                f"Each of '{name}' must have the shape [time, *event] with no empty axis, but "
                f"sequence {row} is {list(part.shape)}. Use x[..., None] for one feature."
            )
    return _narrowed(np.concatenate(parts), [len(part) for part in parts], name)


def feature_ranges(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the least and the greatest value of each feature, or NaN if it has none."""
    return np.fmin.reduce(frames, 0).astype(float), np.fmax.reduce(frames, 0).astype(float)


def _narrowed(frames: np.ndarray, sizes: Sequence[int], name: str) -> np.ndarray:
    """Returns bytes as they are, and the rest as float32 unless that would blur a feature."""
    if frames.dtype == np.uint8:
        return frames
    with np.errstate(over="ignore"):
        single = frames.astype(np.float32, copy=False)
    if np.isinf(single).any():
        place = np.argwhere(np.isinf(single))[0, 0]
        row = np.searchsorted(np.cumsum(sizes), place, "right")
        raise InputError(
            f"'{name}' is infinite or too large for float32 in sequence {row}, frame "
            f"{place - sum(sizes[:row])}. Mark missing values with NaN."
        )
    if np.can_cast(frames.dtype, np.float32):
        return single
    low, high = feature_ranges(frames)
    if frames.ndim == 4:  # An image's pixels share one scale.
        low, high = np.fmin.reduce(low, None), np.fmax.reduce(high, None)
    rounding = np.spacing(np.maximum(-low, high).astype(np.float32)) / 2
    at_risk = np.broadcast_to(rounding > TOLERATED_LOSS * (high - low), frames.shape[1:])
    blurred = (np.abs(frames[:, at_risk] - single[:, at_risk]) > 0).any()
    return frames.astype(np.float64, copy=False) if blurred else single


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


def as_controls(parts: Sequence[ArrayLike], sizes: np.ndarray) -> np.ndarray:
    """Joins each sequence's `[time, control]`, or `[time]` for one control, end to end."""
    arrays = [as_numbers(part, "controls") for part in parts]
    arrays = [array[:, None] if array.ndim == 1 else array for array in arrays]
    shapes = [array.shape for array in arrays]
    width = shapes[0][-1] if shapes and shapes[0] else 0
    if not width or shapes != [(size, width) for size in sizes]:
        raise InputError(
            f"'controls' must be [sequence, time, control], with a row for each frame, here "
            f"[{len(sizes)}, {sizes[0]}, control], but it is {[len(shapes), *(*shapes, ())[0]]}."
        )
    return np.concatenate(arrays, dtype=np.float64)
