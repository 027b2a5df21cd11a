"""Names the time zone that a column of dates was written in."""

import zoneinfo

import numpy as np
import pandas as pd

from vae_zoo.core.errors import notice
from vae_zoo.core.io.tables.table import Column, matches

_BEFORE_OFFSET = r"^[^:]*(?::[0-9]+)+(?:[.,][0-9]+)? ?(?:UTC|GMT)?"
_OFFSET = r"(?:Z|[+-]\d\d(?::?\d\d)?)"
# Many zones agree on any span of time. These are tried first, as the likeliest to go on agreeing.
_POPULOUS = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York", "America/Chicago"),
    *("America/Denver", "America/Los_Angeles", "Australia/Sydney", "Pacific/Auckland"),
)
_MOST_PROBES = 16


def of_typed(column: Column) -> str:
    """Returns the IANA name of a datetime column's zone, or else what its offsets tell."""
    zone = column.dt.tz
    if zone is None:
        return ""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or str(zone)
    if name == "UTC" or name in zoneinfo.available_timezones():
        return name
    instants = pd.DatetimeIndex(column)
    return _giving(_minutes(instants), instants)


def of_written(column: Column, instants: pd.Series) -> str:
    """Returns "+02:00" or the like, a zone's name if the offsets vary, or "" if there are none."""
    has_offset = matches(column, _BEFORE_OFFSET + _OFFSET)
    if not has_offset.all():
        if has_offset.any():
            notice(f"Took the dates of {column.name!r} that have no offset as UTC.")
        return ""
    codes, spellings = pd.factorize(column.str.replace(_BEFORE_OFFSET, "", regex=True))
    offsets = [pd.Timestamp(f"2000-01-01T00:00{s.upper()}").utcoffset() for s in spellings]
    minutes = np.array([offset.total_seconds() / 60 for offset in offsets])
    return _giving(minutes[codes], pd.DatetimeIndex(instants))


def _giving(minutes: np.ndarray, instants: pd.DatetimeIndex) -> str:
    changes = np.flatnonzero(np.diff(minutes))[:_MOST_PROBES]
    if not len(changes):
        hours, rest = divmod(abs(int(minutes[0])), 60)
        return f"{'-' if minutes[0] < 0 else '+'}{hours:02}:{rest:02}"
    probes = [
        (instants[i].floor("s").to_pydatetime(), minutes[i]) for i in (*changes, *changes + 1)
    ]
    for name in (*_POPULOUS, *sorted(zoneinfo.available_timezones() - {"localtime"})):
        zone = zoneinfo.ZoneInfo(name)
        if all(
            instant.astimezone(zone).utcoffset().total_seconds() == 60 * offset
            for instant, offset in probes
        ) and np.array_equal(_minutes(instants.tz_convert(zone)), minutes):
            notice(f"Took the time zone to be {name}, which has the dates' offsets.")
            return name
    notice("No time zone has the dates' offsets, so results are dated in UTC.")
    return ""


def _minutes(instants: pd.DatetimeIndex) -> np.ndarray:
    return np.asarray((instants.tz_localize(None) - instants.tz_convert(None)).total_seconds() / 60)
