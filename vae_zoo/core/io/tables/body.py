"""Finds a table's body: the last run of rows of one shape, without titles, comments or footers."""

import functools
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
# Beyond these shares of the rows, the table was misunderstood.
_MESSAGES, _DAMAGED = 0.2, 0.05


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
    keep, full_rows = np.ones(len(grid), bool), np.cumsum(grid.is_full)
    heads_a_table = functools.cache(lambda row: _heads_a_table(grid, row, hints))
    for row in _headings(grid, hints):
        first = seen.setdefault(tuple(grid.row(row)), row)
        keep[row] = full_rows[first] == full_rows[row] or not heads_a_table(first)
    say_left_out(grid.lines[~keep], "a repeat of the header")
    return grid.where(keep)


def last_run(grid: Grid, hints: Hints) -> tuple[Grid, int]:
    """Cuts off the footer and any earlier table. Also returns the row after the last heading."""
    top, end = _bounds(grid, hints)
    begin = np.flatnonzero(grid.is_full[: max(top - 1, 0)]).max(initial=-1) + 1
    rows = np.arange(len(grid))
    return grid.where((rows >= begin) & (rows < end)), top - begin


def _bounds(grid: Grid, hints: Hints) -> tuple[int, int]:
    end = _footer(grid, len(grid))
    headings = [row for row in _headings(grid, hints) if row < end]
    full_rows = np.cumsum(grid.is_full)
    if hints.header_line is not None:
        top = int(np.searchsorted(grid.lines, hints.header_line, "right"))
        # The table that the user chose ends at the blank line before the next one.
        below = [row for row in headings if row > top and full_rows[row] > full_rows[top]]
        gaps = np.flatnonzero(np.diff(grid.lines[top : min(below, default=top) + 1]) > 1)
        return top, _footer(grid, top + gaps[-1] + 1) if len(gaps) else end
    for row in reversed(headings):
        # Amid rows of one shape, only a name for each column begins another table.
        is_amid = min(full_rows[row], full_rows[end - 1] - full_rows[row]) > _FEW_ROWS
        if is_amid and hints.is_log and not _is_header(grid, row, hints):
            continue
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


def without_strays(
    grid: Grid, rows: np.ndarray, width: int, separator: str, ends: list[int], hints: Hints
) -> np.ndarray:
    """Rows may leave out their last cells, but a single one that lacks values was damaged.

    Args:
        ends: Widths at which even a single row may end.
    """
    # Without a clock, words in the shape of a row may stand for a reading, which takes time.
    is_message = (_is_message(grid) & (hints.has_clock | (grid.widths != grid.width)))[rows]
    if hints.is_log and is_message.mean() <= _MESSAGES:
        say_left_out(grid.lines[rows[is_message]], "text between the rows")
        rows = rows[~is_message]
    needed = np.flatnonzero(grid.value_columns[:width]).max(initial=0) + 1
    short = grid.widths[rows] < min(needed, grid.width)
    faulty = grid.extents[rows] > width
    if hints.is_log:  # Further cells that begin with no value stand beside the row.
        inside = grid.count(grid.is_word & grid.value_columns[grid.places] & (grid.places < width))
        goes_on = grid.count(grid.is_value & (grid.places == width))
        beside = faulty & (inside + goes_on == 0)[rows]
        say_left_out(grid.lines[rows[beside]], "remarks beside the table", "the ends of ")
        faulty &= ~beside
    is_lone = short.sum() == 1 and grid.widths[rows[short]].item() not in ends
    faulty |= short & (is_lone or separator == " " or grid.misfits[rows] > 0)
    if faulty.mean() > (_DAMAGED if hints.has_clock else 0):
        row = rows[faulty.argmax()]
        raise InputError(
            f"line {grid.lines[row]}: expected {width} fields separated by {separator!r}, as in "
            f"most rows, but found {grid.widths[row]}. Mend the row, or start it with #. If the "
            "table begins below it, give --header_line."
        )
    say_left_out(grid.lines[rows[faulty]], f"not {width} fields, as in most rows")
    if (short := short & ~faulty).any():
        notice(f"Took the cells that {_span(grid.lines[rows[short]])} lack at the end as missing.")
    return np.asarray(rows[~faulty])


def _is_message(grid: Grid) -> np.ndarray:
    """Words, as against a reading with a word in one of its cells."""
    of_values = grid.value_columns[grid.places] & (grid.places < grid.width)
    words, values = grid.count(grid.is_word & of_values), grid.count(grid.is_value & of_values)
    first = int(grid.value_columns.argmax())
    is_led_by_word = grid.count(grid.is_word & (grid.places == first)) > 0
    is_other_shape = (grid.widths != grid.width) & (words > 0)
    is_bare = (grid.values == 0) & (grid.widths < grid.width) & (grid.count(grid.is_word) > 0)
    return is_bare | is_other_shape | (words > values) | (is_led_by_word & (words == values))


def is_labelled(grid: Grid, row: int) -> bool:
    """Whether a row begins with a word where the body has values, as "Rate, 100" does."""
    place, label = next(((i, cell) for i, cell in enumerate(grid.row(row)) if cell), (0, ""))
    is_word = grid.is_word[grid.starts[row] + place] and not label.startswith("#")
    is_typo = re.search(r"\d", label) and grid.extents[row] >= grid.width
    return bool(is_word and grid.value_columns[place] and not is_typo)


def knows(grid: Grid, row: int, hints: Hints) -> bool:
    return any(map(hints.is_known_name, grid.row(row)))


def say_left_out(lines: np.ndarray, reason: str, part: str = "") -> None:
    if len(lines):
        notice(f"Left out {part}{_span(lines)}: {reason}.")


def _span(lines: np.ndarray) -> str:
    if len(lines) == 1:
        return f"line {lines[0]}"
    some = "" if lines[-1] - lines[0] + 1 == len(lines) else f"{len(lines)} of the "
    return f"{some}lines {lines[0]} to {lines[-1]}"


def _headings(grid: Grid, hints: Hints) -> list[int]:
    """Returns the rows of names: with words over the values, and no numbers unless one is known."""
    wide = (grid.extents > (grid.width > 1)) & (grid.widths >= min(grid.width - 1, 2))
    rows = np.flatnonzero(wide & (grid.misfits > 0))
    mixed = rows[grid.values[rows] > 0][:_MOST_HEADINGS]
    known = [row for row in mixed if knows(grid, row, hints)]
    return sorted([*rows[grid.values[rows] == 0], *known])


def _is_header(grid: Grid, row: int, hints: Hints) -> bool:
    if knows(grid, row, hints):
        names = [cell for cell in grid.row(row) if cell and cell[0] not in "(["]
        return grid.width - 1 <= len(names) <= grid.width and not grid.values[row]
    near = grid.lines[max(0, row - _FEW_ROWS) : row + 1]
    return bool(grid.extents[row] == grid.width and (np.diff(near) > 1).any())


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
        is_prose = is_labelled(grid, row) or (grid.misfits[row] and grid.widths[row] != grid.width)
        return bool(is_prose) or (apart and (grid.misfits[row] or grid.extents[row] == 1))

    with_values = np.flatnonzero((grid.values[:end] > 0) & (grid.misfits[:end] == 0))
    first = with_values[0] if len(with_values) else end
    while end - 1 > first and is_footer(end - 1):
        end -= 1
    return end
