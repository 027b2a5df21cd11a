"""Cuts rows of cells into a header and a body, and says what lies outside them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io.tables import body, header, numbers, records
from vae_zoo.core.io.tables.grid import Grid
from vae_zoo.core.io.tables.table import Column, Hints, Table, matches


class _Parts(NamedTuple):
    """Rows of a grid. `main` is the one of `heading` that gives the names."""

    heading: list[int]
    main: int | None
    body: np.ndarray


def find(
    rows: Iterable[tuple[int, list[str]]],
    line_at: Callable[[int], str],
    separator: str,
    hints: Hints,
) -> Table:
    """Args:
    rows: The line, from 1, and the cells of each row that is not blank.
    line_at: Gives a line as it is written, since a comment may have a separator of its own.
    """
    rows = iter(rows)
    if (first := next(rows, None)) is None:
        raise InputError("the table has no rows.")
    grid = Grid.of(chain([first], rows))
    if hints.header_line and hints.header_line not in grid.lines[:-1]:
        raise InputError(
            f"--header_line={hints.header_line} must be a line with names on it and rows below "
            f"it. The table has lines {grid.lines[0]} to {grid.lines[-1]}."
        )
    is_comment = body.comments(grid)
    if is_comment.all():
        raise InputError("the table has no rows.")
    comments, grid = grid.lines[is_comment], grid.where(~is_comment)
    if not grid.values.any():
        if hints.is_log:
            raise InputError("the table has no rows of numbers. Check how it was exported.")
        return records.of_words(grid, separator, hints)
    if not hints.is_log:
        grid = records.with_gaps_as_values(grid)
    grid = body.without_repeated_headers(grid, hints)
    lines = grid.lines
    grid, top = body.last_run(grid, hints)
    heading, main, kept = _parts(grid, top, hints, separator)
    outside = np.setdiff1d(lines, grid.lines[[*heading, *kept[:1]]])
    above = outside[outside < grid.lines[kept[0]]]
    body.say_left_out(above, "above the table. --header_line says where it begins")
    body.say_left_out(lines[lines > grid.lines[-1]], "below the table")

    names = None if main is None else header.cells_of(grid, main, separator)
    width = max(grid.width, min(len(names or ()), grid.extents[kept].max()))
    # A run that stands beside a longer one ends with its time column.
    ends = [place for place, name in enumerate(names or ()) if hints.is_known_name(name)][1:]
    is_open = hints.header_line is None and (main is None or not body.knows(grid, main, hints))
    if hints.is_log and is_open and (signal := _wrapped_signal(grid, kept)) is not None:
        return Table.named([signal], [], 0, separator)
    kept = body.without_strays(grid, kept, width, separator, ends, hints)
    columns = [grid.column(place, kept) for place in range(width)]
    if main is None or not (hints.header_line or body.knows(grid, main, hints)):
        tried = _tried(comments[comments < grid.lines[kept[0]]], hints)
        if found := _commented(list(map(line_at, tried)), separator, width, hints):
            names, main = found, None
    names = names and header.aligned(names, columns, hints)
    if not names and separator == "," and kept[0] and hints.header_line is None:
        _refuse_if_split_at_decimals(grid, kept[0] - 1, columns, hints)
    if not names:
        body.say_left_out(grid.lines[heading], f"no header that fits the {width} columns")
        return Table.named(columns, [], 0, separator)
    if main is None:
        return Table.named(columns, [names], 0, separator)
    stack = [header.padded(header.cells_of(grid, row, separator), width) for row in heading]
    stack[heading.index(main)] = names
    return Table.named(columns, stack, heading.index(main), separator)


def _parts(grid: Grid, top: int, hints: Hints, separator: str) -> _Parts:
    start = body.first_row(grid, top)
    heading = [] if hints.header_line == 0 else header.rows_above(grid, start, hints, separator)
    main = header.main_row(grid, heading, hints)
    if hints.header_line:
        main = top - 1 if top and grid.lines[top - 1] == hints.header_line else None
        heading = [] if main is None else sorted({*heading, main})

    # What looks partly like data is data, so that a word in a first row is reported, not dropped.
    def is_doubtful(row: int) -> bool:
        if main is not None:
            return bool(grid.values[row])
        partly = grid.values[row] > 0 and grid.widths[row] == grid.width
        return partly and grid.extents[row] > 1 and not body.is_labelled(grid, row)

    doubtful = filter(is_doubtful, range(top if main is None else max(top, main + 1), start))
    kept = np.concatenate([np.fromiter(doubtful, int), np.arange(max(start, top), len(grid))])
    if not len(kept):
        raise InputError("the table has no rows below its header.")
    lacks_names = main is None or grid.extents[main] < grid.width - 1
    if hints.header_line is None and lacks_names and header.is_numbered(grid, kept):
        heading, main, kept = [kept[0]], kept[0], kept[1:]
    return _Parts(heading, main, kept)


def _tried(comments: np.ndarray, hints: Hints) -> list[int]:
    """Returns the lines that may hold a commented header. A row of units may follow it."""
    if hints.header_line is not None:
        return [line for line in comments if line == hints.header_line]
    return list(comments[::-1][:2])


def _commented(lines: Sequence[str], separator: str, width: int, hints: Hints) -> list[str] | None:
    # After "@ " stand a plotter's commands, whose words name no columns.
    found = (header.commented(s, separator, width, hints) for s in lines if not s.startswith("@ "))
    return next(filter(None, found), None)


def _wrapped_signal(grid: Grid, rows: np.ndarray) -> Column | None:
    """Returns all cells in turn, if each line goes on from the last as smoothly as within it."""
    rows = rows[grid.misfits[rows] == 0]
    if grid.width < 3 or len(rows) < 10 or (grid.values[rows[:-1]] != grid.width).any():
        return None
    taken = np.repeat(np.isin(np.arange(len(grid)), rows), grid.widths) & grid.is_value
    lines = pd.Index(np.repeat(grid.lines, grid.widths)[taken], name="line")
    cells = grid.cells[taken].set_axis(lines)
    head = numbers.roughly(cells[: min(len(rows) - 1, 1000) * grid.width])
    steps = np.abs(np.diff(head, append=np.nan)).reshape(-1, grid.width)[:-1].mean(0)
    down = np.abs(head[grid.width :] - head[: -grid.width]).mean()
    if not steps.max() < min(2 * steps.min(), 0.8 * down):
        return None
    notice(
        f"Took the {grid.width} numbers of each line as samples of one signal, in turn. "
        "--header_line=0 keeps them as columns."
    )
    return cells


def _refuse_if_split_at_decimals(
    grid: Grid, above: int, columns: Sequence[Column], hints: Hints
) -> None:
    count = grid.widths[above]
    is_header = (count, len(columns)) == (1, 2) or body.knows(grid, above, hints)
    if not is_header or not count < len(columns) <= 2 * count:
        return
    if all(matches(c, r"-?\d+").all() for c in columns) and matches(columns[-1], r"\d+").all():
        raise InputError(
            f"No header fits its {len(columns)} columns, so '{columns[-2].iloc[0]},"
            f"{columns[-1].iloc[0]}' could be one value with a decimal comma, or two. Use decimal "
            "points, or name each column."
        )
