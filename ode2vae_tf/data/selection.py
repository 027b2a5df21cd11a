"""Picks and regroups sequences by their lengths."""

from collections.abc import Iterator, Sequence

import numpy as np

from ode2vae_tf.data import padding
from ode2vae_tf.data.sequences import Sequences
from vae_zoo.core.errors import InputError, notice

_NUM_LISTED = 5
# Within a group, lengths differ by at most this factor.
_LENGTH_RATIO = 4
# So few frames are padded sooner than another graph is traced.
_CHEAP_PADDING = 2**15


def require_longer(data: Sequences, length: int, need: str) -> None:
    row = int(data.lengths.argmin())
    if data.lengths[row] <= length:
        raise InputError(
            f"sequence {data.name_of(row)!r} is too short: it has {data.lengths[row]} frames, and "
            f"needs {need}.\nUse longer sequences or a lower --context_length."
        )


def longer_than(data: Sequences, length: int, need: str) -> Sequences:
    """Leaves out the others, with a notice, and refuses only if none is left."""
    kept = data.lengths > length
    if kept.all():
        return data
    data = named(data)
    if not data.lengths.any():
        raise InputError("every value is missing.")
    if not kept.any():
        require_longer(data[[data.lengths.argmax()]], length, need)
    short = listed([repr(data.names[row]) for row in np.flatnonzero(~kept)])
    count = f"{(~kept).sum()} of {len(data)}"
    notice(f"Left out {count} sequences as too short: {short}. Each needs {need}.")
    return trimmed(data[kept])


def listed(items: Sequence[str]) -> str:
    more = len(items) - _NUM_LISTED
    return ", ".join(items[:_NUM_LISTED]) + f" and {more} more" * (more > 0)


def named(data: Sequences) -> Sequences:
    """Names sequences by their rows if they have no names, so that a selection keeps those."""
    return data.labelled(data.labels, data.names or [str(row) for row in range(len(data))])


def trimmed(data: Sequences) -> Sequences:
    """Shortens the time axis to the longest of these sequences."""
    if data.sizes.max() == data.length:
        return data
    rows = np.arange(len(data))
    return data.cut(rows, 0 * rows, data.given_lengths)


def next_observed(data: Sequences, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Returns the first place from each of `places` on with a value, or one past the row's end."""
    seen = np.append(np.flatnonzero(padding.observed(data.frames)), data.sizes.sum())
    first = padding.first_places(data.sizes)[rows]
    return np.minimum(seen[np.searchsorted(seen, first + places)] - first, data.sizes[rows])


def by_length(data: Sequences, shortest: int) -> Iterator[tuple[np.ndarray, int]]:
    """Yields groups of rows that are cheap to pad, each with its length, at least `shortest`."""
    if len(data) * data.length <= max(_CHEAP_PADDING, 2 * data.sizes.sum()):
        yield np.arange(len(data)), data.length
        return
    sizes = np.maximum(data.sizes, min(shortest, data.length))
    groups = np.floor(np.emath.logn(_LENGTH_RATIO, sizes / sizes.min()))
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        yield rows, int(sizes[rows].max())
