"""The table helpers of release 0.1.0, as wrappers of `vae_zoo.core.io.tables`."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from vae_zoo.core.io.tables import numbers as cell_numbers
from vae_zoo.core.io.tables import sources, stamps, table

MAX_BYTES = sources.MAX_BYTES
MISSING = table.MISSING
Column = table.Column
Row = tuple[int, list[str]]


@dataclasses.dataclass(frozen=True)
class Table:
    """Attributes:
    header: The columns' names, or None if the file has none.
    columns: Each column's cells, stripped of spaces.
    lines: Each row's line in the file, from 1.
    """

    header: list[str] | None
    columns: list[Sequence[str]]
    lines: list[int]


def read(path: Path, is_known_name: Callable[[str], bool]) -> Table:
    found = sources.read(path, table.Hints(is_known_name=is_known_name, legacy=True))
    columns: list[Sequence[str]] = [tuple(table.as_text(column)) for column in found.columns]
    return Table(found.header if any(found.header) else None, columns, list(found.columns[0].index))


def decimal_mark(columns: Sequence[table.Column]) -> str:
    return cell_numbers.decimal_mark(list(map(table.as_text, columns)), legacy=True)


def numbers(column: table.Column, decimal: str) -> np.ndarray:
    return cell_numbers.parse(table.as_text(column), decimal)


def values(column: table.Column, decimal: str) -> np.ndarray:
    return numbers(column, decimal)


def times(column: table.Column, decimal: str, date_format: str) -> tuple[np.ndarray, bool]:
    found = stamps.parse(table.as_text(column), decimal, date_format, legacy=True)
    return found.times, found.dates
