"""Holds out part of a user's data: whole sequences, or the end of each recording."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ode2vae_tf.config import Config, DataOptions
from ode2vae_tf.data import pauses, selection
from ode2vae_tf.data.selection import require_longer
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Recording, Splits, split_rows
from ode2vae_tf.data.streaming import StoredSequences
from vae_zoo.core.errors import located
from vae_zoo.core.io import array_files
from vae_zoo.core.training import fingerprints

_HELD_OUT_SHARE = 0.15
_MAX_WINDOWS = 64


def split(
    data: Sequences | StoredSequences,
    options: DataOptions,
    stored: Mapping[str, Any] | None = None,
) -> Splits:
    """`stored` is the `split` of a run's parts. It is followed if it fits `data`."""
    if isinstance(data, StoredSequences):
        return data.split(options.data_seed)
    context_length = getattr(options, "context_length", Config.context_length)
    need = f"more than the context of {context_length} frames"
    data = selection.longer_than(data, context_length, need)
    if options.split_by == "time" or (options.split_by == "auto" and len(data) < 3):
        data = selection.longer_than(data, *_needed_in_time(context_length))
        return prepared(in_time(data, context_length, stored), options)
    data = selection.named(data)
    rows = fingerprints.rows_of_parts(stored or {}, len(data))
    rows = rows or split_rows(len(data), options.data_seed)
    train, validation, test = (data[part] for part in rows)
    return prepared(Splits(train, validation, test, split=fingerprints.as_split(rows)), options)


def prepared(splits: Splits, options: DataOptions) -> Splits:
    """Cuts a user's parts at their pauses, and leaves out what is too short to use."""
    if options.dataset or splits.stream is not None or splits.imputed_frame is not None:
        return splits
    context_length = getattr(options, "context_length", Config.context_length)
    longest = pauses.longest_gap(splits.parts, context_length)
    need = f"more than the context of {context_length} frames"

    def prepare(part: Sequences, name: str) -> Sequences:
        with located(f"{name} data"):
            pieces = pauses.cut(part, longest, context_length, f"The {name} part")
            return selection.trimmed(selection.longer_than(pieces, context_length, need))

    return dataclasses.replace(
        splits,
        train=prepare(splits.train, "training"),
        validation=prepare(splits.validation, "validation"),
        test=prepare(splits.test, "test"),
        unprepared=splits.as_read,
    )


def in_time(
    data: Sequences, context_length: int, stored: Mapping[str, Any] | None = None
) -> Splits:
    """Takes 70% of each sequence for training, then 15% each. No frame is in two parts."""
    shortest = context_length + 1
    require_longer(data, *_needed_in_time(context_length))
    held = np.maximum(shortest, np.round(_HELD_OUT_SHARE * data.lengths)).astype(int)
    edges = [0 * held, data.lengths - 2 * held, data.lengths - held, data.lengths]
    if stored and stored.get("lengths") == data.lengths.tolist():
        edges[1:3] = np.array(stored["validation_from"]), np.array(stored["test_from"])
    rows = np.arange(len(data))
    parts = []
    for start, end in itertools.pairwise(edges):
        # A part begins with an observation, or it would have no context.
        first = selection.next_observed(data, rows, start)
        parts.append(data.cut(rows, np.minimum(first, end - shortest), end))
    train, validation, test = parts
    names = ("validation_from", "test_from", "lengths")
    where = {name: edge.tolist() for name, edge in zip(names, edges[1:], strict=True)}
    recording = Recording(data, edges[1], edges[2])
    return Splits(train, validation, test, recording=recording, split=where)


def _needed_in_time(context_length: int) -> tuple[int, str]:
    count = 4 * (context_length + 1)
    return count - 1, (
        f"{count} frames, to be split in time into three parts that are each longer than the "
        f"context of {context_length}"
    )


def with_test_windows(splits: Splits, length: int | None) -> Splits:
    return dataclasses.replace(
        splits, validation=windows(splits.validation, length), test=windows(splits.test, length)
    )


def windows(data: Sequences, length: int | None) -> Sequences:
    """Cuts longer sequences into evenly spread windows of `length` frames, which may overlap."""
    if length is None or data.length <= length:
        return data
    shares = np.maximum(1, _MAX_WINDOWS * data.sizes // data.sizes.sum())
    places = [
        (row, start)
        for row, (total, share) in enumerate(zip(data.lengths, shares, strict=True))
        for start in array_files.evenly_within(max(1, total - length + 1), 1, share)
    ]
    rows, starts = np.array(places).T
    return data.cut(rows, starts, starts + length)
