"""Batches of sequences. Each training batch is a function of the step alone."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.config import Config
from ode2vae_tf.data import augmentation
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.streaming import StoredSequences
from vae_zoo.core import seeds
from vae_zoo.core.errors import InputError


class Batch(NamedTuple):
    """Arrays or tensors in the data's own units, less any origin. The first frames are the context.

    Attributes:
        observations: float32 `[batch, time, *event]`.
        times: float64 `[batch, time]`.
        mask: bool, like `observations`. Values where it is false are ignored.
        controls: float32 `[batch, time, control]`, or empty if the run is not driven.
    """

    observations: Any
    times: Any
    mask: Any
    controls: Any = ()

    def map(self, change: Callable[[Any], Any]) -> "Batch":
        """Changes every field alike. Each has the leading axes `[batch, time]`."""
        return Batch(*(part if isinstance(part, tuple) else change(part) for part in self))


def make_batch(
    observations: np.ndarray,
    times: np.ndarray,
    horizon: int | np.ndarray | None = None,
    controls: np.ndarray | None = None,
) -> Batch:
    """Masks missing values, and the frames from `horizon` on, which may be one for each row."""
    mask = ~np.isnan(observations)
    if horizon is not None:
        frames, ends = np.arange(times.shape[1]), np.broadcast_to(horizon, len(times))[:, None]
        mask[frames >= ends] = False
        # Time stands still over the padding, so the solver spends nothing on it.
        times = np.take_along_axis(times, np.minimum(frames, ends - 1), 1)
    pushes = () if controls is None else np.float32(controls)
    return Batch(observations.astype(np.float32, copy=False), times, mask, pushes)


class TrainingBatches:
    """Shuffled sequences or random windows of them, all of one shape so that XLA compiles once.

    Args:
        stream: Supplies the sequences, if `train` is only a sample of them.
        centre: Takes the values to float32, as `DataSpec.centred` does.
    """

    def __init__(
        self,
        train: Sequences,
        config: Config,
        stream: StoredSequences | None = None,
        centre: Callable[[np.ndarray], np.ndarray] = lambda values: values,
    ) -> None:
        augmentation.require_possible(config.augment, train.event_shape)
        self._changes_speed = bool(config.slow_down or config.speed_up)
        if self._changes_speed and train.is_irregular:
            raise InputError("--slow_down and --speed_up need evenly spaced frames.")
        if train.control_names and (self._changes_speed or config.augment):
            raise InputError(
                "--augment, --slow_down and --speed_up would change the motion and not its "
                "controls. Leave them out."
            )
        self._train, self._stream = train, stream
        self._config, self._centre = config, centre
        self.count = len(stream or train)
        self.length = min(config.window_length or train.length, train.length)
        last_start = train.length - (
            config.context_length + 1 if config.late_starts else self.length
        )
        self.size = min(config.batch_size, self.count * (last_start + 1))
        self._turns = np.arange(self.count)
        if train.is_ragged and stream is None:
            # A long sequence has more windows to show, and a short piece must not crowd it out.
            windows = np.maximum(1, train.lengths // self.length)
            self._turns = np.repeat(self._turns, windows // windows.min())

    def __call__(self, step: int, horizon: int) -> Batch:
        config, source = self._config, self._train
        rows = self._turns[seeds.shuffled_indices(config.seed, step, self.size, len(self._turns))]
        if self._stream is not None:
            source, rows = self._stream.read(rows), np.arange(self.size)
        places = self._places(source.lengths[rows], seeds.generator(config.seed, "window", step))
        ends = np.maximum(1, (places <= source.lengths[rows, None] - 1).sum(1))
        places = np.minimum(places, source.length - 1)
        if self._changes_speed:
            first = places[:, :1].astype(int)
            spanned = first + np.arange(np.ceil(places - first).max() + 1, dtype=int)
            values = source.take(rows, np.minimum(spanned, source.length - 1))[0]
            observations = augmentation.replay(self._centre(values), places - first)
            times = source.take(rows, np.arange(self.length))[1]
        else:
            values, times = source.take(rows, places.astype(int))
            observations = self._centre(values)
        if self._stream is not None and not source.timed:
            times = times * self._train.median_gap
        rng = seeds.generator(config.seed, "augment", step)
        augmentation.augment(observations, times, config.augment, rng, ends)
        controls = source.take_controls(rows, places.astype(int))
        return make_batch(observations, times, np.minimum(horizon, ends), controls)

    def _places(self, lengths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Returns where each window's frames lie in its sequence, which may be past the end."""
        config, speeds = self._config, np.ones(self.size)
        if self._changes_speed:
            speeds = rng.uniform(1 - config.slow_down, 1 + config.speed_up, self.size)
        needed = np.full(self.size, self.length)
        if config.late_starts:
            needed[rng.random(self.size) < 0.5] = config.context_length + 1
        starts = rng.integers(np.maximum(1, lengths - np.ceil(speeds * (needed - 1)).astype(int)))
        return np.asarray(starts[:, None] + speeds[:, None] * np.arange(self.length))
