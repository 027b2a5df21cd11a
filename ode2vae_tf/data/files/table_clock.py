"""Tells why a clock falls back: it overflowed, it started again, or the rows are out of order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vae_zoo.core.errors import notice
from vae_zoo.core.io.tables import stamps
from vae_zoo.core.io.tables.table import Column

# Where counters of ticks overflow, also when they are written as seconds.
_WORDS = np.outer([1, 1e-3, 1e-6], 2.0 ** np.array([16, 24, 31, 32])).ravel()
# A run may well be just so long, so these count only for a clock that began on its way there.
_ROUND = np.array([*2.0 ** np.arange(8, 31), 60, 3600, 86400, 604800, 1e4, 1e5, 1e6, 1e9])
# The clock must run for so many rows between two falls.
_FEWEST_ROWS = 4


def followed(
    found: stamps.Stamps, sequences: Sequence[np.ndarray], columns: Sequence[Column], split: bool
) -> tuple[stamps.Stamps, np.ndarray]:
    """Returns times that run on, and for each row how often its sequence's clock has restarted.

    Args:
        sequences: Each one's rows, in the order of the file.
        columns: The time's cells, then those of the values.
        split: Whether a clock may restart.
    """
    times, restarts = found.times.copy(), np.zeros(len(found.times), int)
    said: dict[str, int] = {}
    for rows in sequences:
        if found.period:
            times[rows] = stamps.run_on(times[rows], found.period)
        steps = np.diff(times[rows])
        if (steps >= 0).all():
            continue
        if (steps < 0).sum() > (steps > 0).sum():  # The newest row comes first.
            rows = rows[::-1]
        own = times[rows]
        falls = _falls(own)
        if not len(falls) or _is_one_stretch(own, falls):
            continue
        if not found.dates and (period := _overflow(own, falls)):
            times[rows] += period * np.searchsorted(falls, np.arange(len(rows)), "right")
            said.setdefault(f"overflows at {period:.10g}, so it was counted on", rows[falls[0]])
        elif split and len(starts := _restarts(own, falls, found.dates)):
            if not _are_copies(own, [column.iloc[rows] for column in columns[1:]]):
                restarts[rows] = np.searchsorted(starts, np.arange(len(rows)), "right")
                advice = "--sequence_column=none sorts the rows into one"
                said.setdefault(f"starts again, which begins a sequence. {advice}", rows[starts[0]])
        else:
            advice = "If a sequence begins there, name it in a column"
            said.setdefault(f"falls back, so the rows were sorted. {advice}", rows[falls[0]])
    if found.period and (times != found.times).any():
        notice("The clock begins again within a sequence, so its times were counted on.")
    for event, row in said.items():
        notice(f"At {columns[0].index.name} {columns[0].index[row]} the clock {event}.")
    return found._replace(times=times), restarts


def _falls(times: np.ndarray) -> np.ndarray:
    """Returns the rows where a rising clock falls back and stays back, as a stray row does not."""
    steps = np.diff(times)
    if _FEWEST_ROWS * ((steps < 0).sum() + 1) > len(times):
        return np.array([], int)
    falls = np.flatnonzero(steps < 0) + 1
    falls = falls[falls > 1] if times[0] < times[-1] else falls
    return falls[times[np.minimum(falls + 1, len(times) - 1)] < times[np.maximum(falls - 2, 0)]]


def _is_one_stretch(times: np.ndarray, falls: np.ndarray) -> bool:
    """Whether the pieces fit together: into even steps, or end to end."""
    steps = np.diff(np.sort(times))
    is_even = np.ptp(steps) < 0.02 * steps.min()
    is_whole = steps.min() > 0 and steps.max() < 10 * _pace(times)
    return bool(is_even or (is_whole and not _overlap(times, falls)))


def _overflow(times: np.ndarray, falls: np.ndarray) -> float:
    """Returns the period that makes each fall an ordinary step, or 0."""
    slack, after = 3 * _pace(times), times[falls]
    if (after == times[0]).all():
        return 0.0
    periods = [*_WORDS, *_ROUND[times[0] - after[0] > _ROUND / 10]]
    for period in periods:
        steps = after + period - times[falls - 1]
        is_at_start = np.minimum(np.abs(after), np.abs(after + period / 2)) <= slack
        if period > 5 * slack and ((steps > 0) & (steps <= slack) & is_at_start).all():
            return float(period)
    return 0.0


def _restarts(times: np.ndarray, falls: np.ndarray, dates: bool) -> np.ndarray:
    """Returns the falls that go most of the way back. Dates must begin just as they did before."""
    starts = [0]
    for fall in falls:
        first, last, new = times[starts[-1]], times[fall - 1], times[fall]
        if new == first or (not dates and new < (first + last) / 2):
            starts.append(fall)
    found = np.array(starts[1:], int)
    is_reset = np.abs(times[found]) < np.abs(times[found - 1]) / 2
    return found if _overlap(times, found) else found[is_reset]


def _overlap(times: np.ndarray, falls: np.ndarray) -> bool:
    """Whether sorting would shuffle the pieces into one another."""
    pieces = np.searchsorted(falls, np.argsort(times, kind="stable"), "right")
    return bool(np.count_nonzero(np.diff(pieces)) > 3 * (len(falls) + 1))


def _are_copies(times: np.ndarray, columns: Sequence[Column]) -> bool:
    """Exports that overlap repeat their rows, which are no new sequence."""
    rows = pd.DataFrame(dict(enumerate([times, *(column.array for column in columns)])))
    repeats = rows[0].duplicated().sum()
    return bool(repeats == rows.duplicated().sum() and _FEWEST_ROWS * repeats > len(times) / 2)


def _pace(times: np.ndarray) -> float:
    steps = np.diff(times)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0
