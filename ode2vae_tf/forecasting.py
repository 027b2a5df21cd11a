"""A trained model as library users meet it."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ode2vae_tf import serving
from ode2vae_tf.config import Config
from ode2vae_tf.data import sequences, spec
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.metrics import NUM_SAMPLES, Evaluator
from ode2vae_tf.model import ODE2VAE
from vae_zoo.core import files, saved_model, seeds
from vae_zoo.core.arrays import Arrays
from vae_zoo.core.errors import DivergenceError, InputError
from vae_zoo.core.options import require_count

_INTERVAL = (0.05, 0.95)


@dataclasses.dataclass(frozen=True)
class Forecast:
    """Predictions in the data's own units.

    Attributes:
        times: float64 `[batch, time]`.
        mean: The mean path, which follows every posterior's mean: `[batch, time, *event]`.
        lower, upper: A 90% interval. It includes a Gaussian model's observation noise.
        samples: Decoded draws of the path, without that noise: `[sample, batch, time, *event]`.
        position, velocity, acceleration: The mean path's latents, `[batch, time, latent]`.
    """

    times: np.ndarray
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    samples: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray


class Forecaster:
    """Forecasts, scores and exports with `network`, the Keras layer that holds the weights."""

    def __init__(self, network: ODE2VAE) -> None:
        self.network = network
        self.evaluator = Evaluator(network)
        self._signatures = serving.signatures(network)
        self._swap = serving.content_swap(network)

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
        observed = draws["mean"]
        if "noise_scale" in draws:
            observed = seeds.generator(seed, "observation").normal(observed, draws["noise_scale"])
        lower, upper = np.quantile(observed, _INTERVAL, axis=0).astype(np.float32)
        times = sequences.as_times(times, "times", len(lower))
        return Forecast(times=times, lower=lower, upper=upper, samples=draws["mean"], **path)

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
        self, data: Sequences, num_samples: int = NUM_SAMPLES, seed: int = 0
    ) -> dict[str, Any]:
        """Predicts each sequence from its first frames, and returns the figures of metrics.json."""
        require_count("num_samples", num_samples, minimum=1)
        require_count("seed", seed, minimum=0)
        data = data.with_default_gap(self.network.spec.frame_gap)
        self.require_fit(data, "data")
        return self.evaluator(data, num_samples=num_samples, seed=seed)

    def export(self, path: files.PathLike) -> None:
        """Writes a SavedModel that needs only TensorFlow."""
        saved_model.write(Path(path), self.network, self._signatures)

    def require_fit(self, data: Sequences, name: str) -> None:
        spec.require_usable(data, self.config.context_length, name)
        spec.require_fit(data.observations, self.network.spec, name)
        spec.require_same_gap(data, self.network.spec, name)

    def _checked(
        self, context: ArrayLike, context_times: ArrayLike, times: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        expected = (self.config.context_length, *self.network.spec.event_shape)
        if np.shape(context)[1:] != expected:
            raise InputError(
                f"'context' must have the shape [batch, {', '.join(map(str, expected))}], "
                f"but it is {list(np.shape(context))}."
            )
        frames = sequences.as_observations(context, "context")
        spec.require_fit(frames, self.network.spec, "context")
        stamps = sequences.as_times(context_times, "context_times", *frames.shape[:2])
        sequences.require_increasing(stamps, "context_times")
        return frames.astype(np.float32), stamps, sequences.as_times(times, "times", len(frames))

    def _finite(self, tensors: serving.Outputs) -> Arrays:
        outputs = {name: tensor.numpy() for name, tensor in tensors.items()}
        if not np.isfinite(outputs["position"]).all():
            raise DivergenceError(
                "The ODE solver gave up: the latent path blows up, or the times lie too far from "
                f"the context. The model's frames are {self.network.spec.frame_gap:g} apart; "
                "check that the times have the same unit and origin as the context's."
            )
        return outputs
