"""The experiments behind docs/results.md: which runs they are, and training them in turn."""

import concurrent.futures
import multiprocessing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ode2vae_tf import presets
from ode2vae_tf.config import Config
from ode2vae_tf.data.simulators.simulated import SIMULATORS
from ode2vae_tf.jobs import small_runs
from ode2vae_tf.jobs.from_flags import from_flags
from ode2vae_tf.store import runs
from vae_zoo.core import cli

_LONG_FLAGS = Path(__file__).parents[2] / "flags" / "long"


class Experiment(NamedTuple):
    config: Config
    run_dir: Path
    is_preset: bool


def plan(
    datasets: Sequence[str], root: Path, *, variants: bool, overrides: Mapping[str, Any]
) -> list[Experiment]:
    """Lists each dataset's preset and, if it has a varying static feature, the other variants."""
    suffix, experiments = _suffix(overrides), []
    for dataset in dict.fromkeys(datasets):
        preset = presets.preset(dataset, **overrides)
        models = [preset.model]
        if variants and dataset in SIMULATORS and len(SIMULATORS[dataset].kinds) > 1:
            models = list(presets.VARIANTS)
        for model in models:
            config = presets.as_variant(preset, model)
            if not config.content_size:
                # A variant without the preset's content code gets those units as position.
                config = config.replace(latent_dim=config.latent_dim + preset.content_size)
            experiments.append(
                Experiment(config, root / f"{dataset}_{model}{suffix}", config == preset)
            )
    return experiments


def long_plan(root: Path, overrides: Mapping[str, Any]) -> list[Experiment]:
    """Lists the runs of the checkout's `flags/long`."""
    experiments = []
    for path in sorted(_LONG_FLAGS.glob("*.flags")):
        (given,) = cli.parse([f"--flagfile={path}"], Config)
        config = from_flags(given | dict(overrides), {})[0]
        experiments.append(
            Experiment(config, root / f"{path.stem}_long{_suffix(overrides)}", False)
        )
    return experiments


def _suffix(overrides: Mapping[str, Any]) -> str:
    """A trial or another seed keeps out of the real runs' folders."""
    return "".join(f"_{k}{v}" for k, v in sorted(overrides.items()) if k != "data_dir" and v != 0)


def train(experiment: Experiment) -> None:
    """Trains or resumes one run in its own process, which returns its memory when it ends."""
    run = runs.at(experiment.run_dir)
    if runs.is_finished(run):
        runs.require_same_options(run, runs.continued(run, experiment.config))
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
    small_runs.hasten(experiment.config)
    from ode2vae_tf.jobs.fit import fit

    fit(None, experiment.config, experiment.run_dir)
