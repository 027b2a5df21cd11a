"""What a model must know of its training data, measured once and stored with the run."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ode2vae_tf.config import ModelOptions
from ode2vae_tf.data.sequences import Labels, Sequences
from vae_zoo.core.errors import InputError
from vae_zoo.core.nn import scaling as scales
from vae_zoo.core.nn.scaling import Statistics

_SAME_GAP = 0.05
_OTHER_UNIT = 50


@dataclasses.dataclass(frozen=True)
class DataSpec:
    """Attributes:
    event_shape: The shape of one frame.
    frame_gap: The median gap between frames, in the data's unit of time.
    likelihood: "bernoulli" or "gaussian".
    peak: The range of the values, for PSNR.
    irregular: Whether gaps differ. The encoder then sees those of its context.
    has_missing: Whether values are missing. The encoder then sees which.
    """

    event_shape: tuple[int, ...]
    frame_gap: float
    likelihood: str
    peak: float = 1.0
    irregular: bool = False
    has_missing: bool = False
    labels: Labels = dataclasses.field(default_factory=Labels)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        labels = values.get("labels", {})
        labels = Labels(**{**labels, "columns": tuple(labels.get("columns", ()))})
        return cls(**{**values, "event_shape": tuple(values["event_shape"]), "labels": labels})

    @property
    def is_image(self) -> bool:
        return is_image(self.event_shape)


def is_image(event_shape: tuple[int, ...]) -> bool:
    return len(event_shape) == 3


def describe(train: Sequences, options: ModelOptions) -> DataSpec:
    values = train.observations
    needs_images = not options.network_kind.flat or options.encoder_pooling > 1
    if needs_images and not is_image(train.event_shape):
        raise InputError(
            "These networks need frames of shape [height, width, channels], "
            f"but they are {list(train.event_shape)}."
        )
    low, high = scales.value_range(values)
    top = 255.0 if (values.dtype == np.uint8 or train.labels.pixel_bytes) and high > 1 else 1.0
    likelihood = options.likelihood
    if likelihood == "auto":
        pixels = is_image(train.event_shape) and low >= 0 and high <= top
        likelihood = "bernoulli" if pixels and options.noise != "decoded" else "gaussian"
    if options.network_kind.grey_pixels and (
        likelihood != "bernoulli" or train.event_shape[-1] != 1
    ):
        raise InputError(
            f"--network={options.network} needs one channel of pixels and a Bernoulli likelihood."
        )
    return DataSpec(
        event_shape=train.event_shape,
        frame_gap=train.median_gap,
        likelihood=likelihood,
        peak=top if likelihood == "bernoulli" else (high - low or 1.0),
        irregular=train.is_irregular,
        has_missing=_has_gaps(train),
        labels=train.labels,
    )


def _has_gaps(data: Sequences) -> bool:
    """Padding is no gap: no context ever holds it."""
    rows = zip(data.observations, data.lengths, strict=True)
    return bool(np.isnan(data.observations.min())) and any(np.isnan(x[:n]).any() for x, n in rows)


def measure(train: Sequences, spec: DataSpec, scaling: str) -> Statistics:
    frames = train.observations.reshape(-1, *spec.event_shape)
    if spec.likelihood == "bernoulli":
        return scales.measure(frames, "none", spec.peak)
    # A pixel that is nearly always dark has no spread of its own worth dividing by.
    return scales.measure(frames, "shared" if spec.is_image and scaling == "feature" else scaling)


def require_usable(data: Sequences, context_length: int, name: str) -> None:
    if data.length <= context_length:
        raise InputError(
            f"{name}: sequences must be longer than the context of {context_length} frames, but "
            f"they have {data.length}. Use longer sequences or a lower --context_length."
        )
    for part, frames in (("in", slice(context_length)), ("after", slice(context_length, None))):
        if np.isnan(scales.value_range(data.observations[:, frames])[0]):
            raise InputError(f"{name}: every value {part} the context frames is missing.")


def require_fit(observations: np.ndarray, spec: DataSpec, name: str) -> None:
    """Checks `[sequence, time, *event]` against what the model was built for."""
    if observations.shape[2:] != spec.event_shape:
        raise InputError(
            f"{name}: the model takes frames of shape {list(spec.event_shape)}, "
            f"but these are {list(observations.shape[2:])}."
        )
    if spec.likelihood == "bernoulli":
        scales.require_pixels(observations, spec.peak, name)


def require_same_gap(data: Sequences, spec: DataSpec, name: str) -> None:
    """An encoder that has seen only one gap would misjudge every velocity at another."""
    ratio = data.median_gap / spec.frame_gap
    plausible = (
        1 / _OTHER_UNIT < ratio < _OTHER_UNIT if spec.irregular else abs(ratio - 1) <= _SAME_GAP
    )
    if data.length > 1 and not plausible:
        raise InputError(
            f"{name}: the model was trained on frames {spec.frame_gap:g} apart, but these are "
            f"{data.median_gap:g} apart. Give times in the model's unit, or give none."
        )
