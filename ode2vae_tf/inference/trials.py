"""Forecasts of held-out rows from many starts, each from all the rows before it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ode2vae_tf.data import padding
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.inference import contexts
from ode2vae_tf.inference.predictor import Predictor
from ode2vae_tf.models.base import LatentModel
from vae_zoo.core.io import array_files
from vae_zoo.core.io.arrays import Arrays

_NUM_STARTS, _MAX_TIMELINES, _NUM_LEADS = 16, 64, 160
_IMAGE_STARTS, _IMAGE_LEADS = 6, 48
_VALUES_AT_ONCE = 2**24
_MAX_VALUES = 2**24


class Trial(NamedTuple):
    """The rows of `timeline` before `start` are given, and `rows` are scored."""

    timeline: Timeline
    start: int
    rows: np.ndarray

    @property
    def past(self) -> Timeline:
        return self.timeline.until(self.start)

    @property
    def times(self) -> np.ndarray:
        return np.asarray(self.timeline.times[self.rows])

    @property
    def leads(self) -> np.ndarray:
        return np.asarray(self.times - self.timeline.times[self.start - 1])

    @property
    def truth(self) -> np.ndarray:
        return np.asarray(self.timeline.frames[self.rows], float)


def plan(timelines: Sequence[Timeline], model: LatentModel) -> list[Trial]:
    """Spreads starts over the first half of each test part. Each runs to that part's end."""
    image, least = model.spec.is_image, model.config.context_length
    num_starts, num_leads = (_IMAGE_STARTS, _IMAGE_LEADS) if image else (_NUM_STARTS, _NUM_LEADS)
    tested = [one for one in timelines if max(one.test_from, least) < one.size]
    room = max(num_starts, min(_MAX_TIMELINES, _MAX_VALUES // (num_leads * model.spec.turns.size)))
    tested = [tested[at] for at in array_files.evenly_within(len(tested), 1, room)]
    rng, trials = np.random.default_rng(0), []
    for one in tested:
        first = max(one.test_from, least)
        seen = np.flatnonzero(padding.observed(one.frames))
        starts = np.linspace(first, (first + one.size - 1) / 2, max(1, num_starts // len(tested)))
        for start in np.unique(starts.astype(int)):
            rows = seen[seen >= start]
            if len(rows) > num_leads:  # At random, since even steps might keep time with a period.
                rows = np.sort(
                    [*rng.choice(rows[1:-1], num_leads - 2, replace=False), *rows[[0, -1]]]
                )
            if len(rows) and (seen < start).sum() >= least:
                trials.append(Trial(one, int(start), rows))
    return trials


def forecasts(
    predictor: Predictor, trials: Sequence[Trial], num_samples: int, seed: int
) -> Iterator[tuple[Arrays, Arrays]]:
    """Yields each trial's mean path and its draws, without their batch axis."""
    model = predictor.network
    size = max(len(one.rows) for one in trials) * num_samples + contexts.history(model.config)
    step = max(1, _VALUES_AT_ONCE // (size * model.spec.turns.size))
    for group in (trials[at : at + step] for at in range(0, len(trials), step)):
        count = max(len(one.rows) for one in group)
        times = np.stack([np.pad(one.times, (0, count - len(one.rows)), "edge") for one in group])
        inputs = *context_of([one.past for one in group], model), times
        path, draws = predictor.mean_path(*inputs), predictor.sample(*inputs, num_samples, seed)
        for row, one in enumerate(group):
            yield (
                {name: value[row, : len(one.rows)] for name, value in path.items()},
                {name: value[:, row, : len(one.rows)] for name, value in draws.items()},
            )


def context_of(pasts: Sequence[Timeline], model: LatentModel) -> tuple[np.ndarray, np.ndarray]:
    length = contexts.history(model.config)
    starts = [
        max(0, np.flatnonzero(padding.observed(one.frames))[-1] + 1 - length) for one in pasts
    ]
    data = Sequences.of_unequal_length(
        *(
            [part[at:] for part, at in zip(parts, starts, strict=True)]
            for parts in ([one.frames for one in pasts], [one.times for one in pasts])
        )
    )
    return contexts.latest_context(data, model.config.context_length, model.spec, length)
