"""Validated examples, and their split into training, validation and test parts."""

import copy
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vae_zoo.core import seeds
from vae_zoo.core.errors import InputError
from vae_zoo.core.io import array_files
from vae_zoo.core.io.array_files import StoredArray
from vae_zoo.data.columns import names_of, positions

MAX_EVENT_SIZE = 2**20
_SAMPLE_BYTES = 2**28
Levels = tuple[tuple[str, ...], ...]
BINARY = ("0", "1")


class Examples:
    """Some rows of an array `[example, *event]`, which is in memory or on the disk.

    Attributes:
        rows: Their places in the array.
        names: Where each row of the array came from, if from a file of its own.
        columns: The names of a table's columns.
        levels: The categories of each of them, which the values index. A real one has none.

    Examples:
        >>> vae_zoo.Examples(np.zeros((9, 784)), event_shape=(28, 28))[:2].read().shape
        (2, 28, 28)
    """

    def __init__(
        self,
        observations: ArrayLike | StoredArray,
        event_shape: Sequence[int] = (),
        names: Sequence[str] = (),
        *,
        allow_missing: bool = False,
    ) -> None:
        try:
            source = observations if isinstance(observations, StoredArray) else _dense(observations)
        except ValueError as error:
            raise InputError("The examples must all have the same shape.") from error
        if source.dtype.kind not in "buif":
            raise InputError(f"The examples must be real numbers, but are of type {source.dtype}.")
        size = math.prod(source.shape[1:])
        if len(source.shape) < 2 or not size * source.shape[0]:
            raise InputError(
                "The examples must have the shape [example, *event] with no empty axis, but it is "
                f"{list(source.shape)}. Use x[:, None] for one feature."
            )
        if size > MAX_EVENT_SIZE:
            raise InputError(
                f"An example has {size:,} values, and the limit is {MAX_EVENT_SIZE:,}."
            )
        self.event_shape = tuple(event_shape or source.shape[1:])
        if math.prod(self.event_shape) != size:
            raise InputError(
                f"--event_shape={','.join(map(str, event_shape))} does not fit the array "
                f"{list(source.shape)}. If each column is an example, add --examples_in_columns."
            )
        self._source, self.names, self.rows = source, names, np.arange(len(source))
        self.columns = names_of(observations)
        self.levels: Levels = ()
        self._labels: np.ndarray | None = None
        self._allow_missing = allow_missing
        if isinstance(source, np.ndarray):
            _as_finite(source, self.rows, allow_missing)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | np.ndarray) -> "Examples":
        selected = copy.copy(self)
        selected.rows = self.rows[index]
        return selected

    @property
    def labels(self) -> np.ndarray:
        """Each example's class as text, which is empty where it is not known."""
        return np.full(len(self), "") if self._labels is None else self._labels[self.rows]

    def with_labels(self, labels: Any) -> "Examples":
        """Takes numbers or text. None, NaN and an empty text mark a label that is not known.

        Examples:
            >>> vae_zoo.Examples(np.eye(3)).with_labels([7, None, 2]).labels.tolist()
            ['7', '', '2']
        """
        if np.ndim(labels) != 1 or len(labels) != len(self):
            raise InputError(
                f"Expected one label for each of {len(self)} examples, but the labels have the "
                f"shape {list(np.shape(labels))}."
            )
        from vae_zoo.data import categories  # It loads pandas.

        words, labelled = categories.as_labels(labels), copy.copy(self)
        labelled._labels = np.zeros(len(self._source), words.dtype)
        labelled._labels[self.rows] = words
        return labelled

    @property
    def streams(self) -> bool:
        return isinstance(self._source, StoredArray)

    @property
    def is_uint8(self) -> bool:
        return bool(self._source.dtype == np.uint8)

    def read(self, index: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Returns float32 `[example, *event]`."""
        rows = self.rows[index]
        values = _as_finite(self._source[rows], rows, self._allow_missing).astype(
            np.float32, copy=False
        )
        return values.reshape(len(rows), *self.event_shape)

    def representative(self) -> np.ndarray:
        """Reads all the examples, or an even spread of them if they are too many."""
        row_bytes = 4 * math.prod(self.event_shape)
        return self.read(array_files.evenly_within(len(self), row_bytes, _SAMPLE_BYTES))


@dataclasses.dataclass(frozen=True)
class Splits:
    """Your own training, validation and test parts.

    Examples:
        >>> parts = vae_zoo.Splits(*map(vae_zoo.Examples, np.split(data, [300, 400])))
    """

    train: Examples
    validation: Examples
    test: Examples


def by_name(
    data: Any, columns: Sequence[str], event_shape: Sequence[int] = (), allow_missing: bool = False
) -> Examples:
    """Returns an array, a DataFrame or `Examples` as examples, with named `columns` in order."""
    found = names_of(data)
    if not columns or not found or found == tuple(columns):
        if isinstance(data, Examples):
            return data
        return Examples(data, event_shape, allow_missing=allow_missing)
    order = positions(columns, found)
    if not isinstance(data, Examples):
        return Examples(data.iloc[:, order], event_shape)
    if len(order) == len(found):
        event_shape = data.event_shape
    ordered = Examples(
        np.asarray(data._source)[:, order], event_shape, data.names, allow_missing=True
    )
    ordered.rows, ordered.columns, ordered._labels = data.rows, tuple(columns), data._labels
    return ordered


def split(data: Examples, seed: int | None, held_out: float = 0.1) -> Splits:
    """Holds out a share for validation and as much for the test: at random, or else the last."""
    if len(data) < 3:
        raise InputError(f"Training needs at least 3 examples, but there are {len(data)}.")
    order = np.arange(len(data))
    if seed is not None:
        order = seeds.generator(seed, "split").permutation(order)
    held = max(1, int(held_out * len(data)))
    train, validation, test = (data[np.sort(part)] for part in np.split(order, [-2 * held, -held]))
    return Splits(train, validation, test)


def _dense(values: ArrayLike) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan, values.data)
    return np.asarray(values)


def _as_finite(values: np.ndarray, rows: np.ndarray, allow_missing: bool) -> np.ndarray:
    limit, given = float(np.finfo(np.float32).max), values
    if allow_missing:
        values = np.where(np.isnan(values), 0, values)
    if (
        values.dtype.kind == "f"
        and not -limit <= float(values.min()) <= float(values.max()) <= limit
    ):
        bad = np.argwhere(~(np.abs(values.astype(float)) <= limit))[0]
        raise InputError(
            f"Example {rows[bad[0]]} holds {values[tuple(bad)]}, but values must be finite in "
            "float32. Drop such examples, or fill them in."
        )
    return given
