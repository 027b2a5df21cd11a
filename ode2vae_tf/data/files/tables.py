"""Reads a delimited table with a row for each observation."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.files import table_cells, table_layout
from ode2vae_tf.data.files.table_cells import Column
from ode2vae_tf.data.sequences import Labels, Sequences
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.io import images

_NONE = "none"
_DIGIT = re.compile(r"\d")
# The first group that names any column decides.
_TIME_NAMES = (
    {"time", "times", "timestamp", "datetime", "date time", "date_time", "date", "t"},
    {"year", "month", "week", "day", "hour", "frame", "step"},
    {"T"},
)
_SEQUENCE_NAMES = ({"sequence", "seq", "series", "trial", "episode", "trajectory"},)


def read(path: Path, options: DataOptions) -> Sequences:
    """The order of the rows does not matter: they are sorted by sequence and time."""
    wanted = {
        _fold(name) for name in (options.time_column, options.sequence_column, *options.columns)
    }
    known = set().union(*_TIME_NAMES)
    table = table_layout.read(
        path,
        lambda name: _stem(name) in known or (not name.isdigit() and _fold(name) in wanted - {""}),
    )
    with located(path):
        return _Reader(table, options).sequences()


class _Reader:
    def __init__(self, table: table_layout.Table, options: DataOptions) -> None:
        self._table, self._options = table, options
        self._header = table.header or [""] * len(table.columns)
        self._names = [
            name if name and name not in self._header[:index] else f"{name or 'column'}_{index}"
            for index, name in enumerate(self._header)
        ]
        self._time = self._time_positions()
        self._sequence = self._sequence_positions()

    def sequences(self) -> Sequences:
        options = self._options
        columns = [self._numeric([index]) for index in self._value_positions()]
        stamps = self._numeric(self._time) if self._time else None
        decimal = options.decimal
        if decimal == "auto":
            decimal = table_cells.decimal_mark(columns if stamps is None else [*columns, stamps])
        times, dates = np.arange(len(self._table.lines), dtype=float), False
        if stamps is not None:
            times, dates = table_cells.times(stamps, decimal, options.date_format)
        values = np.stack([table_cells.values(column, decimal) for column in columns], -1)
        groups = self._groups(times, stamps)
        labels = Labels(
            columns=tuple(str(column.name) for column in columns),
            time_column=",".join(self._names[index] for index in self._time),
            sequence_column="".join(self._names[index] for index in self._sequence),
            dates=dates,
        )
        data = Sequences.of_unequal_length(
            [values[rows] for rows in groups.values()],
            None if stamps is None else [times[rows] for rows in groups.values()],
        )
        return data.labelled(labels, list(groups))

    def _groups(self, times: np.ndarray, stamps: Column | None) -> dict[str, np.ndarray]:
        """Returns each sequence's rows, in the order of time."""
        lines = self._table.lines
        names = self._table.columns[self._sequence[0]] if self._sequence else ["0"] * len(lines)
        if "" in names:
            raise InputError(f"line {lines[names.index('')]}: every row must name its sequence.")
        found = pd.Series(times).groupby(np.array(names, object)).indices
        groups = {}
        for name in images.in_natural_order(found):
            rows = groups[name] = found[name][np.argsort(times[found[name]], kind="stable")]
            repeats = np.flatnonzero(np.diff(times[rows]) == 0)
            if stamps is not None and len(repeats):
                first, second = rows[repeats[0] : repeats[0] + 2]
                hint = (
                    "" if self._sequence else ", or name each row's sequence with --sequence_column"
                )
                raise InputError(
                    f"lines {lines[first]} and {lines[second]} repeat the time stamp "
                    f"{stamps.iloc[first]!r}. Drop or average repeated stamps{hint}."
                )
        return groups

    def _numeric(self, positions: Sequence[int]) -> Column:
        """Joins the columns with spaces, for a date and a time of day that stand apart."""
        cells = map(
            " ".join, zip(*(self._table.columns[index] for index in positions), strict=True)
        )
        column = pd.Series(
            list(cells), self._table.lines, name=self._names[positions[0]], dtype=str
        )
        return column.str.replace("\u2212", "-")

    def _time_positions(self) -> list[int]:
        given = self._options.time_column
        if given:
            names = [given] if given in self._names else given.split(",")
            return [] if given == _NONE else [self._find(name, "--time_column") for name in names]
        found = self._guess(_TIME_NAMES)
        if sorted(_stem(self._names[index]) for index in found) == ["date", "time"]:
            return sorted(found, key=lambda index: _stem(self._names[index]))
        if len(found) != 1:
            raise InputError(
                f"cannot tell which column is the time. {self._listing()}\nGive --time_column, or "
                f"--time_column={_NONE} if the rows are in order and evenly spaced."
            )
        return found

    def _sequence_positions(self) -> list[int]:
        given = self._options.sequence_column
        if given:
            return [] if given == _NONE else [self._find(given, "--sequence_column")]
        return [index for index in self._guess(_SEQUENCE_NAMES) if index not in self._time][:1]

    def _value_positions(self) -> list[int]:
        taken = [*self._time, *self._sequence]
        # An unnamed first column is the row index that pandas and R write.
        row_index = [0] if any(self._header) and not self._header[0] else []
        positions = [self._find(name, "--columns") for name in self._options.columns] or [
            index
            for index, cells in enumerate(self._table.columns)
            if index not in (*taken, *row_index) and any(map(_DIGIT.search, cells))
        ]
        if not positions or len({*taken, *positions}) < len(taken) + len(positions):
            raise InputError(
                "the time, the sequence and at least one value each need a column of their own. "
                + self._listing()
            )
        return positions

    def _guess(self, groups: Sequence[set[str]]) -> list[int]:
        for group in groups:
            if found := [index for index, name in enumerate(self._header) if _stem(name) in group]:
                return found
        return []

    def _find(self, name: str, flag: str) -> int:
        for same in (str.strip, _fold):
            found = [index for index, own in enumerate(self._names) if same(own) == same(name)]
            if len(found) == 1:
                return found[0]
        if name.strip().isdecimal() and int(name) < len(self._names):
            return int(name)
        fault = "several columns are" if found else "no column is"
        raise InputError(f"{fault} called {name!r}, which {flag} names. {self._listing()}")

    def _listing(self) -> str:
        if not any(self._header):
            return f"No header fits its {len(self._names)} columns; their positions count from 0."
        listed = ", ".join(f"{index}: {name!r}" for index, name in enumerate(self._names[:30]))
        return f"The columns are {listed}."


def _fold(name: str) -> str:
    return " ".join(name.casefold().split())


def _stem(name: str) -> str:
    """Drops a unit or a suffix, as in "Time (s)", "t/ms" and "trial_id"."""
    stem = re.sub(r"\s*[(\[/].*|[ _](id|s|ms|sec|utc)$", "", _fold(name))
    return name[0] if stem == "t" else stem  # T is more often a temperature.
