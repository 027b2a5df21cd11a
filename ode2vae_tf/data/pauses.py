"""Finds where a recording stopped for long. The solver would pay for every frame of a pause."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ode2vae_tf.data import padding, selection
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.times import as_text
from vae_zoo.core.errors import InputError, notice

# Times the upper quartile of the gaps. That is the median for even data, and larger for uneven.
_PAUSE = 20


class Stretches(NamedTuple):
    """Runs of frames with no pause among them: each one's sequence, first index and end."""

    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


def threshold(gaps: np.ndarray) -> float:
    return _PAUSE * float(np.quantile(gaps, 0.75, method="lower")) if len(gaps) else math.inf


def longest_gap(parts: Sequence[Sequences], context_length: int) -> float:
    """Returns the longest gap that is no pause. Data that comes in short bursts has no pauses."""
    longest = threshold(np.concatenate([part.gaps for part in parts]))
    found = [stretches(part, longest) for part in parts]
    sizes = np.concatenate([each.ends - each.starts for each in found])
    return longest if 2 * sizes[sizes > context_length].sum() >= sizes.sum() else math.inf


def stretches(data: Sequences, longest: float) -> Stretches:
    rows, places = data.rows, data.places
    gaps = np.diff(data.stamps, prepend=np.nan)
    resumes = (gaps > longest) & (places > 0) & (places < data.given_lengths[rows])
    first = padding.first_places(data.sizes)
    for row in np.unique(rows[resumes]):
        # A sequence that is sampled slowly throughout has not paused.
        own = slice(first[row] + 1, first[row] + data.given_lengths[row])
        resumes[own] &= gaps[own] > _PAUSE * np.quantile(gaps[own], 0.25, method="lower")
    begins = resumes | (places == 0)
    rows, starts = rows[begins], places[begins]
    following = np.append(starts[1:], 0)
    return Stretches(rows, starts, np.where(following > 0, following, data.given_lengths[rows]))


def cut(data: Sequences, longest: float, context_length: int, name: str) -> Sequences:
    """Returns each stretch that is longer than the context as a sequence, and says where."""
    found = stretches(data, longest)
    if len(found.rows) == len(data):
        return data
    # A piece begins with an observation, or it would have no context.
    starts = np.minimum(selection.next_observed(data, found.rows, found.starts), found.ends - 1)
    pieces = selection.named(data).cut(found.rows, starts, found.ends)
    usable, where = pieces.lengths > context_length, _described(data, found)
    if not usable.any():
        raise InputError(
            f"its pauses leave no stretch longer than the context of {context_length} frames: "
            f"{where}.\nUse a longer recording or a lower --context_length."
        )
    lost = pieces.lengths[~usable].sum()
    notice(
        f"{name} is split at {len(found.rows) - len(data)} long pause(s): {where}."
        + f" That leaves out {lost} frame(s), in pieces too short to use." * bool(lost)
    )
    return selection.trimmed(pieces[usable])


def _described(data: Sequences, found: Stretches) -> str:
    rows, starts = found.rows[found.starts > 0], found.starts[found.starts > 0]
    times = data.take(rows, starts[:, None] + [-1, 0])[1]
    spelled = as_text(times, data.labels.dates, data.labels.time_zone)
    several = len(data) > 1 or bool(data.labels.sequence_column)
    return selection.listed(
        [
            f"from {before} to {after}" + f" in sequence {data.name_of(row)!r}" * several
            for row, (before, after) in zip(rows, spelled, strict=True)
        ]
    )
