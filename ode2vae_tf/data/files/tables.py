"""Reads sequences from a table with a row for each observation."""

from pathlib import Path

import numpy as np
import pandas as pd

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.files import column_names as naming
from ode2vae_tf.data.files import (
    table_clock,
    table_codes,
    table_keys,
    table_roles,
    table_runs,
    table_sequences,
    table_values,
)
from ode2vae_tf.data.files.table_time import NONE
from ode2vae_tf.data.sequences import Labels, Sequences
from vae_zoo.core.errors import InputError, located, notice
from vae_zoo.core.io.tables import numbers, sources, stamps
from vae_zoo.core.io.tables.table import Column, Hints, fold, is_text

_MIXED = (
    "the values of {name!r} take turns, at different times. --sequence_column={name} makes a "
    "sequence of each, and --sequence_column=none reads them as one. Different quantities need a "
    "column each."
)


def read(path: Path | pd.DataFrame, options: DataOptions, like: Labels | None = None) -> Sequences:
    """The rows are sorted by sequence and time, unless the clock restarts or overflows.

    Args:
        like: A trained run's labels. Columns of these names play the same parts again.
    """
    table = sources.read(path, _hints(options, like or Labels()))
    with located(sources.name_of(path)):
        table, options = table_runs.stacked(table, options)
        return _sequences(table_roles.assign(table, options, like), options, like)


def _hints(options: DataOptions, like: Labels) -> Hints:
    given = (
        options.time_column,
        *options.sequence_column.split(","),
        like.time_column,
        *options.columns,
    )
    given += options.control_columns
    wanted = {fold(name) for name in given if name and not name.isdigit()}
    times = naming.CLOCKS | naming.STEPS | {"T"}

    def is_known_name(name: str) -> bool:
        if naming.stem(name) in times or fold(name) in wanted:
            return fold(name) != NONE
        return naming.is_clock(name) or naming.is_row_index(name)

    return Hints(
        header_line=options.header_line,
        encoding=options.encoding,
        sheet=options.sheet,
        is_known_name=is_known_name,
        is_log=True,
        has_clock=options.time_column != NONE and bool(like.time_column or not like.columns),
    )


def _sequences(roles: table_roles.Roles, options: DataOptions, like: Labels | None) -> Sequences:
    table, cells = roles.table, roles.time_cells
    decimal = _decimal_mark(roles, options) if options.decimal == "auto" else options.decimal
    found = stamps.Stamps(np.arange(len(table.columns[0]), dtype=float))
    if cells is not None:
        found = stamps.parse(cells, decimal, options.date_format)
        if found.are_counts and (like is None or like.dates):  # A run keeps the unit that it knows.
            found = stamps.of_counts(found.times, str(cells.name), table.epoch)
    is_guess = not options.sequence_column and table_keys.are_unordered(table, roles.sequence)
    in_file_order = like.in_file_order if like else is_guess
    roles, grouping, found = _grouped(roles, found, options, in_file_order)
    order, values = grouping.order(found.times), roles.chosen
    if values is None:
        values = table_values.choose(table, roles.free, order, grouping.continues())
    taken = [*roles.time, *roles.sequence, *values, *roles.controls]
    if not values or len(set(taken)) < len(taken):
        raise InputError(
            "the time, the sequence and at least one value each need a column of their own. "
            f"{table.listing()}\n--columns chooses the values."
        )

    def parsed(indices: list[int]) -> np.ndarray:
        codes = options.missing_values
        return np.stack([table_codes.parse(table.columns[i], decimal, codes) for i in indices], -1)

    observations = parsed(values)
    if cells is not None:
        others = [table.columns[index] for index in roles.free]
        table_sequences.require_distinct(found.times, grouping, cells, others)
    is_daily = found.dates and not np.ptp(found.times % 86400)  # Weekdays take turns too.
    if not options.sequence_column and not is_daily:
        ordered = pd.DataFrame(observations[order], order, values)
        if name := table_keys.mixed_sources(table, roles.free, ordered, grouping.codes):
            if like is None:
                raise InputError(_MIXED.format(name=name))
            notice(f"Read the rows as the run did, though {_MIXED.format(name=name)}")

    times = grouping.split(found.times[order]) if roles.time else None
    data = Sequences.of_unequal_length(grouping.split(observations[order]), times)
    labels = Labels(
        columns=tuple(table.names[index] for index in values),
        time_column=",".join(table.names[index] for index in roles.time),
        sequence_column=",".join(table.names[index] for index in roles.sequence),
        dates=found.dates,
        time_zone=found.time_zone,
        control_columns=tuple(table.names[index] for index in roles.controls),
        in_file_order=in_file_order,
    )
    data = data.labelled(labels, grouping.names)
    if not roles.controls:
        return data
    return data.with_controls(grouping.split(parsed(roles.controls)[order]))


def _decimal_mark(roles: table_roles.Roles, options: DataOptions) -> str:
    table, cells = roles.table, roles.time_cells
    columns = [table.columns[index] for index in (*(roles.chosen or roles.free), *roles.controls)]
    columns = list(filter(numbers.holds_numbers, columns))
    if cells is not None and is_text(cells) and not options.date_format:
        columns += [cells] if stamps.are_numbers(cells) else []
    return numbers.decimal_mark(columns, table.separator)


def _grouped(
    roles: table_roles.Roles, found: stamps.Stamps, options: DataOptions, in_file_order: bool
) -> tuple[table_roles.Roles, table_sequences.Grouping, stamps.Stamps]:
    """Groups the rows by their keys, and then wherever the clock starts again."""
    table, count = roles.table, len(found.times)

    def by(keys: list[int], *more: Column) -> table_sequences.Grouping:
        columns = [*(table.columns[key] for key in keys), *more]
        return table_sequences.Grouping.by(columns, count, in_file_order)

    grouping = by(roles.sequence)
    if roles.time_cells is None:
        return roles, grouping, found
    columns = [roles.time_cells, *(table.columns[index] for index in roles.free)]
    may_split = options.sequence_column != NONE
    found, restarts = table_clock.followed(found, grouping.rows(), columns, may_split)
    if not restarts.any():
        return roles, grouping, found
    grouping = by(roles.sequence, Column(restarts + 1))
    spare = [index for index in roles.free if index not in (roles.chosen or ())]
    if keys := table_keys.of_pieces(table, spare, roles.sequence, grouping.codes):
        table_keys.say_taken(table, keys)
        free = [index for index in roles.free if index not in keys]
        return roles._replace(sequence=keys, free=free), by(keys), found
    return roles, grouping, found
