"""A model's forecasts of a simulated part, beside the truth."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.simulators import simulated
from ode2vae_tf.inference.predictor import Predictor
from vae_zoo.core.io.arrays import Arrays

_SOLVED_AT_ONCE = 500
_VALUES_AT_ONCE = 2**20


class Replay:
    """The solver is fastest on many sequences at once. Their frames are made a few at a time."""

    def __init__(self, predictor: Predictor, options: DataOptions, part: str = "test") -> None:
        stamps, self.motion, self.kinds = simulated.move(options, part)
        self._predictor, self._options = predictor, options
        self.times = np.tile(stamps, (len(self.kinds), 1))
        first = slice(predictor.network.config.context_length)
        self.context, self.given = self.truth(slice(None), first), self.times[:, first]

    def mean_paths(self) -> Arrays:
        return _joined([self._solved(rows) for rows in self._spans(_SOLVED_AT_ONCE)])

    def sampled_paths(self, count: int, key: np.ndarray, described: bool) -> Arrays:
        """`key` is a stateless seed."""
        blocks = enumerate(self._spans(_SOLVED_AT_ONCE))
        return _joined(
            [self._solved(rows, count, key ^ block, described=described) for block, rows in blocks]
        )

    def truth(self, rows: Any, frames: slice = slice(None)) -> np.ndarray:
        positions = self.motion.positions[rows, frames]
        return simulated.render(self._options, positions, self.kinds[rows])

    def forecast(self, paths: Arrays, rows: Any, frames: slice = slice(None)) -> np.ndarray:
        """Returns `[sample, row, frame, *event]`."""
        latents = paths["latents"][:, rows, frames], paths["content"][:, rows]
        source = self.context[rows], self.given[rows], self.times[rows, frames]
        return self._predictor.frames(*source, *latents)

    def batches(self, num_frames: int) -> Iterator[slice]:
        """Yields rows whose `num_frames` each fit the processor's cache."""
        return self._spans(max(1, _VALUES_AT_ONCE // (num_frames * self._options.resolution**2)))

    def _spans(self, size: int) -> Iterator[slice]:
        return (slice(start, start + size) for start in range(0, len(self.kinds), size))

    def _solved(self, rows: slice, *sampling: Any, described: bool = True) -> Arrays:
        belief = self._predictor.infer(self.context[rows], self.given[rows])
        return self._predictor.latents(belief, self.times[rows], *sampling, described=described)


def frame_mse(forecast: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Averages over the last three axes, which are an image's."""
    misses = forecast - truth
    misses = misses.reshape(*misses.shape[:-3], -1)
    return np.asarray(np.einsum("...i,...i", misses, misses) / misses.shape[-1], float)


def _joined(blocks: list[Arrays]) -> Arrays:
    return {name: np.concatenate([one[name] for one in blocks], 1) for name in blocks[0]}
