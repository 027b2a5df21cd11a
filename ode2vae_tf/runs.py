"""What an ODE2VAE run directory stores, and how a model comes back from it."""

import dataclasses
import hashlib
from typing import NamedTuple

import numpy as np

from ode2vae_tf.config import Config
from ode2vae_tf.data.sequences import Splits
from ode2vae_tf.data.spec import DataSpec
from vae_zoo.core import files
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.run_dir import RunDirectory, storable


class Record(NamedTuple):
    """The content of config.json."""

    config: Config
    spec: DataSpec
    fingerprint: str | None
    imported_from: str | None = None


def at(path: files.PathLike) -> RunDirectory:
    return RunDirectory(path, "ode2vae_tf")


def create(run: RunDirectory, record: Record) -> None:
    run.create(
        {
            "options": storable(record.config),
            "data": dataclasses.asdict(record.spec),
            "fingerprint": record.fingerprint,
            "imported_from": record.imported_from,
        }
    )


def read(run: RunDirectory) -> Record:
    content = run.read_config()
    with located(run.config):
        try:
            config = Config.from_dict(content["options"])
            spec = DataSpec.from_dict(content["data"])
            return Record(config, spec, content["fingerprint"], content["imported_from"])
        except (KeyError, TypeError) as error:
            raise InputError(f"an entry is missing or malformed ({error}).") from error


def require_same(run: RunDirectory, config: Config, fingerprint: str | None) -> None:
    """Refuses to train in `run` unless it is this very run."""
    stored = read(run)
    if stored.imported_from:
        raise run.refusal("imported weights")
    run.require_same_options(stored.config, config)
    if stored.fingerprint != fingerprint:
        raise run.refusal("a run on different data")


def is_finished(run: RunDirectory) -> bool:
    return run.is_finished()


def fingerprint(splits: Splits) -> str:
    digest = hashlib.sha256()
    for part in (splits.train, splits.validation, splits.test):
        for array in (part.observations, part.times):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
