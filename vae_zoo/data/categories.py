"""Categories and labels: cells as words, the levels among them, and each cell's index."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from vae_zoo.core.io.tables import numbers, sources
from vae_zoo.core.io.tables.table import Column, Hints, as_text, fold, is_missing


def words(column: Column, decimal: str = "point") -> np.ndarray:
    """Returns text, empty where a cell is missing. A number has one spelling: 1.0 and 1 agree."""
    spelled = as_text(column)
    if (is_missing(column) | numbers.is_number(spelled, decimal)).all():
        spelled = as_text(pd.Series(numbers.parse(column, decimal)))
    return np.where(is_missing(column), "", spelled.to_numpy(str))


def as_labels(labels: Any) -> np.ndarray:
    cells = pd.DataFrame({"label": list(labels) if isinstance(labels, list | tuple) else labels})
    found = words(sources.read(cells, Hints()).columns[0])
    # scikit-learn's mark of an unknown label, unless it is one of the two classes -1 and 1.
    return found if set(found) - {""} == {"-1", "1"} else np.where(found == "-1", "", found)


def levels_of(found: np.ndarray) -> tuple[str, ...]:
    """Returns the distinct words in order, of which letter case does not make two."""
    distinct = {fold(word): str(word) for word in np.unique(found)[::-1] if word}
    if all(key.removeprefix("-").isdecimal() for key in distinct):
        return tuple(distinct[key] for key in sorted(distinct, key=int))
    return tuple(distinct[key] for key in sorted(distinct))


def indices(found: np.ndarray, levels: Sequence[str]) -> np.ndarray:
    """Returns -1 for a word that is none of `levels`."""
    places = {fold(level): index for index, level in enumerate(levels)}
    distinct, inverse = np.unique(found, return_inverse=True)
    return np.array([places.get(fold(word), -1) for word in distinct], np.int32)[inverse]


def as_values(levels: Sequence[str]) -> np.ndarray:
    """Returns levels as users gave them: whole numbers, truth values or text."""
    if tuple(levels) == ("False", "True"):
        return np.array([False, True])
    are_numbers = all(level.removeprefix("-").isdecimal() for level in levels)
    return np.array([int(level) for level in levels] if are_numbers else levels)
