"""Rows of any width, held as one flat array so that all their cells are tested at once."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from vae_zoo.core.io.tables.table import TEXT, Column, is_missing, matches

MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NUMBER = "[+\\-\u2212]?(?:\\d[\\d.,]*|[.,]\\d+)(?:e[+-]?\\d+)?"
# Dates, times of day, and numbers with spaces or signs of currency around their digits.
_OTHER_VALUE = (
    "[-+\u2212($€£]*\\d[\\d :.,/'\u00a0\u202ftz+-]*(?:[ap]m|utc|gmt|[)%€])?"
    rf"|(?:[a-z]+,? )?(?:(?:\d\d?|\d{{4}})[-./ ]*)?{MONTH_NAME}[-/, ]*\d.*|\d+ days .*"
)
_ROWS_AT_ONCE = 2**14


@dataclasses.dataclass(frozen=True)
class Grid:
    """Attributes:
    cells: Every row's cells, one row after another.
    widths, lines: For each row, its number of cells and its line in the source.
    is_value, is_word: For each cell. One that is neither is missing.
    """

    cells: pd.Series
    widths: np.ndarray
    lines: np.ndarray
    is_value: np.ndarray
    is_word: np.ndarray

    @classmethod
    def of(cls, rows: Iterable[tuple[int, list[str]]]) -> Self:
        """Takes each row's line and cells."""
        numbered, chunks, lines, widths = iter(rows), [], [], []
        while batch := list(itertools.islice(numbered, _ROWS_AT_ONCE)):
            nested = pa.array([cells for _, cells in batch], pa.list_(pa.large_string()))
            chunks.append(pc.utf8_trim_whitespace(nested.flatten()))
            widths.append(nested.value_lengths().to_numpy())
            lines.append(np.array([line for line, _ in batch]))
        cells = pd.Series(pa.concat_arrays(chunks), dtype=TEXT)
        is_value = matches(cells, f"{_NUMBER}|{_OTHER_VALUE}")
        is_word = ~is_value
        is_word[is_word] = ~is_missing(cells[is_word])
        return cls(cells, np.concatenate(widths), np.concatenate(lines), is_value, is_word)

    def __len__(self) -> int:
        return len(self.widths)

    @functools.cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.widths) - self.widths

    @functools.cached_property
    def places(self) -> np.ndarray:
        """Each cell's column."""
        return np.arange(len(self.cells)) - np.repeat(self.starts, self.widths)

    @functools.cached_property
    def values(self) -> np.ndarray:
        """How many each row has."""
        return self.count(self.is_value)

    @functools.cached_property
    def extents(self) -> np.ndarray:
        """Each row's width without the empty cells at its end."""
        filled = np.asarray(self.cells != "", bool)
        return np.maximum.reduceat(filled * (self.places + 1), self.starts)

    @functools.cached_property
    def width(self) -> int:
        """The usual width of the last rows that hold values."""
        rows = np.flatnonzero(self.values)[-200:]
        if not len(rows):
            return int(self.widths[-1])
        return int(np.bincount(self.widths[rows], self.values[rows] ** 2.0).argmax())

    @functools.cached_property
    def value_columns(self) -> np.ndarray:
        """Which columns hold more values than words. Rows that are rich in values count most."""
        votes = np.repeat(self.values**2.0, self.widths) * (1.0 * self.is_value - self.is_word)
        return np.bincount(self.places, votes) > 0

    @functools.cached_property
    def misfits(self) -> np.ndarray:
        """How many words each row has in columns of values."""
        return self.count(self.is_word & self.value_columns[self.places])

    @functools.cached_property
    def is_full(self) -> np.ndarray:
        """Which rows have most of the values, and no word in their place."""
        return (self.misfits == 0) & (2 * self.values > self.value_columns[: self.width].sum())

    def count(self, holds: np.ndarray) -> np.ndarray:
        return np.add.reduceat(holds, self.starts, dtype=np.int32)

    def row(self, index: int) -> list[str]:
        start = self.starts[index]
        return list(self.cells.array[start : start + self.widths[index]])

    def column(self, place: int, rows: np.ndarray) -> Column:
        """A row that ends before `place` gives an empty cell."""
        at = np.where(place < self.widths[rows], self.starts[rows] + place, -1)
        cells = self.cells.array.take(at, allow_fill=True, fill_value="")
        return pd.Series(cells, pd.Index(self.lines[rows], name="line"))

    def where(self, keep: np.ndarray) -> "Grid":
        if keep.all():
            return self
        cells = np.repeat(keep, self.widths)
        return Grid(
            self.cells[cells].reset_index(drop=True),
            self.widths[keep],
            self.lines[keep],
            self.is_value[cells],
            self.is_word[cells],
        )
