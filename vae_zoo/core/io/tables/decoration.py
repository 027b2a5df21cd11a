"""Frees numbers from the labels, units, brackets and arrows that a column's cells share."""

import collections
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from vae_zoo.core.errors import notice

Row = tuple[int, list[str]]

_STAMP = r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:[\d:.]+Z?)?|\d+:\d\d(?::\d\d)?(?:\.\d+)?"
# In a list, a comma parts the numbers. Elsewhere it belongs to one.
_NUMBER = r"[-+\u2212]?(?:\d+(?:[{marks}]\d+)*|\.\d+)(?:[eE][-+]?\d+)?|\b(?i:nan)\b|(?<==)\w+"
_LIST = re.compile(r"[(\[<][^;\s]*[)\]>]|.*\.\d+,-?\d+\.\d.*")
_LABEL = r"[^\W\d][\w./°%]*(?: \d+| ?[(\[][^\d()\[\]]+[)\]])?"
_UNIT = r"%|°\w?|deg\w?|rad|rpm|bar|lu?x|ppm|px|dBm?|sec|[CFK]"
_UNIT += r"|[kMhcmµμun]?(?:[msgVANWJT]|Pa|Hz)"
_UNIT = rf"(?:{_UNIT})(?:/\w+[\^²]?\d?)?(?!\w| ?[:=])"
# What may stand between two numbers: a unit, then marks, and a label for the second.
_BETWEEN = re.compile(
    rf"(?:{_UNIT})?(?:->|[\s,;:|<>=()\[\]{{}}$€£])*+"
    rf"(?:(?:[\w ]+: )?((?:{_LABEL} ){{0,4}}?{_LABEL}) *[:=][\s(\[]*)?"
)
_DECORATION = re.compile(rf"\b{_LABEL} *[:=] *|(?<=\d) ?{_UNIT}")
_BRACKETED = re.compile(r"[(\[][^()\[\]]*[)\]]")
# Within a name or a time, as in "cam0", "run-2" and "Angle 1:", digits are no number.
_FREE = r"(?<![\w.])(?<!\w-)(?<!\d:)(?!(?<=[^\W\d] )\d+[:=] )"
_LONGEST_CELL = 1000


class Pattern(NamedTuple):
    """Has a group for each number of a cell, and its label or ""."""

    regex: re.Pattern[str]
    labels: list[str]

    def cells(self, cell: str) -> Sequence[str]:
        if found := self.regex.fullmatch(cell := cell.strip()):
            return found.groups()
        if len(self.labels) > 1 and any(map(str.isalpha, cell)) and cell.lower() != "nan":
            return [f"{cell}_{label or place}" for place, label in enumerate(self.labels)]
        return [cell] * len(self.labels)


def bare(line: str) -> str:
    """Drops labels and units, and hides what is in brackets, which has a separator of its own."""
    return _BRACKETED.sub("list", _DECORATION.sub("", line[:_LONGEST_CELL]))


def patterns(sample: Sequence[list[str]], separator: str) -> list[Pattern | None]:
    """Returns one for each column of the sample's usual rows, or None where cells are plain."""
    widths = collections.Counter(map(len, sample))
    usual = [row for row in sample if len(row) == widths.most_common(1)[0][0]]
    columns = list(zip(*usual, strict=True))
    found = [_shared(cells, separator) for cells in columns]
    if found and found[0]:
        return found
    # In a plain table, a cell that never changes, as "5 kg", is a remark, unless it ends a list.
    is_remark = [len(set(cells)) == 1 and not set("([])") & set(cells[0]) for cells in columns]
    return [None if remark else pattern for remark, pattern in zip(is_remark, found, strict=True)]


def removed(rows: Iterable[Row], found: Sequence[Pattern | None]) -> Iterator[Row]:
    notice("Read the numbers without the labels, units or marks that every row has around them.")
    for line, cells in rows:
        plain: list[str] = []
        for cell, pattern in zip(cells, found, strict=False):
            plain += pattern.cells(cell) if pattern else [cell]
        yield line, plain + cells[len(found) :]


def _shared(cells: Sequence[str], separator: str) -> Pattern | None:
    if not re.search(r"[^-\d.eE+]", "".join(cells)):
        return None
    filled = [cell for cell in cells if re.search(r"[\d=]", cell) and len(cell) < _LONGEST_CELL]
    is_list = separator != ";" and any(map(_LIST.fullmatch, filled))
    value = f"{_STAMP}|{_NUMBER.format(marks='.' if is_list else '.,')}"
    finder = re.compile(f"{_FREE}(?:{value})")
    shapes = collections.Counter(tuple(map(str.strip, finder.split(cell))) for cell in filled)
    shape, count = shapes.most_common(1)[0] if shapes else (("",), 0)
    parts = [_BETWEEN.fullmatch(part) for part in shape]
    if any(part and part[1] for part in parts):  # After a label, any word will do for a unit.
        rests = [re.sub(r"^[^\s\d:=]+( |$)", "", part) for part in shape]
        parts = [part or _BETWEEN.fullmatch(rest) for part, rest in zip(parts, rests, strict=True)]
    if count < max(2, 0.7 * sum(map(bool, cells))) or not all(parts):
        return None
    labels = [part[1] or "" for part in parts[:-1] if part]
    marks = "".join(shape)
    is_marked = bool(re.search(r"[(\[<>:=]", marks))
    # Spaces and commas stand within numbers and dates, and round brackets may mean a negative.
    is_plain = not is_marked and ("" in shape[1:-1] or not marks.strip("" if is_list else ","))
    is_negative = len(shape) == 2 and shape[0][:1] + shape[1][-1:] == "()"
    # Between semicolons, a comma may mark decimals, so that a tuple is no sure list.
    is_unsure = separator == ";" and "," in shape and not any(labels)
    if is_plain or is_negative or is_unsure or not labels:
        return None
    slot = rf"\s*((?>{value})|[^\W\d]*)\s*"
    return Pattern(re.compile(slot.join(map(re.escape, shape))), labels)
