"""Grids of examples, and the comparison's plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from vae_zoo.core.io import figures
from vae_zoo.core.nn import scaling
from vae_zoo.data import pose
from vae_zoo.data.spec import DataSpec

_MARKERS = "osD^vP*X"


def grid(
    path: Path, rows: Sequence[tuple[str, np.ndarray]], spec: DataSpec, skeletons: bool
) -> None:
    """Draws labelled rows `[column, *event]`, all on one scale: images, skeletons or curves."""
    values = np.concatenate([row for _, row in rows])
    low, high = (0, spec.peak) if spec.likelihood == "bernoulli" else scaling.value_range(values)
    span = high - low or 1.0
    columns = max(len(row) for _, row in rows)
    aspect = np.clip(spec.event_shape[0] / spec.event_shape[1], 0.5, 2) if spec.is_image else 1.3
    figure = Figure(figsize=(0.9 * columns, 0.9 * aspect * len(rows)))
    cells = figure.add_gridspec(
        len(rows), columns, left=0, bottom=0, right=1, top=1, wspace=0.04, hspace=0.04
    )
    for index, (label, row) in enumerate(rows):
        for column, example in enumerate(row):
            ax = figure.add_subplot(cells[index, column], xticks=[], yticks=[])
            ax.set_ylabel(label if column == 0 else "", parse_math=False)
            if skeletons:
                _skeleton(ax, example.reshape(pose.NUM_JOINTS, 3))
            elif spec.is_image:
                image = np.clip((example.reshape(spec.image_shape) - low) / span, 0, 1)
                shown = image if image.shape[-1] == 3 else image[..., 0]
                ax.imshow(shown, cmap="gray", vmin=0, vmax=1)
            else:
                ax.plot(example.ravel(), ".-", markersize=3, linewidth=0.8)
                ax.set_ylim(low - 0.05 * span, high + 0.05 * span)
    figures.save(figure, path, bbox_inches="tight")


def codes(path: Path, found: Mapping[str, np.ndarray], labels: np.ndarray) -> None:
    """Draws each kind of code along its first two principal axes, by class."""
    figure, names = Figure(figsize=(10, 4.5), layout="constrained"), np.unique(labels)[:20]
    for ax, (title, values) in zip(figure.subplots(1, len(found)), found.items(), strict=True):
        centred = np.pad(values - values.mean(0), [(0, 0), (0, 1)])
        points = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
        marks = [
            ax.scatter(*points[labels == name].T, s=6, marker=_MARKERS[index // 10])
            for index, name in enumerate(names)
        ]
        ax.set_title(title)
    legend = figure.legend(marks, names.tolist(), loc="outside right center", markerscale=2)
    for text in legend.get_texts():
        text.set_parse_math(False)
    figures.save(figure, path)


def _skeleton(ax: Axes, joints: np.ndarray) -> None:
    """Shows the front view, centred on the hips."""
    points = joints[:, :2] - joints[0, :2]
    ax.add_collection(LineCollection(list(points[np.array(pose.BONES)]), linewidths=1.2))
    ax.plot(*points.T, "k.", markersize=2)
    ax.set(xlim=(-0.9, 0.9), ylim=(-1.15, 1.2))


def bound_against_time(path: Path, rows: Sequence[Mapping[str, Any]], title: str) -> None:
    """Each row of the comparison is a point, with a bar over its seeds."""
    phases = ("encode", "decode", "update")
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    axes = figure.subplots(1, len(phases), sharey=True)
    for ax, phase in zip(axes, phases, strict=True):
        for index, row in enumerate(rows):
            time, colour = row[f"{phase}_ms"], f"C{index}"
            ax.vlines(time, row["lowest_bound"], row["highest_bound"], colour, linewidth=1)
            marker = _MARKERS[index % len(_MARKERS)]
            ax.plot(time, row["bound"], marker, color=colour, label=row["model"])
        ax.set_xlabel(f"milliseconds to {phase} a batch")
        ax.set_xlim(left=0)
        ax.grid(alpha=0.3)
    axes[0].set_ylabel("test bound, nats")
    figure.suptitle(title, parse_math=False)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    figures.save(figure, path)
