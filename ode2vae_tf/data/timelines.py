"""A user's parts put back in their order in time, so that a forecast may use all its past."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ode2vae_tf.data import padding, pauses
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.splits import Splits


class Timeline(NamedTuple):
    """Rows with no pause among them: training rows, then validation rows, then test rows."""

    name: str
    frames: np.ndarray
    times: np.ndarray
    validation_from: int
    test_from: int
    controls: np.ndarray = np.zeros((0, 0))

    @property
    def size(self) -> int:
        return len(self.times)

    def until(self, end: int) -> "Timeline":
        edges = min(self.validation_from, end), min(self.test_from, end)
        return Timeline(self.name, self.frames[:end], self.times[:end], *edges, self.controls[:end])

    def tested_from(self, share: float) -> "Timeline":
        start = int(share * self.size)
        return self._replace(validation_from=start, test_from=start)


def of_splits(splits: Splits, spec: DataSpec) -> list[Timeline]:
    if splits.recording is not None:
        data, validation_from, test_from = splits.recording
        return of_sequences(data, spec, validation_from, test_from)
    return [
        *of_sequences(splits.train, spec),
        *of_sequences(splits.validation, spec, 0),
        *of_sequences(splits.test, spec, 0, 0),
    ]


def of_sequences(
    data: Sequences,
    spec: DataSpec,
    validation_from: np.ndarray | int | None = None,
    test_from: np.ndarray | int | None = None,
) -> list[Timeline]:
    """Takes where each sequence's later parts begin, if it has them."""
    data = data.with_default_gap(spec.frame_gap)
    edges = [
        np.broadcast_to(data.lengths if at is None else at, len(data))
        for at in (validation_from, test_from)
    ]
    frames, stamps, controls = data.frames, data.stamps, data.control_frames
    first, found = padding.first_places(data.sizes), []
    for row, start, end in zip(*pauses.stretches(data, spec.longest_gap), strict=True):
        size = min(end, data.lengths[row]) - start
        rows = slice(first[row] + start, first[row] + start + size)
        validation, test = (int(np.clip(edge[row] - start, 0, size)) for edge in edges)
        if size > 0:
            name = data.name_of(int(row))
            found.append(
                Timeline(name, frames[rows], stamps[rows], validation, test, controls[rows])
            )
    return found


def before_test(timelines: Sequence[Timeline]) -> list[Timeline]:
    return [one.until(one.test_from) for one in timelines if one.test_from]


def all_fitted(timelines: Sequence[Timeline]) -> list[Timeline]:
    return [one._replace(validation_from=one.size, test_from=one.size) for one in timelines]
