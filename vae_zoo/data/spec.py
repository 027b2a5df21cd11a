"""What a model must know of its training data, measured once and stored with the run."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from vae_zoo.config import ModelOptions
from vae_zoo.core.errors import InputError
from vae_zoo.core.nn import scaling
from vae_zoo.data.examples import BINARY, Levels

# A vector of this many values between 0 and 1 is taken for a flattened image.
_FEWEST_PIXELS = 100
MAX_COVARIANCE_SIZE = 2048
# A row with gaps needs a factorisation of its own, if the values are whitened.
_MAX_WITH_GAPS = 128
MAX_LEVELS = 100
# The index of a category that training lacked. It is rarer than one row in any table, and so rare
# that the known levels need give up nothing for it.
UNSEEN_LEVEL = MAX_LEVELS
UNSEEN_LOG_PROBABILITY = math.log(1e-9)
_GAUSSIAN_OPTIONS = ("noise", "whiten", "encoder_limit")


@dataclasses.dataclass(frozen=True)
class DataSpec:
    """Attributes:
    likelihood: "bernoulli", "gaussian" or "student".
    peak: The value of a white pixel under a Bernoulli likelihood: 1, or 255 for uint8.
    columns: The names of the columns, if the data was a table.
    levels: Each column's categories, if any has some. A real column has none.
    has_missing: Whether the training data had gaps.
    classes: The labels, if the run has any.
    """

    event_shape: tuple[int, ...]
    likelihood: str
    peak: float = 1.0
    columns: tuple[str, ...] = ()
    levels: tuple[tuple[str, ...], ...] = ()
    has_missing: bool = False
    classes: tuple[str, ...] = ()

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        tuples = {name: tuple(values.get(name, ())) for name in ("columns", "classes")}
        tuples["levels"] = tuple(map(tuple, values.get("levels", ())))
        return cls(**{**values, **tuples, "event_shape": tuple(values["event_shape"])})

    @property
    def is_table(self) -> bool:
        """Whether the model is one of rows, which takes categories and gaps."""
        return self.likelihood == "student" or self.has_missing or bool(self.levels)

    @property
    def categorical(self) -> list[int]:
        return [index for index, levels in enumerate(self.levels) if levels]

    @property
    def real(self) -> list[int]:
        return [index for index in range(self.size) if not (self.levels and self.levels[index])]

    @property
    def level_counts(self) -> list[int]:
        return [len(levels) for levels in self.levels if levels]

    @property
    def is_whitened(self) -> bool:
        """Of a table's real columns."""
        return 1 < len(self.real) <= (_MAX_WITH_GAPS if self.has_missing else MAX_COVARIANCE_SIZE)

    @property
    def size(self) -> int:
        return math.prod(self.event_shape)

    @property
    def is_image(self) -> bool:
        return len(self.event_shape) in (2, 3) and min(self.event_shape[:2]) > 3

    @property
    def image_shape(self) -> tuple[int, ...]:
        return (*self.event_shape, 1)[:3]


def describe(
    values: np.ndarray, is_uint8: bool, options: ModelOptions, levels: Levels = ()
) -> DataSpec:
    low, high = scaling.value_range(values)
    spec = DataSpec(values.shape[1:], "bernoulli", 255.0 if is_uint8 and high > 1 else 1.0)
    if options.network == "conv" and not spec.is_image:
        raise InputError(
            "--network=conv needs examples of shape [height, width] or [height, width, channels], "
            f"but they are {list(spec.event_shape)}. --event_shape reshapes them."
        )
    likelihood, has_missing = options.likelihood, bool(np.isnan(values).any())
    needs_rows = has_missing or any(own not in ((), BINARY) for own in levels)
    if likelihood == "auto":
        pixels = (spec.is_image or spec.size >= _FEWEST_PIXELS) and 0 <= low <= high <= spec.peak
        binary = pixels or options.binarization != "none" or np.isin(values, (0, 1)).all()
        likelihood = "bernoulli" if binary else "gaussian"
        is_plain = not pixels and (any(levels) or not binary) and _suits_rows(spec, options)
        likelihood = "student" if needs_rows or is_plain else likelihood
    is_plain_gaussian = likelihood == "gaussian" and not (needs_rows or options.whiten)
    if options.num_components and not (is_plain_gaussian and options.network == "dense"):
        raise InputError(
            "--num_components needs dense networks, --likelihood=gaussian, no --whiten, and data "
            "without gaps or categories."
        )
    if needs_rows or likelihood == "student":
        if likelihood == "bernoulli" or options.binarization != "none" or options.network == "conv":
            raise InputError(
                "Missing values, categories and --likelihood=student need dense networks, no "
                "--binarization, and a Student-t or Gaussian likelihood."
            )
        levels = levels if any(levels) else ()
        return DataSpec(spec.event_shape, likelihood, levels=levels, has_missing=has_missing)
    whitenable = likelihood == "gaussian" and options.network == "dense"
    if options.whiten and not (whitenable and spec.size <= MAX_COVARIANCE_SIZE):
        raise InputError(
            "--whiten needs dense networks, a Gaussian likelihood and examples of at most "
            f"{MAX_COVARIANCE_SIZE} values. Add --nowhiten."
        )
    return spec if likelihood == "bernoulli" else DataSpec(spec.event_shape, likelihood)


def _suits_rows(spec: DataSpec, options: ModelOptions) -> bool:
    """Named datasets, and whoever tunes the Gaussian, keep the Gaussian."""
    is_own = not getattr(options, "dataset", "")
    is_open = all(
        getattr(options, name) == getattr(ModelOptions, name) for name in _GAUSSIAN_OPTIONS
    )
    is_vector = not spec.is_image and spec.size <= MAX_COVARIANCE_SIZE
    return is_own and is_open and is_vector and options.binarization == "none"


def require_fit(values: np.ndarray, spec: DataSpec, name: str) -> None:
    if values.shape[1:] != spec.event_shape:
        expected = ", ".join(map(str, spec.event_shape))
        raise InputError(
            f"{name}: the model takes the shape [example, {expected}], "
            f"but this is {list(values.shape)}."
        )
    takes_gaps = spec.is_table and (len(spec.real) <= _MAX_WITH_GAPS or not spec.is_whitened)
    if not takes_gaps and np.isnan(values).any():
        raise InputError(
            f"{name}: some values are missing, which this model cannot take. Fill them in, or "
            "train on rows that have gaps too."
        )
    for index in spec.categorical:
        cells = values.reshape(len(values), -1)[:, index]
        allowed = [*range(len(spec.levels[index])), UNSEEN_LEVEL]
        if not (np.isnan(cells) | np.isin(cells, allowed)).all():
            raise InputError(
                f"{name}: column {index} must hold the index of one of {list(spec.levels[index])}, "
                f"or {UNSEEN_LEVEL} for any other category."
            )
    if spec.likelihood == "bernoulli":
        scaling.require_pixels(values, spec.peak, name)
