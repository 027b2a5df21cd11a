"""Puts a model's values into a table's gaps, and leaves all else as it was given."""

import codecs
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from vae_zoo.config import DataOptions
from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io import files
from vae_zoo.core.io.tables import text
from vae_zoo.core.io.tables.table import Table, as_text, fold
from vae_zoo.data import categories, tables
from vae_zoo.data.examples import Examples

# Python would write these back in the machine's own byte order.
_BIG_ENDIAN = {codecs.BOM_UTF16_BE: "utf_16_be", codecs.BOM_UTF32_BE: "utf_32_be"}


class _Gaps(NamedTuple):
    """A column's place in the table, its rows that lack a value, and every row's value."""

    place: int
    is_gap: np.ndarray
    values: np.ndarray
    levels: tuple[str, ...]


def filled_frame(
    frame: pd.DataFrame, options: DataOptions, data: Examples, values: np.ndarray
) -> pd.DataFrame:
    """`data` was read from `frame`, and `values` are its examples without gaps."""
    table, frame = tables.open_table(frame, options, data.columns), frame.copy()
    for place, is_gap, new, levels in _gaps(table, data, values):
        if place >= frame.shape[1]:  # It is a level of the index.
            continue
        if levels:
            new = categories.as_values(levels)[new.astype(int)]
        old = frame.iloc[:, place]
        cells = pd.Series(np.where(is_gap, new.astype(object), old.to_numpy(object)), frame.index)
        if isinstance(old.dtype, pd.CategoricalDtype) and cells.isin(old.cat.categories).all():
            cells = cells.astype(old.dtype)
        frame.isetitem(place, cells.infer_objects())
    return frame


def write(
    source: Path, output: Path, options: DataOptions, data: Examples, values: np.ndarray
) -> None:
    """Copies a text file, with only its gaps changed. Any other table becomes plain CSV."""
    table = tables.open_table(source, options, data.columns)
    gaps = list(_gaps(table, data, values))
    if table.separator:
        raw = source.read_bytes()
        marked = (name for mark, name in _BIG_ENDIAN.items() if raw.startswith(mark))
        encoding = next(marked, options.encoding or text.likely_encoding(source))
        document = _Document(raw.decode(encoding), table)
        if document.holds_its_table():
            decimal = tables.decimal_of(table, tables.matched(table, data.columns), options)
            content = _encoded(document.filled(gaps, decimal), encoding)
            with files.replacing(output) as file:
                file.write(content)
            return
        notice(f"{source} does not hold a field for each cell, so {output} is plain CSV.")
    columns = [as_text(column).tolist() for column in table.columns]
    for column in gaps:
        for row in np.flatnonzero(column.is_gap).tolist():
            columns[column.place][row] = _spelled(column, row, "point")
    header = table.header if any(table.header) else table.names
    files.write_csv(output, header, zip(*columns, strict=True))


class _Document:
    """A text file, cut into the fields of its table's rows and the text between those rows."""

    def __init__(self, content: str, table: Table) -> None:
        self._table, self._separator = table, table.separator
        if self._separator == " ":
            field, between = r'[ \t]*(?:"(?:[^"]|"")*"|[^ \t\r\n])+', ""
        else:
            between = re.escape(self._separator)
            field = rf'(?: *"(?:[^"]|"")*")?[^{between}\r\n]*'
        first_field, next_field = re.compile(f"({field})"), re.compile(f"{between}({field})")
        line_starts = [match.end() for match in re.finditer(r"^\ufeff?|\r\n?|\n", content)]
        self._rows: list[list[str]] = []
        self._between: list[str] = []
        end = 0
        for line in table.columns[0].index:
            self._between.append(content[end : line_starts[line - 1]])
            self._rows.append([])
            end, pattern = line_starts[line - 1], first_field
            while match := pattern.match(content, end):
                self._rows[-1].append(match[1])
                end, pattern = match.end(), next_field
        self._between.append(content[end:])

    def holds_its_table(self) -> bool:
        """Whether each row has a line of its own, with each cell in the field at its place."""
        return self._table.columns[0].index.is_unique and all(
            not cell or (place < len(fields) and _holds(fields[place], cell))
            for place, column in enumerate(self._table.columns)
            for cell, fields in zip(as_text(column).tolist(), self._rows, strict=True)
        )

    def filled(self, gaps: list[_Gaps], decimal: str) -> str:
        for column in gaps:
            for row, field in self._new_fields(column, decimal):
                fields = self._rows[row]
                fields += [""] * (column.place + 1 - len(fields))
                fields[column.place] = field
        joint = "" if self._separator == " " else self._separator
        pairs = itertools.zip_longest(self._between, map(joint.join, self._rows), fillvalue="")
        return "".join(itertools.chain.from_iterable(pairs))

    def _new_fields(self, column: _Gaps, decimal: str) -> Iterator[tuple[int, str]]:
        """A category is copied from a cell that has it. A number takes a given cell's quotes."""
        place, given = column.place, np.flatnonzero(~column.is_gap)
        twins = {column.values[row]: row for row in given[::-1]} if column.levels else {}
        before = after = ""
        if len(given) and (cell := self._table.columns[place].iloc[given[0]]):
            before, found, after = self._rows[given[0]][place].rpartition(cell)
            before, after = (before, after) if found else ("", "")
        for row in np.flatnonzero(column.is_gap).tolist():
            if column.values[row] in twins:
                field = self._rows[twins[column.values[row]]][place]
            else:
                word = str(files.inert(_spelled(column, row, decimal)))
                if '"' in before:
                    word = word.replace('"', '""')
                elif re.search(f'["\r\n{re.escape(self._separator)}]', word):
                    word = '"' + word.replace('"', '""') + '"'
                field = before + word + after
            is_apart = self._separator != " " or not place or field[0].isspace()
            yield row, field if is_apart else f" {field}"


def _gaps(table: Table, data: Examples, values: np.ndarray) -> Iterator[_Gaps]:
    is_gap, values = np.isnan(data.read()).reshape(len(data), -1), values.reshape(len(data), -1)
    for index, place in enumerate(tables.matched(table, data.columns)):
        if is_gap[:, index].any():
            levels = data.levels[index] if data.levels else ()
            yield _Gaps(place, is_gap[:, index], values[:, index], levels)


def _spelled(column: _Gaps, row: int, decimal: str) -> str:
    word = column.levels[int(column.values[row])] if column.levels else str(column.values[row])
    is_number = not column.levels or re.fullmatch(r"-?\d+\.\d+", word)
    return word.replace(".", ",") if is_number and decimal == "comma" else word


def _holds(field: str, cell: str) -> bool:
    return cell in field or fold(cell.replace('"', "")) in fold(field.replace('"', ""))


def _encoded(content: str, encoding: str) -> bytes:
    try:
        return content.encode(encoding)
    except UnicodeError as error:
        raise InputError(
            f"A category to fill in cannot be written in the file's encoding ({error}). "
            "Save the file as UTF-8."
        ) from error
