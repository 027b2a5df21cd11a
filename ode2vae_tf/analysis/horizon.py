"""Whether a model has learned the law of motion: its mean path over 100 frames."""

from pathlib import Path
from typing import Any

import numpy as np

from ode2vae_tf.analysis import landscape, latents
from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.simulators import simulated
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.plots import forecasts as plots
from vae_zoo.core.errors import DivergenceError
from vae_zoo.core.io.arrays import Arrays

LENGTH = 100
_SEQUENCES_AT_ONCE = 125
_NUM_SHOWN = 4


def follow(
    model: Forecaster, options: DataOptions, directory: Path | None, part: str = "test"
) -> dict[str, Any]:
    """Returns the "long" section of metrics.json, and draws its figures in `directory`."""
    data, motion, _ = simulated.simulate(options.replace(sequence_length=LENGTH), part)
    truth, context = data.observations, model.config.context_length
    errors = np.full(truth.shape[:2], np.inf)
    parts: list[Arrays] = []
    for start in range(0, len(data), _SEQUENCES_AT_ONCE):
        rows = slice(start, start + _SEQUENCES_AT_ONCE)
        times = data.times[rows]
        belief = model.predictor.infer(truth[rows, :context], times[:, :context])
        try:
            path = model.predictor.mean_path(belief, times)
        except DivergenceError:  # These sequences count as lost from the start.
            continue
        errors[rows] = [
            np.square(found - true).mean((1, 2, 3))
            for found, true in zip(path["mean"], truth[rows], strict=True)
        ]
        if directory is not None and not parts:
            _draw(model, truth[rows], path, directory)
        parts.append({name: value for name, value in path.items() if name != "mean"})
    mean_image = model.network.scaler.mean.numpy()
    baseline = float(np.mean([np.square(frames - mean_image).mean() for frames in truth]))
    result: dict[str, Any] = {
        "valid_frames": valid_frames(errors, baseline),
        "mse_of_mean_image": baseline,
    }
    if np.isinf(errors).any():
        return result
    paths = {name: np.concatenate([one[name] for one in parts]) for name in parts[0]}
    constant = simulated.SIMULATORS[options.dataset].constant
    if constant and "static" in paths:
        result["static_r2"] = latents.r_squared(paths["static"][:, None], constant(motion)[:, None])
    return result | _summary(errors, paths)


def valid_frames(errors: np.ndarray, baseline: float) -> float:
    """Returns the median number of frames before `[sequence, time]` passes half of `baseline`."""
    return float(np.median(np.cumprod(errors <= baseline / 2, 1).sum(1)))


def _summary(errors: np.ndarray, paths: Arrays) -> dict[str, Any]:
    speed = np.linalg.norm(paths["velocity"], axis=-1).clip(1e-12)
    result = {
        "mse_first_30": float(errors[:, :30].mean()),
        "mse_last_50": float(errors[:, 50:].mean()),
        "mse_over_time": errors.mean(0).tolist(),
        "speed_change": float(np.median(np.abs(speed[:, -1] / speed[:, 0] - 1))),
    }
    if "energy" in paths:
        # V has no natural zero, so the unit is the kinetic energy.
        change = np.abs(paths["energy"][:, -1] - paths["energy"][:, 0])
        result["energy_change"] = float(np.median(change / (np.square(speed).max(1) / 2)))
    return result


def _draw(model: Forecaster, truth: np.ndarray, path: Arrays, directory: Path) -> None:
    rows = {"truth": truth[:_NUM_SHOWN], "forecast": path["mean"][:_NUM_SHOWN]}
    peak = model.network.spec.peak
    plots.animation(directory / "long_forecast.gif", rows, peak, milliseconds=60)
    plots.frames(directory / "long_forecast.png", rows, model.config.context_length, peak)
    if "energy" in path:
        landscape.draw_figures(model.network, path, directory)
