"""Tells whether data is what a run began with, although the libraries that read it may change."""

import dataclasses
import enum
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vae_zoo.core.io import array_files

# Two video decoders differ by a level or so in a pixel.
_SAME_SPREAD = 0.02
_MAX_MEASURED_VALUES = 2**20


class Match(enum.Enum):
    SAME = enum.auto()
    # Or changed, if the file's digest is not known.
    READ_DIFFERENTLY = enum.auto()
    OTHER = enum.auto()


@dataclasses.dataclass(frozen=True)
class Fingerprint:
    """Attributes:
    values: A digest of the three parts, as they were read.
    file: A digest of the bytes that they were read from. It is empty if there is no such file,
        and None if it is not known.
    counts, spreads: An outline of the parts, which a difference in rounding leaves as it is.
    split: Where the file was split. It is empty if the run's options alone must say.
    """

    values: str
    file: str | None = ""
    counts: Sequence[int] = ()
    spreads: Sequence[float] = ()
    split: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def match(self, now: "Fingerprint") -> Match:
        if self.values == now.values:
            return Match.SAME
        if not now.file or self.file not in (None, now.file):
            return Match.OTHER
        is_alike = list(self.counts) == list(now.counts) and np.allclose(
            self.spreads, now.spreads, rtol=_SAME_SPREAD, atol=0
        )
        return Match.SAME if is_alike else Match.READ_DIFFERENTLY


def of_file(source: str) -> str:
    """Covers a file's bytes, or those of each file in a folder with its name."""
    if not source:
        return ""
    root, digest = Path(source), hashlib.sha256()
    for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
        name = path.relative_to(root)
        if path.is_file() and not any(part.startswith(".") for part in name.parts):
            with path.open("rb") as file:
                digest.update(name.as_posix().encode(errors="replace"))
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def spread_of(rows: np.ndarray) -> float:
    """Returns the standard deviation of an even selection of `rows`, without its NaN."""
    some = rows[array_files.evenly_within(len(rows), rows[0].size, _MAX_MEASURED_VALUES)]
    return float(np.ma.filled(np.ma.masked_invalid(some.astype(float)).std(), 0.0))


def as_split(rows_of_parts: Sequence[np.ndarray]) -> dict[str, str]:
    """Gives each row one digit: 0 for training, 1 for validation and 2 for the test."""
    rows_in_all = np.concatenate(rows_of_parts)
    if not np.array_equal(np.sort(rows_in_all), np.arange(len(rows_in_all))):
        return {}  # Each part is an array of its own.
    digits = np.empty(len(rows_in_all), np.uint8)
    for part, rows in enumerate(rows_of_parts):
        digits[rows] = ord("0") + part
    return {"parts": digits.tobytes().decode()}


def rows_of_parts(split: Mapping[str, Any], count: int) -> list[np.ndarray] | None:
    """Undoes `as_split`, if that was given `count` rows."""
    digits = np.frombuffer(split.get("parts", "").encode(), np.uint8) - ord("0")
    return [np.flatnonzero(digits == part) for part in range(3)] if len(digits) == count else None
