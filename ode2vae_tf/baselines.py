"""Forecasts that need no model, and published figures, to set beside a run's."""

import numpy as np

from ode2vae_tf import metrics
from ode2vae_tf.config import Config
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.presets import PUBLISHED


def trivial(data: Sequences, mean: np.ndarray, context_length: int) -> dict[str, dict[str, float]]:
    """Scores three trivial forecasts. `mean` is the training data's, or NaN if that is unknown."""
    truth = data.observations.astype(np.float32, copy=False)
    # Each value holds its latest observation in the context; the context itself is given.
    held = np.empty_like(truth)
    latest = np.nan_to_num(mean)
    for index in range(data.length):
        if index < context_length:
            latest = np.where(np.isnan(truth[:, index]), latest, truth[:, index])
        held[:, index] = latest
    forecasts = {"training_mean": mean, "last_context_frame": held, "zero": np.zeros_like(mean)}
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


def published(config: Config) -> dict[str, dict[str, float]]:
    """Returns the figures published for this run's task, if it is the published task."""
    usual = Config()
    protocol = ("context_length", "sequence_length", "resolution")
    if any(getattr(config, name) != getattr(usual, name) for name in protocol):
        return {}
    return PUBLISHED.get(config.dataset, {})
