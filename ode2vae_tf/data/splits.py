"""The three parts of a dataset, and a random split of sequences into them."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.data.sequences import Sequences
from vae_zoo.core import seeds
from vae_zoo.core.errors import InputError

_HELD_OUT_SHARE = 0.1


class Recording(NamedTuple):
    """Sequences that were split in time, and where each one's later parts begin."""

    data: Sequences
    validation_from: np.ndarray
    test_from: np.ndarray


@dataclasses.dataclass(frozen=True)
class Splits:
    """Your own training, validation and test parts.

    Attributes:
    imputed_frame: If set, `test` holds the training sequences whole, and the test is to predict
        this one frame of each from its context in `train`.
    stream: If set, the training sequences on the disk, of which `train` is a sample.
    recording: If set, what the parts were cut from.
    split: Where they were cut from it, or which sequences each got, as a run stores it.
    unprepared: If set, the parts before their pauses and short sequences were taken out.

    Examples:
        >>> parts = ode2vae_tf.Splits(data[:30], data[30:40], data[40:])
    """

    train: Sequences
    validation: Sequences
    test: Sequences
    imputed_frame: int | None = None
    stream: Any = None
    recording: Recording | None = None
    split: Mapping[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    unprepared: tuple[Sequences, ...] = dataclasses.field(default=(), repr=False)

    @property
    def parts(self) -> tuple[Sequences, ...]:
        return self.train, self.validation, self.test

    @property
    def as_read(self) -> tuple[Sequences, ...]:
        return self.unprepared or self.parts

    def checked(self) -> "Splits":
        for name in ("train", "validation", "test"):
            if not isinstance(part := getattr(self, name), Sequences):
                raise InputError(
                    f"Splits needs Sequences for all three parts, but '{name}' is "
                    f"{type(part).__name__}. To have parts held out, pass the Sequences alone."
                )
        # Whoever hands the parts over may have changed them since they were read.
        return dataclasses.replace(self, unprepared=())

    def map(self, change: Callable[[Sequences], Sequences]) -> "Splits":
        train, validation, test = map(change, self.parts)
        return dataclasses.replace(self, train=train, validation=validation, test=test)


def split(data: Sequences, seed: int) -> Splits:
    """Holds out a random tenth of the sequences for validation, and another for the test."""
    train, validation, test = (data[rows] for rows in split_rows(len(data), seed))
    return Splits(train, validation, test)


def split_rows(count: int, seed: int) -> list[np.ndarray]:
    if count < 3:
        raise InputError(
            f"Training needs at least 3 sequences, to hold out a validation and a test part, but "
            f"there are {count}. Add --split_by=time."
        )
    held = max(1, round(_HELD_OUT_SHARE * count))
    order = seeds.generator(seed, "split").permutation(count)
    return [np.sort(part) for part in reversed(np.split(order, [held, 2 * held]))]
