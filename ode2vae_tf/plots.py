"""The figures of a run. They are drawn without pyplot, so they need no display."""

from pathlib import Path
from typing import Any

import imageio.v3 as iio
import numpy as np
from matplotlib.figure import Figure

from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.forecasting import Forecast

_MAX_COLUMNS = 16
_MAX_FEATURES = 8
_MAX_LATENTS = 6
_GIF_SIDE = 128
_GIF_FRAME_MILLISECONDS = 200


def frames(path: Path, truth: Sequences, forecast: Forecast, context: int, peak: float) -> None:
    """Shows each sequence's true frames above its predicted ones."""
    columns = np.unique(np.linspace(0, truth.length - 1, _MAX_COLUMNS).round().astype(int))
    figure = Figure(figsize=(0.8 * len(columns) + 0.6, 1.7 * len(truth)), layout="constrained")
    for row, panel in enumerate(figure.subfigures(len(truth), 1, squeeze=False)[:, 0]):
        axes = panel.subplots(2, len(columns), squeeze=False)
        for line, (label, images) in zip(axes, _both(truth, forecast, peak).items(), strict=True):
            line[0].set_ylabel(label, fontsize=9)
            for ax, column in zip(line, columns, strict=True):
                ax.imshow(images[row, column])
                ax.set(xticks=[], yticks=[])
        if row == 0:
            for ax, column in zip(axes[0], columns, strict=True):
                ax.set_title(f"{column} (given)" if column < context else str(column), fontsize=9)
    figure.savefig(path, dpi=110)


def animation(path: Path, truth: Sequences, forecast: Forecast, peak: float) -> None:
    """Writes a GIF with the truth in its top row and the forecast below."""
    clips = np.stack(list(_both(truth, forecast, peak).values()))
    zoom = max(1, _GIF_SIDE // max(truth.event_shape[:2]))
    clips = clips.repeat(zoom, 3).repeat(zoom, 4)
    clips = np.pad(clips, [(0, 0)] * 3 + [(1, 1)] * 2 + [(0, 0)], constant_values=128)
    rows, columns, length, height, width, _ = clips.shape
    tiled = clips.transpose(2, 0, 3, 1, 4, 5).reshape(length, rows * height, columns * width, 3)
    iio.imwrite(path, tiled, duration=_GIF_FRAME_MILLISECONDS, loop=0)


def curves(path: Path, truth: Sequences, forecast: Forecast, context: int) -> None:
    """Shows the features that vary most: a row for each feature, a column for each sequence."""
    observed, mean, lower, upper = (
        values.reshape(len(truth), truth.length, -1)
        for values in (truth.observations, forecast.mean, forecast.lower, forecast.upper)
    )
    features = np.sort(np.argsort(-mean.std((0, 1)))[:_MAX_FEATURES])
    figure = Figure(figsize=(3.6 * len(truth), 1.4 * len(features) + 1), layout="constrained")
    axes = figure.subplots(len(features), len(truth), squeeze=False, sharex="col", sharey="row")
    for (row, column), ax in np.ndenumerate(axes):
        times, pick = truth.times[column], np.s_[column, :, features[row]]
        ax.fill_between(times, lower[pick], upper[pick], alpha=0.25, label="90% interval")
        ax.plot(times, mean[pick], label="forecast")
        ax.plot(times, observed[pick], "k.", markersize=2, label="truth")
        ax.axvline(times[context - 1], color="grey", linestyle=":", label="end of context")
        ax.set_ylabel(f"feature {features[row]}" if column == 0 else "")
    figure.supxlabel("time")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(path, dpi=110)


def error_over_time(path: Path, over_time: dict[str, Any], context: int) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for ax, name in zip(figure.subplots(1, 2), ("mse", "psnr"), strict=True):
        mean, spread = (np.array(over_time[key], float) for key in (name, f"{name}_std"))
        index = np.arange(len(mean))
        ax.axvspan(-0.5, context - 0.5, color="0.92", label="context")
        ax.fill_between(
            index, np.maximum(mean - spread, 0), mean + spread, alpha=0.25, label="1 sd"
        )
        ax.plot(index, mean, label="mean")
        ax.set(xlabel="frame", ylabel=name.upper())
    figure.axes[0].legend()
    figure.savefig(path, dpi=110)


def latent_paths(path: Path, forecast: Forecast) -> None:
    """Shows the latent units that move most, with a line for each sequence."""
    units = np.sort(np.argsort(-forecast.position.std(1).mean(0))[:_MAX_LATENTS])
    elapsed = forecast.times - forecast.times[:, :1]
    names = ("position", "velocity", "acceleration")
    figure = Figure(figsize=(2.3 * len(units) + 1, 5.5), layout="constrained")
    axes = figure.subplots(len(names), len(units), squeeze=False, sharex=True, sharey="row")
    for (row, column), ax in np.ndenumerate(axes):
        ax.plot(elapsed.T, getattr(forecast, names[row])[..., units[column]].T)
        ax.set_title(f"unit {units[column]}" if row == 0 else "")
        ax.set_ylabel(names[row] if column == 0 else "")
    figure.supxlabel("time since the first frame")
    figure.savefig(path, dpi=110)


def _both(truth: Sequences, forecast: Forecast, peak: float) -> dict[str, np.ndarray]:
    """Returns the truth and the forecast as uint8 RGB, on one scale."""
    observed = np.nan_to_num(truth.observations.astype(np.float32), nan=0.0)
    floor = max(min(0.0, observed.min()), observed.max() - peak)

    def as_rgb(values: np.ndarray) -> np.ndarray:
        if values.shape[-1] != 3:
            values = values[..., :1].repeat(3, -1)
        return np.asarray(255 * np.clip((values - floor) / peak, 0, 1)).round().astype(np.uint8)

    return {"truth": as_rgb(observed), "forecast": as_rgb(forecast.mean)}
