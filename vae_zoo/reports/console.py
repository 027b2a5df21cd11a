"""What a run prints: its data and model, then its figures beside those of others."""

from pathlib import Path
from typing import Any

from rich.console import Console

from vae_zoo.config import Config
from vae_zoo.core import display
from vae_zoo.core.training.job import Job
from vae_zoo.data.examples import Splits
from vae_zoo.data.spec import DataSpec
from vae_zoo.models.vae import VAE
from vae_zoo.scoring import metrics


def introduce(job: Job, network: VAE, splits: Splits) -> None:
    config, spec = network.config, network.spec
    compiled = "the whole step" if metrics.compiles(config) else "only the update"
    compiled = "nothing" if config.compile == "none" else compiled
    job.console.print(
        f"Device: {job.describe_devices()}. XLA compiles {compiled}.\n"
        f"Data: {len(splits.train)} / {len(splits.validation)} / {len(splits.test)} examples of "
        f"shape {list(spec.event_shape)}{', streamed' * splits.train.streams}.\n"
        f"Model: {config.label}, latent size {config.latent_dim}, {config.network} networks, "
        f"{describe_likelihood(config, spec)}."
    )


def describe_likelihood(config: Config, spec: DataSpec) -> str:
    if spec.likelihood != "bernoulli":
        name = "Gaussian" if spec.likelihood == "gaussian" else "Student-t"
        beside = f", beside {len(spec.categorical)} categorical column(s)" * bool(spec.categorical)
        return f"{name} likelihood in the data's units{beside}"
    kind = "no" if config.binarization == "none" else config.binarization
    return f"Bernoulli likelihood with {kind} binarisation"


def print_figures(console: Console, title: str, figures: dict[str, Any], network: VAE) -> None:
    def row(label: str, name: str) -> list[str]:
        return [label, f"{figures[name]:.2f}", f"{figures[f'{name}_sem']:.2f}"]

    # Each figure of others stands below our figure of the same sign.
    rows = [row("ELBO", "elbo")]
    if network.config.is_importance_weighted:
        rows.append(row(f"IWAE bound, K = {figures['bound_samples']}", "bound"))
    if figures.get("published"):
        rows.append(["Bound of D'Cruz (2017)", f"{figures['published']:.2f}", ""])
    rows.append(row(f"NLL, {figures['num_samples']} samples", "nll"))
    for name, log_likelihood in figures.get("baselines", {}).items():
        rows.append([f"NLL, {_spelled(name)}", f"{-log_likelihood:.2f}", ""])
    display.print_table(console, [title, "Nats", "Standard error"], rows)
    console.print(
        f"{figures['num_examples']} examples; {describe_likelihood(network.config, network.spec)}; "
        f"{figures['active_units']} active units."
    )
    if "class_error" in figures:
        console.print(f"{figures['class_error']:.2%} of the labelled examples are misclassified.")


def print_verdict(console: Console, figures: dict[str, Any]) -> None:
    baselines = figures.get("baselines")
    if baselines and (gap := max(baselines.values()) + figures["nll"]) > 0:
        console.print(
            f"The model loses to a baseline, {_spelled(max(baselines, key=baselines.get))}, by "
            f"{gap:.3g} nats. Try more examples or steps, or use that baseline."
        )


def _spelled(name: str) -> str:
    return name.replace("student_t", "Student-t").replace("gaussian", "Gaussian").replace("_", " ")


def print_written(console: Console, metrics: Path, scores: Path) -> None:
    console.print(f"Wrote {metrics} and {scores}")
