"""What a run prints: its data and model, then its figures beside those of others."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Console

from ode2vae_tf.data import selection
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.equations import printing
from ode2vae_tf.models import modes
from ode2vae_tf.models.intervals import Calibration
from ode2vae_tf.scoring import verdict as verdicts
from ode2vae_tf.search import Candidate
from ode2vae_tf.sensors.signals import Signals
from vae_zoo.core import display
from vae_zoo.core.options import as_flags
from vae_zoo.core.training.job import Job

if TYPE_CHECKING:
    from ode2vae_tf.models.ode2vae import ODE2VAE

_COLUMNS = {
    "mse": ("MSE", ".3g"),
    "psnr": ("PSNR", ".2f"),
    "nll": ("NLL/frame", ".2f"),
    "mse_forecast": ("Forecast MSE", ".3g"),
}
_MOST_ROWS = 30
_INTERVAL_COLUMNS = {"coverage": ("90% coverage", ".1%"), "crps": ("CRPS", ".3g")}
_LEGEND = (
    "The rows below this run's are simple baselines. MSE is the mean squared error, in the data's "
    "units squared. CRPS, in the data's units, also judges the error bars, as does NLL, the "
    "negative log-likelihood in nats. Lower is better."
)
_LEGEND_OF_IMAGES = (
    "The rows below this run's are simple baselines. MSE is the mean squared error of a pixel's "
    "brightness, which in a video runs from 0 to 255. PSNR is the same in dB, where higher is "
    "better. NLL is the negative log-likelihood in nats."
)


def print_figures(
    console: Console, title: str, figures: dict[str, Any], published: dict[str, dict[str, float]]
) -> None:
    if "rmse" in figures:
        return _print_free_run(console, title, figures)
    if "analysis" in figures:
        print_analysis(console, figures["analysis"])
    if "valid_frames" in figures:
        console.print(f"A forecast of 100 frames stays accurate for {figures['valid_frames']:g}.")
    if "imputed_frame" in figures:
        title += f", frame {figures['imputed_frame']}"
    rows = {
        f"This run, {figures['num_samples']} samples": figures,
        "This run, mean path": {
            "mse": figures["mse_mean_path"],
            "mse_forecast": figures["mse_mean_path_forecast"],
        },
        **published,
        **{_label(name, figures): row for name, row in figures["baselines"].items()},
    }

    columns = _COLUMNS
    if "crps" in figures:  # PSNR says little of values that are not pixels.
        columns = {key: form for key, form in _COLUMNS.items() if key != "psnr"} | _INTERVAL_COLUMNS

    if "backtest" in figures:  # All that it scores is a forecast.
        columns = {key: form for key, form in columns.items() if key != "mse_forecast"}

    def cells(row: dict[str, float]) -> list[str]:
        return [format(row[key], form) if key in row else "" for key, (_, form) in columns.items()]

    header = [title, *(label for label, _ in columns.values())]
    display.print_table(console, header, ([name, *cells(row)] for name, row in rows.items()))
    if "backtest" in figures:
        console.print(_LEGEND if "crps" in figures else _LEGEND_OF_IMAGES)
    if published:
        console.print("Published rows come from their authors' own data, which ours follows.")


def _print_free_run(console: Console, title: str, figures: dict[str, Any]) -> None:
    rows = [["This run", f"{figures['rmse']:.4g}", f"{figures['coverage']:.1%}"]]
    for name, row in figures["baselines"].items():
        rows.append([_label(name, figures), f"{row['rmse']:.4g}", ""])
    display.print_table(console, [title, "RMS error of a simulation", "90% coverage"], rows)


def _label(baseline: str, figures: Mapping[str, Any]) -> str:
    if "crps" in figures or "backtest" in figures:
        baseline = verdicts.label(baseline, is_image="crps" not in figures)
    return (
        baseline.replace("_", " ")
        .capitalize()
        .replace("gaussian", "Gaussian")
        .replace("Arx", "Linear ARX")
    )


def print_analysis(console: Console, analysis: dict[str, Any]) -> None:
    def text(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    display.print_table(
        console,
        ["Latent norm", f"At a {analysis['event']}", "Elsewhere", "Higher there in"],
        (
            [
                name.replace("_", " "),
                *(text(row[k], ".3g") for k in ("event", "other")),
                text(row["share_higher"], ".0%"),
            ]
            for name, row in analysis["norms"].items()
        ),
    )
    probe, units = analysis["probe_r2"], analysis["units"]
    errors = ", ".join(f"{mse:.3g}" for mse in analysis["extrapolation"]["mse_by_horizon"])
    console.print(
        "R^2 of a linear fit from the latent state to the true "
        + ", ".join(f"{k} {text(v, '.3f')}" for k, v in probe.items())
    )
    console.print(
        "Latent units: " + ", ".join(f"{len(units[k])} {k}" for k in ("moving", "static", "unused"))
    )
    console.print(f"MSE on the training length, and on the next two such spans: {errors}")
    if "static_feature_kept" in analysis:
        shares = (
            f"{k.replace('_', ' ')} {v:.1%}" for k, v in analysis["static_feature_kept"].items()
        )
        console.print("Right count, radius or shape in the last frame: " + ", ".join(shares))


def print_calibration(console: Console, calibration: Calibration) -> None:
    console.print(
        f"Intervals, fitted on the validation part: the noise is scaled by "
        f"{calibration.factor:.2g}, and by {calibration.growth:.2g} more for each frame ahead."
    )


def print_written(console: Console, metrics: Path, figures: Path) -> None:
    console.print(f"Wrote {metrics} and the figures in {figures}")


def introduce(job: Job, network: "ODE2VAE", splits: Splits, chosen: Mapping[str, Any]) -> None:
    config = network.config
    compiled = "the whole step" if modes.compiles_whole_step(config) else "the solver"
    compiled = "nothing" if config.compile == "none" else compiled
    say = job.console.print
    say(f"Device: {job.describe_devices()}. XLA compiles {compiled}.")
    describe_data(job.console, network.spec, splits)
    say(
        f"Model: {config.model}, latent size {config.latent_dim}, {config.network} networks, "
        f"{network.spec.likelihood} likelihood, {config.solver}, {config.objective} objective."
    )
    if chosen:
        say(f"Chosen from the training part: {as_flags(chosen)}")
        if not job.resumed:  # A resumed run's scaling is restored later, with its weights.
            say(f"Scaling: {_describe_scaling(network)}")


def describe_data(console: Console, spec: DataSpec, splits: Splits) -> None:
    train, labels, say = splits.train, splits.train.labels, console.print
    parts = (splits.stream or train, splits.validation, splits.test)
    noun = "frames" if spec.is_image else "rows"
    pace = f"{spec.frame_gap:g} {'s' if labels.dates else 'units of time'} apart"
    if train.is_irregular:
        pace = f"typically {pace}"
    if splits.recording is None:
        counts, unit = [len(part) for part in parts], "sequences"
        pace = f"with up to {max(part.length for part in parts):,} {noun}, {pace}"
    else:
        counts, unit = [part.sizes.sum() for part in parts], noun
    say(
        f"Data: {counts[0]:,} {unit} for training, {counts[1]:,} for validation and {counts[2]:,} "
        f"for the test, {pace}."
    )
    if splits.stream:
        say("The training part is streamed from the disk.")
    if labels.columns:
        roles = {
            "Time column": labels.time_column or "none",
            "Sequence column": labels.sequence_column,
            "Measured": ", ".join(labels.columns),
            "Controls": ", ".join(labels.control_columns),
        }
        say(" ".join(f"{role}: {names}." for role, names in roles.items() if names))
    else:
        say(f"A {noun[:-1]} has {' x '.join(map(str, train.event_shape))} values.")
    if constants := [train.feature_names[index] for index, _ in spec.constants]:
        say(f"Constant, so held and not scored: {selection.listed(constants)}.")


def describe_signals(console: Console, signals: Signals, stride: int) -> None:
    thinned = f", averaging {stride} rows at a time" if stride > 1 else ""
    console.print(f"Searching for the equation of {', '.join(signals.names()[0])}{thinned}.")


def print_candidates(console: Console, found: Sequence[Candidate], chosen: Candidate) -> None:
    rows = (
        [
            one.title + (" (chosen)" if one is chosen else ""),
            "" if one.order or one.law.has_network else str(len(one.law.free)),
            f"{one.error:.3g}",
        ]
        for one in found
    )
    display.print_table(console, ["Candidate", "Parameters", "Validation MSE / variance"], rows)


def print_law(console: Console, law: printing.Description) -> None:
    console.print(f"\nThe equation of motion, with primes for time derivatives:\n\n{law}\n")


def print_own_parameters(console: Console, table: Mapping[str, Mapping[str, Any]]) -> None:
    rows = [
        [name, *(printing.with_error(one["value"], one["std"]) for one in own.values())]
        for name, own in table.items()
    ]
    display.print_table(console, ["Sequence", *next(iter(table.values()))], rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        console.print(f"per_sequence.csv has all {len(rows)}.")


def print_motion(console: Console, motion: Mapping[str, Any]) -> None:
    if exponent := motion.get("lyapunov_exponent"):
        console.print(
            f"The motion is chaotic. Its largest Lyapunov exponent is {exponent:.3g} per unit of "
            f"time, so a small error doubles in {math.log(2) / exponent:.3g} units."
        )
        return
    if "kind" in motion:
        gloss = ": neither chaotic nor driven by noise" if motion["kind"] == "regular" else ""
        console.print(f"The motion is {motion['kind']}{gloss}.")
    if motion["period"] is None:
        console.print("No period is given, since no steady oscillation was found.")
        return
    period, damping = (
        printing.with_error(motion[name], motion[f"{name}_std"]) for name in ("period", "damping")
    )
    console.print(
        f"At the end of the data, the period is {period} units of time. The amplitude goes as "
        f"exp(-damping t), with a damping of {damping} per unit of time."
    )


def print_verdict(console: Console, figures: Mapping[str, Any]) -> None:
    if verdict := figures.get("backtest", figures).get("verdict"):
        console.print(verdict, soft_wrap=True)


def _describe_scaling(network: "ODE2VAE") -> str:
    def listed(frame: np.ndarray) -> str:
        values = frame.ravel()
        few = len(values) <= 8
        shown = values if few else dict.fromkeys([values.min(), values.max()])
        return (", " if few else " to ").join(f"{value:.4g}" for value in shown)

    offset = network.spec.restored(network.scaler.offset.numpy())
    return f"minus {listed(offset)}; divided by {listed(network.scaler.scale.numpy())}."
