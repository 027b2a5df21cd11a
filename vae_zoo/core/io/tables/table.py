"""Named columns of cells, and how a user picks among them."""

import collections
import dataclasses
import fnmatch
import functools
import unicodedata
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from vae_zoo.core.errors import InputError

# Stripped text, or the numbers, truth values or times of a source that has types. The series has
# the column's name, and its index holds the lines or rows of the source.
Column: TypeAlias = pd.Series

TEXT = pd.StringDtype("pyarrow")
_EPOCH = pd.Timestamp("1899-12-30")
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "?", "-", "--"})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Hints:
    """What the caller knows of a file.

    Attributes:
        header_line: From 1. 0 says that there is no header, and None leaves it to be found.
        is_known_name: Tells the header from a title, a row of units or a row of data.
        is_log: Whether the rows are readings, which may be decorated and have messages between
            them, as against records of which every cell counts.
        has_clock: Whether a damaged row can be left out without moving the others in time.
    """

    header_line: int | None = None
    encoding: str = ""
    sheet: str = ""
    is_known_name: Callable[[str], bool] = lambda name: False
    is_log: bool = False
    has_clock: bool = False


@dataclasses.dataclass(frozen=True)
class Table:
    """Attributes:
    columns: Their names are distinct and never empty.
    aliases: What each header row calls each column, the main row first. Empty without a header.
    separator: Of a text file.
    epoch: The day from which a spreadsheet counts its dates.
    partitions: The columns that a Parquet folder has in the names of its parts.
    """

    columns: Sequence[Column]
    aliases: Sequence[tuple[str, ...]]
    separator: str = ""
    epoch: pd.Timestamp = _EPOCH
    partitions: frozenset[str] = frozenset()

    @classmethod
    def named(
        cls, columns: Sequence[Column], header: Sequence[Sequence[str]], main: int, separator: str
    ) -> "Table":
        """Names the columns by row `main` of `header`. The rows above it tell twins apart."""
        above = [_spanning(row) for row in header[:main]]
        names = list(header[main]) if header else [""] * len(columns)
        for groups in reversed(above):
            counts = collections.Counter(names)
            if len(set(zip(groups, names, strict=True))) > len(counts):
                names = [
                    f"{group} {name}".strip() if name and counts[name] > 1 else name
                    for group, name in zip(groups, names, strict=True)
                ]
        first = {name: index for index, name in reversed(list(enumerate(names)))}
        renamed = [
            column.rename(name if name and first[name] == index else f"{name or 'column'}_{index}")
            for index, (name, column) in enumerate(zip(names, columns, strict=True))
        ]
        rows = [*header[main : main + 1], *above, *header[main + 1 :]]
        return cls(renamed, list(zip(*rows, strict=True)) or [()] * len(columns), separator)

    @functools.cached_property
    def names(self) -> list[str]:
        return [str(column.name) for column in self.columns]

    @functools.cached_property
    def header(self) -> list[str]:
        """The main header row as it is written."""
        return [aliases[0] if aliases else "" for aliases in self.aliases]

    def is_unnamed_index(self, index: int) -> bool:
        """pandas and R write the row index as an unnamed first column."""
        return index == 0 and any(self.header) and not any(self.aliases[0][:1])

    def called(self, name: str) -> list[int]:
        """Returns the columns with this name, else this name in any header row, else position."""
        for same, places in self._places:
            if found := places.get(same(name)):
                return found
        is_position = name.strip().isdecimal() and int(name) < len(self.columns)
        return [int(name)] if is_position else []

    def find(self, name: str, flag: str) -> list[int]:
        if found := self.called(name):
            return found
        raise InputError(f"no column is called {name!r}, which {flag} names. {self.listing()}")

    def find_one(self, name: str, flag: str) -> int:
        first, *others = self.find(name, flag)
        if others:
            raise InputError(
                f"several columns are called {name!r}, which {flag} names. {self.listing()}"
            )
        return first

    def find_each(self, names: str, flag: str) -> list[int]:
        """Takes a name, or several with commas between them."""
        parts = [names] if self.called(names) else names.split(",")
        return [self.find_one(part, flag) for part in parts]

    def matching(self, pattern: str) -> list[int]:
        """Takes a name, a position, or a glob pattern in any letter case."""
        # Brackets hold units far more often than sets of letters.
        globs = fold(pattern).replace("[", "[[]"), fold(pattern)
        for glob in globs:
            if found := [
                index
                for index, name in enumerate(self.names)
                if any(fnmatch.fnmatchcase(fold(n), glob) for n in (name, *self.aliases[index]))
            ]:
                return found
        return self.called(pattern)

    def dropped(self, patterns: Sequence[str], strict: bool) -> set[int]:
        found = [self.matching(pattern) for pattern in patterns]
        if strict and not all(found):
            raise InputError(
                f"no column matches {patterns[found.index([])]!r}, which --drop_columns names. "
                + self.listing()
            )
        return set().union(*found)

    def listing(self) -> str:
        if not any(self.header):
            return f"No header fits its {len(self.names)} columns; their positions count from 0."
        listed = ", ".join(f"{index}: {name!r}" for index, name in enumerate(self.names[:30]))
        return f"The columns are {listed}."

    @functools.cached_property
    def _places(self) -> list[tuple[Callable[[str], str], dict[str, list[int]]]]:
        lookups: list[tuple[Callable[[str], str], dict[str, list[int]]]] = []
        for spellings in ([(name,) for name in self.names], self.aliases):
            for same in (str.strip, fold):
                places = collections.defaultdict(list)
                for index, names in enumerate(spellings):
                    for name in {same(name) for name in names if name}:
                        places[name].append(index)
                lookups.append((same, places))
        return lookups


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_text(column: Column) -> bool:
    return column.dtype.kind == "O"


def as_text(column: Column) -> Column:
    """Spells typed cells as a file would, and whole numbers without a point."""
    if column.dtype == TEXT:
        return column
    text = column.astype(TEXT).fillna("")
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text


def is_missing(column: Column) -> np.ndarray:
    return np.asarray(column.str.lower().isin(MISSING) if is_text(column) else column.isna(), bool)


def matches(column: Column, pattern: str) -> np.ndarray:
    """Returns which cells of a text column are `pattern`, whole and in any letter case."""
    cells = pa.array(column)  # pandas would hand any pattern with \d to Python, cell by cell.
    if not is_ascii(column):
        pattern = pattern.replace(r"\d", r"\p{Nd}")
    return np.array(pc.match_substring_regex(cells, f"(?si)^(?:{pattern})$"), bool)


def is_ascii(column: Column) -> bool:
    return bool(pc.all(pc.string_is_ascii(pa.array(column)), min_count=0).as_py())


def require(holds: ArrayLike, column: Column, fault: str) -> None:
    """Names the first cell for which `holds` is false."""
    if not np.all(holds):
        place = int(np.argmin(np.asarray(holds, bool)))
        raise InputError(
            f"{column.index.name or 'line'} {column.index[place]}, column '{column.name}': "
            f"{str(column.iloc[place])[:40]!r} {fault}."
        )


def _spanning(groups: Sequence[str]) -> list[str]:
    """A group's name is written over its first column only."""
    filled = [""]
    for name in groups:
        filled.append(name or filled[-1])
    return filled[1:]
