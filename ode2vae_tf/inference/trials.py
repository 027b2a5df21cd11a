"""Forecasts of held-out rows from many starts, each from all the rows before it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.data import padding
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.inference import contexts
from ode2vae_tf.inference.predictor import Belief, Predictor
from ode2vae_tf.models.base import Model
from vae_zoo.core.errors import InputError
from vae_zoo.core.io import array_files
from vae_zoo.core.io.arrays import Arrays

NUM_GIVEN = 50
_NUM_STARTS, _MAX_TIMELINES, _NUM_LEADS = 16, 64, 160
# So many of the first rows are all scored, since chaos shows its skill only there.
_NUM_FIRST = 400
_IMAGE_STARTS, _IMAGE_LEADS = 6, 48
_VALUES_AT_ONCE = 2**24
_MAX_VALUES = 2**24


class Trial(NamedTuple):
    """The rows of `timeline` before `start` are given, and `rows` are scored.

    Attributes:
        weights: How many rows each of those stands for.
    """

    timeline: Timeline
    start: int
    rows: np.ndarray
    weights: Any = 1.0

    @classmethod
    def at_end(cls, timeline: Timeline) -> "Trial":
        return cls(timeline, timeline.size, np.array([timeline.size - 1]))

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


class Group(NamedTuple):
    """Trials that are forecast together. A short one repeats the last of its `times`."""

    trials: Sequence[Trial]
    belief: Belief
    times: np.ndarray


def plan(timelines: Sequence[Timeline], model: Model, reach: float = math.inf) -> list[Trial]:
    """Spreads starts over each test part's first half. Each runs to its end, or `reach` rows."""
    image, least = model.spec.is_image, model.config.context_length
    num_starts, num_leads = (_IMAGE_STARTS, _IMAGE_LEADS) if image else (_NUM_STARTS, _NUM_LEADS)
    tested = [one for one in timelines if max(one.test_from, least) < one.size]
    room = max(num_starts, min(_MAX_TIMELINES, _MAX_VALUES // (num_leads * model.spec.turns.size)))
    tested = [tested[at] for at in array_files.evenly_within(len(tested), 1, room)]
    num_first = (
        1
        if image
        else min(
            _NUM_FIRST, _MAX_VALUES // (_MAX_TIMELINES * NUM_GIVEN * model.spec.turns.size) + 1
        )
    )
    rng, trials = np.random.default_rng(0), []
    for one in tested:
        first = max(one.test_from, least)
        seen = np.flatnonzero(padding.observed(one.frames))
        last = max((first + one.size - 1) / 2, one.size - 1 - reach)
        starts = np.linspace(first, last, max(1, num_starts // len(tested)))
        for start in np.unique(starts.astype(int)):
            rows = seen[(seen >= start) & (seen < start + reach)]
            weights, later = np.ones(len(rows)), rows[num_first:-1]
            if len(later) > num_leads:  # At random, since even steps might keep time with a period.
                picks = np.sort(rng.choice(later, num_leads, replace=False))
                rows = np.concatenate([rows[:num_first], picks, rows[-1:]])
                weights = np.where(np.isin(rows, picks), len(later) / num_leads, 1)
            if len(rows) and (seen < start).sum() >= least:
                trials.append(Trial(one, int(start), rows, weights))
    return trials


def after_given(timelines: Sequence[Timeline], num_given: int | None, least: int) -> list[Timeline]:
    """Tests each from row `num_given` on: by default 50, or a quarter of a short one."""
    if num_given is not None and not least <= num_given < max(one.size for one in timelines):
        raise InputError(f"'num_given' must be at least {least}, and leave some rows to predict.")
    starts = [num_given or max(least, min(NUM_GIVEN, one.size // 4)) for one in timelines]
    return [one._replace(test_from=start) for one, start in zip(timelines, starts, strict=True)]


def free_runs(timelines: Sequence[Timeline], model: Model) -> list[Trial]:
    """Returns one trial over all the test rows of each timeline, as driven models are scored."""
    least, trials = model.config.context_length, []
    for one in timelines:
        start = (
            one.test_from
            if one.test_from >= least
            else after_given([one], None, least)[0].test_from
        )
        if start < one.size and padding.observed(one.frames[:start]).any():
            trials.append(Trial(one, start, np.arange(start, one.size)))
    return trials


def forecasts(
    predictor: Predictor, trials: Sequence[Trial], num_samples: int, seed: int
) -> Iterator[tuple[np.ndarray, Arrays]]:
    """Yields each trial's mean path and its draws, without their batch axis."""
    for group, belief, times in grouped(predictor, trials, num_samples):
        (mean,) = predictor.draws(belief, times)["mean"]
        draws = predictor.draws(belief, times, num_samples, seed)
        for row, one in enumerate(group):
            own = {name: value[:, row, : len(one.rows)] for name, value in draws.items()}
            yield mean[row, : len(one.rows)], own


def grouped(predictor: Predictor, trials: Sequence[Trial], num_samples: int) -> Iterator[Group]:
    model = predictor.network
    frames = max(len(one.rows) for one in trials) * num_samples + model.posterior.memory
    steps = max(one.leads[-1] for one in trials) / model.spec.frame_gap / model.posterior.stride
    size = max(frames * model.spec.turns.size, steps * num_samples * model.flow.state_size)
    step = max(1, int(_VALUES_AT_ONCE / size))
    for group in (trials[at : at + step] for at in range(0, len(trials), step)):
        yield Group(group, infer(predictor, group), _stacked([one.times for one in group]))


def infer(predictor: Predictor, trials: Sequence[Trial], num_rows: int = 0) -> Belief:
    """Gives the model `num_rows` of each trial's past, or as many as it remembers."""
    model, values, times, drive = predictor.network, [], [], []
    num_rows = max(num_rows or model.posterior.memory, model.config.context_length)
    for line, start, rows, _ in trials:
        end = np.flatnonzero(padding.observed(line.frames[:start]))[-1] + 1
        first = max(0, end - num_rows)
        end = max(end, min(start, model.config.context_length))
        values.append(line.frames[first:end])
        times.append(line.times[first:end])
        drive.append((line.controls[first : rows[-1] + 1], line.times[first : rows[-1] + 1]))
    data = Sequences.of_unequal_length(values, times)
    context = contexts.latest_context(data, model.config.context_length, model.spec, num_rows)
    pair = tuple(map(_stacked, zip(*drive, strict=True))) if model.spec.controls else ()
    return predictor.infer(*context, pair)


def _stacked(parts: Sequence[np.ndarray]) -> np.ndarray:
    """A short one repeats its last row."""
    rows = np.arange(max(map(len, parts)))
    return np.stack([part[np.minimum(rows, len(part) - 1)] for part in parts])
