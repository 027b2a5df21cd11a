"""Finds a table's body: the last run of rows of one shape, without titles, comments or footers."""

import re

import numpy as np

from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io.tables import text
from vae_zoo.core.io.tables.grid import Grid
from vae_zoo.core.io.tables.table import Hints

_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum(me)?|mean|average|avg|median|min|max|std|stdev|count|gesamt)\W*",
    re.IGNORECASE,
)
# So few rows of numbers are settings or statistics, and no table of their own.
_FEW_ROWS = 3
_MOST_HEADINGS = 1000


def comments(grid: Grid) -> np.ndarray:
    """Returns which rows are comments. A full row in the body, such as trial #2's, is none."""
    first = grid.column(0, np.arange(len(grid)))
    marked = np.array(first.str.match("[#%/@]"), bool)
    marks = [text.comment_mark(cell) for cell in first[marked]]
    names = [cell[len(mark) :].strip() for cell, mark in zip(first[marked], marks, strict=True)]
    named, rest = np.zeros_like(marked), np.full(len(grid), "", object)
    named[marked], rest[marked] = list(map(bool, names)), names
    marked[marked] = list(map(bool, marks))
    if not marked.any():
        return marked
    full = (grid.widths == grid.width) & (grid.values > 0)
    plain, words = full & ~marked, grid.count(grid.is_word)
    in_body = np.arange(len(grid)) >= np.argmin(marked)
    alike = marked & named & full & in_body
    if plain.any():
        alike &= words <= words[plain].max() + 1
    # A mark before another row's name, or before a number that names no sequence, puts that row
    # out of use.
    revived = alike.copy()
    others = set(first[plain]) if alike.any() else set()
    revived[alike] = [name not in others for name in rest[alike]]
    if 2 * grid.is_value[grid.starts[plain]].sum() > plain.sum():
        revived[alike] &= first[alike].duplicated(keep=False).to_numpy()
    say_left_out(grid.lines[alike & ~revived], "marked as a comment")
    return marked & ~revived


def without_repeated_headers(grid: Grid, hints: Hints) -> Grid:
    """Files that were joined end to end repeat their header."""
    seen: dict[tuple[str, ...], int] = {}
    keep, full_rows = np.ones(len(grid), bool), np.cumsum(_is_full(grid))
    for row in _headings(grid, hints):
        first = seen.setdefault(tuple(grid.row(row)), row)
        keep[row] = full_rows[first] == full_rows[row] or not _heads_a_table(grid, first, hints)
    say_left_out(grid.lines[~keep], "a repeat of the header")
    return grid.where(keep)


def last_run(grid: Grid, hints: Hints) -> tuple[Grid, int]:
    """Cuts off the footer and any earlier table. Also returns the row after the last heading."""
    top, end = _bounds(grid, hints)
    begin = np.flatnonzero(_is_full(grid)[: max(top - 1, 0)]).max(initial=-1) + 1
    rows = np.arange(len(grid))
    return grid.where((rows >= begin) & (rows < end)), top - begin


def _bounds(grid: Grid, hints: Hints) -> tuple[int, int]:
    end = _footer(grid, len(grid))
    headings = [row for row in _headings(grid, hints) if row < end]
    full_rows = np.cumsum(_is_full(grid))
    if hints.header_line is not None:
        top = int(np.searchsorted(grid.lines, hints.header_line, "right"))
        # The table that the user chose ends at the blank line before the next one.
        below = [row for row in headings if row > top and full_rows[row] > full_rows[top]]
        gaps = np.flatnonzero(np.diff(grid.lines[top : min(below, default=top) + 1]) > 1)
        return top, _footer(grid, top + gaps[-1] + 1) if len(gaps) else end
    for row in reversed(headings):
        if _heads_a_table(grid, row, hints):
            is_small = end - row <= min(_FEW_ROWS + 1, full_rows[row]) and grid.values[row - 1]
            if not is_small or knows(grid, row, hints):
                return row + 1, end
            end = _footer(grid, row)
    return 0, end


def first_row(grid: Grid, top: int) -> int:
    """Returns the first row from `top` on that has values, and no words in their columns."""
    whole = (grid.widths >= grid.width) & (grid.values > 0) & (grid.misfits == 0)
    if not top and grid.width > 2:  # A lone number is a count or a rate.
        whole &= grid.extents > 1
    found = np.flatnonzero(whole[top:])
    return top + int(found[0]) if len(found) else min(max(top, 1), len(grid) - 1)


def require_even(grid: Grid, rows: np.ndarray, width: int, separator: str, ends: list[int]) -> None:
    """Rows may leave out their last cells, but a single one that lacks values was damaged.

    Args:
        ends: Widths at which even a single row may end.
    """
    needed = np.flatnonzero(grid.value_columns[:width]).max(initial=0) + 1
    short = grid.widths[rows] < min(needed, grid.width)
    faulty = grid.extents[rows] > width
    is_lone = short.sum() == 1 and grid.widths[rows[short]].item() not in ends
    faulty |= short & (is_lone or separator == " " or grid.misfits[rows] > 0)
    if faulty.any():
        row = rows[faulty.argmax()]
        raise InputError(
            f"line {grid.lines[row]}: expected {width} fields separated by {separator!r}, as in "
            f"most rows, but found {grid.widths[row]}. Mend the row, or start it with #. If the "
            "table begins below it, give --header_line."
        )
    if short.any():
        notice(f"Took the cells that {_span(grid.lines[rows[short]])} lack at the end as missing.")


def is_labelled(grid: Grid, row: int) -> bool:
    """Whether a row begins with a word where the body has values, as "Rate, 100" does."""
    place, label = next(((i, cell) for i, cell in enumerate(grid.row(row)) if cell), (0, ""))
    is_word = grid.is_word[grid.starts[row] + place] and not label.startswith("#")
    is_typo = re.search(r"\d", label) and grid.extents[row] >= grid.width
    return bool(is_word and grid.value_columns[place] and not is_typo)


def knows(grid: Grid, row: int, hints: Hints) -> bool:
    return any(map(hints.is_known_name, grid.row(row)))


def say_left_out(lines: np.ndarray, reason: str) -> None:
    if len(lines):
        notice(f"Left out {_span(lines)}: {reason}.")


def _span(lines: np.ndarray) -> str:
    if len(lines) == 1:
        return f"line {lines[0]}"
    some = "" if lines[-1] - lines[0] + 1 == len(lines) else f"{len(lines)} of the "
    return f"{some}lines {lines[0]} to {lines[-1]}"


def _is_full(grid: Grid) -> np.ndarray:
    return (grid.misfits == 0) & (2 * grid.values > grid.value_columns[: grid.width].sum())


def _headings(grid: Grid, hints: Hints) -> list[int]:
    """Returns the rows of names: with words over the values, and no numbers unless one is known."""
    wide = (grid.extents > (grid.width > 1)) & (grid.widths >= min(grid.width - 1, 2))
    rows = np.flatnonzero(wide & (grid.misfits > 0))[:_MOST_HEADINGS]
    return [row for row in rows if not grid.values[row] or knows(grid, row, hints)]


def _heads_a_table(grid: Grid, row: int, hints: Hints) -> bool:
    """Words in the midst of rows of data are a damaged row, which must not hide those above."""
    above = slice(max(0, row - _FEW_ROWS - 1), row)
    is_data = (grid.misfits[above] == 0) & (grid.extents[above] > (grid.width > 1))
    is_data &= grid.values[above] > 0
    follows_data = row > 0 and is_data[-1] and grid.lines[row] == grid.lines[row - 1] + 1
    if not follows_data or knows(grid, row, hints):
        return True
    names = [cell for cell in grid.row(row) if cell]
    under_header = any(knows(grid, other, hints) for other in range(above.start, row))
    return 1 < len(set(names)) == len(names) and is_data.sum() <= _FEW_ROWS and not under_header


def _footer(grid: Grid, end: int) -> int:
    words = grid.count(grid.is_word)

    def is_footer(row: int) -> bool:
        label = next(filter(None, grid.row(row)), "")
        if _SUMMARY.fullmatch(label):  # Unless it names a sequence.
            return label not in grid.row(row - 1)
        if not grid.values[row]:  # A row of NA is a frame, and a word in one column a fault.
            return bool(words[row]) and grid.width > 1
        apart = grid.lines[row] > grid.lines[row - 1] + 1 and grid.extents[row] < grid.width
        return is_labelled(grid, row) or (apart and (grid.misfits[row] or grid.extents[row] == 1))

    with_values = np.flatnonzero((grid.values[:end] > 0) & (grid.misfits[:end] == 0))
    first = with_values[0] if len(with_values) else end
    while end - 1 > first and is_footer(end - 1):
        end -= 1
    return end
