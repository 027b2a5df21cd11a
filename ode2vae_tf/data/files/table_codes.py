"""Finds the codes that loggers write for a missing reading, such as -999."""

import re
from collections.abc import Sequence

import numpy as np

from ode2vae_tf.data.files.table_time import NONE
from vae_zoo.core.errors import notice
from vae_zoo.core.io.tables import numbers
from vae_zoo.core.io.tables.table import Column, as_text, fold, is_text

# Repeated digits, and the ends of the ranges of whole numbers.
_USUAL = re.compile(
    r"-9\.?9*|-?99+\.?9*|-999\.25|-?(777+|888+)|-?3276[78]|65535|-?214748364[78]|4294967295"
)
_OVERLOAD = 1e20
_MOST_CODES = 3


def parse(column: Column, decimal: str, codes: Sequence[str]) -> np.ndarray:
    """Returns the column's numbers, with NaN for `codes`, or else for those that it finds."""
    if not codes:
        values = numbers.parse(column, decimal)
        return np.where(np.isin(values, _found(values, str(column.name))), np.nan, values)
    if tuple(codes) == (NONE,):
        return numbers.parse(column, decimal)
    if is_text(column):
        column = column.mask(column.str.lower().isin(list(map(fold, codes))), "")
    values = numbers.parse(column, decimal)
    return np.where(np.isin(values, numbers.roughly(as_text(Column(codes)))), np.nan, values)


def _found(values: np.ndarray, name: str) -> list[float]:
    """A code stands far from all readings, and has a usual spelling or comes again exactly."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    ends = [i for i in range(-_MOST_CODES, _MOST_CODES) if -len(levels) <= i < len(levels)]
    usual = [level for level in levels[ends] if _USUAL.fullmatch(f"{level:.10g}")]
    huge, others = levels[np.abs(levels) >= _OVERLOAD], levels[np.abs(levels) < _OVERLOAD]
    is_overload = len(huge) <= _MOST_CODES and len(others) and np.abs(others).max() < 1e15
    codes = list(huge) if is_overload else []
    codes += _apart(usual, others, 0.5) if len(others) > len(set(usual)) + 1 else []
    kept = ~np.isin(levels, codes)
    levels, counts = levels[kept], counts[kept]
    is_measured = len(levels) > 20  # Fewer may be settings, which can lie far apart.
    for end in (0, -1) if len(levels) > 5 else ():
        level = levels[end]
        if not level or not 1 < counts[end] < counts.sum() / 2:
            continue
        is_only_negative = level == round(level) and level < 0 <= levels[1]
        if _apart([level], levels, 0.5 if is_only_negative else 3):
            if is_only_negative or (
                abs(level) >= 100 and is_measured and _apart([level], levels, 10)
            ):
                codes.append(level)
            else:
                notice(
                    f"Kept {level:.10g} in {name!r}, though it repeats far from all other values. "
                    f"If it marks a missing value, give --missing_values={level:.10g}."
                )
    if codes:
        notice(
            f"Took {' and '.join(f'{code:.10g}' for code in sorted(set(codes)))} in {name!r} as "
            f"missing, in {np.isin(values, codes).sum()} row(s). --missing_values={NONE} keeps it."
        )
    return codes


def _apart(suspects: Sequence[float], levels: np.ndarray, ranges: float) -> list[float]:
    """Returns those that are `ranges` times the others' range away, and beyond their spacing."""
    others = levels[~np.isin(levels, suspects)]
    margin = max(ranges * np.ptp(others), 5 * np.diff(others).max())
    return [value for value in suspects if not others[0] - margin <= value <= others[-1] + margin]
