"""Reads a table from text, JSON lines, a workbook, Parquet or a DataFrame."""

import dataclasses
import json
import urllib.parse
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet

from vae_zoo.core.errors import InputError, located, notice
from vae_zoo.core.io import arrays, files, ordering
from vae_zoo.core.io.tables import body, decoration, layout, text, workbooks
from vae_zoo.core.io.tables.table import MISSING, TEXT, Column, Hints, Table, as_text, is_text

MAX_BYTES = 64 * 2**20
# A small file may unpack to far more.
MAX_UNPACKED_BYTES = 4 * MAX_BYTES
_WORKBOOKS = (".xlsx", ".xlsm")


def read(source: Path | pd.DataFrame, hints: Hints) -> Table:
    """A file's ending tells its kind. Any but a workbook's and Parquet's is text."""
    if isinstance(source, pd.DataFrame):
        with located(name_of(source)):
            return _from_frame(source)
    parts = [source]
    if source.is_dir():
        parts = ordering.in_natural_order(files.parquet_parts(source)) or parts
    suffix = parts[0].suffix.lower()
    with arrays.reading(parts[0], "a table"), located(source):
        _require_small(sum(part.stat().st_size for part in parts), MAX_BYTES, "take")
        if suffix in _WORKBOOKS:
            return _from_workbook(source, hints)
        if hints.sheet:
            raise InputError(f"--sheet needs an .xlsx workbook, but this is a {suffix} file.")
        if suffix in files.PARQUET:
            return _from_parquet(source, parts)
        lines = text.read_lines(source, hints)
        sample = text.sample(lines)
        if 2 * sum(line.lstrip("[ ").startswith('{"') for line in sample) > max(2, len(sample)):
            return _from_json_lines(lines)
        if suffix in (".json", ".jsonl", ".ndjson"):
            raise InputError("JSON is read only with one object on each line, for each row.")
        return _from_text(lines, sample, hints)


def name_of(source: Path | pd.DataFrame) -> str:
    return "the DataFrame" if isinstance(source, pd.DataFrame) else str(source)


def _require_small(size: int, limit: int, verb: str) -> None:
    if size > limit:
        raise InputError(
            f"a table may {verb} {limit // 2**20} MiB, and this one needs {size / 2**20:.0f}. "
            "Save the values as .npz, .npy or HDF5."
        )


def _from_text(lines: Sequence[str], sample: Sequence[str], hints: Hints) -> Table:
    separator = text.find_separator(sample)
    if not hints.is_log:
        separator = text.separator_of_words(lines, separator)
    rows = text.rows(lines, separator)
    cells = [text.split(line, separator) for line in sample] if hints.is_log else []
    patterns = decoration.patterns(cells, separator)
    if any(patterns):
        rows = decoration.removed(rows, patterns)
    table = layout.find(rows, lambda line: lines[line - 1], separator, hints)
    labels = [label for pattern in patterns for label in (pattern.labels if pattern else [""])]
    # A banner above labelled lines would pass for their header.
    is_unnamed = not any(table.header) or 2 * sum(map(bool, labels)) > len(labels)
    if any(labels) and is_unnamed and len(labels) == len(table.columns):
        if any(table.header):
            notice(f"Left out the line with {table.header[0]!r}: the labels name the columns.")
        return Table.named(table.columns, [labels], 0, separator)
    return table


def _from_json_lines(lines: Sequence[str]) -> Table:
    records, broken = {}, []
    for number, line in enumerate(lines, 1):
        if line := line.strip("[], \t"):
            try:
                records[number] = {**json.loads(line)}
            except (ValueError, TypeError):
                broken.append(number)
    if len(broken) > len(records) / 5:
        raise InputError(f"line {broken[0]} is no JSON object, as each line must be.")
    body.say_left_out(np.array(broken), "no JSON object")
    frame = pd.json_normalize(list(records.values()))
    columns: dict[str, Column] = {}
    for name, column in frame.items():
        if isinstance(next(iter(column.dropna()), None), list):
            items = pd.DataFrame([cell if isinstance(cell, list) else [] for cell in column])
            columns |= dict(items.add_prefix(f"{name}_").items())
        else:
            columns[name] = column
    return _from_frame(pd.DataFrame(columns), pd.Index(list(records), name="line"))


def _from_parquet(source: Path, parts: Sequence[Path]) -> Table:
    """A folder called `trial=3` adds a column of text to the parts within it."""
    shapes = map(pyarrow.parquet.read_metadata, parts)
    _require_small(
        sum(8 * s.num_rows * s.num_columns for s in shapes), MAX_UNPACKED_BYTES, "unpack to"
    )
    frames = []
    for part in parts:
        folders = [name.partition("=") for name in part.relative_to(source).parts[:-1]]
        keys = {key: urllib.parse.unquote(value) for key, mark, value in folders if mark}
        with pyarrow.parquet.ParquetFile(part) as file:
            frames.append(file.read().to_pandas().assign(**keys))
    table = _from_frame(pd.concat(frames))
    return dataclasses.replace(table, partitions=frozenset(keys))


def _from_workbook(path: Path, hints: Hints) -> Table:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    _require_small(unpacked, MAX_UNPACKED_BYTES, "unpack to")
    cells, epoch = workbooks.read(path, hints.sheet)
    cells = cells.loc[:, (cells != "").any().cummax()]  # A table need not begin in column A.
    spelled = cells.fillna("").astype(str).to_numpy().tolist()
    rows = ((line, row) for line, row in enumerate(spelled, 1) if "".join(row).strip())
    table = layout.find(rows, lambda line: "\t".join(spelled[line - 1]), "\t", hints)
    # The text served to find the body. The cells know better what they hold.
    kept = cells.loc[table.columns[0].index].rename_axis("row")
    kept = kept.mask(kept == "")
    columns = [_typed(kept.iloc[:, place]).rename(name) for place, name in enumerate(table.names)]
    return dataclasses.replace(table, columns=columns, separator="", epoch=epoch)


def _from_frame(frame: pd.DataFrame, rows: pd.Index | None = None) -> Table:
    """An index of times, or one with a name, follows the columns. They keep their positions."""
    if frame.empty:
        raise InputError(f"the table has no cells: its shape is {list(frame.shape)}.")
    depth = frame.columns.nlevels
    header = [
        [str(name).strip() for name in frame.columns.get_level_values(i)] for i in range(depth)
    ]
    columns = [column for _, column in frame.items()]
    for level, name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if name is None and (index.dtype.kind in "Mm" or isinstance(index, pd.PeriodIndex)):
            name = "timestamp" if "time" in header[-1] else "time"
        if name is not None and str(name) not in header[-1]:
            columns.append(index.to_series())
            for row in header:
                row.append(str(name))
    rows = pd.RangeIndex(len(frame), name="row") if rows is None else rows
    return Table.named([_typed(c.set_axis(rows)) for c in columns], header, depth - 1, "")


def _typed(column: Column) -> Column:
    """Returns a column of numbers, truth values or times as such, and any other as text."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype != TEXT and is_text(column):
        column = column.astype(object)
        if pd.api.types.infer_dtype(column) == "bytes":
            column = column.str.decode("utf_8", "backslashreplace")
        # A word for a missing value must not turn the numbers beside it into text.
        is_word = [isinstance(cell, str) and cell.strip().lower() in MISSING for cell in column]
        typed = column.mask(np.array(is_word)).infer_objects()
        column = typed if typed.dtype.kind in "iufMm" and typed.count() else column.infer_objects()
    if column.dtype.kind in "iufMm":
        return column
    return as_text(column).str.strip().str.normalize("NFC")
