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

# Where the spans of lead time end, as shares of the rows. The first ones are short.
_SPANS = np.append(2.0 ** np.arange(-9, -4), np.arange(1, 17) / 16)
_PARTS = (0.02, 0.2, 1.0)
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
        rivals = Rivals(known, spec, mean, unit, reach, history, model.posterior.stride)
    count = calibration.NUM_SAMPLES if spec.has_noise and not spec.is_image else num_samples
    sums: dict[str, list[np.ndarray]] = collections.defaultdict(list)
    valid: dict[str, list[float]] = collections.defaultdict(list)
    longest = max(trials, key=lambda one: len(one.rows))
    for trial, (path, draws) in zip(
        trials, trial_runs.forecasts(predictor, trials, count, seed), strict=True
    ):
        means = {"model": path, **rivals.forecast(trial.timeline, trial.start, trial.times)}
        own = _row_sums(trial, means, draws, (mean, unit), spec)
        for name, values in own.items():
            sums[name].append(values * trial.weights)
            if name.startswith("scaled:"):
                valid[name].append(_valid_time(trial.leads, values / np.maximum(own["count"], 1)))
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
    kept = _best_orders(rows)
    rows = {kept[name]: values for name, values in rows.items() if name in kept}
    times = {
        kept[name].partition(":")[2]: float(np.mean(ends))
        for name, ends in valid.items()
        if name in kept
    }
    return _summary(rows, leads, times, spec, count, len(trials))


def _valid_time(leads: np.ndarray, errors: np.ndarray) -> float:
    """Returns the last lead before a row's mean squared error, in variances, is too large."""
    is_valid = np.logical_and.accumulate(errors < verdict.VALID_ERROR**2)
    return float(leads[is_valid].max(initial=0))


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

    sums = {"count": total(np.ones(1)), "rows": np.ones(len(truth))}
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
    # Where the paths part far beyond the noise, a few of them would leave gaps in the density.
    centre, blur = errors.mean(0), min(1, 1.06 * len(errors) ** -0.2)
    drawn_in = np.nan_to_num(centre + (1 - blur**2) ** 0.5 * (errors - centre))
    widths = np.hypot(scales, blur * np.nan_to_num(errors.std(0)))
    densities = scipy.stats.norm.logpdf(drawn_in, scale=widths)
    sums["nll"] = total(np.log(len(errors)) - scipy.special.logsumexp(densities, 0))
    plain = error(gaussian[0])[None], gaussian[1][None, None]
    for name, mixture in (("model", (errors, scales)), ("training_gaussian", plain)):
        sums[f"coverage:{name}"] = total(intervals.covers(np.zeros(1), *mixture))
        sums[f"crps:{name}"] = total(intervals.crps(np.zeros(1), *mixture))
    return sums


def _best_orders(rows: Arrays) -> dict[str, str]:
    """Of each baseline's orders, keeps the best on these very rows, which flatters it.

    Maps each name that is kept to that name without its order.
    """
    best: dict[str, str] = {}
    scaled = [name for name in rows if name.startswith("scaled:") and "/" in name]
    for name in sorted(scaled, key=lambda name: rows[name].sum()):
        best.setdefault(name.partition("/")[0], name.partition(":")[2])
    return {
        name: name.partition("/")[0]
        for name in rows
        if "/" not in name or name.partition(":")[2] in best.values()
    }


def _summary(
    rows: Arrays,
    leads: np.ndarray,
    valid_times: dict[str, float],
    spec: DataSpec,
    num_samples: int,
    num_starts: int,
) -> dict[str, Any]:
    """Each of `rows` is multiplied by how many rows it stands for."""
    counts, weights = rows["count"], rows["rows"]
    ends = np.unique(np.quantile(leads, _SPANS, weights=weights, method="inverted_cdf"))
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
        mean, square = (by_lead(weights * values**power, weights) for power in (1, 2))
        over_time |= {
            name: mean.tolist(),
            f"{name}_std": np.sqrt((square - mean**2).clip(0)).tolist(),
        }
    found: dict[str, Any] = {"valid_times": valid_times}
    if spec.has_noise:
        parts = np.searchsorted(leads.max() * np.array(_PARTS), leads)
        covered, totals = (
            np.bincount(parts, part, len(_PARTS)) for part in (rows["coverage:model"], counts)
        )
        shares = zip(covered.tolist(), totals.tolist(), strict=True)
        found["coverage_by_part"] = [part / total if total else None for part, total in shares]

    def mean_and_std(values: np.ndarray) -> tuple[float, float]:
        mean = float(np.average(values, weights=weights))
        return mean, float(np.average((values - mean) ** 2, weights=weights)) ** 0.5

    return scores("model") | {
        **dict.fromkeys(("mse", "mse_forecast"), pooled("sampled")),
        **dict.fromkeys(("mse_mean_path", "mse_mean_path_forecast"), pooled("squared:model")),
        "mse_std": mean_and_std(frame_mse)[1],
        **dict(zip(("psnr", "psnr_std"), mean_and_std(psnr), strict=True)),
        "nll": float(rows["nll"].sum() / weights.sum()),
        "num_samples": num_samples,
        "over_time": over_time,
        "baselines": {
            name: scores(name) for name in [*names[1:], *["training_gaussian"] * spec.has_noise]
        },
        "backtest": {
            "num_starts": num_starts,
            "leads": ends.tolist(),
            "errors": {name: values.tolist() for name, values in errors.items()},
            **found,
            **verdict.judge(ends, errors, np.bincount(spans, counts), spec, **found),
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
