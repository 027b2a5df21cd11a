"""What a model must know of its training data, measured once and stored with the run."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ode2vae_tf.config import Config, ModelOptions
from ode2vae_tf.data import angles, padding, traits
from ode2vae_tf.data.sequences import Labels, Sequences
from vae_zoo.core.errors import InputError, notice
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
    origin: For float64 data, what is taken from each feature before the model's float32 sees it.
    constants: The flat index and the value of each feature that never changed in training.
    gap_range: The shortest and longest gap, in frames, that an irregular encoder can judge.
    pause_frames: A longer gap is a pause, which no context spans.
    weekdays: The days that dates fall on, from Monday, as in "1111100", if they skip any.
    angles: The flat index and the full turn of each feature that is an angle.
    controls: The mean, the spread, and the lowest and highest value of each control.
    """

    event_shape: tuple[int, ...]
    frame_gap: float
    likelihood: str
    peak: float = 1.0
    irregular: bool = False
    has_missing: bool = False
    labels: Labels = dataclasses.field(default_factory=Labels)
    origin: tuple[float, ...] = ()
    constants: tuple[tuple[int, float], ...] = ()
    gap_range: tuple[float, ...] = ()
    pause_frames: float | None = None
    weekdays: str = ""
    angles: tuple[tuple[int, float], ...] = ()
    controls: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        labels = values.get("labels", {})
        labels = Labels(**{name: _as_tuple(value) for name, value in labels.items()})
        lists = {name: _as_tuple(value) for name, value in values.items()}
        return cls(**{**lists, "labels": labels})

    @property
    def is_image(self) -> bool:
        return is_image(self.event_shape)

    @property
    def is_constant(self) -> np.ndarray:
        """bool, in the shape of a frame."""
        constant = np.zeros(self.event_shape, bool)
        constant.flat[[index for index, _ in self.constants]] = True
        return constant

    @property
    def is_scored(self) -> np.ndarray:
        """The features that likelihoods and scores count: those that vary, if any do."""
        return np.asarray(~self.is_constant | self.is_constant.all())

    @property
    def turns(self) -> np.ndarray:
        """Each angle's full turn, and 0 for the other features, in the shape of a frame."""
        turns = np.zeros(self.event_shape)
        turns.flat[[index for index, _ in self.angles]] = [turn for _, turn in self.angles]
        return turns

    @property
    def has_noise(self) -> bool:
        """Whether its intervals hold observation noise, which can be calibrated and scored."""
        return self.likelihood == "gaussian" and not self.is_constant.all()

    @property
    def usable_gaps(self) -> tuple[float, float]:
        """The shortest and the longest gap that a context may have, in the data's unit."""
        low, high = 1 - _SAME_GAP, 1 + _SAME_GAP
        if self.irregular:
            low, high = self.gap_range or (0.0, math.inf)
        return low * self.frame_gap, high * self.frame_gap

    @property
    def longest_gap(self) -> float:
        """The longest that is no pause, in the data's unit."""
        return (self.pause_frames or math.inf) * self.frame_gap

    @property
    def origin_frame(self) -> np.ndarray:
        """`origin` in the shape of a frame. One number serves all the pixels of an image."""
        return np.resize(np.array(self.origin or 0.0), self.event_shape)

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Returns `[..., *event]` as the model takes it: less the origin, as float32."""
        shifted = values - self.origin_frame if self.origin else values
        return shifted.astype(np.float32, copy=False)

    def scaled_controls(self, controls: Any) -> Any:
        """Takes an array or a tensor, `[..., control]`."""
        mean, spread = np.array(self.controls).T[:2]
        return (controls - mean) / spread

    def restored(self, values: np.ndarray) -> np.ndarray:
        """Undoes `centred`. With an origin, the result is float64."""
        return values + self.origin_frame if self.origin else values


def _as_tuple(value: Any) -> Any:
    return tuple(map(_as_tuple, value)) if isinstance(value, list) else value


def is_image(event_shape: tuple[int, ...]) -> bool:
    return len(event_shape) == 3


def describe(train: Sequences, options: ModelOptions) -> DataSpec:
    values = train.frames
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
    found = DataSpec(
        event_shape=train.event_shape,
        frame_gap=train.median_gap,
        likelihood=likelihood,
        peak=top if likelihood == "bernoulli" else (high - low or 1.0),
        irregular=train.is_irregular,
        has_missing=_has_gaps(train),
        labels=train.labels,
        controls=traits.of_controls(train),
    )
    gaussian = likelihood == "gaussian"
    return dataclasses.replace(
        found,
        origin=traits.origin(train, centre=options.scaling != "none") if gaussian else (),
        constants=traits.constants(train, options.scaling == "feature")
        if gaussian and not found.is_image
        else (),
        **traits.of_times(train, _SAME_GAP),
    )


def for_filter(train: Sequences, options: Config) -> DataSpec:
    """A filter takes rows at any gap."""
    found = describe(train, options)
    declared = angles.find(train, options.angle_columns)
    moving = tuple(angle for angle in declared if not found.is_constant.flat[angle[0]])
    return dataclasses.replace(found, irregular=True, gap_range=(), angles=moving)


def carried_over(spec: DataSpec, train: Sequences) -> DataSpec:
    """Returns the spec of a trained model that goes on to train on other data."""
    still = dict(traits.constants(train, roughly=True)) if spec.constants else {}
    return dataclasses.replace(
        spec,
        labels=train.labels,
        constants=tuple((index, still[index]) for index, _ in spec.constants if index in still),
        **traits.of_times(train, _SAME_GAP) if spec.pause_frames and train.timed else {},
    )


def _has_gaps(data: Sequences) -> bool:
    """Padding is no gap: no context ever holds it."""
    frames = data.frames
    if not np.isnan(frames.min()):
        return False
    holes = np.isnan(frames).reshape(len(frames), -1).any(-1)
    return bool((holes & (data.places < data.lengths[data.rows])).any())


def measure(train: Sequences, spec: DataSpec, scaling: str) -> Statistics:
    """Measures the values less the origin."""
    if spec.likelihood == "bernoulli":
        return scales.measure(train.frames, "none", spec.peak)
    # A pixel that is nearly always dark has no spread of its own worth dividing by.
    scaling = "shared" if spec.is_image and scaling == "feature" else scaling
    found = scales.measure(spec.centred(train.frames) if spec.origin else train.frames, scaling)
    return found._replace(scale=np.where(spec.is_constant, 1.0, found.scale))


def require_usable(data: Sequences, context_length: int, name: str) -> None:
    if data.length <= context_length:
        raise InputError(
            f"{name}: sequences must be longer than the context of {context_length} frames, but "
            f"they have {data.length}. Use longer sequences or a lower --context_length."
        )
    seen = data.places[padding.observed(data.frames)]
    for part, found in (("in", seen < context_length), ("after", seen >= context_length)):
        if not found.any():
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


def require_controls(data: Sequences, spec: DataSpec, name: str) -> None:
    found, known = data.control_names, spec.labels.control_columns
    if not spec.controls:
        if found:
            notice(f"{name}: this run was trained without controls, so it ignores these.")
    elif len(found) != len(spec.controls):
        raise InputError(
            f"{name}: the run is driven by {len(spec.controls)} control(s)"
            f"{', ' * bool(known)}{', '.join(known)}, but there are {len(found)}.\n"
            "Give them as 'controls', or name a table's with --control_columns."
        )
    elif found != known and set(found) == set(known):
        raise InputError(f"{name}: the controls must be in the order {', '.join(known)}.")


def require_same_gap(data: Sequences, spec: DataSpec, name: str, strict: bool = False) -> None:
    """An encoder that has seen only one gap would misjudge every velocity at another.

    Args:
        strict: Hold an irregular encoder to the range of gaps that it has seen, too.
    """
    ratio = data.median_gap / spec.frame_gap
    plausible = (
        1 / _OTHER_UNIT < ratio < _OTHER_UNIT if spec.irregular else abs(ratio - 1) <= _SAME_GAP
    )
    if strict:
        plausible &= spec.usable_gaps[0] <= data.median_gap <= spec.usable_gaps[1]
    if data.sizes.max() > 1 and not plausible:
        raise InputError(
            f"{name}: the model was trained on frames {spec.frame_gap:g} apart, but these are "
            f"{data.median_gap:g} apart. Give times in the model's unit, or give none."
        )
