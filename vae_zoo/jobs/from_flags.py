"""Builds a run's configuration from the flags given. Loads no TensorFlow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vae_zoo import presets
from vae_zoo.config import Config, ModelOptions
from vae_zoo.store import runs

DEFAULT_DATASET = "mnist"


def from_flags(given: Mapping[str, Any], run_dir: str = "") -> tuple[Config, Path]:
    """Lays flags over their data's preset, or else the options of `init_from` or `run_dir`."""
    parent = runs.read(runs.at(given["init_from"])).config if given.get("init_from") else None
    names_data = given.get("dataset") or given.get("data")
    if parent is not None and not names_data:
        config = parent.replace(**given)
    elif run_dir and runs.at(run_dir).exists() and not names_data:
        config = runs.read(runs.at(run_dir)).config.replace(**given)
    else:
        inherited = {name: getattr(parent, name) for name in ModelOptions.names() if parent}
        config = over_preset(inherited | dict(given))
    return config, _path(config, run_dir, parent is not None)


def _path(config: Config, run_dir: str, continued: bool) -> Path:
    name = f"{data_name(config)}_{config.label}{'_continued' if continued else ''}"
    return Path(run_dir or Path("runs", name))


def over_preset(given: Mapping[str, Any]) -> Config:
    default = "" if given.get("data") else DEFAULT_DATASET
    return presets.preset(**{"dataset": default, **given})


def data_name(config: Config) -> str:
    return config.dataset or Path(config.data).resolve().stem
