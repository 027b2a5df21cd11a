"""Batches of sequences. Each training batch is a function of the step alone."""

from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.config import Config
from ode2vae_tf.data import augmentation
from ode2vae_tf.data.sequences import Sequences
from vae_zoo.core import seeds


class Batch(NamedTuple):
    """Arrays or tensors in the data's own units. The first frames are the context.

    Attributes:
        observations: float32 `[batch, time, *event]`.
        times: float64 `[batch, time]`.
        mask: bool, like `observations`. Values where it is false are ignored.
    """

    observations: Any
    times: Any
    mask: Any


def make_batch(observations: np.ndarray, times: np.ndarray, horizon: int | None = None) -> Batch:
    """Masks missing values, and the frames from `horizon` on."""
    mask = ~np.isnan(observations)
    if horizon is not None:
        mask[:, horizon:] = False
        # Time stands still over the padding, so the solver spends nothing on it.
        times = times[:, np.minimum(np.arange(times.shape[1]), horizon - 1)]
    return Batch(observations.astype(np.float32, copy=False), times, mask)


class TrainingBatches:
    """Shuffled sequences or random windows of them, all of one shape so that XLA compiles once."""

    def __init__(self, train: Sequences, config: Config) -> None:
        augmentation.require_possible(config.augment, train.event_shape)
        self._train = train
        self._config = config
        self.length = min(config.window_length or train.length, train.length)
        self._num_starts = train.length - self.length + 1
        self.size = min(config.batch_size, len(train) * self._num_starts)

    def __call__(self, step: int, horizon: int) -> Batch:
        seed = self._config.seed
        rows = seeds.shuffled_indices(seed, step, self.size, len(self._train))[:, None]
        starts = seeds.generator(seed, "window", step).integers(self._num_starts, size=rows.shape)
        frames = starts + np.arange(self.length)
        observations, times = (
            self._train.observations[rows, frames],
            self._train.times[rows, frames],
        )
        rng = seeds.generator(seed, "augment", step)
        if self._config.slow_down or self._config.speed_up:
            speeds = rng.uniform(1 - self._config.slow_down, 1 + self._config.speed_up, rows.shape)
            room = np.maximum(0, self._train.length - 1 - speeds * (self.length - 1))
            places = np.floor(rng.random(rows.shape) * (room + 1)) + speeds * np.arange(self.length)
            observations = augmentation.replay(self._train.observations[rows[:, 0]], places)
        augmentation.augment(observations, times, self._config.augment, rng)
        return make_batch(observations, times, horizon)
