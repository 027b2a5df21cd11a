"""A model's forecasts of a simulated part, beside the truth."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.simulators import simulated
from ode2vae_tf.inference.predictor import Predictor
from vae_zoo.core.io.arrays import Arrays

_VALUES_AT_ONCE = 2**20


class Replay:
    """The solver takes all the sequences at once. Their frames are made a few at a time."""

    def __init__(self, predictor: Predictor, options: DataOptions, part: str = "test") -> None:
        stamps, self.motion, self.kinds = simulated.move(options, part)
        self._predictor, self._options = predictor, options
        self.times = np.tile(stamps, (len(self.kinds), 1))
        given = np.s_[:, : predictor.network.config.context_length]
        self.belief = predictor.infer(self.truth(*given), self.times[given])

    def solve(self, *sampling: Any, described: bool = False) -> Arrays:
        """Returns the mean paths, or those of a count and a seed."""
        return self._predictor.latents(self.belief, self.times, *sampling, described=described)

    def truth(self, rows: Any, frames: slice = slice(None)) -> np.ndarray:
        positions = self.motion.positions[rows, frames]
        return simulated.render(self._options, positions, self.kinds[rows])

    def forecast(self, paths: Arrays, rows: Any, frames: slice = slice(None)) -> np.ndarray:
        """Returns `[sample, row, frame, *event]`."""
        return self._predictor.frames(self.belief, paths, self.times, rows, frames)

    def batches(self, num_frames: int) -> Iterator[slice]:
        """Yields rows whose `num_frames` each fit the processor's cache."""
        size = max(1, _VALUES_AT_ONCE // (num_frames * self._options.resolution**2))
        return (slice(start, start + size) for start in range(0, len(self.kinds), size))


def frame_mse(forecast: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Averages over the last three axes, which are an image's."""
    misses = forecast - truth
    misses = misses.reshape(*misses.shape[:-3], -1)
    return np.asarray(np.einsum("...i,...i", misses, misses) / misses.shape[-1], float)
