"""A driven model's free run: its controls, the truth, the forecast and its error."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ode2vae_tf.data.spec import DataSpec
from vae_zoo.core.io import figures

_MOST_SHOWN = 3
_CLOSE_UP = 250


def draw(path: Path, run: Any, spec: DataSpec) -> None:
    """Shows its end close up too, if it is long."""
    line, count = run.timeline, len(run.mean)
    times, controls = line.times[-count:], line.controls[-count:, :_MOST_SHOWN]
    times = times - line.times[0] * spec.labels.dates
    truth, mean, lower, upper = (
        part.reshape(count, -1)[:, :_MOST_SHOWN] for part in (line.frames[-count:], *run[1:4])
    )
    spans = [slice(None), *[slice(-_CLOSE_UP, None)] * (count > 6 * _CLOSE_UP)]
    num_rows = controls.shape[1] + 2 * truth.shape[1]
    figure = Figure(figsize=(10, 1.7 * num_rows + 0.8), layout="constrained")
    axes = figure.subplots(
        num_rows, len(spans), squeeze=False, sharex="col", width_ratios=[2, 1][: len(spans)]
    )
    for rows, column in zip(spans, axes.T, strict=True):
        at = times[rows]
        for index, ax in enumerate(column[: controls.shape[1]]):
            ax.plot(at, controls[rows, index], "C2", linewidth=0.8)
            ax.set_ylabel(_name(spec.labels.control_columns, index, "control"), parse_math=False)
        for index, (ax, below) in enumerate(column[controls.shape[1] :].reshape(-1, 2)):
            own, low, high, true = (part[rows, index] for part in (mean, lower, upper, truth))
            ax.fill_between(at, low, high, alpha=0.25, label="90% interval")
            ax.plot(at, true, "k", linewidth=0.8, label="truth")
            ax.plot(at, own, "C0", linewidth=0.9, label="free run")
            if run.linear is not None:
                limits = ax.get_ylim()
                linear = run.linear.reshape(count, -1)[rows, index]
                ax.plot(at, linear, "C1", linewidth=0.6, zorder=1, label="ARX")
                ax.set_ylim(limits)
            ax.set_ylabel(_name(spec.labels.columns, index, "value"), parse_math=False)
            below.fill_between(at, low - own, high - own, alpha=0.25, zorder=3)
            below.plot(at, true - own, "k", linewidth=0.6)
            below.set_ylabel("truth less free run")
    figure.supxlabel(
        "seconds" if spec.labels.dates else spec.labels.time_column or "time", parse_math=False
    )
    handles = axes[controls.shape[1], 0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=4)
    figures.save(figure, path)


def _name(names: Sequence[str], index: int, kind: str) -> str:
    return names[index] if names else f"{kind} {index}"
