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
    scored: np.ndarray | None = None,
) -> Scores:
    """Scores trivial forecasts. `mean` is the training data's, or NaN if that is unknown.

    Args:
        crps: Add each one's CRPS, which for a single value is its absolute error.
        spread: The training data's. With it, its Gaussian is a baseline that has intervals.
        scored: Which features count, if not all.
    """
    truth = data.frames.astype(np.result_type(data.frames, np.float32), copy=False)
    if scored is not None and not scored.all():
        truth = np.where(scored, truth, np.nan)
    places = data.places
    # Each value holds its latest observation in the context; the context itself is given.
    held = np.empty_like(truth)
    latest = np.full((len(data), *data.event_shape), np.nan_to_num(mean), truth.dtype)
    for index in range(context_length):
        here, rows = places == index, data.sizes > index
        held[here] = latest[rows] = np.where(np.isnan(truth[here]), latest[rows], truth[here])
    later = places >= context_length
    held[later] = latest[data.rows[later]]
    forecasts = {"training_mean": mean}
    if train is not None and train.length == data.length and not train.is_ragged:
        at_each_frame = train.observations.mean(0, np.float64)
        forecasts["mean_at_each_frame"] = at_each_frame.astype(truth.dtype)[places]
    forecasts |= {"last_context_frame": held, "zero": np.zeros_like(mean)}
    scores = _score(truth, forecasts, later)
    if not crps:
        return scores
    for name, row in scores.items():
        row["crps"] = float(np.nanmean(np.abs(truth - forecasts[name])[later]))
    if spread is not None and "training_mean" in scores:
        gaussian, seen = (mean[None, None], spread[None, None]), ~np.isnan(truth[later])
        scores["training_gaussian"] = {
            "coverage": float(intervals.covers(truth[later], *gaussian)[seen].mean()),
            "crps": float(intervals.crps(truth[later], *gaussian)[seen].mean()),
        }
    return scores


def imputation(whole: Sequences, frame: int, mean: np.ndarray) -> Scores:
    neighbours = whole.observations[:, [frame - 1, frame + 1]].mean(1)
    forecasts = {"training_mean": mean, "mean_of_neighbours": neighbours}
    return _score(whole.observations[:, frame], forecasts, np.ones(len(whole), bool))


def _score(truth: np.ndarray, forecasts: dict[str, np.ndarray], later: np.ndarray) -> Scores:
    """Scores `[frame, *event]`. Leaves out a forecast that has unknown values."""
    counts = metrics.count_observed(truth[None])[0]
    scores = {}
    for name, forecast in forecasts.items():
        if np.isfinite(forecast).all():
            squares = (truth - forecast).reshape(len(truth), -1)
            squares *= squares
            error = squares.sum(-1, float, where=~np.isnan(squares))
            scores[name] = {
                "mse": metrics.pooled(error, counts),
                "mse_forecast": metrics.pooled(error[later], counts[later]),
            }
    return scores
