"""Forecasts beside the truth, their error over time, and their latent paths."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import imageio.v3 as iio
import numpy as np
from matplotlib.figure import Figure

from ode2vae_tf.data import zones
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.spec import is_image
from ode2vae_tf.data.times import as_dates
from vae_zoo.core.io import figures, files

if TYPE_CHECKING:
    from ode2vae_tf.inference.results import Forecast

# Times, then the mean, lower and upper values, as in a `Prediction`.
Bands = tuple[np.ndarray, ...]

_NUM_SHOWN = 4
_MAX_COLUMNS = 16
_MAX_FEATURES = 8
_MIN_HISTORY = 60
_MAX_LATENTS = 6
_GIF_SIDE = 128
_STRIP_WIDTH, _LEAST_WIDTH, _LEAST_HEIGHT = 12.8, 0.75, 0.3  # Inches.


def overview(path: Path | None, data: Sequences, prediction: Bands) -> Figure:
    """Shows the first few sequences, as frames or as a fan chart."""
    shown = tuple(part[:_NUM_SHOWN] for part in prediction)
    if not is_image(data.event_shape):
        return fan_chart(path, data[:_NUM_SHOWN], shown)
    peak = max(1.0, np.nanmax(shown[1]) - min(0.0, np.nanmin(shown[1])))
    return frames(path, {"forecast": shown[1]}, 0, peak)


def frames(
    path: Path | None,
    rows: dict[str, np.ndarray],
    context: int,
    peak: float,
    titles: Sequence[str] = (),
    num_columns: int = _MAX_COLUMNS,
) -> Figure:
    """Shows a labelled strip of each of `rows`, `[sequence, time, *image]`, for each sequence."""
    clips = _as_rgb(rows, peak)
    _, count, length = clips.shape[:3]
    # Each tile leaves room for its labels, so wide frames get fewer columns.
    aspect = float(np.clip(clips.shape[3] / clips.shape[4], 2 * _LEAST_HEIGHT / _STRIP_WIDTH, 8))
    num_columns = max(2, min(num_columns, int(_STRIP_WIDTH * aspect / _LEAST_HEIGHT)))
    columns = np.unique(np.linspace(0, length - 1, num_columns).round().astype(int))
    width = max(_LEAST_WIDTH, _STRIP_WIDTH / num_columns / max(1, aspect / 2))
    size = (width * len(columns), width * aspect * count * (len(rows) + 0.12))
    figure = Figure(figsize=size)
    # One picture for each sequence: axes for each frame would take seconds to draw.
    grid = figure.add_gridspec(count, hspace=0.12 / len(rows), left=0, right=1, bottom=0, top=1)
    edges = (-0.5, len(columns) - 0.5, len(rows) - 0.5, -0.5)
    for sequence in range(count):
        ax = figure.add_subplot(grid[sequence])
        tiles = np.vstack([np.hstack(strip) for strip in clips[:, sequence][:, columns]])
        ax.imshow(tiles, extent=edges, aspect=aspect, interpolation="nearest")
        ax.vlines(np.arange(len(columns) - 1) + 0.5, *edges[2:], colors="white")
        ax.hlines(np.arange(len(rows) - 1) + 0.5, *edges[:2], colors="white")
        ax.set_yticks(range(len(rows)), list(rows))
        ax.set_xticks([])
        ax.tick_params(length=0, labelsize=9, labeltop=True, labelbottom=False)
    names = titles or [
        f"{index} (given)" if index < context else str(index) for index in range(length)
    ]
    figure.axes[0].set_xticks(range(len(columns)), [names[column] for column in columns])
    if path:
        figures.save(figure, path, bbox_inches="tight")
    return figure


def animation(
    path: Path, rows: dict[str, np.ndarray], peak: float, milliseconds: int = 200
) -> None:
    """Writes a GIF with a row for each of `rows` and a column for each sequence."""
    clips = _as_rgb(rows, peak)
    if next(iter(rows.values())).shape[-1] != 3:
        clips = clips[..., 0]  # Grey levels need no search for a palette.
    zoom = max(1, _GIF_SIDE // max(clips.shape[3:5]))
    clips = clips.repeat(zoom, 3).repeat(zoom, 4)
    _, count, length, height, width, *colour = clips.shape
    borders = [(0, 0)] * 3 + [(1, 1)] * 2 + [(0, 0)] * len(colour)
    clips = np.moveaxis(np.pad(clips, borders, constant_values=128), (2, 0, 3), (0, 1, 2))
    tiled = clips.reshape(length, len(rows) * (height + 2), count * (width + 2), *colour)
    with files.replacing(path) as file:
        iio.imwrite(file, tiled, extension=".gif", duration=milliseconds, loop=0)


def curves(path: Path, truth: Sequences, forecast: "Forecast", context: int) -> None:
    """Shows the forecast of each sequence from its first frames."""
    prediction = forecast.times, forecast.mean, forecast.lower, forecast.upper
    fan_chart(path, truth, prediction, truth.times[:, context - 1])


def fan_chart(
    path: Path | None,
    data: Sequences,
    prediction: Bands,
    context_ends: np.ndarray | None = None,
    whole: bool = False,
) -> Figure:
    """Shows the features that vary most: a row for each feature, a column for each sequence."""
    observed, mean, lower, upper = (
        values.reshape(*values.shape[:2], -1) for values in (data.observations, *prediction[1:])
    )
    features = np.sort(np.argsort(-np.nanstd(mean, (0, 1)))[:_MAX_FEATURES])
    size = (max(8, 3.6 * len(data)), 1.6 * len(features) + 1)
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(len(features), len(data), squeeze=False, sharex="col", sharey="row")

    def clock(times: np.ndarray) -> np.ndarray:
        labels = data.labels
        return as_dates(zones.to_local(times, labels.time_zone)) if labels.dates else times

    for (row, column), ax in np.ndenumerate(axes):
        order = np.argsort(prediction[0][column])
        times, pick = clock(prediction[0][column, order]), np.s_[column, order, features[row]]
        # A long history would squeeze the forecast into a corner.
        end = data.lengths[column]
        recent = slice(0 if whole else max(0, end - max(_MIN_HISTORY, 2 * len(order))), end)
        ax.fill_between(times, lower[pick], upper[pick], alpha=0.25, label="90% interval")
        ax.plot(times, mean[pick], label="forecast")
        history = clock(data.times[column, recent]), observed[column, recent, features[row]]
        ax.plot(*history, "k.", markersize=3 if len(history[0]) < 500 else 0.8, label="data")
        if context_ends is not None:
            ax.axvline(
                clock(context_ends)[column], color="grey", linestyle=":", label="forecast begins"
            )
        ax.set_ylabel(data.feature_names[features[row]] if column == 0 else "", parse_math=False)
        ax.set_title(
            data.name_of(column) if row == 0 and data.labels.sequence_column else "",
            parse_math=False,
        )
        ax.tick_params("x", labelrotation=30 if data.labels.dates else 0)
    figure.supxlabel(data.labels.time_column or "time", parse_math=False)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    if path:
        figures.save(figure, path)
    return figure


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
    figures.save(figure, path)


def latent_paths(path: Path, forecast: "Forecast") -> None:
    """Shows the latent units that move most, with a line for each sequence."""
    units = np.sort(np.argsort(-forecast.position.std(1).mean(0))[:_MAX_LATENTS])
    elapsed = forecast.times - forecast.times[:, :1]
    names = ("position", "velocity", "acceleration")
    figure = Figure(figsize=(2.3 * len(units) + 1, 5.5), layout="constrained")
    axes = figure.subplots(len(names), len(units), squeeze=False, sharex=True, sharey="row")
    for (row, column), ax in np.ndenumerate(axes):
        ax.plot(elapsed.T, getattr(forecast, names[row])[..., units[column]].T)
        ax.set_title(f"coordinate {units[column]}" if row == 0 else "")
        ax.set_ylabel(names[row] if column == 0 else "")
    figure.supxlabel("time since the first frame")
    figures.save(figure, path)


def _as_rgb(rows: dict[str, np.ndarray], peak: float) -> np.ndarray:
    """Stacks the rows as uint8 RGB, all on the scale of the first."""
    values = np.nan_to_num(np.stack(list(rows.values()), dtype=np.float32))
    floor = max(min(0.0, values[0].min()), values[0].max() - peak)
    levels = np.asarray(255 * np.clip((values - floor) / peak, 0, 1)).round().astype(np.uint8)
    return levels if levels.shape[-1] == 3 else levels[..., :1].repeat(3, -1)
