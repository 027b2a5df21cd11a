"""Writes that either complete or leave the old file as it was."""

import contextlib
import csv
import io
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from vae_zoo.core.errors import InputError

PARQUET = (".parquet", ".pq")
PathLike = str | os.PathLike[str]
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.,]*(?:\d[eE][+-]?\d+)?$)")


def make_directory(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be used as a directory ({error.strerror}).") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Opens a temporary file that takes the place of `path` once it is whole."""
    if path.is_dir():
        raise InputError(f"{path}: expected the name of a file, but this is a directory.")
    make_directory(path.parent)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise write_failure(path, error.strerror or str(error)) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_failure(path: Path, cause: str) -> OSError:
    return OSError(
        f"{path}: cannot be written ({cause}).\nWhat was saved before is intact. "
        "Check the disk's space and permissions, then run the same command."
    )


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps(content, indent=2).encode() + b"\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in itertools.chain([header], rows))
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def inert(cell: object) -> object:
    """Marks text that a spreadsheet would run as a formula with an apostrophe."""
    formula = isinstance(cell, str) and _FORMULA.match(cell)
    return f"'{cell}" if formula else cell


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON ({error}).") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected a JSON object, found a {type(content).__name__}.")
    return content


def parquet_parts(folder: Path) -> list[Path]:
    """Returns the files of a partitioned table. Its writers mark their own with _ or a dot."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in PARQUET)
    return [
        path
        for path in found
        if path.is_file() and not any(name[0] in "._" for name in path.relative_to(folder).parts)
    ]
