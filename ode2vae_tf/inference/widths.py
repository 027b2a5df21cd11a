"""Tunes a law's model on its forecasts of the known rows: its memory, and its intervals' widths."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from ode2vae_tf.data import angles
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.inference import trials as trial_runs
from ode2vae_tf.inference.predictor import Predictor
from ode2vae_tf.inference.trials import Group, Trial
from ode2vae_tf.models import intervals
from ode2vae_tf.models.intervals import Calibration
from vae_zoo.core import waiting

# Where in a recording its forecasts begin, and how many frames they reach at most.
_FROM, _DRIVEN_FROM, _REACH = 0.7, 0.05, 4096
_FEW_FRAMES, _SAME_STATE = 64, 0.05
# The size of a right filter's errors, as `Filtered` measures it.
_RIGHT_ERROR = 0.73
_NUM_SAMPLES = 24
_POWERS = (1.0, 0.5, 0.25, 1.5)
# Growth is sought as if the furthest lead were so many frames.
_FURTHEST = 100.0
# Shares of the furthest lead. The spans between them count alike, each by its own errors' size.
_SPANS = (0.005, 0.02, 0.06, 0.2, 0.5)
# A few overlapping forecasts must gain clearly, to overrule the law's own noise.
_WIDENS, _NARROWS = 0.95, 0.9
_NARROWING, _WIDENING, _MAX_CHANGES = 0.45, 1.6, 3
# The shares of errors beyond a deviation, of paths that are too wide or too narrow. A Gaussian's
# is 0.32.
_FEW_MISSED, _MANY_MISSED = 0.25, 0.4
_MAX_COLUMNS, _MAX_VALUES = 12, 2**12


@waiting.shown("Calibrating the intervals")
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
    """Scales the paths where that is clearly better, and then adds noise where they fall short."""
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

    spans = np.searchsorted(leads.max() * np.array(_SPANS), leads[:, 0])
    shares = np.concatenate([one.weights * np.ones(len(one.rows)) for one in trials])
    shares /= np.bincount(spans, shares)[spans]
    # A width that is measured on few forecasts is itself unsure, as in Student's t.
    level = intervals.LEVELS[1]
    doubt = scipy.stats.t.ppf(level, max(len(trials) - 1, 2)) / scipy.stats.norm.ppf(level)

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
            own = [part[:, columns] for part in (errors, deviations, noise)]
            own = list(np.broadcast_arrays(*own, leads, shares[:, None], spans[:, None]))
            score, found = _widths(*(part[np.isfinite(sum(own))] for part in own))
            numbers[:, columns], total = np.array(found)[:, None], total + np.log(score + 1e-300)
        numbers[1] *= doubt
        factor, growth, power = numbers.reshape(3, *spec.event_shape)
        if len(sets) == 1:
            factor, growth, power = numbers[:, scored[0]]
        return float(np.exp(total / len(sets))), Calibration(factor, growth, power, spreads)

    def missed(spreads: tuple[float, ...], with_noise: bool) -> np.ndarray:
        deviations, noise = sampled(spreads)
        beyond = np.abs(errors) > np.hypot(deviations, with_noise * noise)
        return np.asarray(np.average(beyond[:, scored], 0, shares))

    best = (1.0, 1.0, 1.0)
    # What is unknown of a driven law's weights shows under new controls, and not on known rows.
    of_weights = [] if spec.controls else [[_NARROWING, 1, 1]]
    for change in (*of_weights, [1, _NARROWING, _NARROWING], [1, _WIDENING, _WIDENING]):
        for _ in range(_MAX_CHANGES):
            # Paths keep to an attractor, and added noise would not, so they are widened first.
            if widens := max(change) > 1:
                is_off = model.finding.averaged and missed(best, True).mean() > _MANY_MISSED
            else:
                is_off = missed(best, False).min() < _FEW_MISSED
            trial = tuple(np.multiply(best, change).tolist())
            if not is_off or fitted(trial)[0] > (1 if widens else _NARROWS) * fitted(best)[0]:
                break
            best = trial
    return fitted(best)[1]


def _widths(*values: np.ndarray) -> tuple[float, tuple[float, ...]]:
    """Returns the score too.

    Args:
        values: The errors, the paths' deviations, the noise, the leads, each one's share of its
            span of leads, and that span.
    """
    count = len(values[0])
    if not count:
        return 1.0, Calibration()[:3]
    picks = np.random.default_rng(0).permutation(count)[:_MAX_VALUES]
    errors, deviations, noise, leads, shares, spans = (part[picks] for part in values)
    weights = shares / (np.bincount(spans, shares * np.abs(errors))[spans] + 1e-300)
    known = errors, deviations, noise
    best = intervals.score(Calibration(), *known, leads, weights), Calibration()[:3]
    for power in _POWERS:
        frames = _FURTHEST * (leads / leads.max()) ** power
        found = intervals.calibrate(*known, frames, count, weights)
        if (score := intervals.score(found, *known, frames, weights)) < _WIDENS * best[0]:
            best = score, (found.factor, found.growth * _FURTHEST / leads.max() ** power, power)
    return best
