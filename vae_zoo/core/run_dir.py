"""The directory that holds a run's configuration and everything that the run produces."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vae_zoo.core import files
from vae_zoo.core.errors import InputError

FORMAT_VERSION = 1


class RunDirectory:
    """Names the parts of a run. `package` keeps one package from opening another's runs."""

    def __init__(self, path: files.PathLike, package: str) -> None:
        self.path = Path(path)
        self.package = package
        self.config = self.path / "config.json"
        self.metrics = self.path / "metrics.json"
        self.checkpoints = self.path / "checkpoints"
        self.figures = self.path / "figures"
        self.tensorboard = self.path / "tensorboard"
        self.saved_model = self.path / "saved_model"

    def exists(self) -> bool:
        return self.config.is_file()

    def create(self, config: Mapping[str, Any]) -> None:
        """Starts a new run, unless that would overwrite something."""
        parts = (self.config, self.metrics, self.checkpoints, self.figures, self.saved_model)
        for part in parts:
            if part.exists():
                raise InputError(
                    f"{self.path} already holds '{part.name}', which a new run would overwrite. "
                    "Choose another --run_dir."
                )
        header = {"format_version": FORMAT_VERSION, "package": self.package}
        files.write_json(self.config, header | dict(config))

    def read_config(self) -> dict[str, Any]:
        if not self.exists():
            raise InputError(
                f"{self.path}: not a run directory, since it has no config.json. "
                f"Pass a directory written by {self.package}.train."
            )
        config = files.read_json(self.config)
        if config.get("package") != self.package:
            raise InputError(f"{self.config} does not describe a run of {self.package}.")
        if config.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{self.config} has format version {config.get('format_version')}, but this "
                f"release reads version {FORMAT_VERSION}. Upgrade {self.package}."
            )
        return config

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

    def refusal(self, content: str) -> InputError:
        return InputError(
            f"{self.path} holds {content}.\nChoose another --run_dir. "
            f"To start from this run's weights, add --init_from={self.path}."
        )

    def read_metrics(self) -> dict[str, Any]:
        return files.read_json(self.metrics) if self.metrics.is_file() else {}

    def update_metrics(self, sections: Mapping[str, Any]) -> None:
        files.write_json(self.metrics, self.read_metrics() | dict(sections))
