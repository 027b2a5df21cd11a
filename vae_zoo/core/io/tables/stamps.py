"""Turns a column of numbers, dates or times of day into float64 times."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from vae_zoo.core.errors import notice
from vae_zoo.core.io.tables import dates, numbers, zones
from vae_zoo.core.io.tables.table import Column, as_text, is_missing, is_text, matches, require

_HOUR, _DAY = 3600.0, 86400.0
_CLOCK = r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]m)?"
# From 1954 to 2050.
_SERIALS = (20_000, 55_000)
# From 2001 to 2065, in seconds since 1970.
_RECENT = (1e9, 3e9)
_TICKS = {"milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}


class Stamps(NamedTuple):
    """Attributes:
    times: Numbers as they are written, and anything else in seconds.
    dates: Whether those count from 1970, in UTC.
    period: After how many seconds a clock without dates begins again, or 0.
    are_counts: Whether they were plain numbers.
    """

    times: np.ndarray
    dates: bool = False
    time_zone: str = ""
    period: float = 0.0
    are_counts: bool = False


def parse(column: Column, decimal: str, date_format: str = "") -> Stamps:
    require(~is_missing(column), column, "is no time, and every row needs one")
    if column.dtype.kind == "m":
        return Stamps(column.dt.total_seconds().to_numpy(float))
    if column.dtype.kind == "M":
        if isinstance(column.dtype, pd.ArrowDtype):
            column = pd.Series(pd.DatetimeIndex(column.astype(object)), column.index)
        return Stamps(_seconds(pd.to_datetime(column, utc=True)), True, zones.of_typed(column))
    text = as_text(column).str.replace("\u2212", "-").str.replace("\u202f", " ")
    spelling = date_format or dates.format_of_digits(text)
    if spelling and not date_format:
        notice(f"Took {text.iloc[0]!r} in {column.name!r} as a date, spelled {spelling}.")
    if not spelling:
        if not is_text(column) or are_numbers(text):
            return Stamps(numbers.parse(column, decimal), are_counts=True)
        if matches(text, _CLOCK).mean() > 0.5:
            return _from_clock(text)
        if matches(text, r"\d+ days [\d:.]+").all():
            return Stamps(pd.to_timedelta(text).dt.total_seconds().to_numpy(float))
    instants = dates.parse(text, spelling)
    if re.search("%[HIM]", spelling) and not re.search("%[YyGdjmbBcxFD]", spelling):
        seconds = (instants - instants.dt.normalize()).dt.total_seconds().to_numpy(float)
        return Stamps(seconds, period=_DAY if re.search("%[HI]", spelling) else _HOUR)
    return Stamps(_seconds(instants), True, zones.of_written(text, instants))


def are_numbers(column: Column) -> bool:
    """Whether a column of text holds plain numbers, which have a say in the decimal mark."""
    is_number = numbers.is_number(column, "point")
    if is_number.mean() <= 0.5:
        is_number = is_number | numbers.is_number(column, "comma")
    return is_number.mean() > 0.5 and not dates.format_of_digits(column)


def run_on(seconds: np.ndarray, period: float) -> np.ndarray:
    """Counts on past midnight, for one recording's times of day in the order of its rows."""
    steps = np.diff(seconds, prepend=seconds[0])

    def later_by(days: np.ndarray) -> np.ndarray:
        return np.asarray(seconds + period * (days - days.min()))

    if (steps[steps < 0] <= -period / 2).all():
        return later_by(np.cumsum(steps < 0))
    # Rows out of order: each is taken to be near the one before it, if that is believable.
    near = later_by(-np.cumsum(np.round(steps / period)))
    if np.ptp(near) < period / 2 or np.abs(np.diff(near)).max() < period / 24:
        return near
    if (steps[steps > 0] >= period / 2).all():  # The newest row comes first.
        return later_by(np.cumsum(np.where(steps > 0, -1, 0)))
    notice("Took times of day that are out of order to lie in one day. If not, add the dates.")
    return seconds


def of_counts(found: np.ndarray, name: str, epoch: pd.Timestamp) -> Stamps:
    """Takes numbers as dates if they count a spreadsheet's days, or ticks since 1970."""
    steps = np.diff(np.unique(found))
    for unit, ticks in _TICKS.items():
        if _RECENT[0] <= found.min() / ticks and found.max() / ticks <= _RECENT[1]:
            # As seconds they are exact to a quarter of a microsecond, as nanoseconds are already.
            if ticks < 1e9 and len(steps) and np.median(steps) < ticks / 1e3:
                notice(f"Kept the times in {name!r} as {unit}, since seconds would blur them.")
                return Stamps(found)
            notice(f"Took the numbers in {name!r} as {unit} since 1970. Times are in seconds.")
            return Stamps(found / ticks, True)
    if found.min() < _SERIALS[0] or found.max() > _SERIALS[1]:
        return Stamps(found)
    if not re.fullmatch(r"date([\W_]?time)?|datum", name, re.IGNORECASE):
        if re.search("time", name, re.IGNORECASE):
            notice(
                f"Took the times in {name!r} as plain numbers. If they are a spreadsheet's dates, "
                "format them as dates, or call the column 'date'."
            )
        return Stamps(found)
    notice(f"Took the numbers in {name!r} as a spreadsheet's dates: days since {epoch:%Y-%m-%d}.")
    return Stamps(np.round(found * _DAY + epoch.timestamp(), 3), True)  # It keeps milliseconds.


def _from_clock(column: Column) -> Stamps:
    require(matches(column, _CLOCK), column, "is not a time of day like the column's others")
    before_noon, after_noon = matches(column, ".*am"), matches(column, ".*pm")
    twelve_hours = before_noon | after_noon
    has_hours = matches(column, ".*:.*:.*") | twelve_hours
    require(
        has_hours | matches(column, ".*[.,].*"),
        column,
        "could be hours and minutes, or minutes and seconds. Write it as HH:MM:SS, or give "
        "--date_format=%H:%M or %M:%S",
    )
    require(twelve_hours | ~twelve_hours.any(), column, "lacks the AM or PM of the others")
    digits = column.str.replace(" ?[aApP][mM]$", "", regex=True).str.replace(",", ".")
    digits = digits.where(has_hours, "0:" + digits)
    parts = (
        digits.str.split(":", expand=True)
        .astype("Float64")
        .astype(float)
        .reindex(columns=range(3))
        .fillna(0)
    )
    parts[0] = np.where(twelve_hours, parts[0] % 12 + 12 * after_noon, parts[0])
    seconds = (parts @ [_HOUR, 60.0, 1.0]).to_numpy(float)
    period = _DAY if has_hours.any() else _HOUR
    return Stamps(seconds, period=period if seconds.max() <= period else 0.0)


def _seconds(instants: pd.Series) -> np.ndarray:
    return np.asarray((instants - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds(), float)
