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
from ode2vae_tf.inference.trials import Group, Trial
from ode2vae_tf.models import intervals
from ode2vae_tf.models.intervals import Calibration

# Where in a recording its forecasts begin, and how many frames they reach at most.
_FROM, _DRIVEN_FROM, _REACH = 0.7, 0.05, 4096
_FEW_FRAMES, _SAME_STATE = 64, 0.05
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
    is_recording = len({one.name for one in known}) < 3
    tested = [one.tested_from(start if is_recording else 0) for one in known]
    trials = trial_runs.plan(tested, model, _REACH * posterior.stride)
    if not trials:
        return
    posterior.pace = posterior.pace._replace(memory=_memory(predictor, known))
    groups = list(trial_runs.grouped(predictor, trials, _NUM_SAMPLES))
    errors = np.concatenate([one.belief.tensors["errors"][:, 0] for one in groups])
    usual = max(_RIGHT_ERROR, float(np.quantile(errors, 0.75)))
    posterior.pace = posterior.pace._replace(usual_error=usual)
    if model.config.calibrate and model.spec.has_noise:
        model.calibration = _calibration(predictor.allowing_nan(), groups)
    model.finding = dataclasses.replace(
        model.finding, pace=posterior.pace, calibration=model.calibration
    )


def _memory(predictor: Predictor, known: Sequence[Timeline]) -> int:
    """Returns few frames if more would not narrow the filter's state, as where noise drives it."""
    model: Any = predictor.network
    few, stride = max(_FEW_FRAMES, model.flow.state_size), model.posterior.stride
    trial = Trial.at_end(max(known, key=lambda one: one.size))
    if 2 * few * stride < trial.start:
        beliefs = (trial_runs.infer(predictor, [trial], n * stride) for n in (few, 2 * few))
        short, long = (np.linalg.norm(one.tensors["factor"][0, 0], axis=-1) for one in beliefs)
        if np.allclose(short, long, rtol=_SAME_STATE, atol=0):
            return int(2 * few)
    return int(model.posterior.pace.history)


def _calibration(predictor: Predictor, groups: Sequence[Group]) -> Calibration:
    """Narrows the paths where that is clearly better, and then adds noise where they fall short."""
    model = predictor.network
    spec, scale, seed = model.spec, model.scaler.scale.numpy(), model.config.seed
    trials = [one for group in groups for one in group.trials]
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
            score, found = _widths(*(part[np.isfinite(sum(own))] for part in own))
            numbers[:, columns], total = np.array(found)[:, None], total + np.log(score + 1e-300)
        factor, growth, power = numbers.reshape(3, *spec.event_shape)
        if len(sets) == 1:
            factor, growth, power = numbers[:, scored[0]]
        return float(np.exp(total / len(sets))), Calibration(factor, growth, power, spreads)

    best = (1.0, 1.0, 1.0)
    # What is unknown of a driven law's weights shows under new controls, and not on known rows.
    of_weights = [] if spec.controls else [[_NARROWING, 1, 1]]
    for narrowed in (*of_weights, [1, _NARROWING, _NARROWING]):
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
    errors, deviations, noise, leads = (part[picks] for part in values)
    known = errors, deviations, noise
    best = intervals.score(Calibration(), *known, leads), Calibration()[:3]
    for power in _POWERS:
        frames = _FURTHEST * (leads / leads.max()) ** power
        found = intervals.calibrate(*known, frames, count)
        if (score := intervals.score(found, *known, frames)) < _WIDENS * best[0]:
            growth = _OPTIMISM * found.growth * _FURTHEST / leads.max() ** power
            best = score, (found.factor, growth, power)
    return best
