"""Chooses a table's time column."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ode2vae_tf.data.files import column_names as naming
from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io.tables import numbers
from vae_zoo.core.io.tables.grid import MONTH_NAME
from vae_zoo.core.io.tables.table import Column, Table, as_text, is_missing, matches

NONE = "none"
_TIME_OF_DAY = r"\d\d?:\d\d.*"
_DATE = rf"\d+[-/]\d+(?:[-/]\d+.*)?|\d\d?\.\d\d?\.\d\d.*|(?:\d+[- ])?{MONTH_NAME}[- ]\d.*"


def guess(table: Table, free: Sequence[int]) -> list[int]:
    """Returns one of the `free` columns, or two: a date and a time of day."""
    found = _candidates(table, free)
    if len(found) > 1 and all(table.columns[found[0]].equals(table.columns[i]) for i in found):
        found = found[:1]
    found = [_in_seconds(table, found[0], free)] if len(found) == 1 else found
    if len(found) != 1 and not (len(found) == 2 and _are_day_and_clock(table, found)):
        raise InputError(
            f"cannot tell which column is the time. {table.listing()}\nGive --time_column, or "
            f"--time_column={NONE} if the rows are in order and evenly spaced."
        )
    return found


def holds_stamps(column: Column) -> bool:
    """Whether the cells are dates or times of day, whatever the column's name."""
    return column.dtype.kind in "Mm" or _mostly(column, f"{_DATE}|{_TIME_OF_DAY}")


def _candidates(table: Table, free: Sequence[int]) -> list[int]:
    """The surest sign that any column has decides."""

    def named(test: Callable[[str], bool]) -> list[int]:
        found = [index for index in free if any(map(test, table.aliases[index]))]
        return [index for index in found if not is_missing(table.columns[index]).all()]

    def rising(indices: Sequence[int]) -> list[int]:
        return [index for index in indices if _rises(table.columns[index])]

    dated = [index for index in free if holds_stamps(table.columns[index])]
    if clocks := named(naming.is_clock):
        return _finest(table, clocks, dated)
    calendar = named(lambda name: naming.core(name) in naming.CALENDAR)
    if calendar and set(dated) <= set(calendar):
        return calendar + named(lambda name: naming.core(name) == "hour")
    loose = dated or rising(named(naming.hints_at_clock))
    steps = named(lambda name: naming.core(name) in naming.STEPS)
    if not loose and (steps := steps or named(lambda name: naming.core(name) == "T")):
        return steps
    if found := _finest(table, loose, dated) if loose else _steady_first(table, free):
        _say_taken(table, found)
    return found


def _steady_first(table: Table, free: Sequence[int]) -> list[int]:
    """Returns the first column, if no other rises steadily. A coordinate may, and is no time."""
    filled = [index for index in free if numbers.holds_numbers(table.columns[index])]
    name = table.header[filled[0]] if filled else ""
    if len(filled) < 2 or naming.is_identifier(name) or {"x", "y", "z"} & set(naming.words(name)):
        return []
    steady = (index for index in filled if numbers.rises(table.columns[index], steadily=True))
    return filled[:1] if list(itertools.islice(steady, 2)) == filled[:1] else []


def _in_seconds(table: Table, clock: int, free: Sequence[int]) -> int:
    """Prefers a clock that shows the same in seconds, if this one counts small parts of them."""

    def span(index: int) -> float:
        values = pd.Series(numbers.roughly(table.columns[index]))
        return float(values.max() - values.min())

    for index in (i for i in free if i != clock and naming.hints_at_clock(table.header[i])):
        is_scaled = np.isclose(span(clock), span(index) * np.array([1e3, 1e6, 1e9]), 0.01, 0).any()
        if is_scaled and 1 < table.columns[index].nunique() == table.columns[clock].nunique():
            _say_taken(table, [index])
            return index
    return clock


def _say_taken(table: Table, found: Sequence[int]) -> None:
    names = " and ".join(repr(table.names[index]) for index in found)
    notice(f"Took {names} as the time. --time_column names another.")


def _finest(table: Table, clocks: list[int], dated: list[int]) -> list[int]:
    """Of several clocks, takes the first that moves on from row to row."""
    for day in dated:
        for clock in dated:
            if {day, clock} & set(clocks) and _are_day_and_clock(table, [day, clock]):
                return [day, clock]
    if len(clocks) == 1:
        return clocks
    clocks = [index for index in clocks if _rises(table.columns[index])] or clocks
    # A lone "t" may be a temperature.
    clocks = [index for index in clocks if naming.core(table.header[index]) != "t"] or clocks
    return [min(clocks, key=lambda index: _stalls(table.columns[index]))]


def _are_day_and_clock(table: Table, pair: Sequence[int]) -> bool:
    day, clock = (table.columns[index] for index in pair)
    return _mostly(clock, _TIME_OF_DAY) and holds_stamps(day) and not _mostly(day, ".*:.*")


def _mostly(column: Column, pattern: str) -> bool:
    sample = as_text(column.iloc[:: max(1, len(column) // 100)])
    return bool(2 * matches(sample, pattern).sum() > (~is_missing(sample)).sum())


def _stalls(column: Column) -> bool:
    cells = column.to_numpy()
    return bool(2 * (cells[1:] == cells[:-1]).sum() >= len(cells))


def _rises(column: Column) -> bool:
    """Whether nearly all steps go one way. A clock falls back only where a sequence begins."""
    if holds_stamps(column) or numbers.rises(column):
        return True
    steps = np.diff(numbers.roughly(column))
    return bool((steps < 0).any() and not (steps > 0).any())
