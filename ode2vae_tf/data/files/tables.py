"""Reads sequences from a table with a row for each observation."""

from pathlib import Path

import numpy as np
import pandas as pd

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.files import column_names as naming
from ode2vae_tf.data.files import table_roles, table_runs, table_sequences, table_values
from ode2vae_tf.data.files.table_time import NONE
from ode2vae_tf.data.sequences import Labels, Sequences
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.io.tables import numbers, sources, stamps
from vae_zoo.core.io.tables.table import Hints, fold, is_text


def read(path: Path | pd.DataFrame, options: DataOptions, like: Labels | None = None) -> Sequences:
    """The order of the rows does not matter: they are sorted by sequence and time.

    Args:
        like: A trained run's labels. Columns of these names play the same parts again.
    """
    table = sources.read(path, _hints(options, like or Labels()))
    with located(sources.name_of(path)):
        table, options = table_runs.stacked(table, options)
        return _sequences(table_roles.assign(table, options, like), options)


def _hints(options: DataOptions, like: Labels) -> Hints:
    given = options.time_column, options.sequence_column, like.time_column, *options.columns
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
    )


def _sequences(roles: table_roles.Roles, options: DataOptions) -> Sequences:
    table, cells = roles.table, roles.time_cells
    num_rows = len(table.columns[0])
    grouping = table_sequences.Grouping.by(roles.sequence_cells, num_rows)
    # Times that are plain numbers wait for the decimal mark, in which the values have a say.
    found, waiting = stamps.Stamps(np.arange(num_rows, dtype=float)), []
    if cells is not None:
        if is_text(cells) and not options.date_format and stamps.are_numbers(cells):
            found, waiting = stamps.Stamps(numbers.roughly(cells)), [cells]
        else:
            found = stamps.parse(cells, "point", options.date_format)
    if found.period:
        found = table_sequences.past_midnight(found, grouping)

    values = roles.chosen
    if values is None:
        order = grouping.order(found.times)
        values = table_values.choose(table, roles.free, order, grouping.continues())
    taken = [*roles.time, *roles.sequence, *values, *roles.controls]
    if not values or len(set(taken)) < len(taken):
        raise InputError(
            "the time, the sequence and at least one value each need a column of their own. "
            f"{table.listing()}\n--columns chooses the values."
        )
    columns, decimal = [table.columns[index] for index in values], options.decimal
    controls = [table.columns[index] for index in roles.controls]
    if decimal == "auto":
        decimal = numbers.decimal_mark([*columns, *controls, *waiting], table.separator)
    if waiting:
        found = stamps.parse(cells, decimal)
    observations = np.stack([numbers.parse(column, decimal) for column in columns], -1)
    if cells is not None:
        table_sequences.require_distinct(found.times, grouping, cells, named=bool(roles.sequence))

    order = grouping.order(found.times)
    times = grouping.split(found.times[order]) if roles.time else None
    data = Sequences.of_unequal_length(grouping.split(observations[order]), times)
    labels = Labels(
        columns=tuple(table.names[index] for index in values),
        time_column=",".join(table.names[index] for index in roles.time),
        sequence_column="".join(table.names[index] for index in roles.sequence),
        dates=found.dates,
        time_zone=found.time_zone,
        control_columns=tuple(table.names[index] for index in roles.controls),
    )
    data = data.labelled(labels, grouping.names)
    if not controls:
        return data
    pushes = np.stack([numbers.parse(column, decimal) for column in controls], -1)
    return data.with_controls(grouping.split(pushes[order]))
