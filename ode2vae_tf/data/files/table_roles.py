"""Gives a table's columns their parts: by the user's flags, a run's labels, or a guess."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.files import table_keys, table_time
from ode2vae_tf.data.files.table_time import NONE
from ode2vae_tf.data.sequences import Labels
from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io.tables import numbers
from vae_zoo.core.io.tables.table import Column, Table, as_text, is_missing, is_text

_FEW = 0.05
_MOST_SETTINGS = 100


class Roles(NamedTuple):
    """Positions in `table`.

    Attributes:
        time: No column, one, or a date and a time of day, which `time_cells` joins.
        sequence: The columns that together name each row's sequence.
        chosen: The values, if they were named.
        free: The columns that are not dropped, and hold no time, sequence or control.
    """

    table: Table
    time: list[int]
    time_cells: Column | None
    sequence: list[int]
    chosen: list[int] | None
    free: list[int]
    controls: list[int]


def assign(table: Table, options: DataOptions, like: Labels | None) -> Roles:
    # A later file need not have the columns that the run dropped.
    dropped = table.dropped(options.drop_columns, strict=like is None)
    options = _as_in_run(table, options, like) if like else options
    chosen = [index for name in options.columns for index in table.find(name, "--columns")]
    controls = [
        i for name in options.control_columns for i in table.find(name, "--control_columns")
    ]
    if both := set(controls) & set(chosen):
        raise InputError(f"{table.names[min(both)]!r} cannot be both a value and a control.")
    chosen = [index for index in chosen if index not in dropped]
    dropped |= set() if chosen else _settings(table)
    sequence = []
    if options.sequence_column not in ("", NONE):
        sequence = table.find_each(options.sequence_column, "--sequence_column")

    def free(*taken: int) -> list[int]:
        excluded = dropped.union(taken, controls)
        return [index for index in range(len(table.columns)) if index not in excluded]

    if options.time_column == NONE:
        time = []
    elif options.time_column:
        time = table.find_each(options.time_column, "--time_column")
    else:
        time = table_time.guess(table, free(*sequence))
    cells = None
    if time:
        table = _without_padding(table, time, [*(chosen or free(*time, *sequence)), *controls])
        cells = _joined([table.columns[index] for index in time])
    if not options.sequence_column:
        sequence = table_keys.guess(table, free(*time, *chosen), cells)
    values = chosen if options.columns else None
    return Roles(table, time, cells, sequence, values, free(*time, *sequence), controls)


def _as_in_run(table: Table, options: DataOptions, like: Labels) -> DataOptions:
    """Prefers the run's columns to a guess."""

    def has(names: str) -> bool:
        return bool(names) and (names in table.names or set(names.split(",")) <= set(table.names))

    time, sequence = options.time_column, options.sequence_column
    if not time and like.columns and not like.time_column:
        time = NONE
    return options.replace(
        time_column=time or (like.time_column if has(like.time_column) else ""),
        sequence_column=sequence or (like.sequence_column if has(like.sequence_column) else ""),
    )


def _settings(table: Table) -> set[int]:
    """Returns each pair of a column of labels and one of their values that fill only the top."""
    found: set[int] = set()
    count = len(table.columns[0])

    def is_short(column: Column) -> bool:
        return bool(is_missing(column[min(count // 2, _MOST_SETTINGS) :]).all())

    for index, (labels, values) in enumerate(itertools.pairwise(table.columns)):
        if is_text(labels) and not labels.iloc[-1] and is_short(labels) and is_short(values):
            is_labelled = ~is_missing(labels)
            if is_labelled.any() and (is_labelled | is_missing(values)).all():
                found |= set() if numbers.holds_numbers(labels) else {index, index + 1}
    if found:
        names = ", ".join(repr(table.names[index]) for index in sorted(found))
        notice(f"Left out {names}: settings beside the table. --columns chooses the values.")
    return found


def _without_padding(table: Table, time: Sequence[int], values: Sequence[int]) -> Table:
    """Drops the rows that have no time, if they are few or have no value either."""
    padding = np.all([is_missing(table.columns[index]) for index in time], 0)
    are_few = padding.mean() <= _FEW
    for column in (table.columns[index] for index in values):
        if not are_few and numbers.holds_numbers(column):
            padding &= is_missing(column)
    if not padding.any() or padding.all():
        return table
    lines = table.columns[0].index
    notice(f"Left out {padding.sum()} row(s) with no time, from {lines.name} {lines[padding][0]}.")
    return dataclasses.replace(table, columns=[column[~padding] for column in table.columns])


def _joined(parts: Sequence[Column]) -> Column:
    """Joins a date and a time of day that stand apart."""
    joined = parts[0]
    for part in parts[1:]:
        joined = (as_text(joined) + " " + as_text(part).array).rename(parts[0].name)
    return joined
