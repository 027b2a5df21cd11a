"""The experiments behind docs/results.md: which runs they are, and training them in turn."""

import concurrent.futures
import multiprocessing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ode2vae_tf import presets
from ode2vae_tf.config import Config
from ode2vae_tf.data.simulators.simulated import SIMULATORS
from ode2vae_tf.store import runs
from vae_zoo.core import cli


class Experiment(NamedTuple):
    config: Config
    run_dir: Path
    is_preset: bool


def plan(
    datasets: Sequence[str], root: Path, *, variants: bool, overrides: Mapping[str, Any]
) -> list[Experiment]:
    """Lists each dataset's preset and, if it has a varying static feature, the other variants."""
    # A trial or another seed keeps out of the real runs' folders.
    suffix = "".join(f"_{k}{v}" for k, v in sorted(overrides.items()) if k != "data_dir" and v != 0)
    experiments = []
    for dataset in dict.fromkeys(datasets):
        preset = presets.preset(dataset, **overrides)
        models = [preset.model]
        if variants and dataset in SIMULATORS and len(SIMULATORS[dataset].kinds) > 1:
            models = list(presets.VARIANTS)
        for model in models:
            config = presets.preset(dataset, **overrides, model=model)
            if not config.content_size:
                # A variant without the preset's content code gets those units as position.
                config = config.replace(latent_dim=config.latent_dim + preset.content_size)
            experiments.append(
                Experiment(config, root / f"{dataset}_{model}{suffix}", config == preset)
            )
    return experiments


def train(experiment: Experiment) -> None:
    """Trains or resumes one run in its own process, which returns its memory when it ends."""
    run = runs.at(experiment.run_dir)
    if runs.is_finished(run):
        runs.require_same(run, run.with_own_reader(experiment.config), runs.read(run).fingerprint)
        return
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context, cli.silence_tensorflow) as pool:
        try:
            pool.submit(_fit, experiment).result()
        except concurrent.futures.BrokenExecutor as error:
            raise ChildProcessError(
                f"The process that trained {run.path} was killed, perhaps for lack of memory. "
                "Run the same command to continue."
            ) from error


def _fit(experiment: Experiment) -> None:
    from ode2vae_tf.jobs.fit import fit

    fit(None, experiment.config, experiment.run_dir)
