"""Finds the rows above a table's body that name its columns."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io.tables import body, numbers, text
from vae_zoo.core.io.tables.grid import Grid
from vae_zoo.core.io.tables.table import Column, Hints, matches

_UNIT = re.compile(
    r"[(\[].*[)\]]|[-%1]|°.?|([kcmµμun]?(m|s|g|V|A|N|Pa|Hz|W|J)|sec|seconds|min|deg|rad|px|units?)"
    r"([/^*²].*)?"
)


def rows_above(grid: Grid, start: int, hints: Hints, separator: str) -> list[int]:
    """Returns the rows that could be the header of a body that begins at `start`."""
    needed = min(grid.width, grid.extents[start:].max())
    found: list[int] = []
    for row in reversed(range(start)):
        if grid.values[row]:
            if found:
                break
            if grid.misfits[row] and body.knows(grid, row, hints):  # As in "date, 101, 102".
                found.append(row)
        elif grid.extents[row] > (grid.width > 1):
            cells = cells_of(grid, row, separator)
            # Any title has as many cells as it has words.
            if len(cells) >= needed - 1 and (separator != " " or len(cells) <= grid.width + 1):
                found.append(row)
        elif any(body.knows(grid, other, hints) or not _is_units(grid, other) for other in found):
            break
    return found[::-1]


def main_row(grid: Grid, rows: Sequence[int], hints: Hints) -> int | None:
    """Returns the row of names, as against a title, group names or units. The lowest wins a tie."""

    widest = min(grid.width, grid.extents[-200:].max())

    def merit(row: int) -> tuple[int, ...]:
        cells = grid.row(row)
        known = sum(map(hints.is_known_name, cells))
        # A group's name spans several columns.
        spans = sum(bool(name) for name, _ in itertools.groupby(cells))
        is_groups = 2 * spans <= widest + 1 and spans < widest
        return not is_groups, known, not _is_units(grid, row), len(set(cells)) == len(cells)

    # One name makes a header beside an unnamed index.
    rows = [row for row in rows if _filled(grid, row) > (widest > 2)]
    return max(reversed(rows), key=merit, default=None)


def cells_of(grid: Grid, row: int, separator: str) -> list[str]:
    """Joins what a wrapped cell, or the space in "Time (s)", has parted."""
    cells = [re.sub(r"\s*\n\s*", " ", cell) for cell in grid.row(row)]
    if separator != " " or len(cells) <= grid.width:
        return cells
    return re.sub(r"\n(?=[(\[])", " ", "\n".join(cells)).split("\n")


def commented(line: str, separator: str, width: int, hints: Hints) -> list[str] | None:
    """NumPy writes its header as a comment. A line that the user chose needs no known name."""
    names = line[len(text.comment_mark(line)) :]
    for mark in (separator or ",", ",", " "):
        cells = text.split(names, mark)
        if len(cells) == width and (hints.header_line or any(map(hints.is_known_name, cells))):
            return cells
    return None


def is_numbered(grid: Grid, rows: np.ndarray) -> bool:
    """Whether the first of `rows` is pandas' default header, 0, 1, 2, with or without an index."""
    cells = grid.row(rows[0])[: grid.extents[rows[0]]]
    names = cells[1:] if cells[:1] == [""] else cells
    if not names or len(rows) < 2 or names != [str(place) for place in range(len(names))]:
        return False
    line = grid.lines[rows[0]]
    whole = np.all([matches(grid.column(i, rows[1:]), r"-?\d+|") for i in range(len(cells))], 0)
    # The fewer the columns, the likelier that data begins so.
    if names == cells and (whole.all() if len(cells) > 1 else whole.any()):
        if len(cells) > 2:
            raise InputError(
                f"line {line} counts from 0, so it could number the columns or be a row of data. "
                f"Give --header_line={line}, or --header_line=0 if there is no header."
            )
        notice(f"Took line {line} as data. If it numbers the columns, give --header_line={line}.")
        return False
    notice(f"Took line {line} as a header of numbers. If it is data, give --header_line=0.")
    return True


def aligned(names: list[str], columns: Sequence[Column], hints: Hints) -> list[str] | None:
    """Gives each column a name. A short header skips empty last columns, or a rising first one."""
    if unused := [name for name in names[len(columns) :] if name]:
        notice(f"Left out {', '.join(map(repr, unused))}: no row has a cell under it.")
    if all((column == "").all() for column in columns[len(names) :]):
        return padded(names, len(columns))
    if len(names) + 1 != len(columns) or not names[0]:
        return None
    first, second = columns[:2]
    is_added = list(first) == [str(row + 1) for row in range(len(first))]  # R's row names.
    if hints.is_log and not is_added:  # A terminal puts its own clock before each line.
        is_clock = numbers.rises(first) or matches(first, r"\d+[-/:]\w+[-/:].*").all()
        names_a_clock = hints.is_known_name(names[0]) and numbers.holds_numbers(second)
        is_added = bool(is_clock) and (not names_a_clock or numbers.rises(second))
    return ["", *names] if is_added else None


def padded(names: list[str], width: int) -> list[str]:
    return (names + [""] * width)[:width]


def _filled(grid: Grid, row: int) -> int:
    return sum(map(bool, grid.row(row)))


def _is_units(grid: Grid, row: int) -> bool:
    cells = list(filter(None, grid.row(row)))
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)
