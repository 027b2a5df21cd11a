"""Examples as a model sees them: checked, and binarised if the run asks for it."""

from typing import Any, NamedTuple

import numpy as np

from vae_zoo.config import Config
from vae_zoo.core import seeds
from vae_zoo.data import spec as specs
from vae_zoo.data.examples import Examples
from vae_zoo.data.spec import DataSpec


class Batch(NamedTuple):
    """What a training step takes.

    Attributes:
        observations: float32 `[batch, *event]`.
        noise: Standard normal, `[batch, sample, size]`.
        kl_weight: The warm-up's factor.
        known: Each example's class, or -1. Without labels, this and the next two are empty.
        labelled, answers: A second batch, of examples whose class is known, and those classes.
    """

    observations: Any
    noise: Any
    kl_weight: Any
    known: Any = ()
    labelled: Any = ()
    answers: Any = ()


def for_training(train: Examples, step: int, config: Config, spec: DataSpec) -> np.ndarray:
    size = min(config.batch_size, len(train))
    rows = seeds.shuffled_indices(config.seed, step, size, len(train))
    return of_rows(train[rows], step, config, spec)


def of_rows(batch: Examples, step: int, config: Config, spec: DataSpec) -> np.ndarray:
    if config.binarization != "dynamic":
        return for_scoring(batch, config, spec)
    values = _checked(batch, spec)
    uniform = seeds.generator(config.seed, "binarization", step).random(values.shape, np.float32)
    return _binarized(values, uniform, spec.peak)


def for_scoring(examples: Examples, config: Config, spec: DataSpec) -> np.ndarray:
    """An example's binarisation depends only on `data_seed` and its row, so all runs share it."""
    values = _checked(examples, spec)
    if config.binarization == "none":
        return values
    uniform = [
        seeds.generator(config.data_seed, "pixels", row).random(spec.event_shape, np.float32)
        for row in examples.rows.tolist()
    ]
    return _binarized(values, np.stack(uniform), spec.peak)


def _checked(examples: Examples, spec: DataSpec) -> np.ndarray:
    values = examples.read()
    if not examples.is_uint8:  # A batch of dark bytes would look like values scaled to [0, 1].
        specs.require_fit(values, spec, "data")
    return values


def _binarized(values: np.ndarray, uniform: np.ndarray, peak: float) -> np.ndarray:
    return np.float32(peak) * (uniform * peak < values)
