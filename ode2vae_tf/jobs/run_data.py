"""Reads a run's data. It loads no TensorFlow, so that a binary refuses a bad file at once."""

import contextlib
import dataclasses
import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.config import Config, DataOptions
from ode2vae_tf.data import catalog, spec, splitting
from ode2vae_tf.data.files import readers
from ode2vae_tf.data.files.video import TRAINING_SIDE
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.data.streaming import StoredSequences
from ode2vae_tf.store import runs
from vae_zoo.core.errors import InputError, Notice, notice
from vae_zoo.core.training.fingerprints import Match
from vae_zoo.core.training.run_dir import RunDirectory


class Given(NamedTuple):
    """A file for a trained run. If `frame_gap` is set, it counts as one of the run's frames."""

    data: Sequences
    frame_gap: float | None = None


def to_train_on(config: Config, run: RunDirectory) -> Splits | None:
    """Returns the parts of the user's file, if `config` names one."""
    if not config.data:
        return None
    earlier = runs.at(config.init_from) if config.init_from and not run.exists() else run
    if earlier.exists() and _reads_alike(earlier, config, is_same_run=earlier is run):
        splits = _own_parts(runs.read(earlier), config)
    else:
        splits = catalog.load_dataset(config)
    spec.require_usable(splits.train, config.context_length, "training data")
    return splits


def to_score(
    run: RunDirectory, data: str, dataset: str, reading: Mapping[str, Any]
) -> Given | Splits | None:
    """Returns the file `data`, or else the parts of the run's own file, if it has one."""
    config = runs.read(run).config
    if dataset:
        return None
    if data:
        return to_predict(run, data, reading)
    return parts(run, config) if config.data else None


def to_predict(run: RunDirectory, path: str, reading: Mapping[str, Any]) -> Given:
    """Reads a file as the run read its own. If it is that one, it says if the reading differs."""
    record = runs.read(run)
    is_own = record.config.data and Path(path).resolve() == Path(record.config.data).resolve()
    if reading or not is_own:
        return Given(readers.read_like(Path(path), record.config, record.spec, reading))
    found, frame_gap = _read_own(record, record.config), None
    # The parts serve only to compare, and a file may since have become too short for them.
    match = Match.OTHER
    with warnings.catch_warnings(action="ignore", category=Notice), contextlib.suppress(InputError):
        splits = catalog.load_file(record.config, lambda: found, _stored_split(record))
        splits = splitting.prepared(splits, record.config)
        match = runs.match(run, splits, path)
    if match is Match.READ_DIFFERENTLY:
        run.say_read_differently(path)
        frame_gap = gap_as_read(splits, record.spec)
    own = dataclasses.replace(record.spec, frame_gap=frame_gap or record.spec.frame_gap)
    return Given(readers.for_model(found, own, path), frame_gap)


def parts(run: RunDirectory, source: Config) -> Splits:
    """Returns the parts that the run was trained with, or those of another dataset."""
    run.require_source(source.data or source.dataset)
    record = runs.read(run)
    found = _own_parts(record, source) if source.data else catalog.load_dataset(source)
    splits = splitting.prepared(found, source)
    is_own = source.dataset == record.config.dataset
    if is_own and runs.match(run, splits, source.data) is Match.OTHER:
        raise run.changed_source(source.data or source.dataset, "sequences to score")
    return splits


def gap_as_read(splits: Splits, known: spec.DataSpec) -> float | None:
    """Returns the gap between the frames of a run's own file, if it is no longer the run's."""
    gap = splits.train.median_gap
    if not splits.train.timed or math.isclose(gap, known.frame_gap, rel_tol=1e-3):
        return None
    notice(f"Its frames were {known.frame_gap:g} apart, and now {gap:g} counts as one of them.")
    return gap


def _reads_alike(run: RunDirectory, config: Config, is_same_run: bool) -> bool:
    stored = runs.read(run).config
    names = set(DataOptions.names()) - {"data", "data_dir"}
    is_alike = all(getattr(stored, name) == getattr(config, name) for name in names)
    return is_alike and (is_same_run or run.was_trained_on(config.data))


def _own_parts(record: runs.Record, options: Config) -> Splits:
    return catalog.load_file(options, lambda: _read_own(record, options), _stored_split(record))


def _stored_split(record: runs.Record) -> Mapping[str, Any]:
    return record.fingerprint.split if record.fingerprint else {}


def _read_own(record: runs.Record, options: Config) -> Sequences | StoredSequences:
    """Gives the file's columns the parts, and its frames the shape, that they had in the run."""
    path, labels, shape = Path(options.data), record.spec.labels, record.spec.event_shape
    if record.spec.is_image:
        return readers.open_sequences(path, options.replace(image_size=shape[:2]), shape[-1])
    pinned = options.replace(columns=options.columns or labels.columns)
    try:
        data = readers.open_sequences(path, pinned, like=labels)
    except InputError:  # Its columns have other names now. Any other fault is raised again.
        return readers.open_sequences(path, options, longest=TRAINING_SIDE)
    if not isinstance(data, Sequences) or labels.sequence_column:
        return data
    if data.labels.sequence_column and (np.diff(data.stamps) > 0).all():
        # These sequences follow one another, so the run was right to take them as one.
        return readers.open_sequences(path, pinned.replace(sequence_column="none"), like=labels)
    return data
