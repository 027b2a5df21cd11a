"""Holds out part of a user's data: whole sequences, or the end of each recording."""

import dataclasses
import itertools

import numpy as np

from ode2vae_tf.config import Config, DataOptions
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.data.splits import split as at_random
from ode2vae_tf.data.streaming import StoredSequences
from vae_zoo.core.errors import InputError
from vae_zoo.core.io import array_files

_HELD_OUT_SHARE = 0.15
_MAX_WINDOWS = 64


def split(data: Sequences | StoredSequences, options: DataOptions) -> Splits:
    if isinstance(data, StoredSequences):
        return data.split(options.data_seed)
    context_length = getattr(options, "context_length", Config.context_length)
    if data.names:
        require_longer(data, context_length, f"more than the context of {context_length} frames")
    if options.split_by == "time" or (options.split_by == "auto" and len(data) < 3):
        return in_time(data, context_length)
    return at_random(data, options.data_seed)


def in_time(data: Sequences, context_length: int) -> Splits:
    """Takes 70% of each sequence for training, then 15% each. No frame is in two parts."""
    shortest = context_length + 1
    require_longer(
        data,
        4 * shortest - 1,
        f"{4 * shortest} frames, to be split in time into three parts that are each longer than "
        f"the context of {context_length}",
    )
    held = np.maximum(shortest, np.round(_HELD_OUT_SHARE * data.lengths)).astype(int)
    edges = [0 * held, data.lengths - 2 * held, data.lengths - held, data.lengths]
    rows = np.arange(len(data))
    seen = ~np.isnan(data.observations).reshape(len(data), data.length, -1).all(-1)
    parts = []
    for start, end in itertools.pairwise(edges):
        # A part begins with an observation, or it would have no context.
        first = (seen & (np.arange(data.length) >= start[:, None])).argmax(1)
        parts.append(data.cut(rows, np.minimum(first, end - shortest), end))
    train, validation, test = parts
    return Splits(train, validation, test)


def require_longer(data: Sequences, length: int, need: str) -> None:
    row = int(data.lengths.argmin())
    if data.lengths[row] <= length:
        raise InputError(
            f"sequence {data.name_of(row)!r} is too short: it has {data.lengths[row]} frames, and "
            f"needs {need}.\nUse longer sequences or a lower --context_length."
        )


def with_test_windows(splits: Splits, length: int | None) -> Splits:
    return dataclasses.replace(
        splits, validation=windows(splits.validation, length), test=windows(splits.test, length)
    )


def windows(data: Sequences, length: int | None) -> Sequences:
    """Cuts longer sequences into evenly spread windows of `length` frames, which may overlap."""
    if length is None or data.length <= length:
        return data
    each = max(1, _MAX_WINDOWS // len(data))
    places = [
        (row, start)
        for row, total in enumerate(data.lengths)
        for start in array_files.evenly_within(max(1, total - length + 1), 1, each)
    ]
    rows, starts = np.array(places).T
    return data.cut(rows, starts, starts + length)
