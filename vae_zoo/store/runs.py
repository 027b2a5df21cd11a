"""What a zoo run directory stores, and how its data comes back."""

import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from vae_zoo import presets
from vae_zoo.config import Config, DataOptions
from vae_zoo.core.io import files
from vae_zoo.core.training import fingerprints
from vae_zoo.core.training.fingerprints import Fingerprint, Match
from vae_zoo.core.training.run_dir import RunDirectory, storable
from vae_zoo.data import catalog
from vae_zoo.data.examples import Examples, Splits
from vae_zoo.data.spec import DataSpec
from vae_zoo.store import migrations


class Record(NamedTuple):
    """The content of config.json."""

    config: Config
    spec: DataSpec
    fingerprint: Fingerprint


def at(path: files.PathLike) -> RunDirectory:
    return RunDirectory(path, "vae_zoo", migrations.MIGRATIONS)


def create(run: RunDirectory, record: Record) -> None:
    run.create(
        {
            "options": storable(record.config),
            "data": dataclasses.asdict(record.spec),
            "fingerprint": dataclasses.asdict(record.fingerprint),
        }
    )


def read(run: RunDirectory) -> Record:
    with run.parsing_config() as content:
        config, spec = Config.from_dict(content["options"]), DataSpec.from_dict(content["data"])
        return Record(config, spec, Fingerprint(**content["fingerprint"]))


def continued(run: RunDirectory, config: Config) -> Config:
    """Returns the options with which `config` continues the run, if that has begun."""
    return run.over_preset(config, presets.preset(config.dataset)) if config.dataset else config


def require_same(run: RunDirectory, config: Config, fingerprint: Fingerprint) -> None:
    stored = read(run)
    run.require_same_options(stored.config, config)
    run.require_same_data(stored.fingerprint.match(fingerprint), config.data)


def fingerprint(splits: Splits, source: str) -> Fingerprint:
    """Its values are every example of a part, or an even spread of those of a large one.

    Args:
        source: The file or folder that the parts were read from, if any.
    """
    digest, parts, spreads = hashlib.sha256(), (splits.train, splits.validation, splits.test), []
    for part in parts:
        values = part.representative()
        digest.update(part.rows.tobytes())
        digest.update(values.ravel().data)
        digest.update("\n".join(part.labels).strip().encode())
        spreads.append(fingerprints.spread_of(values))
    if not source or splits.train.streams:  # What is streamed is too large to read through.
        return Fingerprint(digest.hexdigest())
    return Fingerprint(
        digest.hexdigest(),
        fingerprints.of_file(source),
        counts=[*map(len, parts), *splits.train.event_shape],
        spreads=spreads,
        split=fingerprints.as_split([part.rows for part in parts]),
    )


def to_train_on(config: Config, run: RunDirectory) -> Splits:
    """Returns the parts that `config` names. A run that has begun reads its file as it did."""
    if run.exists():
        record = read(run)
        names = set(DataOptions.names()) - {"data", "data_dir", "cache_dir"}
        if all(getattr(record.config, name) == getattr(config, name) for name in names):
            return _own_parts(record, config)
    return catalog.load_dataset(config)


def load_splits(run: RunDirectory, data_dir: files.PathLike | None = None) -> Splits:
    """Returns the parts that the run was trained with, or says that their reading differs."""
    record = read(run)
    config = record.config
    run.require_source(config.data or config.dataset)
    splits = _own_parts(record, config.replace(data_dir=data_dir or config.data_dir))
    match = record.fingerprint.match(fingerprint(splits, config.data))
    if match is Match.OTHER:
        raise run.changed_source(config.data or config.dataset, "examples")
    if match is Match.READ_DIFFERENTLY:
        run.say_read_differently(config.data)
    return splits


def _own_parts(record: Record, options: Config) -> Splits:
    if not options.data:
        return catalog.load_dataset(options)
    return catalog.load_file(options, record.spec, record.fingerprint.split)


def load_examples(
    run: RunDirectory,
    data: files.PathLike | None,
    data_dir: files.PathLike | None = None,
    reading: Mapping[str, Any] | None = None,
) -> Examples:
    """Returns the examples in `data`, read as the run's own were, or else its test part."""
    if not data:
        return load_splits(run, data_dir).test
    config, spec, _ = read(run)
    examples = catalog.read_examples(Path(data), config.replace(**reading or {}), spec)
    # An axis of one value, such as a grey image's channels, may be there or not.
    if [n for n in examples.event_shape if n > 1] == [n for n in spec.event_shape if n > 1]:
        examples.event_shape = spec.event_shape
    return examples
