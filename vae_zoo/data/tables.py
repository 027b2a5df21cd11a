"""Reads examples from a table or a DataFrame, with a row for each."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from vae_zoo.config import DataOptions
from vae_zoo.core.errors import InputError, located, notice
from vae_zoo.core.io.tables import numbers, sources
from vae_zoo.core.io.tables.table import Column, Hints, Table, fold, is_missing, is_text
from vae_zoo.data import categories
from vae_zoo.data.examples import BINARY, Examples, Levels
from vae_zoo.data.spec import MAX_LEVELS, UNSEEN_LEVEL

_COUNTERS = {"id", "index", "row", "no", "nr", "#"}


def read(
    source: Path | pd.DataFrame,
    options: DataOptions,
    columns: Sequence[str] = (),
    levels: Levels = (),
) -> Examples:
    """Args:
    columns, levels: A trained run's. They are found by name, and any label may be absent.
    """
    table = open_table(source, options, columns)
    with located(sources.name_of(source)):
        label = []
        if options.label_column and (not columns or table.called(options.label_column)):
            label = [table.find_one(options.label_column, "--label_column")]
        if columns:
            chosen = matched(table, columns)
            known = {*chosen, *label, *table.dropped(options.drop_columns, strict=False)}
            if others := [name for index, name in enumerate(table.names) if index not in known]:
                notice(
                    f"Left out the columns {', '.join(others)}, which the model was not trained on."
                )
        else:
            chosen = _chosen(table, options, label, isinstance(source, Path))
        cells = [table.columns[index] for index in chosen]
        decimal = decimal_of(table, chosen, options)
        if not columns:
            flag = "--categorical_columns"
            named = {i for name in options.categorical_columns for i in table.find(name, flag)}
            levels = tuple(_levels(table.columns[i], i in named, decimal) for i in chosen)
        pairs = zip(cells, levels or [()] * len(cells), strict=True)
        values = np.stack([_values(*pair, decimal) for pair in pairs], -1)
        if all(column.dtype == np.uint8 for column in cells) and not np.isnan(values).any():
            values = values.astype(np.uint8)
        data = Examples(values, options.event_shape, allow_missing=True)
        data.columns, data.levels = tuple(columns or (table.names[i] for i in chosen)), levels
        if not label or _is_empty(table.columns[label[0]]):
            return data
        return data.with_labels(_words_aloud(table.columns[label[0]], decimal))


def open_table(source: Path | pd.DataFrame, options: DataOptions, columns: Sequence[str]) -> Table:
    if isinstance(source, pd.DataFrame):
        source = source.reset_index(drop=True)
        names = list(map(str, source.columns))
        if repeated := [
            name for name in columns if names.count(name) > 1 and len(names) != len(columns)
        ]:
            raise InputError(f"The column '{repeated[0]}' is repeated. Rename it.")
    wanted = {fold(name) for name in (*columns, *options.columns, options.label_column) if name}
    hints = Hints(
        header_line=options.header_line,
        encoding=options.encoding,
        sheet=options.sheet,
        is_known_name=lambda name: fold(name) in wanted and not name.isdigit(),
    )
    return sources.read(source, hints)


def matched(table: Table, columns: Sequence[str]) -> list[int]:
    if absent := [name for name in columns if len(table.called(name)) != 1]:
        raise InputError(
            f"Expected the columns {', '.join(columns)}, but found {', '.join(table.names)}: "
            f"'{absent[0]}' is {'repeated' if table.called(absent[0]) else 'missing'}."
        )
    return [table.called(name)[0] for name in columns]


def decimal_of(table: Table, chosen: Sequence[int], options: DataOptions) -> str:
    if options.decimal != "auto":
        return options.decimal
    numeric = [table.columns[i] for i in chosen if numbers.holds_numbers(table.columns[i])]
    return numbers.decimal_mark(numeric, table.separator)


def _chosen(table: Table, options: DataOptions, label: list[int], is_file: bool) -> list[int]:
    taken = table.dropped(options.drop_columns, strict=True).union(label)
    named = [index for name in options.columns for index in table.find(name, "--columns")]
    chosen = []
    for index in named or range(len(table.columns)):
        reason = "" if named or index in taken else _why_not(table, index, is_file)
        if reason and (table.header[index] or reason != "empty"):
            notice(f"Left out {table.names[index]!r}: {reason}. --columns chooses the values.")
        if index not in taken and not reason:
            chosen.append(index)
    if not chosen:
        raise InputError(f"no column holds values to model. {table.listing()}")
    return chosen


def _why_not(table: Table, index: int, is_file: bool) -> str:
    column = table.columns[index]
    if _is_empty(column):
        return "empty"
    if column.dtype.kind in "Mm":
        return "a time"
    if not numbers.holds_numbers(column):
        found = categories.words(column)
        count = len(categories.levels_of(found))
        repeats = count <= max(2, min(MAX_LEVELS, int(np.count_nonzero(found)) // 2))
        return "" if repeats else "text with too many different values for a category"
    # A DataFrame keeps its row index apart, and all of its numbers are meant.
    is_suspect = table.is_unnamed_index(index) or fold(table.names[index]) in _COUNTERS
    is_distinct = is_suspect and column.is_unique and not (numbers.roughly(column) % 1).any()
    return "a row index" if is_file and is_distinct else ""


def _is_empty(column: Column) -> bool:
    """NA throughout says nothing, but None beside NA tells rows apart."""
    return bool(is_missing(column).all()) and len(set(categories.words(column)) - {""}) < 2


def _levels(column: Column, is_named: bool, decimal: str) -> tuple[str, ...]:
    if numbers.holds_numbers(column) and not is_named:
        values = numbers.parse(column, decimal)
        return BINARY if np.unique(values[~np.isnan(values)]).tolist() == [0, 1] else ()
    levels = categories.levels_of(_words_aloud(column, decimal))
    if not 0 < len(levels) <= MAX_LEVELS:
        raise InputError(
            f"{column.name!r} has {len(levels)} different values, and a category takes 1 to "
            f"{MAX_LEVELS}. Leave it out with --drop_columns."
        )
    return levels


def _words_aloud(column: Column, decimal: str) -> np.ndarray:
    found = categories.words(column, decimal)
    if len(marks := np.unique(found[is_missing(column) & (found != "")])):
        notice(
            f"Took {', '.join(map(repr, marks.tolist()))} in {column.name!r} for a category, since "
            "it is a column of text. Leave a cell empty if its value is missing."
        )
    return found


def _values(column: Column, levels: Sequence[str], decimal: str) -> np.ndarray:
    is_plain = numbers.is_truth(column) if is_text(column) else column.dropna().isin([0, 1]).all()
    if not levels or (tuple(levels) == BINARY and is_plain):
        return numbers.parse(column, decimal)
    found = categories.words(column, decimal, levels)
    places = categories.indices(found, levels)
    if len(new := found[(places < 0) & (found != "")]):
        notice(
            f"{len(new)} cell(s) of {column.name!r}, such as {str(new[0])!r}, hold a category that "
            "the training data lacked. Their rows score as improbable."
        )
    return np.select([found == "", places < 0], [np.nan, UNSEEN_LEVEL], places)
