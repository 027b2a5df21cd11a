"""Chooses the column that names each row's sequence, and puts the rows in order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ode2vae_tf.data.files import column_names as naming
from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io import images
from vae_zoo.core.io.tables import numbers, stamps
from vae_zoo.core.io.tables.table import Column, Table, as_text, fold


class Grouping(NamedTuple):
    """Attributes:
    names: Of the sequences, in natural order.
    codes: Each row's place in `names`.
    """

    names: list[str]
    codes: np.ndarray

    @classmethod
    def by(cls, column: Column | None, num_rows: int) -> "Grouping":
        if column is None:
            return cls(["0"], np.zeros(num_rows, int))
        text = as_text(column)
        # A no-break space, as pasted from a web page, must not start a sequence of its own.
        codes, found = pd.factorize(text.str.replace("\u00a0", " "))
        if "" in found:
            place = column.index[np.argmax(codes == found.get_loc(""))]
            raise InputError(
                f"{column.index.name} {place}: every row must name its sequence in "
                f"{column.name!r}. Fill it in, or give --sequence_column=none."
            )
        names = images.in_natural_order(list(found))
        spellings: dict[str, str] = {}
        for name in names:
            if (twin := spellings.setdefault(fold(name).rstrip("."), name)) != name:
                notice(f"Took {twin!r} and {name!r} as two sequences. If one, spell them alike.")
                break
        return cls(names, pd.Index(names).get_indexer(found)[codes])

    def order(self, times: np.ndarray) -> np.ndarray:
        return np.lexsort((times, self.codes))

    def continues(self) -> np.ndarray:
        """For the rows in order but the first, whether each is of the sequence before it."""
        return np.diff(np.sort(self.codes)) == 0

    def split(self, ordered: np.ndarray) -> list[np.ndarray]:
        return np.split(ordered, np.flatnonzero(~self.continues()) + 1)


def guess(table: Table, free: Sequence[int], times: Column | None) -> list[int]:
    """Returns the column, if there is one, that is named like a sequence and whose names repeat."""
    times_repeat = times is not None and bool(times.duplicated().any())

    def rank(index: int) -> int:
        names = table.aliases[index]
        groups = (naming.SEQUENCES, naming.MORE_SEQUENCES)
        ranks = [i for i, group in enumerate(groups) if group & set(map(naming.core, names))]
        # Any other identifier may mark events within one recording.
        return min(
            ranks, default=2 if times_repeat and any(map(naming.is_identifier, names)) else 3
        )

    def groups_rows(column: Column) -> bool:
        values = numbers.roughly(column)
        is_measured = np.nansum(values % 1) > 0 and not times_repeat
        # A message counter repeats too, once it has run over.
        counts = naming.core(str(column.name)) == "seq" and (np.diff(values) == 1).mean() > 0.5
        repeats = (as_text(column) != "").any() and column.duplicated(keep=False).mean() > 0.5
        return repeats and not is_measured and not (counts and not times_repeat)

    def leaves_repeats(index: int) -> bool:
        if times is None or not times_repeat:
            return False
        pairs = pd.DataFrame({"name": table.columns[index].array, "time": times.array})
        return bool(pairs.duplicated().any())

    ranks = {index: rank(index) for index in free}
    found = [i for i in free if ranks[i] < 3 and len(table.columns[i]) > 1]
    found = [i for i in found if groups_rows(table.columns[i])]
    found = [i for i in found if ranks[i] < 2 or not leaves_repeats(i)]
    found = sorted(found, key=lambda index: (leaves_repeats(index), ranks[index]))[:1]
    if found and ranks[found[0]]:
        notice(
            f"Took {table.names[found[0]]!r} to name the sequences. --sequence_column overrides it."
        )
    return found


def past_midnight(found: stamps.Stamps, grouping: Grouping) -> stamps.Stamps:
    """Lets times of day run on within each sequence."""
    times = found.times.copy()
    for rows in grouping.split(np.argsort(grouping.codes, kind="stable")):
        times[rows] = stamps.run_on(times[rows], found.period)
    if (times != found.times).any():
        notice("The clock begins again within a sequence, so its times were counted on.")
    return found._replace(times=times)


def require_distinct(times: np.ndarray, grouping: Grouping, cells: Column, named: bool) -> None:
    order = grouping.order(times)
    repeats = np.flatnonzero((np.diff(times[order]) == 0) & grouping.continues())
    if len(repeats):
        first, second = order[repeats[0] : repeats[0] + 2]
        hint = "" if named else ", or name each row's sequence with --sequence_column"
        raise InputError(
            f"{cells.index.name}s {cells.index[first]} and {cells.index[second]} repeat the time "
            f"stamp {str(cells.iloc[first])!r}. Drop or average repeated stamps{hint}."
        )
