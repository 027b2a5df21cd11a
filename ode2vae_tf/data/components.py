"""Principal components of frames that have too many values to follow one by one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_MAX_FRAMES = 1000
_MAX_VALUES = 2**26


class Components(NamedTuple):
    """`mean` and `unit` are flat frames, and `directions` is `[value, component]`, orthonormal."""

    mean: np.ndarray
    unit: np.ndarray
    directions: np.ndarray

    def scores(self, frames: np.ndarray) -> np.ndarray:
        """A missing value counts as the mean, and a missing frame stays missing."""
        parts = []
        for part in np.array_split(frames, 1 + frames.size // _MAX_VALUES):
            rows = ((part.reshape(len(part), -1) - self.mean) / self.unit).astype(np.float32)
            empty = np.isnan(rows).all(1, keepdims=True)
            parts.append(np.where(empty, np.nan, np.nan_to_num(rows) @ self.directions))
        return np.concatenate(parts, dtype=float)

    def frames(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(scores @ self.directions.T * self.unit + self.mean)


def principal(
    pieces: Sequence[np.ndarray], mean: np.ndarray, unit: np.ndarray, count: int
) -> Components:
    """Returns up to `count` of them, from a fixed random sample of the frames in `pieces`."""
    sizes = np.array([len(piece) for piece in pieces])
    share = min(_MAX_FRAMES, max(count, _MAX_VALUES // mean.size)) / sizes.sum()
    rng, mean, unit = (
        np.random.default_rng(0),
        mean.ravel(),
        np.broadcast_to(unit, mean.shape).ravel(),
    )
    chosen = np.concatenate([piece[rng.random(len(piece)) < share] for piece in pieces])
    rows = np.nan_to_num((chosen.reshape(len(chosen), -1) - mean) / unit).astype(np.float32)
    power, mixtures = np.linalg.eigh((rows @ rows.T).astype(float))
    kept = np.flatnonzero(power > 1e-6 * power[-1])[::-1][:count]
    if not len(kept):  # Nothing ever moves.
        return Components(mean, unit, np.eye(len(mean), 1, dtype=np.float32))
    return Components(
        mean, unit, rows.T @ (mixtures[:, kept] / np.sqrt(power[kept])).astype(np.float32)
    )
