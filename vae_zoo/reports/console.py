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
    if spec.likelihood == "gaussian":
        return "Gaussian likelihood in the data's units"
    kind = "no" if config.binarization == "none" else config.binarization
    return f"Bernoulli likelihood with {kind} binarisation"


def print_figures(console: Console, title: str, figures: dict[str, Any], network: VAE) -> None:
    names = {"elbo": "ELBO", "nll": f"NLL, {figures['num_samples']} samples"}
    if network.config.is_importance_weighted:
        names = {"bound": f"IWAE bound, K = {figures['bound_samples']}"} | names
    rows = [
        [label, f"{figures[name]:.2f}", f"{figures[f'{name}_sem']:.2f}"]
        for name, label in names.items()
    ]
    if figures.get("published"):
        rows.append(["Bound of D'Cruz (2017)", f"{figures['published']:.2f}", ""])
    for name, value in figures.get("baselines", {}).items():
        rows.append(
            [
                f"log p(x), {name.replace('_', ' ').replace('gaussian', 'Gaussian')}",
                f"{value:.2f}",
                "",
            ]
        )
    display.print_table(console, [title, "Nats", "Standard error"], rows)
    console.print(
        f"{figures['num_examples']} examples; {describe_likelihood(network.config, network.spec)}; "
        f"{figures['active_units']} active units."
    )


def print_written(console: Console, metrics: Path, scores: Path) -> None:
    console.print(f"Wrote {metrics} and {scores}")
