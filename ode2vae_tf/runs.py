"""What an ODE2VAE run directory stores, and how a model comes back from it."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.config import Config
from ode2vae_tf.data.sequences import Splits
from ode2vae_tf.data.spec import DataSpec
from vae_zoo.core import files
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.run_dir import RunDirectory

# Files may move. The fingerprint tells whether the data is the same.
_PATHS = ("data", "data_dir", "init_from")


class Record(NamedTuple):
    """The content of config.json."""

    config: Config
    spec: DataSpec
    fingerprint: str | None


def at(path: files.PathLike) -> RunDirectory:
    return RunDirectory(path, "ode2vae_tf")


def create(run: RunDirectory, record: Record) -> None:
    run.create(
        {
            "options": _with_absolute_paths(record.config),
            "data": dataclasses.asdict(record.spec),
            "fingerprint": record.fingerprint,
        }
    )


def read(run: RunDirectory) -> Record:
    content = run.read_config()
    with located(run.config):
        try:
            config = Config.from_dict(content["options"])
            return Record(config, DataSpec.from_dict(content["data"]), content["fingerprint"])
        except (KeyError, TypeError) as error:
            raise InputError(f"an entry is missing or malformed ({error}).") from error


def require_same_options(run: RunDirectory, config: Config) -> None:
    def comparable(config: Config) -> dict[str, Any]:
        options = _with_absolute_paths(config)
        return {name: value for name, value in options.items() if name not in ("data", "data_dir")}

    run.require_same(comparable(read(run).config), comparable(config))


def require_same_data(run: RunDirectory, fingerprint: str | None) -> None:
    if read(run).fingerprint != fingerprint:
        raise InputError(
            f"{run.path} holds a run on different data. Choose another --run_dir. "
            f"To start from this run's weights, add --init_from={run.path}."
        )


def is_finished(run: RunDirectory) -> bool:
    # Training writes this section last of all.
    return "training" in run.read_metrics() and (run.saved_model / "saved_model.pb").is_file()


def fingerprint(splits: Splits) -> str:
    digest = hashlib.sha256()
    for part in (splits.train, splits.validation, splits.test):
        for array in (part.observations, part.times):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _with_absolute_paths(config: Config) -> dict[str, Any]:
    options = config.to_dict()
    return options | {name: str(Path(options[name]).resolve()) for name in _PATHS if options[name]}
