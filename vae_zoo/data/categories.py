"""Categories and labels: cells as words, the levels among them, and each cell's index."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from vae_zoo.core.io.tables import numbers, sources
from vae_zoo.core.io.tables.table import TEXT, Column, Hints, as_text, fold, is_missing


def words(column: Column, decimal: str = "point", levels: Sequence[str] = ()) -> np.ndarray:
    """Returns text, empty where a cell is missing.

    Among numbers or truth values, NA and the like are missing, and 1.0 and 1 agree. Among text,
    only an empty cell or NaN is missing. Known `levels` say which kind of column this is.
    """
    spelled = as_text(column)
    if _is_text(pd.Series(levels, dtype=TEXT), "point") if levels else _is_text(spelled, decimal):
        return np.where(spelled.isin(("nan", "NaN")), "", spelled.to_numpy(str))
    found, is_number = spelled.to_numpy(object), numbers.is_number(spelled, decimal)
    found[is_number] = as_text(pd.Series(numbers.parse(column[is_number], decimal)))
    return np.where(is_missing(spelled), "", found.astype(str))


def as_labels(labels: Any, classes: Sequence[str] = ()) -> np.ndarray:
    cells = pd.DataFrame({"label": list(labels) if isinstance(labels, list | tuple) else labels})
    return words(sources.read(cells, Hints()).columns[0], levels=classes)


def _key(word: str) -> str:
    return re.sub(r"(?<=\w)\.$", "", fold(word))


def _is_text(cells: Column, decimal: str) -> bool:
    filled = cells[~is_missing(cells)]
    is_typed = numbers.is_number(filled, decimal).all() or numbers.is_truth(filled)
    return filled.empty or not is_typed


def levels_of(found: np.ndarray) -> tuple[str, ...]:
    """Returns the distinct words in order, of which letter case or a full stop makes no two."""
    distinct = {_key(word): str(word) for word in np.unique(found)[::-1] if word}
    if all(key.removeprefix("-").isdecimal() for key in distinct):
        return tuple(distinct[key] for key in sorted(distinct, key=int))
    return tuple(distinct[key] for key in sorted(distinct))


def indices(found: np.ndarray, levels: Sequence[str]) -> np.ndarray:
    """Returns -1 for a word that is none of `levels`."""
    places = {key(level): index for key in (_key, fold) for index, level in enumerate(levels)}
    distinct, inverse = np.unique(found, return_inverse=True)
    chosen = [places.get(fold(word), places.get(_key(word), -1)) for word in distinct]
    return np.array(chosen, np.int32)[inverse]


def as_values(levels: Sequence[str]) -> np.ndarray:
    """Returns levels as users gave them: whole numbers, truth values or text."""
    if tuple(levels) == ("False", "True"):
        return np.array([False, True])
    are_numbers = all(level.removeprefix("-").isdecimal() for level in levels)
    return np.array([int(level) for level in levels] if are_numbers else levels)
