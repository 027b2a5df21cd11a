"""Chooses the columns that name each row's sequence."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ode2vae_tf.data.files import column_names as naming
from ode2vae_tf.data.files import table_time
from vae_zoo.core.errors import notice
from vae_zoo.core.io.tables import numbers
from vae_zoo.core.io.tables.table import Column, Table, as_text

# A smaller share of the rows may clash by accident.
_MANY = 0.05


def guess(table: Table, free: Sequence[int], times: Column | None) -> list[int]:
    """Returns a column that is named like a sequence, and any that tell repeated times apart."""
    count = len(table.columns[0])
    instants = np.arange(count) if times is None else _codes(times)
    times_repeat = instants.max() + 1 < count
    ranks = {index: _rank(table, index) for index in free}
    # Any other column may mark events within one recording.
    found = [i for i in free if ranks[i] < 2 or times_repeat]
    found = [i for i in found if _groups_rows(table.columns[i], times_repeat)]
    codes = {index: _codes(table.columns[index]) for index in found}

    def clashes(keys: Sequence[int]) -> int:
        return count - 1 - int(_joint([instants, *(codes[key] for key in keys)]).max())

    named = sorted((i for i in found if ranks[i] < 2), key=lambda i: (clashes([i]) > 0, ranks[i]))
    keys = named[:1]
    for index in sorted(found, key=lambda i: (ranks[i], codes[i].max())):
        is_filled = (as_text(table.columns[index]) != "").all()
        if is_filled and clashes([*keys, index]) < clashes(keys):
            keys.append(index)
    for index in reversed(keys[len(named[:1]) :]):
        others = [key for key in keys if key != index]
        if clashes(others) - clashes(keys) < (_MANY * count if ranks[index] > 2 else 1):
            keys = others
    measured = [key for key in keys if ranks[key] == 4]
    if clashes(keys) > _MANY * count or (
        measured and not _smooths(table, set(free) - set(keys), instants, [codes[k] for k in keys])
    ):
        keys = named[:1]
    if len(keys) > 1 or (keys and ranks[keys[0]]):
        say_taken(table, sorted(keys))
    return sorted(keys)


def of_pieces(table: Table, free: Sequence[int], keys: list[int], pieces: np.ndarray) -> list[int]:
    """Returns `keys` and a column that changes just where the clock restarts, if there is one."""
    for index in free:
        joint = _joint([_codes(table.columns[key]) for key in (*keys, index)])
        is_filled = (as_text(table.columns[index]) != "").all()
        if is_filled and joint.max() == pieces.max() == _joint([joint, pieces]).max():
            return sorted([*keys, index])
    return []


def are_unordered(table: Table, keys: Sequence[int]) -> bool:
    """Trials and identifiers sort by their numbers. Other words have only the file's order."""
    return any(_rank(table, key) == 3 for key in keys)


def say_taken(table: Table, keys: Sequence[int]) -> None:
    names = " and ".join(repr(table.names[key]) for key in keys)
    notice(f"Took {names} to name the sequences. --sequence_column overrides it.")


def mixed_sources(
    table: Table, free: Sequence[int], values: pd.DataFrame, sequences: np.ndarray
) -> str:
    """Returns the column, or "", whose values take turns that each follow their own last one.

    Args:
        values: By sequence and time, under the positions of their rows and columns in `table`.
    """
    order = values.index.to_numpy()
    for index in free:
        column, words = table.columns[index], set(naming.words(table.header[index]))
        is_named = naming.core(table.header[index]) in naming.SOURCES
        is_label = index not in values and _rank(table, index) < 4 and not numbers.is_truth(column)
        if not (is_named or is_label) or words & naming.SEASONS or table_time.holds_stamps(column):
            continue
        if not _groups_rows(column, False) or (as_text(column) == "").any():
            continue
        sources = _joint([sequences, _codes(column)])[order]
        turns = np.append(False, (np.diff(sources) != 0) & (np.diff(sequences[order]) == 0))
        if turns.sum() < max(10, _MANY * len(turns)) or len(turns) < 5 * sources.max():
            continue
        rows = values.drop(columns=index, errors="ignore")
        own, last = (
            steps[turns].abs().groupby(sources[turns]).median()
            for steps in (rows.groupby(sources).diff(), rows.diff())
        )
        is_common = np.bincount(sources[turns])[own.index] >= 5
        if (is_named and is_label) or (5 * own < last)[is_common].any(axis=None):
            return table.names[index]
    return ""


def _rank(table: Table, index: int) -> int:
    """0 and 1 for the names of sequences, 2 for other identifiers, 3 for text, 4 for numbers."""
    names = table.aliases[index]
    cores = set(map(naming.core, names))
    signs = [
        cores & naming.SEQUENCES,
        cores & naming.MORE_SEQUENCES,
        any(map(naming.is_identifier, names)),
        not numbers.holds_numbers(table.columns[index][:1000]),
    ]
    return next((rank for rank, sign in enumerate(signs) if sign), 4)


def _groups_rows(column: Column, times_repeat: bool) -> bool:
    if column.duplicated(keep=False).mean() <= 0.5 or (as_text(column) == "").all():
        return False
    values = numbers.roughly(column)
    # A message counter repeats too, once it has run over.
    counts = naming.core(str(column.name)) == "seq" and (np.diff(values) == 1).mean() > 0.5
    return times_repeat or not (counts or np.nansum(values % 1) > 0)


def _smooths(table: Table, free: set[int], instants: np.ndarray, keys: list[np.ndarray]) -> bool:
    """Whether numbers make full and smooth sequences, as a count within each second does not."""
    joint = _joint(keys)
    if 2 * len(joint) < (joint.max() + 1) * (instants.max() + 1):
        return False
    values = pd.DataFrame({index: numbers.roughly(table.columns[index]) for index in free})
    own, mixed = (values.groupby(by).diff().abs().mean() for by in (joint, instants))
    return bool((own / mixed).median() < 0.7)


def _codes(column: Column) -> np.ndarray:
    return np.asarray(pd.factorize(column, use_na_sentinel=False)[0])


def _joint(codes: Sequence[np.ndarray]) -> np.ndarray:
    """Numbers the combinations, from 0."""
    joint = np.zeros_like(codes[0])
    for more in codes:
        joint = pd.factorize(joint * (more.max() + 1) + more)[0]
    return joint
