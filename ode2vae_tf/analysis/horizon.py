"""Whether a model has learned the law of motion: its mean path over 100 frames."""

from pathlib import Path
from typing import Any

import numpy as np

from ode2vae_tf.analysis import landscape, latents
from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.simulators import simulated
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.plots import forecasts as plots
from vae_zoo.core.io.arrays import Arrays

LENGTH = 100
_SEQUENCES_AT_ONCE = 10
_NUM_SHOWN = 4


def follow(
    model: Forecaster, options: DataOptions, directory: Path | None, part: str = "test"
) -> dict[str, Any]:
    """Returns the "long" section of metrics.json, and draws its figures in `directory`."""
    stamps, motion, kinds = simulated.move(options.replace(sequence_length=LENGTH), part)
    times, context = np.tile(stamps, (len(kinds), 1)), model.config.context_length
    # The solver takes all the sequences at once. Their frames would fill the memory.
    predictor = model.predictor.allowing_nan()
    given = simulated.render(options, motion.positions[:, :context], kinds)
    belief = predictor.infer(given, times[:, :context])
    solved = predictor.latents(belief, times)
    paths = {name: value[0] for name, value in solved.items()}
    mean_image = model.network.scaler.mean.numpy()
    errors, plain_errors = np.empty((2, *times.shape))
    for start in range(0, len(kinds), _SEQUENCES_AT_ONCE):
        rows = slice(start, start + _SEQUENCES_AT_ONCE)
        truth = simulated.render(options, motion.positions[rows], kinds[rows])
        forecast = predictor.frames(belief, solved, times, rows)[0]
        errors[rows] = np.square(forecast - truth).mean((2, 3, 4))
        plain_errors[rows] = np.square(mean_image - truth).mean((2, 3, 4))
        if directory is not None and not start and np.isfinite(errors[:_NUM_SHOWN]).all():
            _draw(model, truth, paths | {"mean": forecast}, directory)
    baseline = float(plain_errors.mean())
    result: dict[str, Any] = {
        "valid_frames": valid_frames(errors, baseline),
        "mse_of_mean_image": baseline,
    }
    if not np.isfinite(errors).all():  # The solver gave up on some path.
        return result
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
