"""What an ODE2VAE run directory stores, and how a model comes back from it."""

import dataclasses
import hashlib
import shutil
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.config import Config
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.models.intervals import Calibration
from ode2vae_tf.scoring.arx import Arx
from vae_zoo.core.io import files
from vae_zoo.core.training.run_dir import RunDirectory, storable

PACKAGE = "ode2vae_tf"
_CALIBRATION = "calibration.json"
_BASELINE = "arx.json"


class Record(NamedTuple):
    """The content of config.json. `networks` are the user's own, as Keras serialises them."""

    config: Config
    spec: DataSpec
    fingerprint: str | None
    imported_from: str | None = None
    networks: Mapping[str, Any] = MappingProxyType({})


def at(path: files.PathLike) -> RunDirectory:
    return RunDirectory(path, PACKAGE)


def create(run: RunDirectory, record: Record) -> None:
    run.create(_content(record))


def _content(record: Record) -> dict[str, Any]:
    return {
        "options": storable(record.config),
        "data": dataclasses.asdict(record.spec),
        "fingerprint": record.fingerprint,
        "imported_from": record.imported_from,
        "networks": dict(record.networks),
    }


def refit_of(run: RunDirectory) -> RunDirectory:
    """Holds the weights that have seen a whole recording. No test may use them."""
    return at(run.path / "refit")


def replace(run: RunDirectory, record: Record) -> None:
    shutil.rmtree(run.path, ignore_errors=True)
    create(run, record)


def replace_record(run: RunDirectory, record: Record) -> None:
    """For a fit that starts again, and may find other options than it did before."""
    if run.exists():
        shutil.rmtree(run.checkpoints, ignore_errors=True)
        run.rewrite(_content(record))
    else:
        create(run, record)


def read(run: RunDirectory) -> Record:
    with run.parsing_config() as content:
        config = Config.from_dict(content["options"]).settled()
        spec = DataSpec.from_dict(content["data"])
        origin = content["fingerprint"], content["imported_from"]
        return Record(config, spec, *origin, content.get("networks", {}))


def continued(run: RunDirectory, config: Config) -> Config:
    """A run that has begun keeps the reading rules that it began with."""
    if not run.exists():
        return config
    return run.with_own_reader(config)


def require_same(run: RunDirectory, config: Config, fingerprint: str | None) -> None:
    """Refuses to train in `run` unless it is this very run."""
    stored = read(run)
    if stored.imported_from:
        raise run.refusal("imported weights")
    run.require_same_options(stored.config, config)
    run.require_same_data(stored.fingerprint, fingerprint)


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


def fingerprint(splits: Splits) -> str:
    digest = hashlib.sha256()
    for part in (splits.train, splits.validation, splits.test):
        for array in (part.frames, part.stamps, *[part.sizes.astype(np.int64)] * part.is_ragged):
            digest.update(np.ascontiguousarray(array).data)
        digest.update(part.control_frames.tobytes())
    if splits.stream is not None:
        digest.update(splits.stream.rows.tobytes())
    return digest.hexdigest()
