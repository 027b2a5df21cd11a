"""Errors of frames, pooled and over time. docs/results.md defines each figure."""

from typing import Any

import numpy as np

from vae_zoo.core import seeds

NUM_SAMPLES = 10
_MAX_PSNR = 100.0


def count_observed(observations: np.ndarray) -> np.ndarray:
    """Returns the number of values present in each frame, `[sequence, time]`."""
    return np.asarray((~np.isnan(observations)).reshape(*observations.shape[:2], -1).sum(-1))


def pooled(squared_error: np.ndarray, counts: np.ndarray) -> float:
    return float(squared_error[counts > 0].sum() / counts.sum())


def noise_key(seed: int, first_sample: int = 0) -> np.ndarray:
    return seeds.stateless(seed, "test", first_sample)


def over_time(mse: np.ndarray, places: np.ndarray, length: int, peak: float) -> dict[str, Any]:
    """Takes the error of each `[sample, frame]`, and each frame's place in its sequence."""
    return _curves("mse", mse, places, length) | _curves("psnr", psnr(mse, peak), places, length)


def psnr(mse: np.ndarray, peak: float) -> np.ndarray:
    return np.asarray(10 * np.log10(peak**2 / np.maximum(mse, peak**2 * 10 ** (-_MAX_PSNR / 10))))


def _curves(
    name: str, values: np.ndarray, places: np.ndarray, length: int
) -> dict[str, list[float | None]]:
    """Returns the mean and spread of `[sample, frame]` at each place, or None if it has none."""
    ends = np.bincount(places, minlength=length).cumsum()
    frames = np.split(values[:, np.argsort(places, kind="stable")], ends[:-1], 1)
    return {
        name: [float(frame.mean()) if frame.size else None for frame in frames],
        f"{name}_std": [float(frame.std()) if frame.size else None for frame in frames],
    }
