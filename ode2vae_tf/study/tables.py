"""Gathers finished runs into Markdown tables and figures. It reads only their stored metrics."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ode2vae_tf.config import Config
from ode2vae_tf.plots import analysis as plots
from ode2vae_tf.scoring import published
from ode2vae_tf.store import runs
from ode2vae_tf.study.plan import Experiment
from vae_zoo.core.io import files

_COPIED_FIGURES = ("forecast.png", "forecast.gif", "latent_norms.png", "content_swap.png")
_COPIED_LONG_FIGURES = ("long_forecast.gif", "potential.png", "energy.png")


class _Run(NamedTuple):
    config: Config
    test: dict[str, Any]
    seconds: int | None

    @property
    def analysis(self) -> dict[str, Any]:
        return dict(self.test["analysis"])


Columns = dict[str, Callable[[_Run], object]]


def write(experiments: Sequence[Experiment], output: Path, long: Sequence[Experiment] = ()) -> str:
    """Writes results.md and the figures into `output`, and returns the text."""
    finished = []
    files.make_directory(output)
    for experiment in experiments:
        run = runs.at(experiment.run_dir)
        finished.append(_read(experiment))
        for name in _COPIED_FIGURES:
            if (run.figures / name).exists() and (experiment.is_preset or "content" in name):
                shutil.copyfile(run.figures / name, output / f"{experiment.config.dataset}_{name}")
    chosen = [run for run, one in zip(finished, experiments, strict=True) if one.is_preset]
    analysed = [run for run in chosen if "analysis" in run.test]
    varied = [run for run in finished if "static_feature_kept" in run.test.get("analysis", {})]
    tables = [
        _table("Test figures", chosen, _SCORES),
        _table("What each preset chose", chosen, _CHOICES),
        _table("Variants at equal budget", varied, _VARIANTS),
        _table(
            "Latent norms: at events / elsewhere (sequences higher at events)", analysed, _NORMS
        ),
        _table("Probes and extrapolation", analysed, _PROBES),
        _table("A hundred frames", list(map(_read, long)), _LONG),
    ]
    for experiment in long:
        for path in runs.at(experiment.run_dir).figures.glob("*"):
            if path.name in _COPIED_LONG_FIGURES:
                shutil.copyfile(path, output / f"{experiment.config.dataset}_{path.name}")
    if analysed:
        curves = {
            run.config.dataset: run.analysis["extrapolation"]["over_time"] for run in analysed
        }
        plots.extrapolation(
            output / "extrapolation.png", curves, analysed[0].config.sequence_length
        )
    text = "\n".join(table for table in tables if table)
    with files.replacing(output / "results.md") as file:
        file.write(text.encode())
    return text


def _read(experiment: Experiment) -> _Run:
    run = runs.at(experiment.run_dir)
    metrics = run.read_metrics()
    return _Run(runs.read(run).config, metrics["test"], metrics["training"]["seconds"])


def _table(title: str, rows: Sequence[_Run], columns: Columns) -> str:
    if not rows:
        return ""
    lines = [["Dataset", *columns], ["---"] * (len(columns) + 1)]
    lines += [
        [f"`{run.config.dataset}`", *(str(cell(run)) for cell in columns.values())] for run in rows
    ]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _beside_published(name: str, form: str) -> Callable[[_Run], str]:
    def cell(run: _Run) -> str:
        theirs = [row[name] for row in published.for_config(run.config).values() if name in row]
        return format(run.test[name], form) + "".join(f" ({value:g})" for value in theirs)

    return cell


def _norm(name: str) -> Callable[[_Run], str]:
    def cell(run: _Run) -> str:
        row = run.analysis["norms"][name]
        event, other = (_number(row[key], ".3g") for key in ("event", "other"))
        return f"{event} / {other} ({_number(row['share_higher'], '.0%')})"

    return cell


def _kept(name: str) -> Callable[[_Run], str]:
    return lambda run: _number(run.analysis["static_feature_kept"].get(name), ".1%")


def _joined(values: Sequence[object], separator: str = "-") -> str:
    return separator.join(map(str, values)) or "none"


_SCORES: Columns = {
    "MSE (published)": _beside_published("mse", ".5f"),
    "PSNR (published)": _beside_published("psnr", ".2f"),
    "NLL (published)": _beside_published("nll", ".2f"),
    "Mean path MSE": lambda run: f"{run.test['mse_mean_path']:.5f}",
    "Training mean MSE": lambda run: f"{run.test['baselines']['training_mean']['mse']:.4f}",
    "Minutes": lambda run: "resumed" if run.seconds is None else f"{run.seconds / 60:.1f}",
}
_CHOICES: Columns = {
    "Variant": lambda run: run.config.model,
    "Latent": lambda run: run.config.latent_dim,
    "Networks": lambda run: run.config.network,
    "Solver": lambda run: run.config.solver,
    "Encoder (pooling)": lambda run: (
        f"{_joined(run.config.encoder_units)} ({run.config.encoder_pooling})"
    ),
    "Field": lambda run: (
        f"{_joined(run.config.field_units)} {run.config.field_activation}"
        if run.config.dynamics == "dense"
        else run.config.dynamics
    ),
    "Decoder": lambda run: _joined(run.config.decoder_units),
    "`trajectory_kl`": lambda run: f"{run.config.trajectory_kl:g}",
    "Steps x batch": lambda run: (
        f"{run.config.num_steps} x {run.config.batch_size}, {run.config.optimizer}"
    ),
    "Augmentation": lambda run: _joined(run.config.augment, ", "),
}
_VARIANTS: Columns = {
    "Variant": lambda run: run.config.model,
    "MSE": lambda run: f"{run.test['mse']:.5f}",
    "PSNR": lambda run: f"{run.test['psnr']:.2f}",
    "NLL": lambda run: f"{run.test['nll']:.2f}",
    "Kept, samples": _kept("samples"),
    "Kept, mean path": _kept("mean_path"),
    "True frames": _kept("true_frames"),
    "Follows a swap": _kept("after_content_swap"),
    "Static units": lambda run: len(run.analysis["units"]["static"]),
    "Minutes": _SCORES["Minutes"],
}
_NORMS: Columns = {
    "Event": lambda run: run.analysis["event"],
    "Speed": _norm("speed"),
    "Acceleration": _norm("acceleration"),
    "Its uncertainty": _norm("acceleration_uncertainty"),
}
_PROBES: Columns = {
    "Position R^2": lambda run: _number(run.analysis["probe_r2"]["position"], ".3f"),
    "Velocity R^2": lambda run: _number(run.analysis["probe_r2"]["velocity"], ".3f"),
    "Units moving / static / unused": lambda run: _joined(
        [len(run.analysis["units"][key]) for key in ("moving", "static", "unused")], " / "
    ),
    "MSE in horizons 1 / 2 / 3": lambda run: _joined(
        [f"{mse:.4f}" for mse in run.analysis["extrapolation"]["mse_by_horizon"]], " / "
    ),
}
_LONG: Columns = {
    "Field": lambda run: run.config.dynamics,
    "Valid frames": lambda run: f"{run.test['valid_frames']:g}",
    "MSE, frames 0 to 29": lambda run: _number(run.test["long"].get("mse_first_30"), ".2g"),
    "50 to 99": lambda run: _number(run.test["long"].get("mse_last_50"), ".2g"),
    "Change of energy": lambda run: _number(run.test["long"].get("energy_change"), ".2%"),
    "Minutes": _SCORES["Minutes"],
}
