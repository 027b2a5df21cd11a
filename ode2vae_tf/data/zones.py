"""Converts between UTC and a zone's wall clock. Both are seconds since 1970, of any century."""

import datetime
import re
import zoneinfo

import numpy as np

from vae_zoo.core.errors import InputError

DAY = 86400
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
# Python's dates span the years 1 to 9999, and the calendar repeats every 400 years.
_FIRST, _LAST = -719_000 * DAY, 2_900_000 * DAY
_CYCLE = 146_097 * DAY
# Clocks change on a quarter of an hour.
_RESOLUTION = 900


def find(name: str) -> datetime.tzinfo:
    if re.fullmatch(r"[+-]([01]\d|2[0-3]):?[0-5]\d", name):
        return datetime.datetime.strptime(name, "%z").tzinfo or datetime.UTC
    try:
        return datetime.UTC if name in ("", "UTC") else zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise InputError(
            f"The time zone {name!r} is unknown. Give a name such as Europe/Helsinki, or an offset "
            "such as +02:00."
        ) from error


def offsets(times: np.ndarray, name: str) -> np.ndarray:
    """Returns how many seconds the zone's clock is ahead of UTC at each of `times`."""
    zone = find(name)
    if isinstance(zone, datetime.timezone):
        return np.full(times.shape, zone.utcoffset(None).total_seconds())
    known = np.where(times > _LAST, _LAST - (_LAST - times) % _CYCLE, np.maximum(times, _FIRST))
    quarters, places = np.unique(known // _RESOLUTION, return_inverse=True)
    instants = (_EPOCH + datetime.timedelta(seconds=_RESOLUTION * n) for n in quarters.tolist())
    ahead = (instant.astimezone(zone).utcoffset() or datetime.timedelta() for instant in instants)
    return np.array([offset.total_seconds() for offset in ahead])[places].reshape(times.shape)


def to_local(times: np.ndarray, name: str) -> np.ndarray:
    return np.asarray(times + offsets(times, name))


def to_utc(local: np.ndarray, name: str) -> np.ndarray:
    """An hour that comes twice is the first, and one that is skipped moves on by the jump."""
    before, after = (offsets(local + shift, name) for shift in (-DAY, DAY))
    changed = (offsets(local - before, name) != before) & (offsets(local - after, name) == after)
    return np.asarray(local - np.where(changed, after, before))


def spelled(seconds: np.ndarray) -> np.ndarray:
    """Returns offsets as ISO 8601 ends a stamp with them: "+02:00"."""
    distinct, places = np.unique(seconds, return_inverse=True)
    zones = (datetime.timezone(datetime.timedelta(seconds=each)) for each in distinct.tolist())
    texts = [datetime.time(tzinfo=zone).isoformat().removeprefix("00:00:00") for zone in zones]
    return np.array(texts, str)[places].reshape(seconds.shape)
