"""The directory that holds a run's configuration and everything that the run produces."""

import contextlib
import itertools
import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import filelock

from vae_zoo.core.errors import InputError, located, notice
from vae_zoo.core.io import files
from vae_zoo.core.options import Options
from vae_zoo.core.training import formats
from vae_zoo.core.training.fingerprints import Match

AnyOptions = TypeVar("AnyOptions", bound=Options)
# Files may move. The fingerprint tells whether the data is the same.
_PATHS = ("data", "data_dir", "cache_dir", "init_from")
# These change how a run is computed, and not which run it is.
_FREE_TO_CHANGE = (*_PATHS, "strategy", "compile")


class RunDirectory:
    """Names the parts of a run. `package` keeps one package from opening another's runs."""

    def __init__(
        self, path: files.PathLike, package: str, migrations: Sequence[formats.Migration] = ()
    ) -> None:
        self.path = Path(path)
        self.package = package
        self.migrations = migrations
        self.format_version = formats.current_version(migrations)
        self.config = self.path / "config.json"
        self.metrics = self.path / "metrics.json"
        self.checkpoints = self.path / "checkpoints"
        self.figures = self.path / "figures"
        self.tensorboard = self.path / "tensorboard"
        self.saved_model = self.path / "saved_model"

    def exists(self) -> bool:
        return self.config.is_file()

    def can_resume(self) -> bool:
        """If so, the loop restores every weight, and `init_from` need no longer exist."""
        return self.exists() and any(self.checkpoints.glob("step_*.npz"))

    def is_finished(self) -> bool:
        # Training writes this section last of all.
        return "training" in self.read_metrics() and (self.saved_model / "saved_model.pb").is_file()

    def stages(self) -> list["RunDirectory"]:
        """Returns each directory of the run that holds best weights."""
        return [self]

    def say_if_unfinished(self) -> None:
        if "training" not in self.read_metrics():
            notice(
                f"{self.path} is unfinished, so these are its best weights so far, and how far "
                "they can be trusted is untested. Run its training command again to finish it."
            )

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        """Keeps other processes from writing here. The system frees a killed process's claim."""
        ancestry = [self.path, *self.path.parents]
        new_directories = list(itertools.takewhile(lambda path: not path.exists(), ancestry))
        files.make_directory(self.path)
        lock = filelock.FileLock(self.path / ".lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout as error:
            raise InputError(
                f"{self.path} is in use by another process. "
                "Wait for it to end, or choose another --run_dir."
            ) from error
        except OSError as error:
            raise files.write_failure(self.path, error.strerror or str(error)) from error
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                Path(lock.lock_file).unlink()
            lock.release()
            with contextlib.suppress(OSError):  # A run that never started leaves nothing.
                for directory in new_directories:
                    directory.rmdir()

    @contextlib.contextmanager
    def for_results(self) -> Iterator["RunDirectory"]:
        """Gives this run, claimed, or a temporary stand-in if it is read-only."""
        if os.access(self.path, os.W_OK):
            with self.claim():
                yield self
            return
        notice(f"{self.path} is read-only, so no results are stored. Copy the run to keep them.")
        with tempfile.TemporaryDirectory() as path:
            yield RunDirectory(path, self.package, self.migrations)

    @contextlib.contextmanager
    def writing_to(self, output: files.PathLike, default: Path) -> Iterator[Path]:
        """Gives `output`, or else `default`. It claims the run if that lies within it."""
        path = Path(output or default)
        within = path.resolve().is_relative_to(self.path.resolve())
        with self.claim() if within else contextlib.nullcontext():
            yield path

    def create(self, config: Mapping[str, Any]) -> None:
        """Starts a new run, unless that would overwrite something."""
        self.require_unused()
        header = {formats.VERSION_KEY: self.format_version, "package": self.package}
        files.write_json(self.config, header | dict(config))

    def require_unused(self) -> None:
        parts = (self.config, self.metrics, self.checkpoints, self.figures, self.saved_model)
        for part in parts:
            if part.exists():
                raise InputError(
                    f"{self.path} already holds '{part.name}', which a new run would overwrite. "
                    "Choose another --run_dir."
                )

    def _stored_config(self) -> dict[str, Any]:
        if not self.exists():
            raise InputError(
                f"{self.path}: not a run directory, since it has no config.json. Pass a directory "
                f"written by {self.package}.train, or if that was stopped early, run it again."
            )
        config = files.read_json(self.config)
        if config.get("package") != self.package:
            raise InputError(f"{self.config} does not describe a run of {self.package}.")
        self._require_readable(self.config, config.get(formats.VERSION_KEY))
        return config

    def _require_readable(self, path: Path, version: object) -> None:
        if version not in range(1, self.format_version + 1):
            raise InputError(
                f"{path} has format version {version}, but this {self.package} reads up to "
                f"version {self.format_version}. Upgrade it."
            )

    def require_given(self) -> Self:
        """Lets a binary refuse a missing or a wrong --run_dir before TensorFlow loads."""
        if self.path == Path() and not self.exists():
            raise InputError("--run_dir is required. See --help for the flags.")
        self._stored_config()
        return self

    @contextlib.contextmanager
    def parsing_config(self) -> Iterator[dict[str, Any]]:
        """Gives config.json in the current format."""
        content = self._stored_config()
        with located(self.config):
            try:
                yield formats.migrated_config(content, self.migrations)
            except (KeyError, TypeError) as error:
                raise InputError(f"an entry is missing or malformed ({error}).") from error

    def migrated_weights(self, path: Path, weights: formats.Weights) -> formats.Weights:
        """Returns the arrays of the checkpoint `path` in the current format."""
        version = weights.get(formats.VERSION_KEY)
        if version == self.format_version:
            return weights
        if version is not None:
            self._require_readable(path, int(version))
        return formats.migrated_weights(weights, self._stored_config(), self.migrations)

    def over_preset(self, wanted: AnyOptions, preset: Options) -> AnyOptions:
        """Lets the command that began a run continue it, although the preset has been retuned."""
        if not self.exists():
            return wanted
        with self.parsing_config() as content:
            stored = wanted.from_dict(content["options"])
            names = content.get("kept_over_preset", [])
        kept = {
            name: getattr(stored, name)
            for name in names
            if getattr(wanted, name) == getattr(preset, name) != getattr(stored, name)
        }
        if not kept or content["options"]["dataset"] != wanted.to_dict()["dataset"]:
            return wanted
        notice(
            f"{self.path} keeps the options that it began with, which are not today's preset. "
            "For that preset, choose another --run_dir."
        )
        return wanted.replace(**kept)

    def require_same(self, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
        """Refuses to continue a run under other settings."""
        differences = [
            f"{name} is {json.dumps(stored.get(name))} there and {json.dumps(value)} here"
            for name, value in wanted.items()
            if stored.get(name) != value
        ]
        if differences:
            more = f"; and {len(differences) - 5} more" if len(differences) > 5 else ""
            listed = "; ".join(differences[:5]) + more
            raise self.refusal(f"a run with a different configuration: {listed}")

    def require_same_options(self, stored: Options, wanted: Options) -> None:
        self.require_same(identity(stored), identity(wanted))

    def require_same_data(self, match: Match, source: str) -> None:
        """`source` is the file that is to be trained on, if any."""
        if match is Match.SAME:
            return
        if match is Match.OTHER or not self.was_trained_on(source):
            raise self.refusal("a run on different data")
        if self.is_finished():
            self.say_read_differently(source)
            return
        raise InputError(
            f"{self._read_differently(source)}, so the run cannot resume.\n{self._way_on()}"
        )

    def was_trained_on(self, source: str) -> bool:
        """Goes by the file's name, since files may move."""
        with self.parsing_config() as content:
            return bool(source) and Path(source).name == Path(content["options"]["data"]).name

    def say_read_differently(self, source: str) -> None:
        notice(
            f"{self._read_differently(source)}. Today's reading is used, and its test part may "
            "hold rows that were trained on."
        )

    def _read_differently(self, source: str) -> str:
        return f"{source} has changed, or is read differently, since {self.path} was trained"

    def require_source(self, source: str) -> None:
        if not source:
            raise InputError(f"{self.path} names no file or dataset to test on. Give --data.")

    def changed_source(self, source: str, items: str) -> InputError:
        return InputError(
            f"{source} is not the data that {self.path} was trained on, so its test part is "
            f"unknown. Give the {items} with --data."
        )

    def require_weights_fit(self, stored: Options, wanted: Options, names: Iterable[str]) -> None:
        changed = [
            f"{name} is {getattr(stored, name)!r} there and {getattr(wanted, name)!r} here"
            for name in names
            if getattr(stored, name) != getattr(wanted, name)
        ]
        if changed:
            raise InputError(
                f"The weights of {self.path} do not fit this model: {'; '.join(changed)}."
            )

    def refusal(self, content: str) -> InputError:
        return InputError(f"{self.path} holds {content}.\n{self._way_on()}")

    def can_be_started_from(self) -> bool:
        return (self.checkpoints / "best.npz").is_file()

    def _way_on(self) -> str:
        advice = "Choose another --run_dir."
        if self.can_be_started_from():
            advice += f" To start from this run's weights, add --init_from={self.path}."
        return advice

    def read_metrics(self) -> dict[str, Any]:
        return files.read_json(self.metrics) if self.metrics.is_file() else {}

    def update_metrics(self, sections: Mapping[str, Any]) -> None:
        files.write_json(self.metrics, self.read_metrics() | dict(sections))


def storable(options: Options) -> dict[str, Any]:
    """Returns `options` with absolute paths, so that a run opens from any working directory."""
    values = options.to_dict()
    return values | {name: str(Path(values[name]).resolve()) for name in _PATHS if values.get(name)}


def identity(options: Options) -> dict[str, Any]:
    """Returns the options that tell one run from another."""
    values = options.to_dict()
    parent = values.get("init_from")
    kept = {name: value for name, value in values.items() if name not in _FREE_TO_CHANGE}
    return kept | {"init_from": Path(parent).resolve().name if parent else ""}


def name_for(path: Path) -> str:
    """Names what a run stores about a file, apart from others of the same stem."""
    return f"{path.stem}_{zlib.crc32(os.fsencode(path.resolve())):08x}"
