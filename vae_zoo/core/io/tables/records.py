"""Rows that hold categories but no number, which would otherwise pass for titles or footers."""

import dataclasses

import numpy as np

from vae_zoo.core.errors import InputError
from vae_zoo.core.io.tables import body
from vae_zoo.core.io.tables.grid import Grid
from vae_zoo.core.io.tables.table import Hints, Table


def with_gaps_as_values(grid: Grid) -> Grid:
    """Such a row is data if it marks a number as missing, or repeats a word of its column."""
    is_open = (grid.values == 0) & (grid.misfits == 0) & (grid.widths == grid.width)
    if not is_open.any():
        return grid
    in_open_row, in_data = (np.repeat(rows, grid.widths) for rows in (is_open, grid.values > 0))
    is_gap = in_open_row & grid.value_columns[grid.places]
    is_sign = is_gap & ~grid.cells.isin(("", "-")).to_numpy()  # A row of units has dashes too.
    for place in np.flatnonzero(~grid.value_columns[: grid.width]):
        words = (grid.places == place) & grid.is_word
        is_sign[words & in_open_row] = grid.cells[words & in_open_row].isin(
            grid.cells[words & in_data].unique()
        )
    is_record = np.repeat(grid.count(is_sign) > 0, grid.widths)
    return dataclasses.replace(grid, is_value=grid.is_value | (is_gap & is_record))


def of_words(grid: Grid, separator: str, hints: Hints) -> Table:
    """Without any number, the header is the first row that fills the table's width."""
    width = int(np.bincount(grid.widths).argmax())
    is_whole = grid.extents == grid.extents[grid.widths == width].max()
    top = int(is_whole.argmax())
    if hints.header_line is not None:
        top = int(np.searchsorted(grid.lines, hints.header_line, "right")) - 1
    rows = np.arange(top + 1, len(grid))
    if not len(rows):
        raise InputError("the table has no rows below its header.")
    if len(uneven := rows[grid.widths[rows] != width]):
        raise InputError(
            f"line {grid.lines[uneven[0]]}: expected {width} fields separated by {separator!r}, as "
            f"in most rows, but found {grid.widths[uneven[0]]}. Mend the row, or start it with #."
        )
    body.say_left_out(grid.lines[: max(top, 0)], "above the table")
    columns = [grid.column(place, rows) for place in range(width)]
    if top < 0:
        return Table.named(columns, [], 0, separator)
    names = (grid.row(top) + [""] * width)[:width]
    repeats = [name for name, cells in zip(names, columns, strict=True) if name in cells.array]
    if any(repeats) and hints.header_line is None:
        raise InputError(
            f"line {grid.lines[top]} could name the columns or be a row, since "
            f"{max(repeats)!r} stands below it too. Give --header_line={grid.lines[top]}, or "
            "--header_line=0 if there is no header."
        )
    return Table.named(columns, [names], 0, separator)
