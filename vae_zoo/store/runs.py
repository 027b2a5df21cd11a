"""What a zoo run directory stores, and how its data comes back."""

import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from vae_zoo.config import Config
from vae_zoo.core.io import files
from vae_zoo.core.training.run_dir import RunDirectory, storable
from vae_zoo.data import catalog
from vae_zoo.data.examples import Examples, Splits
from vae_zoo.data.spec import DataSpec

PACKAGE = "vae_zoo"


class Record(NamedTuple):
    """The content of config.json."""

    config: Config
    spec: DataSpec
    fingerprint: str


def at(path: files.PathLike) -> RunDirectory:
    return RunDirectory(path, PACKAGE)


def create(run: RunDirectory, record: Record) -> None:
    config, spec, digest = record
    run.create(
        {"options": storable(config), "data": dataclasses.asdict(spec), "fingerprint": digest}
    )


def read(run: RunDirectory) -> Record:
    with run.parsing_config() as content:
        config, spec = Config.from_dict(content["options"]), DataSpec.from_dict(content["data"])
        return Record(config, spec, content["fingerprint"])


def require_same(run: RunDirectory, config: Config, fingerprint: str) -> None:
    stored = read(run)
    run.require_same_options(stored.config, config)
    run.require_same_data(stored.fingerprint, fingerprint)


def fingerprint(splits: Splits) -> str:
    """Covers every example of a part, or an even spread of those of a large one."""
    digest = hashlib.sha256()
    for part in (splits.train, splits.validation, splits.test):
        digest.update(part.rows.tobytes())
        digest.update(part.representative().ravel().data)
        digest.update("\n".join(part.labels).strip().encode())
    return digest.hexdigest()


def load_splits(run: RunDirectory, data_dir: files.PathLike | None = None) -> Splits:
    """Returns the parts that the run was trained with."""
    config, _, stored = read(run)
    run.require_source(config.data or config.dataset)
    splits = catalog.load_dataset(config.replace(data_dir=data_dir or config.data_dir))
    if fingerprint(splits) != stored:
        raise run.changed_source(config.data or config.dataset, "examples")
    return splits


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
