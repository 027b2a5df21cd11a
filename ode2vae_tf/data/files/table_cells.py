"""Turns a table's text into numbers and times. What could be read in two ways is refused."""

import warnings
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ode2vae_tf.data.files.table_layout import MISSING
from vae_zoo.core.errors import InputError

# A column is a series of cells that has the column's name, and lines of the file as its index.
Column: TypeAlias = pd.Series

_GRAMMAR = (
    r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][+-]?\d+)?"
)
_MARKS = {"point": (",", "."), "comma": (".", ",")}
_CLOCK = r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?"
_MONTH = r"(?:1[89]|2[01])\d\d(?:0[1-9]|1[0-2])"
_DAY = _MONTH + r"(?:0[1-9]|[12]\d|3[01])"
_COMPACT_DATES = {
    "%Y%m": _MONTH,
    "%Y%m%d": _DAY,
    "%Y%m%d%H%M": _DAY + r"[0-2]\d[0-5]\d",
    "%Y%m%d%H%M%S": _DAY + r"[0-2]\d(?:[0-5]\d){2}",
}
_FEWEST_LEVELS = 10
_HALF_A_DAY = 12 * 3600
# Python reads the years 50 to 68 as still to come.
_LAST_SHORT_YEAR = 2049


def decimal_mark(columns: Sequence[Column]) -> str:
    """Returns "point" or "comma", whichever explains more of the cells."""
    cells = pd.concat(columns)
    with_comma = cells[cells.str.contains(",", regex=False) & cells.str.fullmatch(r"[\d.,eE+-]+")]
    if with_comma.empty:
        return "point"
    point, comma = (int(_is_number(cells, mark).sum()) for mark in ("point", "comma"))
    if point == comma and _is_number(with_comma, "point").all():
        raise InputError(
            f"line {with_comma.index[0]}: the comma in '{with_comma.iloc[0]}' could mark decimals "
            "or thousands. Say which the file uses with --decimal=comma or --decimal=point."
        )
    return "comma" if comma > point else "point"


def numbers(column: Column, decimal: str) -> np.ndarray:
    """Returns float64, with NaN for missing values."""
    missing = column.str.lower().isin(MISSING)
    _require(
        missing | _is_number(column, decimal),
        column,
        f"is not a number with a decimal {decimal}. Leave a missing value empty, or choose other "
        "columns with --columns",
    )
    thousands, mark = _MARKS[decimal]
    plain = column.mask(missing, "nan").str.replace(thousands, "").str.replace(mark, ".")
    return plain.to_numpy(object).astype(float)


def values(column: Column, decimal: str) -> np.ndarray:
    """Like `numbers`, for a column that the model will hold as float32."""
    found = pd.Series(numbers(column, decimal))
    if 0 < found.std() < _FEWEST_LEVELS * np.finfo(np.float32).eps * found.abs().max():
        raise InputError(
            f"column '{column.name}' varies by {found.std():.2g} around {found.mean():.6g}, which "
            "float32 cannot hold. Subtract a constant from it."
        )
    return found.to_numpy()


def times(column: Column, decimal: str, date_format: str) -> tuple[np.ndarray, bool]:
    """Returns the times, and whether they are dates, in seconds since 1970 in UTC."""
    _require(~column.str.lower().isin(MISSING), column, "is no time, and every row needs one")
    if date_format:
        return _dates(column, [date_format]), True
    for spelling, pattern in _COMPACT_DATES.items():
        if column.str.fullmatch(pattern).all():
            return _dates(column, [spelling]), True
    if (_is_number(column, "point") | _is_number(column, "comma")).mean() > 0.5:
        return numbers(column, decimal), False
    if column.str.fullmatch(_CLOCK).all():
        _require(
            column.str.count(":") == 2,
            column,
            "could be hours and minutes, or minutes and seconds. Write it as HH:MM:SS, or give "
            "--date_format=%H:%M or %M:%S",
        )
        parts = column.str.replace(",", ".").str.split(":", expand=True).astype(float)
        seconds = parts @ [3600.0, 60.0, 1.0]
        if (seconds.diff() < 0).sum() == 1:
            _require(~(seconds.diff() < -_HALF_A_DAY), column, "has passed midnight. Add the dates")
        return seconds.to_numpy(), False
    return _dates(column, _likely_formats(column.iloc[0])), True


def _is_number(column: Column, decimal: str) -> pd.Series:
    return column.str.fullmatch(_GRAMMAR.format(*_MARKS[decimal]))


def _likely_formats(first: str) -> list[str]:
    orders = [False] if first[:4].isdigit() else [False, True]  # No day follows a leading year.
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(first, dayfirst=order) for order in orders]
    short_years = [
        f"{a}{mark}{b}{mark}%y{clock}"
        for a, b in (("%m", "%d"), ("%d", "%m"), ("%d", "%b"))
        for mark in "/.-"
        for clock in ("", " %H:%M", " %H:%M:%S")
    ]
    unguessed = [
        "%b %Y",
        "%B %Y",
        *(f"{day}/%Y %I:%M{s} %p" for day in ("%m/%d", "%d/%m") for s in ("", ":%S")),
    ]
    return ["ISO8601", *unguessed, *(filter(None, guesses) if any(guesses) else short_years)]


def _dates(column: Column, formats: list[str]) -> np.ndarray:
    try:
        readings = [pd.to_datetime(column, format=f, errors="coerce", utc=True) for f in formats]
    except ValueError as error:
        raise InputError(f"--date_format cannot be used ({error}).") from error
    best = max(readings, key=pd.Series.count)
    hint = "Give the spelling with --date_format, as in --date_format=%d/%m/%Y"
    _require(best.notna(), column, f"is not a time like the column's others. {hint}")
    for spelling, other in zip(formats, readings, strict=True):
        if other.notna().all():
            if "%y" in spelling:
                _require(other.dt.year <= _LAST_SHORT_YEAR, column, "needs its year in full")
            _require(other == best, column, f"could have the day or the month first. {hint}")
    return np.asarray((best - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), float)


def _require(holds: pd.Series, column: Column, fault: str) -> None:
    if not holds.all():
        place = int(np.argmin(holds.to_numpy()))
        raise InputError(
            f"line {column.index[place]}, column '{column.name}': "
            f"{column.iloc[place][:40]!r} {fault}."
        )
