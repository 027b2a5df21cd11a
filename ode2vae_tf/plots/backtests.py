"""A backtest's forecasts and its error against the time ahead, and a recording's phase portrait."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from matplotlib.figure import Figure

from vae_zoo.core.io import figures

_MARGIN = 0.15


def error_by_lead(
    path: Path, backtest: Mapping[str, Any], labels: Mapping[str, str], unit: str
) -> None:
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    ax = figure.subplots()
    for name, errors in backtest["errors"].items():
        style: dict[str, Any] = {"color": "k", "linewidth": 2.2} if name == "model" else {}
        ax.plot(backtest["leads"], np.maximum(errors, 1e-12), ".-", label=labels[name], **style)
    title = f"Forecasts from {backtest['num_starts']} starts in the test part"
    ax.set(xlabel="time ahead", ylabel=f"mean squared error{unit}", title=title)
    ax.set(xscale="log", yscale="log")
    figure.legend(loc="outside right center")
    figures.save(figure, path)


def phase_portrait(
    path: Path, positions: np.ndarray, velocities: np.ndarray, num_given: int, names: Sequence[str]
) -> None:
    """Draws `[time, value]`, of which the first `num_given` rows lie within the recording."""
    figure = Figure(figsize=(3.8 * len(names) + 0.4, 4), layout="constrained")
    axes = figure.subplots(1, len(names), squeeze=False)[0]
    for ax, name, position, velocity in zip(axes, names, positions.T, velocities.T, strict=True):
        ax.plot(position[:num_given], velocity[:num_given], "0.6", linewidth=0.7, label="recording")
        ax.plot(position[num_given:], velocity[num_given:], "C0", linewidth=1.1, label="forecast")
        ax.set_xlabel(name, parse_math=False)
        ax.set_ylabel(f"velocity of {name}", parse_math=False)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figures.save(figure, path)


def moving_part(clips: np.ndarray) -> tuple[Any, ...]:
    """Returns the index of the box in which `[sequence, time, *image]` changes, with a margin."""
    change = scipy.ndimage.uniform_filter(np.nan_to_num(clips.std(1)).mean((0, -1)), 3)
    moving, sides = change >= np.median(change) + 0.25 * (change.max() - np.median(change)), []
    for axis, size in enumerate(change.shape):
        low, high = np.flatnonzero(moving.any(1 - axis))[[0, -1]]
        margin = max(3, round(_MARGIN * (high - low)))
        sides.append(slice(max(0, low - margin), min(size, high + 1 + margin)))
    return ..., *sides, slice(None)
