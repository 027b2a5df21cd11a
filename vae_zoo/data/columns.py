"""Matches a DataFrame's columns to those that a model was trained on."""

from collections.abc import Sequence

from vae_zoo.core.errors import InputError, notice


def names_of(data: object) -> tuple[str, ...]:
    """Returns nothing for an array, whose columns go by position."""
    return tuple(map(str, getattr(data, "columns", ())))


def positions(wanted: Sequence[str], found: Sequence[str]) -> list[int]:
    """Returns where each of the columns `wanted` is among those `found`."""
    if faulty := [name for name in wanted if found.count(name) != 1 or wanted.count(name) != 1]:
        raise InputError(
            f"Expected the columns {', '.join(wanted)}, but found {', '.join(found)}: "
            f"'{faulty[0]}' is {'repeated' if faulty[0] in found else 'missing'}. "
            "Rename them, or pass .to_numpy() to match them by position."
        )
    if others := [name for name in found if name not in wanted]:
        notice(f"Left out the columns {', '.join(others)}, which the model was not trained on.")
    return [found.index(name) for name in wanted]
