"""What an ODE2VAE run directory stores, and how a model comes back from it."""

import dataclasses
import shutil
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf import presets
from ode2vae_tf.config import Config
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.models.intervals import Calibration
from ode2vae_tf.scoring.arx import Arx
from ode2vae_tf.store import fingerprints, migrations
from vae_zoo.core.io import files
from vae_zoo.core.training.fingerprints import Fingerprint, Match
from vae_zoo.core.training.run_dir import RunDirectory, storable

_CALIBRATION = "calibration.json"
_BASELINE = "arx.json"


class Record(NamedTuple):
    """The content of config.json. `networks` are the user's own, as Keras serialises them."""

    config: Config
    spec: DataSpec
    fingerprint: Fingerprint | None
    imported_from: str | None = None
    networks: Mapping[str, Any] = MappingProxyType({})


class _Run(RunDirectory):
    def stages(self) -> list[RunDirectory]:
        refit = refit_of(self)
        return [self, refit] if refit.exists() else [self]

    def can_be_started_from(self) -> bool:
        return super().can_be_started_from() and has_networks(self)


def at(path: files.PathLike) -> RunDirectory:
    return _Run(path, "ode2vae_tf", migrations.MIGRATIONS)


def create(run: RunDirectory, record: Record) -> None:
    run.create(_content(record))


def _content(record: Record) -> dict[str, Any]:
    return {
        "options": storable(record.config),
        "data": dataclasses.asdict(record.spec),
        "fingerprint": record.fingerprint and dataclasses.asdict(record.fingerprint),
        "imported_from": record.imported_from,
        "networks": dict(record.networks),
    }


def refit_of(run: RunDirectory) -> RunDirectory:
    """Holds the weights that have seen a whole recording. No test may use them."""
    return at(run.path / "refit")


def replace(run: RunDirectory, record: Record) -> None:
    shutil.rmtree(run.path, ignore_errors=True)
    create(run, record)


def read(run: RunDirectory) -> Record:
    with run.parsing_config() as content:
        config = Config.from_dict(content["options"]).settled()
        spec = DataSpec.from_dict(content["data"])
        fingerprint = content["fingerprint"] and Fingerprint(**content["fingerprint"])
        return Record(config, spec, fingerprint, content["imported_from"], content["networks"])


def has_networks(run: RunDirectory) -> bool:
    return read(run).config.method != "law"


def continued(run: RunDirectory, config: Config) -> Config:
    """Returns the options with which `config` continues the run, if that has begun."""
    return run.over_preset(config, presets.preset(config.dataset)) if config.dataset else config


def require_same_options(run: RunDirectory, config: Config) -> None:
    stored = read(run)
    if stored.imported_from:
        raise run.refusal("imported weights")
    if config.method == "auto":  # A run that has begun keeps its method.
        config = config.replace(method=stored.config.method)
    run.require_same_options(stored.config, config)


def require_same(run: RunDirectory, config: Config, splits: Splits) -> None:
    """Refuses to train in `run` unless it is this very run."""
    require_same_options(run, config)
    run.require_same_data(match(run, splits, config.data), config.data)


def match(run: RunDirectory, splits: Splits, source: str) -> Match:
    """Compares the run's data with these parts, read from the file `source`, if from any."""
    stored = read(run).fingerprint
    return fingerprints.match(stored, splits, source) if stored else Match.SAME


def say_if_unfinished(run: RunDirectory) -> None:
    """Imported weights have no training to finish, and a refit has its own mark."""
    if not read(run).imported_from and not run.read_metrics().get("finished"):
        run.say_if_unfinished()


def read_calibration(run: RunDirectory) -> Calibration:
    path = run.path / _CALIBRATION
    return Calibration(**files.read_json(path)) if path.is_file() else Calibration()


def write_calibration(run: RunDirectory, calibration: Calibration) -> None:
    files.write_json(run.path / _CALIBRATION, calibration._asdict())


def read_baseline(run: RunDirectory) -> Arx | None:
    if not (run.path / _BASELINE).is_file():
        return None
    stored = files.read_json(run.path / _BASELINE)
    return Arx(np.array(stored["kernel"]), stored["order"], stored["gap"])


def write_baseline(run: RunDirectory, baseline: Arx | None) -> None:
    if baseline:
        stored = baseline._asdict() | {"kernel": baseline.kernel.tolist()}
        files.write_json(run.path / _BASELINE, stored)


def is_finished(run: RunDirectory) -> bool:
    return run.is_finished()
