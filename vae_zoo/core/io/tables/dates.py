"""Reads the spellings of dates. One that could mean two different days is refused."""

import datetime
import re
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from vae_zoo.core.errors import InputError
from vae_zoo.core.io.tables.table import Column, matches, require

_YEAR, _MONTH = r"(?:1[89]|2[01])\d\d", "(?:0[1-9]|1[0-2])"
_DAY = _YEAR + _MONTH + r"(?:0[1-9]|[12]\d|3[01])"
_COMPACT = {
    "%Y%m": _YEAR + _MONTH,
    "%Y%m%d": _DAY,
    "%Y%m%d%H": _DAY + r"(?:[01]\d|2[0-3])",
    "%Y%m%d%H%M": _DAY + r"[0-2]\d[0-5]\d",
    "%Y%m%d%H%M%S": _DAY + r"[0-2]\d(?:[0-5]\d){2}",
}
_ORDERS = (
    *("%m %d %Y", "%d %m %Y", "%d %b %Y", "%d %B %Y", "%Y %m %d", "%Y %m", "%m %Y", "%b %Y"),
    *("%B %Y", "%m %d %y", "%d %m %y", "%d %b %y", "%b %y", "%B %y", "%y %m %d", "%Y %b %d"),
)
_DAYS = [
    *(order.replace(" ", mark) for order in _ORDERS for mark in "/.- "),
    *(f"{weekday}{month} %d, %Y" for weekday in ("", "%A, ") for month in ("%b", "%B")),
]
# Each time of day that may follow a date, and its format.
_CLOCKS = {
    rf"{comma} \d\d?:\d\d{seconds}{noon}": f"{comma} {hours}:%M{rest}{noon and ' %p'}"
    for comma in ("", ",")
    for hours, noon in (("%H", ""), ("%I", " [ap]m"))
    for seconds, rest in (
        ("", ""),
        (r":\d\d", ":%S"),
        (r":\d\d\.\d+", ":%S.%f"),
        (r":\d\d,\d+", ":%S,%f"),
    )
}
# Python reads the years 50 to 68 as still to come.
_LAST_SHORT_YEAR = 2049
_HINT = "Give the spelling with --date_format, as in --date_format=%d/%m/%Y"


def format_of_digits(column: Column) -> str:
    """Returns the format of dates that would pass for numbers, such as 20240131 and 09.2020."""

    def all_are(pattern: str) -> bool:
        return bool(matches(column[:1], pattern).all() and matches(column, pattern).all())

    for spelling, pattern in _COMPACT.items():
        if all_are(pattern):
            return spelling
    named = bool(re.search("month|monat|dat[eu]", str(column.name), re.IGNORECASE))
    if named and all_are(_DAY.replace(_YEAR, r"1\d{3}")):
        return "%Y%m%d"
    # No decimal is padded as 09.2020 is, or steps from .12 to the next whole number's .01.
    if all_are(rf"(?:0?[1-9]|1[0-2])\.{_YEAR}"):
        turns = matches(column[:-1], r"1[0-2]\..*") & matches(column[1:], r"[1-3]\..*")
        return "%m.%Y" if named or turns.any() or matches(column, "0.*").any() else ""
    if all_are(rf"{_YEAR}\.{_MONTH}") and (named or column.str[:4].nunique() > 1):
        return "%Y.%m" if column.str[5:].nunique() > 1 else ""
    return ""


def parse(column: Column, date_format: str) -> pd.Series:
    """Returns instants in UTC."""
    readings = {date_format: _read(column, date_format)} if date_format else {}
    for more in () if date_format else _readings(column):
        readings |= more
        if any(reading.notna().all() for reading in more.values()):
            break
    best = max(readings.values(), key=pd.Series.count)
    require(best.notna(), column, f"is not a time like the column's others. {_HINT}")
    whole = {spelling: found for spelling, found in readings.items() if found.notna().all()}
    # A year comes first only where the usual orders would scatter the dates more widely.
    spans = {spelling: found.max() - found.min() for spelling, found in whole.items()}
    usual = [span for spelling, span in spans.items() if not spelling.startswith("%y")]
    kept = [s for s in whole if not s.startswith("%y") or not usual or spans[s] < min(usual)]
    for spelling in kept:
        found, first = whole[spelling], whole[kept[0]]
        if "%y" in spelling:
            require(found.dt.year <= _LAST_SHORT_YEAR, column, "needs its year in full")
        if spelling.startswith("%y"):
            fault = f"could have the year first or last. If first, give --date_format={spelling}"
            require(found == first, column, f"{fault}, and otherwise {kept[0]}")
        require(found == first, column, f"could have the day or the month first. {_HINT}")
        if not date_format and re.fullmatch("%[bB].%y", spelling):
            stays = (found.dt.month.diff() == 0).mean() > 0.5
            fault = f"could end in a year or a day. If a year, give --date_format={spelling}"
            require(not stays, column, fault)
    return whole[kept[0]]


def _readings(column: Column) -> Iterator[dict[str, pd.Series]]:
    """Yields the column in ever less usual spellings."""
    yield {"ISO8601": _read(column, "ISO8601")}
    first = column.iloc[0]
    day = re.sub(r",? \d\d?:.*", "", first)
    # A spreadsheet leaves out seconds that are zero, and at midnight the whole time.
    clocks = np.full(len(column), "", object)
    for pattern, clock in _CLOCKS.items():
        clocks[matches(column, f".*{'' if clock[0] == ',' else '[^,]'}{pattern}")] = clock
    places = pd.Series(clocks).groupby(clocks).indices
    order = np.argsort(np.concatenate(list(places.values())))
    yield {
        spelling: pd.concat(
            [_read(column.iloc[rows], spelling + clock) for clock, rows in places.items()]
        ).iloc[order]
        for spelling in _DAYS
        if _is_spelled(day, spelling)
    }
    orders = [False] if first[:4].isdigit() else [False, True]  # No day follows a leading year.
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(first, dayfirst=order) for order in orders]
    yield {guess: _read(column, guess) for guess in guesses if guess}


def _is_spelled(day: str, spelling: str) -> bool:
    try:
        datetime.datetime.strptime(day, spelling)
    except ValueError:
        return False
    return True


def _read(column: Column, spelling: str) -> pd.Series:
    try:
        found = pd.to_datetime(column, format=spelling, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"--date_format cannot be used ({error}). {_HINT}.") from error
    return found.mask(matches(column, "now|today"))  # pandas would read the computer's clock.
