"""Builds a run's configuration from the flags given. Loads no TensorFlow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ode2vae_tf import presets, runs
from ode2vae_tf.config import Config, ModelOptions

DEFAULT_DATASET = "projectile"


def from_flags(given: Mapping[str, Any], run_dir: str = "") -> Config:
    """Lays the flags over a base, which is the first of these that applies.

    1. If they name data: that data's preset, with the model options of `init_from`, if any.
    2. The configuration of `init_from`.
    3. The configuration stored in `run_dir`.
    4. The default dataset's preset.
    """
    parent = runs.read(runs.at(given["init_from"])).config if given.get("init_from") else None
    if given.get("dataset") or given.get("data"):
        base = presets.preset(given["dataset"]) if given.get("dataset") else Config()
        if parent is not None:
            given = {name: getattr(parent, name) for name in ModelOptions.names()} | dict(given)
    elif parent is not None:
        base = parent
    elif run_dir and runs.at(run_dir).exists():
        base = runs.read(runs.at(run_dir)).config
    else:
        base = presets.preset(DEFAULT_DATASET)
    return base.replace(**given)


def default_run_dir(config: Config) -> Path:
    return Path("runs", config.dataset or Path(config.data).stem)
