"""Scores forecasts from many starts beside the baselines'. docs/results.md defines the figures."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from ode2vae_tf.data import angles, timelines
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.inference import trials as trial_runs
from ode2vae_tf.inference.predictor import Predictor
from ode2vae_tf.inference.trials import Trial
from ode2vae_tf.models import intervals
from ode2vae_tf.scoring import calibration, verdict
from ode2vae_tf.scoring.rivals import Rivals
from vae_zoo.core.errors import InputError
from vae_zoo.core.io.arrays import Arrays

_NUM_SPANS = 16
_DARKEST = 1e-3


def run(
    predictor: Predictor, whole: Sequence[Timeline], num_samples: int, seed: int
) -> dict[str, Any]:
    """Returns the figures of a section of metrics.json, with the errors by lead as "backtest"."""
    model, spec = predictor.network, predictor.network.spec
    trials = trial_runs.plan(whole, model)
    if not trials:
        raise InputError(
            f"No held-out value follows {model.config.context_length} observed frames, so there is "
            "nothing to score. Use longer sequences or a lower --context_length."
        )
    known = timelines.before_test(whole) or [one.past for one in trials]
    mean, unit = spec.restored(model.scaler.mean.numpy()), _spread(known, spec)
    leads = np.concatenate([one.leads for one in trials])
    rivals = Rivals(
        known, spec, mean, unit, leads.max() / spec.frame_gap, min(one.start for one in trials)
    )
    count = calibration.NUM_SAMPLES if spec.has_noise and not spec.is_image else num_samples
    sums: dict[str, list[np.ndarray]] = collections.defaultdict(list)
    for trial, (path, draws) in zip(
        trials, trial_runs.forecasts(predictor, trials, count, seed), strict=True
    ):
        means = {"model": path["mean"], **rivals.forecast(trial.past, trial.times)}
        for name, values in _row_sums(trial, means, draws, (mean, unit), spec).items():
            sums[name].append(values)
    # A baseline that some start is too early for is left out.
    rows = {
        name: np.concatenate(parts) for name, parts in sums.items() if len(parts) == len(trials)
    }
    return _summary(_with_best_order(rows), leads, spec, count, len(trials))


def _spread(known: Sequence[Timeline], spec: DataSpec) -> np.ndarray:
    """Returns the unit in which each feature's error counts in the verdict."""
    if spec.is_image:
        return np.ones(spec.event_shape)
    spread = (
        np.ma.masked_invalid(np.concatenate([one.frames for one in known], dtype=float))
        .std(0)
        .filled(0)
    )
    spread = np.where(spec.turns, np.minimum(spread, spec.turns / 12**0.5), spread)
    return np.where(spread > 0, spread, 1.0)


def _row_sums(
    trial: Trial,
    means: Arrays,
    draws: Arrays,
    gaussian: tuple[np.ndarray, np.ndarray],
    spec: DataSpec,
) -> Arrays:
    """Returns sums over each row's scored values."""
    truth = trial.truth
    seen = ~np.isnan(truth) & spec.is_scored

    def total(values: np.ndarray) -> np.ndarray:
        return np.asarray(np.where(seen, values, 0).reshape(len(truth), -1).sum(-1))

    def error(values: np.ndarray) -> np.ndarray:
        return angles.wrapped(values - truth, spec.turns) if spec.angles else values - truth

    sums = {"count": total(np.ones(1))}
    for name, errors in zip(means, map(error, means.values()), strict=True):
        sums[f"squared:{name}"], sums[f"absolute:{name}"] = total(errors**2), total(np.abs(errors))
        sums[f"scaled:{name}"] = total(np.square(errors / gaussian[1]))
    errors = error(draws["mean"])
    sums["sampled"] = total(np.square(errors).mean(0))
    if not spec.has_noise:
        bright = np.clip(means["model"] / spec.peak, _DARKEST, 1 - _DARKEST)
        entropy = -truth / spec.peak * np.log(bright) - (1 - truth / spec.peak) * np.log1p(-bright)
        return sums | {"nll": total(entropy * (spec.likelihood == "bernoulli"))}
    scales = np.where(seen, draws["noise_scale"], 1)
    densities = scipy.stats.norm.logpdf(np.nan_to_num(errors), scale=scales)
    sums["nll"] = total(np.log(len(errors)) - scipy.special.logsumexp(densities, 0))
    plain = error(gaussian[0])[None], gaussian[1][None, None]
    for name, mixture in (("model", (errors, scales)), ("training_gaussian", plain)):
        sums[f"coverage:{name}"] = total(intervals.covers(np.zeros(1), *mixture))
        sums[f"crps:{name}"] = total(intervals.crps(np.zeros(1), *mixture))
    return sums


def _with_best_order(rows: Arrays) -> Arrays:
    """Keeps the autoregression that did best on these very rows, which flatters it."""
    orders = [name.partition(":")[2] for name in rows if name.startswith("scaled:autoregression/")]
    best = min(orders, key=lambda name: rows[f"scaled:{name}"].sum(), default="/")
    return {
        name.partition("/")[0]: values
        for name, values in rows.items()
        if "/" not in name or name.endswith(f":{best}")
    }


def _summary(
    rows: Arrays, leads: np.ndarray, spec: DataSpec, num_samples: int, num_starts: int
) -> dict[str, Any]:
    counts = rows["count"]
    ends = np.unique(np.quantile(leads, np.linspace(0, 1, _NUM_SPANS + 1)[1:], method="higher"))
    spans = np.searchsorted(ends, leads)

    def pooled(name: str) -> float:
        return float(rows[name].sum() / max(1, counts.sum()))

    def by_lead(values: np.ndarray, weights: np.ndarray = counts) -> np.ndarray:
        return np.asarray(np.bincount(spans, values) / np.maximum(1, np.bincount(spans, weights)))

    def scores(name: str) -> dict[str, float]:
        found = {
            key: pooled(f"{key}:{name}") for key in ("coverage", "crps") if f"{key}:{name}" in rows
        }
        if f"squared:{name}" in rows:
            found |= dict.fromkeys(("mse", "mse_forecast"), pooled(f"squared:{name}"))
        # A single value's CRPS is its absolute error.
        return found | (
            {"crps": pooled(f"absolute:{name}")} if spec.has_noise and "crps" not in found else {}
        )

    names = [name.partition(":")[2] for name in rows if name.startswith("squared:")]
    errors = {name: by_lead(rows[f"scaled:{name}"]) for name in names}
    frame_mse = rows["sampled"] / np.maximum(1, counts)
    psnr = 10 * np.log10(spec.peak**2 / np.maximum(frame_mse, 1e-10 * spec.peak**2))
    over_time: dict[str, list[float]] = {}
    for name, values in (("mse", frame_mse), ("psnr", psnr)):
        mean, square = (by_lead(values**power, np.ones_like(values)) for power in (1, 2))
        over_time |= {
            name: mean.tolist(),
            f"{name}_std": np.sqrt((square - mean**2).clip(0)).tolist(),
        }
    return scores("model") | {
        **dict.fromkeys(("mse", "mse_forecast"), pooled("sampled")),
        **dict.fromkeys(("mse_mean_path", "mse_mean_path_forecast"), pooled("squared:model")),
        "mse_std": float(frame_mse.std()),
        "psnr": float(psnr.mean()),
        "psnr_std": float(psnr.std()),
        "nll": float(rows["nll"].mean()),
        "num_samples": num_samples,
        "over_time": over_time,
        "baselines": {
            name: scores(name) for name in [*names[1:], *["training_gaussian"] * spec.has_noise]
        },
        "backtest": {
            "num_starts": num_starts,
            "leads": ends.tolist(),
            "errors": {name: values.tolist() for name, values in errors.items()},
            **verdict.judge(ends, errors, np.bincount(spans, counts), spec),
        },
    }
