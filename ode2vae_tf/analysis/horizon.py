"""Whether a model has learned the law of motion: its mean path over 100 frames."""

from pathlib import Path
from typing import Any

import numpy as np

from ode2vae_tf.analysis import landscape, latents
from ode2vae_tf.analysis.replay import Replay, frame_mse
from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.simulators import simulated
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.plots import forecasts as plots
from vae_zoo.core.io.arrays import Arrays

LENGTH = 100
_NUM_SHOWN = 4


def follow(
    model: Forecaster, options: DataOptions, directory: Path | None, part: str = "test"
) -> dict[str, Any]:
    """Returns the "long" section of metrics.json, and draws its figures in `directory`."""
    replay = Replay(model.predictor.allowing_nan(), options.replace(sequence_length=LENGTH), part)
    solved, mean_image = replay.mean_paths(), model.network.scaler.mean.numpy()
    paths = {name: value[0] for name, value in solved.items()}
    errors, plain_errors = np.empty((2, *replay.times.shape))
    for rows in replay.batches(LENGTH):
        truth = replay.truth(rows)
        errors[rows] = frame_mse(replay.forecast(solved, rows)[0], truth)
        plain_errors[rows] = frame_mse(mean_image, truth)
    shown = slice(_NUM_SHOWN)
    if directory is not None and np.isfinite(errors[shown]).all():
        forecast = replay.forecast(solved, shown)[0]
        _draw(model, replay.truth(shown), paths | {"mean": forecast}, directory)
    baseline = float(plain_errors.mean())
    result: dict[str, Any] = {
        "valid_frames": valid_frames(errors, baseline),
        "mse_of_mean_image": baseline,
    }
    if not np.isfinite(errors).all():  # The solver gave up on some path.
        return result
    constant = simulated.SIMULATORS[options.dataset].constant
    if constant and "static" in paths:
        result["static_r2"] = latents.r_squared(
            paths["static"][:, None], constant(replay.motion)[:, None]
        )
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
    rows = {"truth": truth, "forecast": path["mean"]}
    peak = model.network.spec.peak
    plots.animation(directory / "long_forecast.gif", rows, peak, milliseconds=60)
    plots.frames(directory / "long_forecast.png", rows, model.config.context_length, peak)
    if "energy" in path:
        landscape.draw_figures(model.network, path, directory)
