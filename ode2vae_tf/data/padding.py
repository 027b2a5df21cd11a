"""Sequences of unequal length in one array: NaN follows the end of a short one."""

import math
from collections.abc import Sequence

import numpy as np

from vae_zoo.core.errors import InputError
from vae_zoo.core.io import array_files


def stack(parts: Sequence[np.ndarray], dtype: type) -> np.ndarray:
    if len({part.shape[1:] for part in parts}) != 1:
        raise InputError("There must be at least one sequence, and all frames need one shape.")
    shape = (len(parts), max(map(len, parts)), *parts[0].shape[1:])
    if 4 * math.prod(shape) > array_files.MAX_BYTES_IN_MEMORY:
        raise InputError(
            f"Padded to the longest, the sequences have the shape {list(shape)}, which is past the "
            f"limit of {array_files.MAX_BYTES_IN_MEMORY // 2**30} GiB. Cut the longest ones."
        )
    if all(len(part) == shape[1] for part in parts):
        return np.stack(parts)
    padded: np.ndarray = np.full(shape, np.nan, dtype)
    with np.errstate(over="ignore"):
        for row, part in zip(padded, parts, strict=True):
            row[: len(part)] = part
    return padded


def observed_lengths(observations: np.ndarray) -> np.ndarray:
    count, length = observations.shape[:2]
    if not np.isnan(observations[:, -1]).any():
        return np.full(count, length)
    seen = ~np.isnan(observations).reshape(count, length, -1).all(-1)
    return np.asarray((seen * np.arange(1, length + 1)).max(1))


def continue_times(times: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Replaces times that are NaN or stand still after the last observation by even steps."""
    frames, gaps = np.arange(times.shape[1]), np.diff(times.astype(float))
    stalled = np.pad(~(gaps > 0), [(0, 0), (1, 0)]) & (frames >= lengths[:, None])
    ends = np.where(stalled.any(1), stalled.argmax(1), len(frames))[:, None]
    real = gaps[(frames[1:] < ends) & (gaps > 0)]
    steps = (frames - ends + 1) * (np.median(real) if len(real) else 1.0)
    continued = np.take_along_axis(times, ends - 1, 1) + steps
    return np.where(frames < ends, times, continued), ends[:, 0]
