"""Continues times in their own rhythm: by months, by working days, or by the median gap."""

import numpy as np

from ode2vae_tf.data import padding, zones
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.zones import DAY

_HOUR = 3600
_MONDAY_TO_FRIDAY = "1111100"
_EPOCH = np.datetime64(0, "D")
_EPOCH_WEEKDAY = 3


def steps_ahead(data: Sequences, horizon: int, usual_weekdays: str = "") -> np.ndarray:
    """Returns the times that follow each sequence's last observation, `[sequence, horizon]`.

    Args:
        usual_weekdays: As `weekdays` gives them, for data that is too short to show its own.
    """
    sizes, steps = np.maximum(1, data.lengths), np.arange(1, horizon + 1)
    times = data.stamps[data.places < sizes[data.rows]]
    if not data.labels.dates:
        return _evenly(times, sizes, steps)
    zone, local, daily = _wall_clock(times, sizes, data.labels.time_zone)
    ahead = _by_months(local, sizes, steps) if daily else None
    if ahead is None:
        days = _weekdays(local, sizes, daily, usual_weekdays)
        if not days and not daily:
            return _evenly(times, sizes, steps)
        ahead = _by_days(local, sizes, steps, days or "1111111")
    return zones.to_utc(ahead, zone)


def weekdays(data: Sequences) -> str:
    """Returns the days that the dates keep to, from Monday, as in "1111100"; "" for any day."""
    if not data.labels.dates:
        return ""
    sizes = data.given_lengths
    times = data.stamps[data.places < sizes[data.rows]]
    _, local, daily = _wall_clock(times, sizes, data.labels.time_zone)
    return _weekdays(local, sizes, daily, "")


def _gaps(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.asarray(np.diff(values)[padding.places_within(sizes)[1:] > 0])


def _median_gap(values: np.ndarray, sizes: np.ndarray, otherwise: float) -> float:
    return float(np.median(_gaps(values, sizes))) if sizes.max() > 1 else otherwise


def _last(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.asarray(values[np.cumsum(sizes) - 1, None])


def _evenly(times: np.ndarray, sizes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Counts in the times' last decimal place, where sums are exact."""
    ticks, unit, largest = times, 1.0, np.abs(times).max()
    for scale in (float(10**decimals) for decimals in range(16)):
        rounded = np.round(times * scale)
        if largest * scale < 2**53 and np.abs(rounded / scale - times).max() <= np.spacing(largest):
            ticks, unit = rounded, scale
            break
    return np.asarray((_last(ticks, sizes) + _median_gap(ticks, sizes, unit) * steps) / unit)


def _wall_clock(times: np.ndarray, sizes: np.ndarray, zone: str) -> tuple[str, np.ndarray, bool]:
    """Returns the zone to step in, the times there, and whether each row keeps one time of day."""
    local = zones.to_local(times, zone)
    if _median_gap(times, sizes, 0) < DAY - _HOUR:
        return zone, local, False
    # The last try is for a zone whose daylight saving is not known.
    for name, clock, slack in ((zone, local, 0), ("", times, 0), (zone, local, _HOUR)):
        drift = (clock - np.repeat(_last(clock, sizes), sizes) + DAY / 2) % DAY - DAY / 2
        if np.isin(np.abs(drift).round(3), (0, slack)).all():
            return name, clock - drift.round(), True
    return zone, local, False


def _by_months(local: np.ndarray, sizes: np.ndarray, steps: np.ndarray) -> np.ndarray | None:
    """Returns None unless the dates keep a day of the month, or its first or last working day."""
    days = _as_days(local)
    months = days.astype("datetime64[M]")
    gap = round(_median_gap(months.astype(int), sizes, 0))
    if gap < 1:
        return None
    into_month = np.maximum.reduceat(days - months.astype(days.dtype), padding.first_places(sizes))

    def candidates(months: np.ndarray, into_month: np.ndarray) -> list[np.ndarray]:
        first, last = months.astype(days.dtype), (months + 1).astype(days.dtype) - 1
        working = np.busday_offset(first, 0, "forward"), np.busday_offset(last, 0, "backward")
        return [np.minimum(first + into_month, last), *working]

    past = candidates(months, np.repeat(into_month, sizes))
    future = candidates(_last(months, sizes) + gap * steps, into_month[:, None])
    for expected, ahead in zip(past, future, strict=True):
        if (expected == days).all():
            return np.asarray(DAY * ahead.astype(float) + _last(local, sizes) % DAY)
    return None


def _weekdays(local: np.ndarray, sizes: np.ndarray, daily: bool, usual: str) -> str:
    days = _as_days(local)
    seen = np.bincount((days.astype(int) + _EPOCH_WEEKDAY) % 7, minlength=7) > 0
    own = "".join(map(str, seen.astype(int)))
    if usual and np.is_busday(days, usual).all():
        return usual
    gaps = _gaps(local, sizes)
    if seen.all() or not len(gaps) or np.ptp(gaps) < _HOUR or np.median(gaps) > 7 * DAY:
        return ""
    first, last = days[padding.first_places(sizes)], _last(days, sizes)[:, 0]
    skips = min(np.busday_count(first, last, day).sum() for day in np.eye(7, dtype=bool)[~seen])
    # One weekend settles it for daily data. Any other day may be missing once by chance.
    return own if skips >= (1 if daily and own == _MONDAY_TO_FRIDAY else 2) else ""


def _by_days(local: np.ndarray, sizes: np.ndarray, steps: np.ndarray, days: str) -> np.ndarray:
    """Steps evenly on a clock that stands still on the other days of the week."""
    start = np.busday_offset(_EPOCH, 0, "forward", days)
    working = DAY * np.busday_count(start, _as_days(local), days) + local % DAY
    count, time_of_day = np.divmod(_evenly(working, sizes, steps), DAY)
    dates = np.busday_offset(start, count.astype(int), weekmask=days)
    return np.asarray(DAY * dates.astype(float) + time_of_day)


def _as_days(local: np.ndarray) -> np.ndarray:
    return np.asarray((local // DAY).astype(np.int64).astype("datetime64[D]"))
