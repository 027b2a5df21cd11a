"""Reads a sheet's cells as a spreadsheet shows them, but with every digit."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.styles.numbers import STRIP_RE

from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io.tables.table import fold

_MERGED = re.compile(rb"<(?:\w+:)?mergeCell ref=\"(\w+:\w+)\"")
# A smaller count of days is a span of time: always, and in a format that shows no day.
_NO_DATE, _NO_HIDDEN_DATE = 61, 10_000


def read(path: Path, wanted: str) -> tuple[pd.DataFrame, pd.Timestamp]:
    """Returns the cells by row, from 1, and the day from which the book counts its dates."""
    book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    with contextlib.closing(book):
        book._date_formats = set()  # openpyxl would round each time to milliseconds.
        sheet = _chosen(book.worksheets, wanted)
        sheet.reset_dimensions()  # Some programs write wrong ones.
        columns = list(itertools.zip_longest(*sheet.rows))
        with sheet._get_source() as source:  # A sheet that is streamed does not list them.
            merged = _MERGED.findall(source.read())
    epoch = pd.Timestamp(book.epoch)
    cells = np.array([_values(column, epoch) for column in columns] or [[]], object).T
    for span in merged:
        left, top, _, bottom = openpyxl.utils.range_boundaries(span.decode())
        cells[top:bottom, left - 1 : left] = cells[top - 1 : top, left - 1 : left]
    index = pd.RangeIndex(1, len(cells) + 1, name="row")
    return pd.DataFrame(cells, index, dtype=object), epoch


def _chosen(sheets: list[Any], wanted: str) -> Any:
    if wanted:
        for sheet in sheets:
            if fold(sheet.title) == fold(wanted):
                return sheet
        raise InputError(
            f"no sheet is called {wanted!r}, which --sheet names. The sheets are "
            f"{', '.join(repr(sheet.title) for sheet in sheets)}."
        )
    first, *others = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    if others:
        notice(
            f"Read {first.title!r}, the first of {len(others) + 1} sheets. --sheet picks another."
        )
    return first


def _values(cells: Sequence[Any], epoch: pd.Timestamp) -> list[Any]:
    """Gives dates as such, spans of time as H:MM:SS, and "" for an empty cell or an error."""
    values: list[Any] = [
        c.value if c and c.value is not None and c.data_type != "e" else "" for c in cells
    ]
    timed = [
        i for i, value in enumerate(values) if type(value) in (int, float) and cells[i].is_date
    ]
    seconds = 86400.0 * np.array([values[i] for i in timed])
    # Sums of days drift, which only a fast clock must not have rounded away.
    is_fast = len(timed) > 1 and np.median(np.abs(np.diff(seconds))) < 1
    for place, count in zip(timed, seconds, strict=True):
        shows_day = re.search("(?i)[dy]", STRIP_RE.sub("", cells[place].number_format))
        if values[place] >= (_NO_DATE if shows_day else _NO_HIDDEN_DATE):
            micro = 10 * round(count * 1e5) if is_fast else 1000 * round(count * 1e3)
            values[place] = epoch + np.timedelta64(micro, "us")
        elif count >= 0:
            minutes, rest = divmod(round(count, 9 if is_fast else 3), 60)
            clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:012.9f}"
            values[place] = clock.rstrip("0").rstrip(".")
        else:
            values[place] = f"{values[place]} days"
    return values
