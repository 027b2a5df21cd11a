"""Holds out part of a user's data: whole sequences, or the end of each recording."""

import dataclasses
import itertools

import numpy as np

from ode2vae_tf.config import Config, DataOptions
from ode2vae_tf.data import pauses, selection
from ode2vae_tf.data.selection import require_longer
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Recording, Splits
from ode2vae_tf.data.splits import split as at_random
from ode2vae_tf.data.streaming import StoredSequences
from vae_zoo.core.errors import located
from vae_zoo.core.io import array_files

_HELD_OUT_SHARE = 0.15
_MAX_WINDOWS = 64


def split(data: Sequences | StoredSequences, options: DataOptions) -> Splits:
    if isinstance(data, StoredSequences):
        return data.split(options.data_seed)
    context_length = getattr(options, "context_length", Config.context_length)
    released = options.reader_version == 1
    need = f"more than the context of {context_length} frames"
    if not released:
        data = selection.longer_than(data, context_length, need)
    elif data.names:
        require_longer(data, context_length, need)
    if options.split_by == "time" or (options.split_by == "auto" and len(data) < 3):
        if not released:
            data = selection.longer_than(data, *_needed_in_time(context_length))
        return prepared(in_time(data, context_length), options)
    return prepared(
        at_random(data if released else selection.named(data), options.data_seed), options
    )


def prepared(splits: Splits, options: DataOptions) -> Splits:
    """Cuts a user's parts at their pauses, and leaves out what is too short to use.

    A run of reader version 1 gets its parts as it first did: whole, padded and float32.
    """
    if options.reader_version == 1:
        return splits.map(selection.padded_float32)
    if options.dataset or splits.stream is not None or splits.imputed_frame is not None:
        return splits
    context_length = getattr(options, "context_length", Config.context_length)
    longest = pauses.longest_gap([splits.train, splits.validation, splits.test], context_length)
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
    )


def in_time(data: Sequences, context_length: int) -> Splits:
    """Takes 70% of each sequence for training, then 15% each. No frame is in two parts."""
    shortest = context_length + 1
    require_longer(data, *_needed_in_time(context_length))
    held = np.maximum(shortest, np.round(_HELD_OUT_SHARE * data.lengths)).astype(int)
    edges = [0 * held, data.lengths - 2 * held, data.lengths - held, data.lengths]
    rows = np.arange(len(data))
    parts = []
    for start, end in itertools.pairwise(edges):
        # A part begins with an observation, or it would have no context.
        first = selection.next_observed(data, rows, start)
        parts.append(data.cut(rows, np.minimum(first, end - shortest), end))
    train, validation, test = parts
    return Splits(train, validation, test, recording=Recording(data, edges[1], edges[2]))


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
