"""Stateless seeds. Every draw is a function of (seed, purpose, index), so a run resumes exactly."""

import functools
import zlib

import numpy as np


def generator(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), index])


def stateless(seed: int, purpose: str, index: int = 0) -> np.ndarray:
    """Returns an int32 `[2]` seed for TensorFlow and TFP."""
    return generator(seed, purpose, index).integers(2**31, size=2, dtype=np.int32)


def shuffled_indices(seed: int, step: int, batch_size: int, num_examples: int) -> np.ndarray:
    """Returns the `step`th batch of an endless chain of shuffled epochs."""
    epochs, places = np.divmod(step * batch_size + np.arange(batch_size), num_examples)
    return np.concatenate(
        [
            _epoch_order(seed, epoch, num_examples)[places[epochs == epoch]]
            for epoch in np.unique(epochs)
        ]
    )


@functools.lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, num_examples: int) -> np.ndarray:
    return generator(seed, "epoch", epoch).permutation(num_examples)
