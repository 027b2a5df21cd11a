"""Tunes a law's model on its forecasts of the known rows: its memory, and its intervals' widths."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ode2vae_tf.data import angles
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.inference import trials as trial_runs
from ode2vae_tf.inference.predictor import Predictor
from ode2vae_tf.inference.trials import Trial
from ode2vae_tf.models import intervals
from ode2vae_tf.models.intervals import Calibration

# Where in a recording its forecasts begin, and how many frames they reach at most.
_FROM, _DRIVEN_FROM, _REACH = 0.7, 0.05, 4096
_LEAST_MEMORY, _SAME_STATE = 32, 0.1
# The size of a right filter's errors, as `Filtered` measures it.
_RIGHT_ERROR = 0.73
_NUM_SAMPLES = 24
_POWERS = (1.0, 0.5, 0.25, 1.5)
# Growth is sought as if the furthest lead were so many frames.
_FURTHEST = 100.0
# A few overlapping forecasts must gain clearly, to overrule the law's own noise.
_WIDENS, _NARROWS, _NARROWING = 0.95, 0.85, 0.35
# Paths that so many errors exceed by a deviation are not too wide. A Gaussian's share is 0.32.
_MISSED = 0.25
# The law has seen these rows, and errs more on new ones.
_OPTIMISM = 1.15
_MAX_COLUMNS, _MAX_VALUES = 12, 2**14


def tune(predictor: Predictor, known: Sequence[Timeline]) -> None:
    """Changes the predictor's model, and its finding."""
    model: Any = predictor.network
    posterior, start = model.posterior, _DRIVEN_FROM if model.spec.controls else _FROM
    # Trials are forecast from their beginnings, and a recording from its later parts.
    tested = [one.tested_from(start if len(known) < 3 else 0) for one in known]
    trials = trial_runs.plan(tested, model, _REACH * posterior.stride)
    if trials:
        posterior.pace = posterior.pace._replace(memory=_memory(predictor, known))
        posterior.pace = posterior.pace._replace(usual_error=_usual_error(predictor, known))
    if trials and model.config.calibrate and model.spec.has_noise:
        model.calibration = _calibration(predictor, trials)
    model.finding = dataclasses.replace(
        model.finding, pace=posterior.pace, calibration=model.calibration
    )


def _memory(predictor: Predictor, known: Sequence[Timeline]) -> int:
    """Returns the frames beyond which more history no longer narrows the filter's state."""
    posterior: Any = predictor.network.posterior
    longest, memory = max(known, key=lambda one: one.size), _LEAST_MEMORY

    @functools.cache
    def deviations(count: int) -> np.ndarray:
        belief = trial_runs.infer(predictor, [Trial.at_end(longest)], count * posterior.stride)
        return np.linalg.norm(belief.tensors["factor"][0, 0], axis=-1)

    while 2 * memory * posterior.stride < longest.size and memory < posterior.pace.history:
        if np.allclose(deviations(memory), deviations(2 * memory), rtol=_SAME_STATE, atol=0):
            return 2 * memory
        memory *= 2
    return int(posterior.pace.history)


def _usual_error(predictor: Predictor, known: Sequence[Timeline]) -> float:
    """Returns the size of the one-step errors in the worse of the known stretches."""
    some = known[:: 1 + len(known) // 8]
    ends = np.linspace(1, 0, max(1, 4 // len(some)), endpoint=False)
    pasts = [one.until(max(1, int(end * one.size))) for one in some for end in ends]
    trials = [Trial.at_end(one) for one in pasts if np.isfinite(one.frames).any()]
    errors = trial_runs.infer(predictor, trials).tensors["errors"][:, 0]
    return max(_RIGHT_ERROR, float(np.quantile(errors, 0.75)))


def _calibration(predictor: Predictor, trials: Sequence[Trial]) -> Calibration:
    """Narrows the paths where that is clearly better, and then adds noise where they fall short."""
    model = predictor.network
    spec, scale, seed = model.spec, model.scaler.scale.numpy(), model.config.seed
    groups = list(trial_runs.grouped(predictor, trials, _NUM_SAMPLES))
    leads = np.concatenate([one.leads for one in trials])[:, None] / spec.frame_gap

    def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
        """Maps each group's `[trial, time, *event]` to scaled `[row, value]`."""
        rows = [
            part[at, : len(one.rows)]
            for group, part in zip(groups, parts, strict=True)
            for at, one in enumerate(group.trials)
        ]
        return np.asarray(np.concatenate(rows) / scale).reshape(len(leads), -1)

    means = [predictor.draws(one.belief, one.times)["mean"][0] for one in groups]
    truth = np.concatenate([one.truth for one in trials])
    errors = joined(means) - (truth / scale).reshape(len(leads), -1)
    errors = angles.wrapped(errors, (spec.turns / scale).ravel())
    scored = np.flatnonzero(spec.is_scored)
    # A few values each get their own numbers, and many share theirs.
    sets = scored[:, None] if len(scored) <= _MAX_COLUMNS else scored[None]

    @functools.cache
    def sampled(spreads: tuple[float, ...]) -> list[np.ndarray]:
        """Returns the paths' deviations, and the noise."""
        parts = []
        for one in groups:
            draws = predictor.draws(one.belief, one.times, _NUM_SAMPLES, seed, spreads)
            parts.append((draws["mean"].std(0), draws["noise_scale"].mean(0)))
        return list(map(joined, zip(*parts, strict=True)))

    @functools.cache
    def fitted(spreads: tuple[float, ...]) -> tuple[float, Calibration]:
        deviations, noise = sampled(spreads)
        numbers, total = np.array(Calibration()[:3])[:, None] + np.zeros(scale.size), 0.0
        for columns in sets:
            own = [part[:, columns] for part in (errors, deviations, noise, leads + 0 * errors)]
            score, found = _widths(*(part[np.isfinite(own[0])] for part in own))
            numbers[:, columns], total = np.array(found)[:, None], total + np.log(score + 1e-300)
        factor, growth, power = numbers.reshape(3, *spec.event_shape)
        if len(sets) == 1:
            factor, growth, power = numbers[:, scored[0]]
        return float(np.exp(total / len(sets))), Calibration(factor, growth, power, spreads)

    best = (1.0, 1.0, 1.0)
    for narrowed in ([_NARROWING, 1, 1], [1, _NARROWING, _NARROWING]):
        for _ in range(3):
            if (np.abs(errors) > sampled(best)[0])[:, scored].mean(0).min() > _MISSED:
                break
            trial = tuple(np.multiply(best, narrowed).tolist())
            if fitted(trial)[0] > _NARROWS * fitted(best)[0]:
                break
            best = trial
    return fitted(best)[1]


def _widths(*values: np.ndarray) -> tuple[float, tuple[float, ...]]:
    """Takes errors, the paths' deviations, the noise and the leads. Also returns the score."""
    count = len(values[0])
    if not count:
        return 1.0, Calibration()[:3]
    picks = np.random.default_rng(0).permutation(count)[:_MAX_VALUES]
    *known, leads = (part[picks] for part in values)
    best = intervals.score(Calibration(), *known, leads), Calibration()[:3]
    for power in _POWERS:
        frames = _FURTHEST * (leads / leads.max()) ** power
        found = intervals.calibrate(*known, frames, count)
        if (score := intervals.score(found, *known, frames)) < _WIDENS * best[0]:
            growth = _OPTIMISM * found.growth * _FURTHEST / leads.max() ** power
            best = score, (found.factor, growth, power)
    return best
