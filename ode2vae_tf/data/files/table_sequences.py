"""Groups a table's rows into sequences, and puts them in order."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io import images
from vae_zoo.core.io.tables.table import Column, as_text, fold


class Grouping(NamedTuple):
    """Attributes:
    names: Of the sequences.
    codes: Each row's place in `names`.
    """

    names: list[str]
    codes: np.ndarray

    @classmethod
    def by(cls, columns: Sequence[Column], num_rows: int, in_file_order: bool) -> "Grouping":
        """Several keys give a name such as "ann/2"."""
        if not columns:
            return cls(["0"], np.zeros(num_rows, int))
        # A no-break space, as pasted from a web page, must not start a sequence of its own.
        parts = [as_text(column).str.replace("\u00a0", " ") for column in columns]
        for part in parts:
            if (part == "").any():
                raise InputError(
                    f"{part.index.name} {(part == '').idxmax()}: every row must name its sequence "
                    f"in {part.name!r}. Fill it in, or give --sequence_column=none."
                )
        codes, found = pd.factorize(functools.reduce(lambda a, b: a + "/" + b.array, parts))
        names = list(found) if in_file_order else images.in_natural_order(list(found))
        spellings: dict[str, str] = {}
        for name in names:
            if (twin := spellings.setdefault(fold(f"{name}/").replace("./", "/"), name)) != name:
                notice(f"Took {twin!r} and {name!r} as two sequences. If one, spell them alike.")
                break
        return cls(names, pd.Index(names).get_indexer(found)[codes])

    def order(self, times: np.ndarray) -> np.ndarray:
        return np.lexsort((times, self.codes))

    def rows(self) -> list[np.ndarray]:
        """Each sequence's, in the order of the file."""
        return self.split(np.argsort(self.codes, kind="stable"))

    def continues(self) -> np.ndarray:
        """For the rows in order but the first, whether each is of the sequence before it."""
        return np.diff(np.sort(self.codes)) == 0

    def split(self, ordered: np.ndarray) -> list[np.ndarray]:
        return np.split(ordered, np.flatnonzero(~self.continues()) + 1)


def require_distinct(
    times: np.ndarray, grouping: Grouping, cells: Column, others: Sequence[Column]
) -> None:
    order = grouping.order(times)
    repeats = np.flatnonzero((np.diff(times[order]) == 0) & grouping.continues())
    if len(repeats):
        first, second = order[repeats[0] : repeats[0] + 2]
        keys = [
            str(column.name)
            for column in others
            if len(set(as_text(column.iloc[[first, second]]))) > 1
            and 3 * column.nunique() <= len(column)
        ]
        hint = f". They differ in {', '.join(map(repr, keys[:5]))}" if keys else ""
        raise InputError(
            f"{cells.index.name}s {cells.index[first]} and {cells.index[second]} repeat the time "
            f"stamp {str(cells.iloc[first])!r}{hint}. Drop or average repeated stamps, or name "
            "each row's sequence with --sequence_column, which takes several columns."
        )
