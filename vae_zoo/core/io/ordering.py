"""Sorts names by the numbers in them."""

import collections
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np

Named = TypeVar("Named", Path, str)
_NUMBER = re.compile(r"(\d+)(?:\.(\d+))?")
_WIDTH = 20


def in_natural_order(paths: Iterable[Named]) -> list[Named]:
    """Sorts frame_2 before frame_10, t_0.05 before t_0.1, and scene1.2 before scene1.10."""
    paths = sorted(paths)
    after_dots = collections.defaultdict(set)
    for path in paths:
        for number in _NUMBER.finditer(str(path)):
            if number[2]:
                after_dots[_place(number)].add(number[2])
    counters = {place for place, digits in after_dots.items() if _are_counts(digits)}

    def widened(number: re.Match[str]) -> str:
        pad = str.rjust if counters and _place(number) in counters else str.ljust
        return f"{number[1].zfill(_WIDTH)}.{pad(number[2] or '', _WIDTH, '0')}"

    return sorted(paths, key=lambda path: _NUMBER.sub(widened, str(path)))


def _place(number: re.Match[str]) -> tuple[Path, str]:
    """Is the same for the numbers that follow the same words, in the names of one folder."""
    before = Path(number.string[: number.start()] + "0")
    return before.parent, _NUMBER.sub("0", before.name)


def _are_counts(digits: Collection[str]) -> bool:
    """Tells whether the digits after a dot count frames, or are decimals.

    It matters only if their widths differ. Decimals have then lost their trailing zeros, and
    counts have leading zeros only up to the least width. Failing both signs, counts step evenly.
    """
    narrowest = min(map(len, digits))
    wider = [each for each in digits if len(each) > narrowest]
    if not wider or any(each.startswith("0") for each in wider):
        return False
    if any(each.endswith("0") for each in wider):
        return True
    steps = np.diff(sorted(map(int, digits)))
    return len(steps) > 2 and len(set(steps)) == 1
