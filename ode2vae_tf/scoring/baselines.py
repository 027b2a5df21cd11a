"""Forecasts that need no model, to set beside a run's."""

import numpy as np

from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.models import intervals
from ode2vae_tf.scoring import metrics

Scores = dict[str, dict[str, float]]


def forecasting(
    data: Sequences,
    mean: np.ndarray,
    train: Sequences | None,
    context_length: int,
    *,
    crps: bool = False,
    spread: np.ndarray | None = None,
) -> Scores:
    """Scores trivial forecasts. `mean` is the training data's, or NaN if that is unknown.

    Args:
        crps: Add each one's CRPS, which for a single value is its absolute error.
        spread: The training data's. With it, its Gaussian is a baseline that has intervals.
    """
    truth = data.observations.astype(np.float32, copy=False)
    # Each value holds its latest observation in the context; the context itself is given.
    held = np.empty_like(truth)
    latest = np.nan_to_num(mean)
    for index in range(data.length):
        if index < context_length:
            latest = np.where(np.isnan(truth[:, index]), latest, truth[:, index])
        held[:, index] = latest
    forecasts = {"training_mean": mean}
    if train is not None and train.length == data.length:
        forecasts["mean_at_each_frame"] = train.observations.mean(0, np.float64)
    forecasts |= {"last_context_frame": held, "zero": np.zeros_like(mean)}
    scores = _score(truth, forecasts, context_length)
    if not crps:
        return scores
    later = truth[:, context_length:]
    for name, row in scores.items():
        row["crps"] = float(np.nanmean(np.abs(truth - forecasts[name])[:, context_length:]))
    if spread is not None and "training_mean" in scores:
        gaussian, seen = (mean[None, None, None], spread[None, None, None]), ~np.isnan(later)
        scores["training_gaussian"] = {
            "coverage": float(intervals.covers(later, *gaussian)[seen].mean()),
            "crps": float(intervals.crps(later, *gaussian)[seen].mean()),
        }
    return scores


def imputation(whole: Sequences, frame: int, mean: np.ndarray) -> Scores:
    neighbours = whole.observations[:, [frame - 1, frame + 1]].mean(1, keepdims=True)
    forecasts = {"training_mean": mean, "mean_of_neighbours": neighbours}
    return _score(whole.observations[:, [frame]], forecasts, 0)


def _score(truth: np.ndarray, forecasts: dict[str, np.ndarray], context_length: int) -> Scores:
    """Leaves out a forecast that has unknown values."""
    counts = metrics.count_observed(truth)
    later = slice(context_length, None)
    scores = {}
    for name, forecast in forecasts.items():
        if np.isfinite(forecast).all():
            error = np.nansum(np.square(truth - forecast).reshape(*counts.shape, -1), -1, float)
            scores[name] = {
                "mse": metrics.pooled(error, counts),
                "mse_forecast": metrics.pooled(error[:, later], counts[:, later]),
            }
    return scores
