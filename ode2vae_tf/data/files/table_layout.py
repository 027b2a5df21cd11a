"""Finds the table in a text file: its separator, its header and its rows."""

import collections
import csv
import dataclasses
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from vae_zoo.core.errors import InputError
from vae_zoo.core.io import arrays

MAX_BYTES = 64 * 2**20
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "?", "-", "--"})
_SEPARATORS = ("\t", ";", "|", ",", " ")
# A spreadsheet's error, such as #DIV/0!, starts a row of data.
_COMMENT = re.compile(r"\s*(?!#[A-Z/0]+[!?]|#N/A)(#|%|//)+")
_NUMBER = re.compile(r"[+\-\u2212]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?")
_SAMPLE_LINES = 200

Row = tuple[int, list[str]]


@dataclasses.dataclass(frozen=True)
class Table:
    """Attributes:
    header: The columns' names, or None if the file has none.
    columns: Each column's cells, stripped of spaces.
    lines: Each row's line in the file, from 1.
    """

    header: list[str] | None
    columns: list[Sequence[str]]
    lines: list[int]


def read(path: Path, is_known_name: Callable[[str], bool]) -> Table:
    """`is_known_name` tells the header from a title or a row of units of the same width."""
    with arrays.reading(path, "a table in UTF-8 text"):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(
                f"{path}: a table may take {MAX_BYTES // 2**20} MiB, and this one takes "
                f"{path.stat().st_size / 2**20:.0f}. Save the values as .npz, .npy or HDF5."
            )
        lines = list(enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1))
        content = [
            line for line in lines if line[1].strip(' \t,;|"') and not _COMMENT.match(line[1])
        ]
        if not content:
            raise InputError(f"{path}: the table has no rows.")
        separator, width = _separator(content[len(content) // 2 :][:_SAMPLE_LINES])
        rows = [(number, _split(text, separator)) for number, text in content]
    start = _first_data_row(rows, width)
    header_index = _header_index(rows[:start], width, is_known_name)
    # What looks partly like data is data, so that text in a first row is reported and not dropped.
    doubtful = [
        row
        for row in rows[0 if header_index is None else header_index + 1 : start]
        if (_has_number(row[1]) and len(row[1]) == width)
        or (header_index is not None and (_has_number(row[1]) or row[1][0][:1].isdigit()))
    ]
    body = doubtful + rows[start:]
    for number, cells in body:
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{path}, line {number}: expected {width} fields separated by {separator!r}, as in "
                f"most rows, but found {len(cells)}. Mend the row, or start it with #."
            )
    header = None if header_index is None else rows[header_index][1]
    if header is None:  # NumPy writes its header as a comment.
        above = [text for _, text in lines[: body[0][0] - 1] if _COMMENT.match(text)][-1:]
        header = _commented_header(above, separator, width, is_known_name)
    columns: list[Sequence[str]] = list(zip(*(cells[:width] for _, cells in body), strict=True))
    if header is None and (separator, width) == (",", 2) and start and len(rows[start - 1][1]) == 1:
        _refuse_if_one_column(path, columns)
    return Table(header and _aligned(header, columns), columns, [number for number, _ in body])


def _aligned(header: list[str], columns: Sequence[Sequence[str]]) -> list[str] | None:
    """Finds the column that a short header leaves unnamed: an empty last one, or R's row names."""
    if len(header) == len(columns):
        return header
    if not any(columns[-1]):
        return [*header, ""]
    numbered = all(cell == str(number) for number, cell in enumerate(columns[0], 1))
    return ["", *header] if numbered else None


def _refuse_if_one_column(path: Path, columns: Sequence[Sequence[str]]) -> None:
    if all(
        whole.lstrip("-").isdigit() and part.isdigit() for whole, part in zip(*columns, strict=True)
    ):
        raise InputError(
            f"{path}: under a header of one name, '{columns[0][0]},{columns[1][0]}' could be one "
            "value with a decimal comma, or two. Use decimal points, or name both columns."
        )


def _split(text: str, separator: str) -> list[str]:
    if separator == " ":
        text = text.replace("\t", " ").strip()
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _separator(sample: Sequence[tuple[int, str]]) -> tuple[str, int]:
    """Returns the first separator that cuts most lines into the same number of fields."""
    spaced = [_split(text, " ") for _, text in sample]
    # In "0,5 1,5" the commas are decimal marks.
    only_spaces = all(len(cells) > 1 and all(map(_is_value, cells)) for cells in spaced)
    only_spaces &= not any(cell.endswith(",") for cells in spaced for cell in cells)
    for separator in _SEPARATORS:
        widths = collections.Counter(len(_split(text, separator)) for _, text in sample)
        width, count = widths.most_common(1)[0]
        if width > 1 and count >= len(sample) / 2 and not (separator == "," and only_spaces):
            return separator, width
    return ",", 1


def _is_value(cell: str) -> bool:
    return cell.lower() in MISSING or bool(_NUMBER.fullmatch(cell))


def _has_number(cells: Sequence[str]) -> bool:
    return any(map(_NUMBER.fullmatch, cells))


def _first_data_row(rows: Sequence[Row], width: int) -> int:
    """Returns the first row with a value in each column that holds values further down."""
    later = [cells for _, cells in rows[len(rows) // 2 :][:_SAMPLE_LINES] if len(cells) == width]
    numeric = [
        index for index in range(width) if sum(_is_value(c[index]) for c in later) > len(later) / 2
    ]
    for index, (_, cells) in enumerate(rows):
        whole = len(cells) >= width and all(_is_value(cells[column]) for column in numeric)
        if whole and _has_number(cells):
            return index
    return min(1, len(rows) - 1)


def _header_index(
    rows: Sequence[Row], width: int, is_known_name: Callable[[str], bool]
) -> int | None:
    # Data rows may end in a separator that the header lacks.
    fitting = [
        index
        for index, (_, cells) in enumerate(rows)
        if len(cells) in (width - 1, width) and sum(map(bool, cells)) > (width > 1)
    ]
    known = [index for index in fitting if any(map(is_known_name, rows[index][1]))]
    wordy = [index for index in fitting if not _has_number(rows[index][1])]

    def merit(index: int) -> tuple[bool, ...]:
        cells = rows[index][1]
        return index in known, index in wordy, len(set(cells)) == len(cells)

    return max(sorted({*known, *wordy}, reverse=True), key=merit, default=None)


def _commented_header(
    above: Sequence[str], separator: str, width: int, is_known_name: Callable[[str], bool]
) -> list[str] | None:
    for text in above:
        for mark in (separator, ",", " "):
            cells = _split(_COMMENT.sub("", text, 1), mark)
            if len(cells) == width and any(map(is_known_name, cells)):
                return cells
    return None
