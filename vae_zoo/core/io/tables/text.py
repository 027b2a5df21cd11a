"""Decodes a text file, finds its separator and splits it into rows of cells."""

import csv
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import charset_normalizer

from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io.tables import decoration
from vae_zoo.core.io.tables.table import MISSING, Hints

_SEPARATORS = ("\t", ";", "|", ",", " ")
# What Windows and spreadsheets write, each with how much garble it is forgiven. A table has too
# few letters to tell them apart by that alone: "°C" is a fine Korean syllable.
_ENCODINGS = {
    **{"utf_8": 2.0, "utf_16": 0.2, "utf_32": 0.2, "utf_16_le": 0.2, "utf_16_be": 0.2},
    **{"cp1252": 0.1, "cp1251": 0.004, "gb18030": 0.003, "cp932": 0.002, "cp949": 0.001},
}
# A spreadsheet's error, such as #DIV/0!, starts a row of data.
_COMMENT = re.compile(r"\s*(?!#[A-Z/0]+[!?]|#N/A)(#|%|//|@)+")
_VALUE = re.compile(r"[+\-\u2212]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?|\d[\d:/T.-]+")
_LABEL = re.compile(r"(?:.*[\s,;|])?[^\W\d][\w()\[\]/°%]{0,30}(?: ?[:=] +| [:=])[-+(\[]?\d")
_DIGIT = re.compile(r"\d")
_SAMPLE_LINES = 200
_LAST_ROWS = 20


def read_lines(path: Path, hints: Hints) -> list[str]:
    encoding = hints.encoding or likely_encoding(path)
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"cannot be read as a table in {encoding} ({error}). Name the file's encoding, as in "
            "--encoding=cp1252."
        ) from error
    return unicodedata.normalize("NFC", text).split("\n")  # Names that look the same are the same.


def comment_mark(line: str) -> str:
    """Returns the start of `line` that makes it a comment, if it is one."""
    mark = _COMMENT.match(line)
    return mark[0] if mark else ""


def sample(lines: Sequence[str]) -> list[str]:
    """Returns the last lines that may be data."""

    def may_be_data(line: str) -> bool:
        mark = comment_mark(line)
        is_comment = mark and line[len(mark) :][:1].isspace()
        return not is_comment and bool(_DIGIT.search(line))

    return list(itertools.islice(filter(may_be_data, reversed(lines)), _SAMPLE_LINES))


def find_separator(lines: Sequence[str]) -> str:
    """Returns the first separator that sets values free in the lines that hold most digits."""
    weights = [len(_DIGIT.findall(line)) for line in lines]
    bare = list(map(decoration.bare, lines))

    def most(votes: Sequence[object]) -> bool:
        return any(votes) and 2 * sum(itertools.compress(weights, votes)) >= sum(weights)

    def splits(line: str, separator: str) -> bool:
        cells = split(line, separator)
        if len(cells) < 2 or not any(map(_is_value, cells)):
            return False
        # In "0,5 1,5" the commas are decimal marks.
        spaced = split(line, " ") if separator == "," else []
        return len(spaced) < 2 or not all(_is_value(c) and not c.endswith(",") for c in spaced)

    separator = next((s for s in _SEPARATORS if most([splits(line, s) for line in bare])), "")
    # Spaces may stand between a label and its value too, so the line is taken whole.
    if separator in ("", " ") and most([_LABEL.match(line) for line in lines]):
        return "\t"
    return separator or ","


def separator_of_words(lines: Sequence[str], found: str) -> str:
    """Overrules a separator that was `found` in a few lines, since the others hold no number."""
    rows = (line for line in reversed(lines) if line.strip() and not comment_mark(line))
    last = list(itertools.islice(rows, _LAST_ROWS))

    def splits_most(separator: str) -> bool:
        return 2 * sum(len(split(line, separator)) > 1 for line in last) > len(last)

    has_numbers = 2 * sum(any(map(_is_value, split(line, found))) for line in last) > len(last)
    if has_numbers or found not in ", ":
        return found
    return next(filter(splits_most, _SEPARATORS[:-1]), found)


def split(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def rows(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the line, from 1, and the cells of each row that is not blank."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    done = 0

    def feed() -> Iterator[str]:
        for index, line in enumerate(lines):
            # A quote that a comment leaves open must not swallow the rows below it.
            if '"' in line and index == done and comment_mark(line):
                line = separator.join(
                    '"' + cell.replace('"', '""') + '"' for cell in split(line, separator)
                )
            yield line + "\n"

    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            first, done = done, reader.line_num
            if done > first + 1 and "".join(lines[first:done]).count('"') % 2:
                done = first
                raise csv.Error("a quote opens here and never closes")
            if done > first + 1 or lines[first].strip(' \t,;|"'):
                yield first + 1, cells
    except csv.Error as error:
        raise InputError(
            f"line {done + 1} cannot be split into cells ({error}). Close or remove its quotes."
        ) from error


def _is_value(cell: str) -> bool:
    return cell.lower() in MISSING or bool(_VALUE.fullmatch(cell))


def likely_encoding(path: Path) -> str:
    found = charset_normalizer.from_path(
        path, threshold=1.0, cp_isolation=list(_ENCODINGS), preemptive_behaviour=False
    )
    garble = {name: match.chaos for match in found for name in match.could_be_from_charset}
    if not garble:
        raise InputError(
            "cannot be read as a table, since it is no text in a common encoding. Save it as CSV, "
            ".xlsx or Parquet, or name its encoding with --encoding."
        )
    best = min(garble, key=lambda name: garble[name] - _ENCODINGS[name])
    if not best.startswith("utf"):
        notice(f"Read the text as {best}. If its letters look wrong, give --encoding.")
    return best
