"""Sets the width of a filtered model's intervals from its forecasts of the latest known rows."""

import itertools
from collections.abc import Sequence

import numpy as np

from ode2vae_tf.data import angles
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.inference import trials as trial_runs
from ode2vae_tf.inference.predictor import Predictor
from ode2vae_tf.models.filtered import FilteredODE2VAE

_FROM = 0.7
_NUM_SAMPLES = 24
# Shares of a feature's root mean square error: at once, and added by the furthest lead.
_FLOORS = np.geomspace(0.02, 1.1, 20)
_GROWTHS = (0.0, *np.geomspace(0.1, 3, 10))
_TEMPERINGS = (1.0, 0.6, 0.35)
_POWERS = (0.5, 1.0, 1.5)
# The law has seen most of these rows, and errs more on new ones.
_OPTIMISM = 1.15
_MAX_VALUES = 2**17


def calibrate(model: FilteredODE2VAE, predictor: Predictor, known: Sequence[Timeline]) -> None:
    """Maximises each feature's Gaussian likelihood, given the spread of the sampled paths."""
    judges = [one for one in known if one.validation_from < one.size] or known
    trials = trial_runs.plan([one.tested_from(_FROM) for one in judges], model)
    if not trials:
        model.decoder.floor.assign(np.ones(model.decoder.floor.shape))
        return
    parts = []
    results = trial_runs.forecasts(predictor, trials, _NUM_SAMPLES, model.config.seed)
    for trial, (path, draws) in zip(trials, results, strict=True):
        errors = angles.wrapped(path["mean"] - trial.truth, model.spec.turns)
        scaled = (part / model.scaler.scale.numpy() for part in (errors, draws["mean"].std(0)))
        parts.append([*(part.reshape(len(errors), -1) for part in scaled), trial.leads[:, None]])
    errors, spreads, leads = (np.concatenate(part) for part in zip(*parts, strict=True))
    kept = slice(None, None, 1 + min(errors.size // _MAX_VALUES, len(errors) // 16))
    errors, spreads, leads = errors[kept], spreads[kept], leads[kept] / model.spec.frame_gap
    seen, squares = ~np.isnan(errors), np.nan_to_num(errors) ** 2
    size = np.sqrt(np.where(seen.any(0), squares.sum(0) / np.maximum(1, seen.sum(0)), 1)) + 1e-6

    def cost(tempering: float, floor: float, growth: float, power: float) -> np.ndarray:
        variance = (tempering * spreads) ** 2 + size**2 * (
            floor**2 + (growth * (leads / leads.max()) ** power) ** 2
        )
        return np.asarray((seen * (squares / variance + np.log(variance))).sum(0))

    grid = np.array(list(itertools.product(_FLOORS, _GROWTHS, _POWERS)))
    costs = np.array([[cost(tempering, *point) for point in grid] for tempering in _TEMPERINGS])
    best = costs.min(1).sum(1).argmin()
    floor, growth, power = grid[costs[best].argmin(0)].T
    model.decoder.tempering.assign(_TEMPERINGS[best])
    model.decoder.floor.assign(size * floor)
    model.decoder.growth.assign(_OPTIMISM * size * growth / leads.max() ** power)
    model.decoder.power.assign(power)
