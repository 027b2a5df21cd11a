"""Builds a run's configuration from the flags given. Loads no TensorFlow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ode2vae_tf import presets, runs
from ode2vae_tf.config import Config, ModelOptions
from ode2vae_tf.original import flags as original_flags
from vae_zoo.core.errors import InputError

DEFAULT_DATASET = "projectile"
_FIXED_BY_ORIGINAL_OBJECTIVE = {"trajectory_kl": 1.0, "kl_warmup": 0.0}


def from_flags(
    given: Mapping[str, Any], original: Mapping[str, Any], run_dir: str = ""
) -> tuple[Config, Path]:
    """Returns the configuration and the run directory, for our flags and the original's."""
    chosen = dict(given)
    if "num_steps" in given:
        if "num_epochs" in given:
            raise InputError("--num_steps and --num_epochs both set the run's length. Give one.")
        chosen["num_epochs"] = None
    if original:
        options = original_flags.translate(original, chosen)
        config, path = Config.from_dict(options), original_flags.run_dir(original, run_dir)
    else:
        config = _base(given, run_dir).replace(**chosen)
        path = Path(run_dir) if run_dir else Path("runs", config.dataset or Path(config.data).stem)
    if config.objective != "original":
        return config, path
    for name, value in _FIXED_BY_ORIGINAL_OBJECTIVE.items():
        if given.get(name, value) != value:
            raise InputError(
                f"--{name}={given[name]} conflicts with the original's objective, which has "
                f"{value:g}. Add --objective=corrected."
            )
    return config.replace(**_FIXED_BY_ORIGINAL_OBJECTIVE), path


def _base(given: Mapping[str, Any], run_dir: str) -> Config:
    """Returns what the flags are laid over: the first of these that applies.

    1. The preset of the data that they name, with the model options of `init_from`, if any.
    2. The configuration of `init_from`.
    3. The configuration stored in `run_dir`.
    4. The default dataset's preset.
    """
    parent = runs.read(runs.at(given["init_from"])).config if given.get("init_from") else None
    variant = {"model": given["model"]} if "model" in given else {}
    if given.get("dataset") or given.get("data"):
        if parent is not None:
            variant = {"model": parent.model} | variant
        base = presets.preset(given["dataset"], **variant) if given.get("dataset") else Config()
        inherited = [*ModelOptions.names(), "solver", "steps_per_frame"] if parent else []
        return base.replace(**{name: getattr(parent, name) for name in inherited} | variant)
    if parent is not None:
        return parent
    if run_dir and runs.at(run_dir).exists():
        return runs.read(runs.at(run_dir)).config
    return presets.preset(DEFAULT_DATASET, **variant)
