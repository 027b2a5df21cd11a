"""A Gaussian model's forecast of a value: an even mixture of Gaussians, one for each sample.

`means` and `scales` are `[sample, ...]`.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy  # Its parts load on first use, which keeps --help quick.

LEVELS = (0.05, 0.95)
_BISECTIONS = 20
# Factors of the learned noise, and the shares of it that a frame adds.
_FACTORS = np.geomspace(0.2, 10, 22)
_GROWTHS = np.array([0.0, *np.geomspace(0.003, 3, 19)])
# With fewer validation values than this, chance could narrow the intervals. They only widen.
_ENOUGH_TO_NARROW = 200
_MAX_FITTED_VALUES = 50_000
# Of the data's spread. Two unrelated values of the data differ by about this much.
WIDEST_NOISE = math.sqrt(2)


class Calibration(NamedTuple):
    """Multiplies the noise by sqrt(factor^2 + (growth * n^power)^2), n frames from the context.

    Each of the three is a number, or has a frame's shape.

    Attributes:
        spreads: Narrow or widen a law's sampled paths, as in `Sampling`.
    """

    factor: Any = 1.0
    growth: Any = 0.0
    power: Any = 1.0
    spreads: Sequence[float] = (1.0, 1.0, 1.0)


def cdf(values: np.ndarray, means: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.asarray(scipy.special.ndtr((values - means) / scales).mean(0))


def quantile(level: float, means: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Bisects between the lowest and the highest of the components' own quantiles."""
    own = means + float(scipy.special.ndtri(level)) * scales
    low, high = own.min(0), own.max(0)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        below = cdf(middle, means, scales) < level
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return np.asarray((low + high) / 2)


def covers(truth: np.ndarray, means: np.ndarray, scales: np.ndarray) -> np.ndarray:
    level = cdf(truth, means, scales)
    return np.asarray((LEVELS[0] <= level) & (level <= LEVELS[1]))


def crps(truth: np.ndarray, means: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Returns E|X - truth| - E|X - X'| / 2, with X and X' from neighbouring samples."""
    between = _mean_distance(means - np.roll(means, 1, 0), np.hypot(scales, np.roll(scales, 1, 0)))
    return np.asarray((_mean_distance(means - truth, scales) - between / 2).mean(0))


def calibrate(
    errors: np.ndarray,
    spreads: np.ndarray,
    noise: np.ndarray,
    frames: np.ndarray,
    num_distinct: int,
    weights: Any = 1.0,
) -> Calibration:
    """Returns the calibration with the best interval score (Gneiting and Raftery 2007).

    Args:
        errors, spreads, noise: For each held-out value, in units of the data's spread: the error
            of the samples' mean, their standard deviation, and the model's own noise.
        frames: How far each value lies from its context.
        num_distinct: How many different values those are, since windows overlap.
    """
    kept = slice(None, None, 1 + len(errors) // _MAX_FITTED_VALUES)
    known = [part[kept] for part in np.broadcast_arrays(errors, spreads, noise, frames, weights)]

    factors = _FACTORS if num_distinct >= _ENOUGH_TO_NARROW else [1.0, *_FACTORS[_FACTORS > 1]]
    options = (Calibration(float(a), float(b)) for a in factors for b in _GROWTHS)
    return min(options, key=lambda one: score(one, *known))


def score(
    calibration: Calibration,
    errors: np.ndarray,
    spreads: np.ndarray,
    noise: np.ndarray,
    frames: np.ndarray,
    weights: Any = 1.0,
) -> float:
    """It is least at the errors' own quantile, so an outlier counts as any other miss."""
    widened = noise * np.sqrt(calibration.factor**2 + np.square(calibration.growth * frames))
    scale = np.sqrt(spreads**2 + np.minimum(widened, np.maximum(noise, WIDEST_NOISE)) ** 2)
    half_width = scipy.special.ndtri(LEVELS[1]) * scale
    misses = np.maximum(0, np.abs(errors) - half_width)
    return float(np.mean(weights * (half_width + misses / (2 * LEVELS[0]))))


def _mean_distance(mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Returns E|X| for X ~ N(mean, scale^2)."""
    ratio = mean / scale
    density = np.exp(-0.5 * np.square(ratio)) / math.sqrt(2 * math.pi)
    return np.asarray(2 * scale * density + mean * (2 * scipy.special.ndtr(ratio) - 1))
