"""Turns cells into numbers. What could be read in two ways is refused."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io.tables.table import Column, is_ascii, is_missing, is_text, matches, require

_GRAMMAR = (
    "[+\u2212-]?"
    r"(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+)(?:[{1}]\d*)?|[{1}]\d+)"
    "(?:e[+\u2212-]?\\d+)?"
)
_SPACES = " '\u00a0\u2009\u202f\u2019"
# The marks of thousands, and of decimals.
_MARKS = {"point": ("," + _SPACES, "."), "comma": ("." + _SPACES, ",")}
# An amount of money, a percentage or an accountant's negative is a number that was spelled badly.
_SPELLED = "[-+\u2212($€£ ]*(?:[\\d.,][\\d.," + _SPACES + "]*(?:e[+-]?\\d+)?|inf(?:inity)?)[-)%€ ]*"
_DOTTED_DATE = r"\d\d?\.\d\d?\.\d+"


def decimal_mark(columns: Sequence[Column], separator: str = "") -> str:
    """Returns "point" or "comma", whichever explains more of the cells."""
    columns = list(filter(is_text, columns))
    if not columns:
        return "point"
    cells = pd.concat(columns)
    has_comma = bool(cells.str.contains(",", regex=False).any())
    if not has_comma and matches(cells[:100], r"-?0\.\d+|.*\.(?:\d\d?|\d{4,})").any():
        return "point"
    as_point, as_comma = is_number(cells, "point"), is_number(cells, "comma")
    if as_point.sum() != as_comma.sum():
        return "comma" if as_comma.sum() > as_point.sum() else "point"
    doubtful = cells[as_point & as_comma & matches(cells, ".*[.,].*")]
    if doubtful.empty or (as_point != as_comma).any():
        return "point"
    with_comma = doubtful[matches(doubtful, ".*,.*")]
    name, other, example = (
        ("comma", "point", with_comma) if len(with_comma) else ("point", "comma", doubtful)
    )
    # A writer that keeps the zero of 1.020 would have written 980 as 980.000.
    mixed = [column for column in columns if _mixes_hundreds_and_thousands(column)]
    padded = any(matches(column, r".*[.,]\d\d0").any() for column in mixed)
    if padded and len(with_comma) in (0, len(doubtful)) and (name, separator) != ("point", ","):
        notice(f"Took the {name} in '{example.iloc[0]}' to mark thousands. --decimal overrides it.")
        return other
    if len(with_comma) or padded or (mixed and separator != ","):
        raise InputError(
            f"{example.index.name or 'line'} {example.index[0]}: the {name} in '{example.iloc[0]}' "
            "could mark decimals or thousands. Say which the file uses with --decimal=comma or "
            "--decimal=point."
        )
    if separator == ";":
        notice(f"Took the point in '{example.iloc[0]}' to mark decimals. --decimal overrides it.")
    return "point"


def parse(column: Column, decimal: str) -> np.ndarray:
    """Returns float64, with NaN for missing values, and 0 and 1 for FALSE and TRUE."""
    if not is_text(column):
        require(column.dtype.kind in "iuf", column, "is a time, and no value. Leave it out")
        found = column.to_numpy(float, na_value=np.nan)
    elif decimal == "point" and (plain := _plain(column)) is not None:
        found = plain
    elif is_truth(column):
        return np.where(is_missing(column), np.nan, matches(column, "true"))
    else:
        require(
            is_missing(column) | is_number(column, decimal),
            column,
            f"is not a number with a decimal {decimal}. Leave a missing value empty, or choose "
            "other columns with --columns or --drop_columns",
        )
        found = _converted(column, decimal)
    require(~np.isinf(found), column, "is infinite. Leave a missing value empty")
    return found


def roughly(column: Column) -> np.ndarray:
    """Like `parse`, to judge a column before the decimal mark is known. Words become NaN."""
    if not is_text(column):
        is_numeric = column.dtype.kind in "iuf"
        return (
            column.to_numpy(float, na_value=np.nan) if is_numeric else np.full(len(column), np.nan)
        )
    if (plain := _plain(column)) is not None:
        return plain
    return _converted(column, max(_MARKS, key=lambda decimal: is_number(column, decimal).sum()))


def rises(column: Column, steadily: bool = False) -> bool:
    """Whether nearly all steps go up. A clock falls back only where a sequence begins."""
    steps = np.diff(roughly(column))
    up = steps[steps > 0]
    if not steadily or not len(up):
        return bool(len(up) > 3 * (steps < 0).sum())
    usual = (up > np.median(up) / 2) & (up < 2 * np.median(up))
    return bool(len(up) > 2 and len(up) >= 0.9 * len(steps) and usual.mean() > 0.8)


def is_number(column: Column, decimal: str) -> np.ndarray:
    return matches(column, _GRAMMAR.format(*_MARKS[decimal]))


def is_truth(column: Column) -> bool:
    if not is_text(column) or matches(column[:1], r".*\d.*").any():
        return False
    truths = matches(column, "true|false")
    return bool(truths.any() and (truths | is_missing(column)).all())


def holds_numbers(column: Column) -> bool:
    """Whether half of the cells that are filled are meant as numbers, so that others are faults."""
    if not is_text(column):
        return column.dtype.kind in "iuf" and bool(column.notna().any())
    if _plain(column) is not None:
        return True
    if (matches(column[:100], r"\(.*,.*\)") | (column[:100] == "")).all() and column.iloc[0]:
        return False  # Tuples.
    count = matches(column, _SPELLED).sum()
    if matches(column[:100], _DOTTED_DATE).any():
        count -= matches(column, _DOTTED_DATE).sum()
    return bool(count and (2 * count >= len(column) or 2 * count >= (~is_missing(column)).sum()))


def _plain(column: Column) -> np.ndarray | None:
    """Converts the usual column at once: one of finite numbers, spelled as programs do."""
    try:
        found = np.array(pa.array(column).cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return found if np.isfinite(found).all() else None


def _converted(column: Column, decimal: str) -> np.ndarray:
    thousands, mark = _MARKS[decimal]
    plain = column.where(is_number(column, decimal), "nan")
    plain = plain.str.replace(f"[{thousands}]", "", regex=True)
    plain = plain.str.replace(mark, ".").str.replace("\u2212", "-")
    if not is_ascii(plain):  # Python knows the digits of every script.
        return np.asarray(plain.to_numpy(object), float)
    return np.array(pa.array(plain).cast(pa.float64()))


def _mixes_hundreds_and_thousands(column: Column) -> bool:
    return bool(matches(column, r"-?\d{2,3}").any() and matches(column, r".*[.,]\d{3}").any())
