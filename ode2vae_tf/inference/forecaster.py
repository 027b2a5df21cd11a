"""A trained model as library users meet it."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ode2vae_tf.config import Config
from ode2vae_tf.data import spec
from ode2vae_tf.data.files.readers import SequencesOrFrame, as_sequences
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.times import as_times, require_increasing
from ode2vae_tf.data.values import as_observations
from ode2vae_tf.inference import contexts
from ode2vae_tf.inference.contexts import Prediction
from ode2vae_tf.inference.signatures import Outputs, content_swap, signatures
from ode2vae_tf.models import intervals
from ode2vae_tf.models.ode2vae import ODE2VAE
from ode2vae_tf.scoring import calibration
from ode2vae_tf.scoring.metrics import NUM_SAMPLES, Evaluator
from vae_zoo.core.errors import DivergenceError, InputError
from vae_zoo.core.io import files, saved_model
from vae_zoo.core.io.arrays import Arrays
from vae_zoo.core.options import require_count

_SAMPLED_VALUES_AT_ONCE = 2**24
MAX_VALUES = 2**29


@dataclasses.dataclass(frozen=True)
class Forecast:
    """Predictions in the data's own units.

    Attributes:
        times: float64 `[batch, time]`.
        mean: The mean path, which follows every posterior's mean: `[batch, time, *event]`.
        lower, upper: A 90% interval. It includes a Gaussian model's observation noise.
        samples: Decoded draws of the path, without that noise: `[sample, batch, time, *event]`.
        position, velocity, acceleration: The mean path's latents, `[batch, time, latent]`.
        energy: The mean path's, `[batch, time]`, if the field has one.
        static: The static units, `[batch, static]`, if the run has any.
    """

    times: np.ndarray
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    samples: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    energy: np.ndarray | None = None
    static: np.ndarray | None = None


class Forecaster:
    """Forecasts, scores and exports with `network`, the Keras layer that holds the weights."""

    def __init__(self, network: ODE2VAE) -> None:
        self.network = network
        self.evaluator = Evaluator(network)
        self._signatures = signatures(network)
        self._swap = content_swap(network)

    @property
    def config(self) -> Config:
        return self.network.config

    def forecast(
        self,
        context: ArrayLike,
        context_times: ArrayLike,
        times: ArrayLike,
        num_samples: int = 50,
        seed: int = 0,
    ) -> Forecast:
        """Predicts the sequences that start with `context`.

        Args:
            context: `[batch, context_length, *event]`. NaN marks a missing value.
            context_times: `[context_length]` or `[batch, context_length]`.
            times: Any times, in any order: `[time]` or `[batch, time]`.
        """
        draws = self.sample(context, context_times, times, num_samples, seed)
        path = self.mean_path(context, context_times, times)
        if "noise_scale" in draws:
            mixture = draws["mean"], draws["noise_scale"]
            lower, upper = (intervals.quantile(level, *mixture) for level in intervals.LEVELS)
        else:
            lower, upper = np.quantile(draws["mean"], intervals.LEVELS, axis=0).astype(np.float32)
        times = as_times(times, "times", len(lower))
        return Forecast(times=times, lower=lower, upper=upper, samples=draws["mean"], **path)

    def extend(
        self,
        data: SequencesOrFrame,
        horizon: int | None = None,
        times: ArrayLike | None = None,
        num_samples: int = 50,
        seed: int = 0,
    ) -> Prediction:
        """Continues each sequence from its latest observations.

        Args:
            horizon: How many steps of the data's median gap to predict.
            times: Or the times to predict, `[time]` or `[sequence, time]`.
        """
        if (horizon is None) == (times is None):
            raise InputError("Give one of 'horizon' and 'times'.")
        data = self._on_own_clock(data)
        context = contexts.latest_context(data, self.config.context_length, self.network.spec)
        if horizon is not None:
            require_count("horizon", horizon, minimum=1)
            self._require_room(len(data) * horizon)
            times = contexts.steps_ahead(data, horizon)
        assert times is not None
        stamps = as_times(times, "times", len(data))
        return self._in_parts(*context, stamps, num_samples, seed)

    def fill_gaps(self, data: SequencesOrFrame, num_samples: int = 50, seed: int = 0) -> Prediction:
        """Returns `data` with each missing value predicted from the observations near it."""
        data = self._on_own_clock(data)
        places, context = contexts.gap_contexts(data, self.config.context_length, self.network.spec)
        filled = [data.observations.astype(np.float32) for _ in range(3)]
        if len(places[0]):
            _, *predicted = self._in_parts(*context, data.times[places][:, None], num_samples, seed)
            for whole, part in zip(filled, predicted, strict=True):
                whole[places] = np.where(np.isnan(whole[places]), part[:, 0], whole[places])
        return Prediction(data.times, *filled)

    def mean_path(self, context: ArrayLike, context_times: ArrayLike, times: ArrayLike) -> Arrays:
        """Returns the outputs of the SavedModel's "serving_default" signature."""
        inputs = self._checked(context, context_times, times)
        return self._finite(self._signatures["serving_default"](*inputs))

    def sample(
        self,
        context: ArrayLike,
        context_times: ArrayLike,
        times: ArrayLike,
        num_samples: int = 50,
        seed: int = 0,
    ) -> Arrays:
        """Returns the outputs of the SavedModel's "sample" signature for the seed `[seed, 0]`."""
        require_count("num_samples", num_samples, minimum=1)
        require_count("seed", seed, minimum=0)
        inputs = self._checked(context, context_times, times)
        sampling = np.int32(num_samples), np.array([seed, 0], np.int32)
        return self._finite(self._signatures["sample"](*inputs, *sampling))

    def swap_content(
        self,
        context: ArrayLike,
        context_times: ArrayLike,
        times: ArrayLike,
        content_from: ArrayLike,
    ) -> np.ndarray:
        """Returns the mean path's frames for the motion of `context` with another's object.

        Args:
            content_from: Contexts, shaped like `context`, whose first frames give the content code.
        """
        if not self.config.content_size:
            raise InputError("Only a run with --model=content has a content code to swap.")
        inputs = self._checked(context, context_times, times)
        donors = self._checked(content_from, context_times, times)[0]
        if donors.shape != inputs[0].shape:
            raise InputError(f"'content_from' has {len(donors)} sequences, not {len(inputs[0])}.")
        return self._finite(self._swap(*inputs, donors))["mean"]

    def evaluate(
        self, data: SequencesOrFrame, num_samples: int = NUM_SAMPLES, seed: int = 0
    ) -> dict[str, Any]:
        """Predicts each sequence from its first frames, and returns the figures of metrics.json."""
        require_count("num_samples", num_samples, minimum=1)
        require_count("seed", seed, minimum=0)
        data = as_sequences(data, self.config, self.network.spec)
        data = data.with_default_gap(self.network.spec.frame_gap)
        self.require_fit(data, "data")
        figures = self.evaluator(data, num_samples=num_samples, seed=seed)
        if self.network.spec.likelihood == "gaussian" and math.isfinite(figures["mse"]):
            figures |= calibration.score(self.sample, self.network, data, seed)
        return figures

    def export(self, path: files.PathLike) -> None:
        """Writes a SavedModel that needs only TensorFlow."""
        saved_model.write(Path(path), self.network, self._signatures)

    def require_fit(self, data: Sequences, name: str) -> None:
        spec.require_usable(data, self.config.context_length, name)
        spec.require_fit(data.observations, self.network.spec, name)
        spec.require_same_gap(data, self.network.spec, name)

    def _on_own_clock(self, data: SequencesOrFrame) -> Sequences:
        data = as_sequences(data, self.config, self.network.spec)
        data = data.with_default_gap(self.network.spec.frame_gap)
        spec.require_fit(data.observations, self.network.spec, "data")
        spec.require_same_gap(data, self.network.spec, "data")
        return data

    def _require_room(self, num_frames: int) -> int:
        """Returns the number of values in so many frames."""
        count = num_frames * math.prod(self.network.spec.event_shape)
        if count > MAX_VALUES:
            raise InputError(
                f"This forecast would hold {count:,} values, and the limit is {MAX_VALUES:,}. "
                "Ask for fewer sequences, times or samples."
            )
        return count

    def _in_parts(
        self,
        context: np.ndarray,
        context_times: np.ndarray,
        times: np.ndarray,
        num_samples: int,
        seed: int,
    ) -> Prediction:
        """Forecasts a few sequences at a time, and keeps no samples."""
        require_count("num_samples", num_samples, minimum=1)
        self._require_room(times.size)
        # A frame of few values still takes the decoder's width in memory.
        row_size = max(
            self._require_room(times.shape[1] * num_samples), 256 * times.shape[1] * num_samples
        )
        step = max(1, _SAMPLED_VALUES_AT_ONCE // row_size)
        parts = []
        for start in range(0, len(times), step):
            rows = slice(start, start + step)
            part = self.forecast(context[rows], context_times[rows], times[rows], num_samples, seed)
            parts.append((part.times, part.mean, part.lower, part.upper))
        return Prediction(*map(np.concatenate, zip(*parts, strict=True)))

    def _checked(
        self, context: ArrayLike, context_times: ArrayLike, times: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        expected = (self.config.context_length, *self.network.spec.event_shape)
        if np.shape(context)[1:] != expected:
            raise InputError(
                f"'context' must have the shape [batch, {', '.join(map(str, expected))}], "
                f"but it is {list(np.shape(context))}."
            )
        frames = as_observations(context, "context")
        spec.require_fit(frames, self.network.spec, "context")
        stamps = as_times(context_times, "context_times", *frames.shape[:2])
        require_increasing(stamps, "context_times")
        return frames.astype(np.float32), stamps, as_times(times, "times", len(frames))

    def _finite(self, tensors: Outputs) -> Arrays:
        outputs = {name: tensor.numpy() for name, tensor in tensors.items()}
        if not np.isfinite(outputs["position"]).all():
            raise DivergenceError(
                "The ODE solver gave up: the latent path blows up, or the times lie too far from "
                f"the context. The model's frames are {self.network.spec.frame_gap:g} apart; "
                "check that the times have the same unit and origin as the context's."
            )
        return outputs
