"""Tells a table's measurements from the columns that only keep its books."""

import collections
from collections.abc import Sequence

import numpy as np

from ode2vae_tf.data.files import column_names as naming
from ode2vae_tf.data.files import table_time
from vae_zoo.core.errors import notice
from vae_zoo.core.io.tables import numbers
from vae_zoo.core.io.tables.table import Table, is_missing

_COUNTERS = {"frame", "sub frame", "subframe", "seq", "row", "idx", "counter", "frame count"}
_CALENDAR = naming.CALENDAR | {"hour", "minute", "second"}
# These may be measurements too, so their numbers must also count.
_MAYBE_COUNTS = {"index", "sample", "step", "record", "packet", "scan", "point", "line", "tick"}
_MAYBE_COUNTS |= {"no", "nr", "n", "num", "number", "count", "counter", "frame", "seq", "iteration"}
_LIKELIHOODS = {"likelihood", "confidence", "conf", "visibility"}
# Beside coordinates, these are a tracker's too.
_SCORES = {"score", "prob", "probability"}
_LIKELIHOOD = "a tracker's likelihood"
_MOST_NAMED = 12


def choose(
    table: Table, free: Sequence[int], order: np.ndarray, continues: np.ndarray
) -> list[int]:
    """Returns the measurements among the `free` columns, and says why each other is none.

    Args:
        order: The rows, by sequence and time.
        continues: For each row in that order but the first, whether its sequence goes on.
    """
    has_coordinates = any("x" in naming.words(name) for name in table.names)
    reasons = {i: _reason(table, i, order, continues, has_coordinates) for i in free}
    if all(reasons.values()):  # With nothing else, a likelihood is what was measured.
        reasons = {i: "" if reason == _LIKELIHOOD else reason for i, reason in reasons.items()}
    names = collections.defaultdict(list)
    for index, reason in reasons.items():
        if reason and (table.header[index] or reason != "empty"):
            names[reason].append(repr(table.names[index]))
    for reason, left_out in names.items():
        more = f" and {len(left_out) - _MOST_NAMED} more" if len(left_out) > _MOST_NAMED else ""
        listed = ", ".join(left_out[:_MOST_NAMED]) + more
        notice(f"Left out {listed}: {reason}. --columns chooses the values.")
    return [index for index, reason in reasons.items() if not reason]


def _reason(
    table: Table, index: int, order: np.ndarray, continues: np.ndarray, has_coordinates: bool
) -> str:
    column, name = table.columns[index], table.header[index]
    if name in table.partitions:
        return "the name of a folder"
    if not numbers.holds_numbers(column):
        if is_missing(column).all():
            return "empty"
        if numbers.is_truth(column):
            return "true or false"
        return "a second clock" if table_time.holds_stamps(column) else "text"
    if table.is_unnamed_index(index) or naming.is_row_index(name):
        return "a row index"
    core, words = naming.core(name), set(naming.words(name))
    likelihoods = _LIKELIHOODS | _SCORES if has_coordinates else _LIKELIHOODS
    hints_at_clock = any(map(naming.hints_at_clock, table.aliases[index]))
    is_suspect = words & (likelihoods | _MAYBE_COUNTS) or core in _COUNTERS | _CALENDAR
    if not (is_suspect or hints_at_clock or naming.is_identifier(name)):
        return ""

    values = numbers.roughly(column)[order]
    steps = np.diff(values)[continues]
    values, steps = values[~np.isnan(values)], steps[~np.isnan(steps)]
    if words & likelihoods and ((values >= 0) & (values <= 1)).all():
        return _LIKELIHOOD
    if (values == np.round(values)).all():
        counts = len(steps) > 1 and np.median(steps) > 0
        counts = counts and (steps == np.median(steps)).mean() > 0.8
        if core in _COUNTERS or (counts and words & _MAYBE_COUNTS):
            return "a counter"
        if naming.is_identifier(name):
            return "an identifier"
    # A lone "t" may be a temperature, and "lap time (s)" a measurement. They would not keep pace.
    keeps_pace = len(steps) > 1 and (steps > 0).any() and (steps < 0).mean() < 0.02
    if "t" in words and keeps_pace:
        keeps_pace = np.ptp(steps) < 0.1 * steps.mean()
    is_clock = (naming.is_clock(name) and core != "t") or "stamp" in words or core in _CALENDAR
    return "a second clock" if is_clock or (hints_at_clock and keeps_pace) else ""
