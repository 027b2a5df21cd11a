"""Reads a run's data. It loads no TensorFlow, so that a binary refuses a bad file at once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ode2vae_tf.config import Config, DataOptions
from ode2vae_tf.data import catalog, spec, splitting
from ode2vae_tf.data.files import readers
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.store import runs
from vae_zoo.core.training.run_dir import RunDirectory


def to_train_on(config: Config, run: RunDirectory) -> Splits | None:
    """Returns the parts of the user's file, if `config` names one."""
    if not config.data:
        return None
    splits = catalog.load_dataset(run.with_own_reader(config))
    spec.require_usable(splits.train, config.context_length, "training data")
    return splits


def to_score(
    run: RunDirectory, data: str, dataset: str, reading: Mapping[str, Any]
) -> Sequences | Splits | None:
    """Returns the file `data`, or else the parts of the run's own file, if it has one."""
    record = runs.read(run)
    if dataset:
        return None
    if data:
        return readers.read_like(Path(data), record.config, record.spec, reading)
    return parts(run, record.config, record.fingerprint) if record.config.data else None


def parts(run: RunDirectory, source: DataOptions, fingerprint: str | None) -> Splits:
    run.require_source(source.data or source.dataset)
    splits = splitting.prepared(catalog.load_dataset(source), source)
    if fingerprint not in (None, runs.fingerprint(splits)):
        raise run.changed_source(source.data or source.dataset, "sequences to score")
    return splits
