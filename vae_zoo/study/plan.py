"""The thesis's study: trains each model with each seed, then ranks and times them."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vae_zoo.config import FLOW_MODELS, MODELS, Config
from vae_zoo.core import display
from vae_zoo.core.errors import DivergenceError, InputError
from vae_zoo.core.io import files
from vae_zoo.data.examples import Splits
from vae_zoo.jobs import from_flags
from vae_zoo.store import runs

Row = dict[str, Any]


def plan(
    models: Sequence[str],
    num_samples: Sequence[int],
    num_flows: Sequence[int],
    overrides: Mapping[str, Any],
) -> list[Config]:
    """Sample counts vary vae and iwae, and flow lengths the flows. Left empty, presets decide."""
    configs = {}
    for model in models:
        varies_samples = (
            Config(model=model).kind.has_gaussian_posterior or overrides.get("bound") == "iwae"
        )
        counts = [{"num_samples": count} for count in num_samples if varies_samples]
        lengths = [{"num_flows": length} for length in num_flows if model in FLOW_MODELS]
        for count, length in itertools.product(counts or [{}], lengths or [{}]):
            config = from_flags.over_preset({**overrides, "model": model, **count, **length})
            configs[config.label] = config
    return list(configs.values())


def run_comparison(
    run_dir: files.PathLike | None = None,
    *,
    models: Sequence[str] = MODELS,
    num_samples: Sequence[int] = (),
    num_flows: Sequence[int] = (),
    seeds: Sequence[int] = (0, 1, 2),
    verbose: bool = True,
    **overrides: Any,
) -> list[Row]:
    """Trains what is missing, and returns the ranked rows that it writes to `run_dir`.

    Args:
        overrides: Options of `Config`, the data among them, for every run.

    Examples:
        >>> np.save("rows.npy", data)
        >>> options = {"data": "rows.npy", "num_steps": 2, "optimizer": "adam", "verbose": False}
        >>> vae_zoo.run_comparison(models=["vae"], seeds=[0], **options)[0]["model"]
        'vae'
    """
    configs = plan(models, num_samples, num_flows, overrides)
    if not configs or not seeds:
        raise InputError("--models and --seeds must each name at least one.")
    if configs[0].strategy == "multi_worker":
        raise InputError("compare runs on one machine. Leave out --strategy=multi_worker.")
    root = Path(run_dir or Path("runs", f"compare_{from_flags.data_name(configs[0])}"))
    first = runs.at(root / f"{configs[0].label}_seed{seeds[0]}")
    configs = [runs.continued(first, config) for config in configs]
    studies = [[config.replace(seed=seed) for seed in dict.fromkeys(seeds)] for config in configs]
    console = display.make_console(verbose)
    with runs.at(root).claim():
        splits = runs.to_train_on(configs[0], first)
        from vae_zoo.study import tables

        rows = []
        for study in studies:
            finished = []
            for config in study:
                path = root / f"{config.label}_seed{config.seed}"
                console.print(f"\n{path}")
                try:
                    _train(config, splits, path, verbose)
                except DivergenceError as error:
                    console.print(f"{error}\nThe comparison goes on without this run.")
                else:
                    finished.append(runs.at(path))
            if finished:
                rows.append(tables.row(finished, splits))
        if not rows:
            raise DivergenceError("Every run diverged. Try a lower --learning_rate.")
        return tables.write(rows, root, from_flags.data_name(configs[0]), console)


def _train(config: Config, splits: Splits, path: Path, verbose: bool) -> None:
    from vae_zoo.core.training import job as jobs
    from vae_zoo.jobs.fit import run_job

    with jobs.start(path, runs.at, config.strategy, verbose) as job:
        run_job(job, splits, config)
