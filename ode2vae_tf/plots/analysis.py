"""The figures of the latent analysis."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ode2vae_tf.data.sequences import Sequences
from vae_zoo.core.io import figures


def norms_above_frames(
    path: Path,
    truth: Sequences,
    predicted: np.ndarray,
    norms: dict[str, np.ndarray],
    events: np.ndarray,
    event_name: str,
) -> None:
    """For each sequence: the two norms with their spread over samples, then its frames."""
    index = np.arange(truth.length)
    figure = Figure(figsize=(5.6 * len(truth), 4.2), layout="constrained")
    axes = figure.subplots(3, len(truth), squeeze=False, sharex=True, sharey="row")
    for column, (*curves, strip) in enumerate(axes.T):
        for ax, name in zip(curves, ("speed", "acceleration"), strict=True):
            mean, spread = norms[name][column], norms[f"{name}_uncertainty"][column]
            ax.plot(index, mean, ".-", label="mean over samples")
            ax.fill_between(index, mean - spread, mean + spread, alpha=0.25, label="1 sd")
            ax.vlines(
                index[events[column]],
                0,
                1,
                colors="C3",
                linestyles="--",
                label=event_name,
                transform=ax.get_xaxis_transform(),
            )
            ax.set_ylabel(name if column == 0 else "")
        rows = [
            np.concatenate(frames[column, ..., 0], 1) for frames in (truth.observations, predicted)
        ]
        extent = (-0.5, truth.length - 0.5, -0.5, 1.5)
        strip.imshow(np.vstack(rows), "gray", vmin=0, vmax=1, extent=extent, aspect="auto")
        strip.vlines(index[1:] - 0.5, -0.5, 1.5, colors="grey", linewidth=0.6)
        strip.axhline(0.5, color="grey", linewidth=0.6)
        strip.set_yticks([1, 0], ["truth", "forecast"])
        strip.set_xlabel("frame")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figures.save(figure, path)


def events_against_others(
    path: Path, norms: dict[str, np.ndarray], events: np.ndarray, event_name: str
) -> None:
    figure = Figure(figsize=(2.8 * len(norms), 3), layout="constrained")
    for ax, (name, values) in zip(figure.subplots(1, len(norms)), norms.items(), strict=True):
        groups = [values[events], values[~events]]
        ax.boxplot(groups, tick_labels=[event_name, "elsewhere"], showfliers=False, widths=0.5)
        ax.set_title(name.replace("_", " "), fontsize=10)
    figures.save(figure, path)


def extrapolation(path: Path, curves: dict[str, Any], trained_length: int) -> None:
    """Draws the "over_time" section of each named run."""
    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    ax = figure.subplots()
    ax.axvspan(-0.5, trained_length - 0.5, color="0.92", label="training horizon")
    for name, over_time in curves.items():
        ax.semilogy(over_time["mse"], ".-", label=name)
    ax.set(xlabel="frame", ylabel="MSE")
    figure.legend(loc="outside right upper")
    figures.save(figure, path)
