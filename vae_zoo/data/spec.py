"""What a model must know of its training data, measured once and stored with the run."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from vae_zoo.config import ModelOptions
from vae_zoo.core.errors import InputError
from vae_zoo.core.nn import scaling

# A vector of this many values between 0 and 1 is taken for a flattened image.
_FEWEST_PIXELS = 100
MAX_COVARIANCE_SIZE = 2048


@dataclasses.dataclass(frozen=True)
class DataSpec:
    """Attributes:
    likelihood: "bernoulli" or "gaussian".
    peak: The value of a white pixel under a Bernoulli likelihood: 1, or 255 for uint8.
    columns: The names of the columns, if the data was a DataFrame.
    """

    event_shape: tuple[int, ...]
    likelihood: str
    peak: float = 1.0
    columns: tuple[str, ...] = ()

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        columns = tuple(values.get("columns", ()))
        return cls(**{**values, "event_shape": tuple(values["event_shape"]), "columns": columns})

    @property
    def size(self) -> int:
        return math.prod(self.event_shape)

    @property
    def is_image(self) -> bool:
        return len(self.event_shape) in (2, 3) and min(self.event_shape[:2]) > 3

    @property
    def image_shape(self) -> tuple[int, ...]:
        return (*self.event_shape, 1)[:3]


def describe(values: np.ndarray, is_uint8: bool, options: ModelOptions) -> DataSpec:
    low, high = scaling.value_range(values)
    spec = DataSpec(values.shape[1:], "bernoulli", 255.0 if is_uint8 and high > 1 else 1.0)
    if options.network == "conv" and not spec.is_image:
        raise InputError(
            "--network=conv needs examples of shape [height, width] or [height, width, channels], "
            f"but they are {list(spec.event_shape)}. --event_shape reshapes them."
        )
    likelihood = options.likelihood
    if likelihood == "auto":
        pixels = (spec.is_image or spec.size >= _FEWEST_PIXELS) and 0 <= low <= high <= spec.peak
        binary = pixels or options.binarization != "none" or np.isin(values, (0, 1)).all()
        likelihood = "bernoulli" if binary else "gaussian"
    whitenable = likelihood == "gaussian" and options.network == "dense"
    if options.whiten and not (whitenable and spec.size <= MAX_COVARIANCE_SIZE):
        raise InputError(
            "--whiten needs dense networks, a Gaussian likelihood and examples of at most "
            f"{MAX_COVARIANCE_SIZE} values. Add --nowhiten."
        )
    return spec if likelihood == "bernoulli" else DataSpec(spec.event_shape, likelihood)


def require_fit(values: np.ndarray, spec: DataSpec, name: str) -> None:
    if values.shape[1:] != spec.event_shape:
        expected = ", ".join(map(str, spec.event_shape))
        raise InputError(
            f"{name}: the model takes the shape [example, {expected}], "
            f"but this is {list(values.shape)}."
        )
    if spec.likelihood == "bernoulli":
        scaling.require_pixels(values, spec.peak, name)
