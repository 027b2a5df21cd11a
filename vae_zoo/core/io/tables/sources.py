"""Reads a table from text, a workbook, Parquet or a DataFrame."""

import dataclasses
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from vae_zoo.core.errors import InputError, located, notice
from vae_zoo.core.io import arrays
from vae_zoo.core.io.tables import layout, text
from vae_zoo.core.io.tables.table import TEXT, Column, Hints, Table, as_text, fold, is_text

MAX_BYTES = 64 * 2**20
# A small file may unpack to far more.
MAX_UNPACKED_BYTES = 4 * MAX_BYTES
_WORKBOOKS = (".xlsx", ".xlsm")
_PARQUET = (".parquet", ".pq")


def read(source: Path | pd.DataFrame, hints: Hints) -> Table:
    """A file's ending tells its kind. Any but a workbook's and Parquet's is text."""
    if isinstance(source, pd.DataFrame):
        with located(name_of(source)):
            return _from_frame(source)
    suffix = source.suffix.lower()
    with arrays.reading(source, "a table"), located(source):
        _require_small(source.stat().st_size, MAX_BYTES, "take")
        if suffix in _WORKBOOKS:
            return _from_workbook(source, hints)
        if hints.sheet:
            raise InputError(f"--sheet needs an .xlsx workbook, but this is a {suffix} file.")
        if suffix in _PARQUET:
            shape = pyarrow.parquet.read_metadata(source)
            _require_small(8 * shape.num_rows * shape.num_columns, MAX_UNPACKED_BYTES, "unpack to")
            return _from_frame(pd.read_parquet(source))
        lines = text.read_lines(source, hints)
        separator = text.find_separator(lines)
        rows = text.rows(lines, separator)
        return layout.find(rows, lambda line: lines[line - 1], separator, hints)


def name_of(source: Path | pd.DataFrame) -> str:
    return "the DataFrame" if isinstance(source, pd.DataFrame) else str(source)


def _require_small(size: int, limit: int, verb: str) -> None:
    if size > limit:
        raise InputError(
            f"a table may {verb} {limit // 2**20} MiB, and this one needs {size / 2**20:.0f}. "
            "Save the values as .npz, .npy or HDF5."
        )


def _from_workbook(path: Path, hints: Hints) -> Table:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    _require_small(unpacked, MAX_UNPACKED_BYTES, "unpack to")
    with pd.ExcelFile(path, engine="openpyxl") as book:
        sheets = [str(name) for name in book.sheet_names]
        chosen = [name for name in sheets if fold(name) == fold(hints.sheet or sheets[0])]
        if not chosen:
            raise InputError(
                f"no sheet is called {hints.sheet!r}, which --sheet names. The sheets are "
                f"{', '.join(map(repr, sheets))}."
            )
        if len(sheets) > 1 and not hints.sheet:
            notice(f"Read {sheets[0]!r}, the first of {len(sheets)} sheets. --sheet picks another.")
        cells = pd.read_excel(book, chosen[0], header=None, dtype=object, na_filter=False)
    cells = cells.set_axis(pd.RangeIndex(1, len(cells) + 1, name="row"))
    cells = cells.loc[:, (cells != "").any().cummax()]  # A table need not begin in column A.
    spelled = cells.fillna("").astype(str).to_numpy().tolist()
    rows = ((line, row) for line, row in enumerate(spelled, 1) if "".join(row).strip())
    table = layout.find(rows, lambda line: "\t".join(spelled[line - 1]), "\t", hints)
    # The text served to find the body. The cells know better what they hold.
    kept = cells.loc[table.columns[0].index].rename_axis("row")
    kept = kept.mask(kept == "")
    columns = [_typed(kept.iloc[:, place]).rename(name) for place, name in enumerate(table.names)]
    return dataclasses.replace(table, columns=columns, separator="")


def _from_frame(frame: pd.DataFrame) -> Table:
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
    rows = pd.RangeIndex(len(frame), name="row")
    return Table.named([_typed(c.set_axis(rows)) for c in columns], header, depth - 1, "")


def _typed(column: Column) -> Column:
    """Returns a column of numbers, truth values or times as such, and any other as text."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype != TEXT and is_text(column):
        column = column.astype(object).infer_objects()
    if column.dtype.kind in "iufMm":
        return column
    return as_text(column).str.strip().str.normalize("NFC")
