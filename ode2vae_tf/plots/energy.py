"""The energy along mean paths, and the potential that they move in."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from vae_zoo.core.io import figures


def over_time(path: Path, energy: np.ndarray, velocity: np.ndarray) -> None:
    """Shows each sequence's total energy beside |v|^2 / 2. V's zero is arbitrary."""
    kinetic = np.square(velocity).sum(-1) / 2
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    ax = figure.subplots()
    for index, (total, own) in enumerate(zip(energy, kinetic, strict=True)):
        colour, shown = f"C{index}", index == 0
        ax.plot(total - total[0] + own.max(), color=colour, label="total" * shown)
        ax.plot(own, color=colour, linewidth=0.6, alpha=0.6, label="speed squared / 2" * shown)
    ax.set(xlabel="frame", ylabel="latent energy", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=2)
    figures.save(figure, path)


def potential(path: Path, slices: Sequence[Any], position: np.ndarray, top: float) -> None:
    """Draws `analysis.landscape.slices` up to the height `top`, with the paths that they serve."""
    figure = Figure(figsize=(3 * len(slices) + 1, 3.2), layout="constrained")
    axes = figure.subplots(1, len(slices), squeeze=False, sharey=True)[0]
    for ax, (grid, values), places in zip(axes, slices, position, strict=True):
        if len(grid) == 1:
            ax.plot(grid[0], values)
            ax.axvspan(places.min(), places.max(), color="0.9")
            ax.set_xlabel("unit 0; the path spans the grey")
            continue
        levels = np.linspace(0, top, 21)
        filled = ax.contourf(grid[1], grid[0], values, levels, extend="max")
        ax.plot(places[:, 1], places[:, 0], "w.-", linewidth=0.6, markersize=2)
        ax.set(xlabel="unit 1", ylim=grid[0][[-1, 0]])
    axes[0].set_ylabel("potential" if len(grid) == 1 else "unit 0")
    if len(grid) > 1:
        figure.colorbar(filled, label="potential", format="%.2g")
    figures.save(figure, path)
