"""Saves matplotlib figures."""

from pathlib import Path
from typing import Any

from vae_zoo.core.io import files


def save(figure: Any, path: Path, **settings: Any) -> None:
    with files.replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=110, **settings)
