"""Measures the offset and the scale that take data to the networks' units."""

from typing import NamedTuple

import numpy as np

from vae_zoo.core.errors import InputError

_CHUNK_ELEMENTS = 2**22


class Statistics(NamedTuple):
    """Arrays of the event's shape. The networks work on (x - offset) / scale."""

    offset: np.ndarray
    scale: np.ndarray
    mean: np.ndarray


def measure(values: np.ndarray, scaling: str, peak: float = 1.0) -> Statistics:
    """Measures `[example, *event]`, ignoring NaN.

    Args:
        scaling: "feature" or "shared" centre the values and divide by each feature's spread, or
            by one for all. "none" only divides by `peak`.
    """
    chunks = np.array_split(values, 1 + values.size // _CHUNK_ELEMENTS)
    count, total = np.maximum(1, len(values)), sum(chunk.sum(0, np.float64) for chunk in chunks)
    if np.isnan(total).any():  # Skipping NaN takes several more passes.
        count = np.maximum(1, sum((~np.isnan(chunk)).sum(0) for chunk in chunks))
        total = sum(np.nansum(chunk, 0, np.float64) for chunk in chunks)
    mean = total / count
    ones = np.ones(values.shape[1:])
    if scaling == "none":
        return Statistics(0 * ones, peak * ones, mean)
    variance = sum(np.nansum((chunk - mean) ** 2, 0) for chunk in chunks) / count
    if scaling == "shared":
        variance = variance.mean() * ones
    return Statistics(mean, np.sqrt(np.where(variance > 0, variance, 1.0)), mean)


def value_range(values: np.ndarray) -> tuple[float, float]:
    """Ignores NaN, unless there is nothing else."""
    return float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))


def require_pixels(values: np.ndarray, peak: float, name: str) -> None:
    low, high = value_range(values)
    if low < 0 or high > peak:
        raise InputError(
            f"{name}: a Bernoulli likelihood needs values within [0, {peak:g}], but these "
            f"span [{low:g}, {high:g}]. Rescale them, or train with --likelihood=gaussian."
        )
    if peak > 1 and 0 < high <= 1:
        raise InputError(
            f"{name}: the model takes pixels from 0 to {peak:g}, but these are at most 1. "
            f"Multiply them by {peak:g}."
        )
