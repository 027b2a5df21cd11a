"""Sequences that stay on the disk."""

import dataclasses
import math

import numpy as np

from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits, split_rows
from vae_zoo.core.errors import located
from vae_zoo.core.io import array_files

# Of each part, as float32: all that is ever in memory at once.
_BYTES_IN_MEMORY = 2**27


@dataclasses.dataclass(frozen=True)
class StoredSequences:
    """Some `rows` of a stored array. `times` is `[time]`, `[sequence, time]` or None."""

    observations: array_files.StoredArray
    times: np.ndarray | None
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def read(self, index: np.ndarray) -> Sequences:
        rows = self.rows[index]
        times = self.times[rows] if self.times is not None and self.times.ndim > 1 else self.times
        values = self.observations[rows]
        with located(self.observations.path):
            return Sequences(values, times)

    def sample(self) -> Sequences:
        row_bytes = 4 * math.prod(self.observations.shape[1:])
        return self.read(array_files.evenly_within(len(self), row_bytes, _BYTES_IN_MEMORY))

    def split(self, seed: int) -> Splits:
        """Training draws on all of its part. An even spread of each part serves everything else."""
        parts = [dataclasses.replace(self, rows=rows) for rows in split_rows(len(self), seed)]
        train, validation, test = (part.sample() for part in parts)
        return Splits(train, validation, test, stream=parts[0])
