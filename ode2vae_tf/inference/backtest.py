"""Scores forecasts from many starts beside the baselines'. docs/results.md defines the figures."""

import collections
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from ode2vae_tf.data import angles, timelines
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.inference import trials as trial_runs
from ode2vae_tf.inference.predictor import Predictor, interval
from ode2vae_tf.inference.trials import Trial
from ode2vae_tf.models import intervals
from ode2vae_tf.scoring import calibration, verdict
from ode2vae_tf.scoring.rivals import DrivenRivals, Rivals
from vae_zoo.core.errors import InputError
from vae_zoo.core.io.arrays import Arrays

_NUM_SPANS = 16
_DARKEST = 1e-3


class FreeRun(NamedTuple):
    """A driven trial as it was predicted, by the model and by the linear baseline if any."""

    timeline: Timeline
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    linear: np.ndarray | None


def run(
    predictor: Predictor,
    whole: Sequence[Timeline],
    num_samples: int,
    seed: int,
    show: Callable[[FreeRun], None] = lambda run: None,
) -> dict[str, Any]:
    """Returns the figures of a section of metrics.json, with the errors by lead as "backtest".

    A driven model has one start in each timeline, its free run. `show` gets the longest.
    """
    model, spec = predictor.network, predictor.network.spec
    trials = (trial_runs.free_runs if spec.controls else trial_runs.plan)(whole, model)
    if not trials:
        raise InputError(
            f"No held-out value follows {model.config.context_length} observed frames, so there is "
            "nothing to score. Use longer sequences or a lower --context_length."
        )
    known = timelines.before_test(whole) or [one.past for one in trials]
    mean, unit = spec.restored(model.scaler.mean.numpy()), _spread(known, spec)
    leads = np.concatenate([one.leads for one in trials])
    rivals: Rivals | DrivenRivals = DrivenRivals(model.baseline, mean)
    if not spec.controls:
        reach, history = leads.max() / spec.frame_gap, min(one.start for one in trials)
        rivals = Rivals(known, spec, mean, unit, reach, history)
    count = calibration.NUM_SAMPLES if spec.has_noise and not spec.is_image else num_samples
    sums: dict[str, list[np.ndarray]] = collections.defaultdict(list)
    longest = max(trials, key=lambda one: len(one.rows))
    for trial, (path, draws) in zip(
        trials, trial_runs.forecasts(predictor, trials, count, seed), strict=True
    ):
        means = {"model": path, **rivals.forecast(trial.timeline, trial.start, trial.times)}
        for name, values in _row_sums(trial, means, draws, (mean, unit), spec).items():
            sums[name].append(values)
        if spec.controls:
            sums["by_value"].append(np.square(path - trial.truth).reshape(len(path), -1))
            if trial is longest:
                lower, upper = interval(draws)
                show(FreeRun(trial.timeline, path, lower, upper, means.get("arx")))
    # A baseline that some start is too early for is left out.
    rows = {
        name: np.concatenate(parts) for name, parts in sums.items() if len(parts) == len(trials)
    }
    if spec.controls:
        return _free_run_summary(rows)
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


def _free_run_summary(rows: Arrays) -> dict[str, Any]:
    errors = {}
    for key in filter(lambda key: key.startswith("squared:"), rows):
        mse = float(rows[key].sum() / rows["count"].sum())
        errors[key.partition(":")[2]] = {"rmse": mse**0.5, "mse": mse, "mse_forecast": mse}
    own, count = errors.pop("model"), len(rows["count"])
    squares = np.ma.masked_invalid(rows["by_value"]).mean(0)
    return own | {
        **dict.fromkeys(("mse_mean_path", "mse_mean_path_forecast"), own["mse"]),
        "rmse_by_value": np.sqrt(squares).tolist(),
        "coverage": float(np.sum(rows.get("coverage:model", 0)) / rows["count"].sum()),
        "num_rows": count,
        "baselines": errors,
        "verdict": verdict.of_free_run(own["rmse"], errors, count),
    }
