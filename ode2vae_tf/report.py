"""Evaluates a trained model, draws its figures and prints its table."""

import math
from pathlib import Path
from typing import Any

from rich.console import Console

from ode2vae_tf import baselines, plots
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.forecasting import Forecaster
from vae_zoo.core import display, files
from vae_zoo.core.errors import DivergenceError

_NUM_SHOWN = 4
_COLUMNS = {
    "mse": ("MSE", ".3g"),
    "psnr": ("PSNR", ".2f"),
    "nll": ("NLL/frame", ".2f"),
    "mse_forecast": ("MSE after context", ".3g"),
}


def score(model: Forecaster, data: Sequences, num_samples: int, seed: int) -> dict[str, Any]:
    """Returns a section of metrics.json: the model's figures, and the baselines'."""
    figures = model.evaluate(data, num_samples, seed)
    if not math.isfinite(figures["mse"]):
        raise DivergenceError(
            "Evaluation gave non-finite values: the latent path blows up on these sequences. "
            "The run's checkpoints are intact."
        )
    mean = model.network.scaler.mean.numpy()
    return figures | {"baselines": baselines.trivial(data, mean, model.config.context_length)}


def draw_figures(
    model: Forecaster, data: Sequences, figures: dict[str, Any], directory: Path
) -> None:
    files.make_directory(directory)
    spec, context = model.network.spec, model.config.context_length
    shown = data[:_NUM_SHOWN]
    forecast = model.forecast(
        shown.observations[:, :context], shown.times[:, :context], shown.times
    )
    if spec.is_image:
        plots.frames(directory / "forecast.png", shown, forecast, context, spec.peak)
        plots.animation(directory / "forecast.gif", shown, forecast, spec.peak)
    else:
        plots.curves(directory / "forecast.png", shown, forecast, context)
    plots.error_over_time(directory / "error_over_time.png", figures["over_time"], context)
    plots.latent_paths(directory / "latent_paths.png", forecast)


def print_table(
    console: Console, title: str, figures: dict[str, Any], published: dict[str, dict[str, float]]
) -> None:
    rows = {
        f"This run, {figures['num_samples']} samples": figures,
        "This run, mean path": {
            "mse": figures["mse_mean_path"],
            "mse_forecast": figures["mse_mean_path_forecast"],
        },
        **published,
        **{name.replace("_", " ").capitalize(): row for name, row in figures["baselines"].items()},
    }
    display.print_table(
        console,
        [title, *(label for label, _ in _COLUMNS.values())],
        (
            [
                name,
                *(
                    format(row[key], form) if key in row else ""
                    for key, (_, form) in _COLUMNS.items()
                ),
            ]
            for name, row in rows.items()
        ),
    )
    if published:
        console.print("Published rows are their authors' figures, on their own copies of the data.")
