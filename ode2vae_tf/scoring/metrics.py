"""Scores a model on sequences. docs/results.md defines each figure."""

import math
from typing import Any

import numpy as np
import scipy.special
import tensorflow as tf

from ode2vae_tf.data.batches import Batch, make_batch
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.models import modes, objective
from ode2vae_tf.models.noise import Noise
from ode2vae_tf.models.ode2vae import ODE2VAE, Draw
from vae_zoo.core import seeds

NUM_SAMPLES = 10
_SAMPLES_AT_ONCE = 10
_ELEMENTS_AT_ONCE = 2**22
_MAX_PSNR = 100.0

Scores = dict[str, np.ndarray]


class Evaluator:
    """Gives the same figures for any batch size: noise belongs to a sequence, not to a batch."""

    def __init__(self, model: ODE2VAE) -> None:
        self._model = model
        self._mode = modes.for_inference(model.config)
        self._traces: dict[int, Any] = {}

    def __call__(
        self,
        data: Sequences,
        *,
        num_samples: int = NUM_SAMPLES,
        seed: int = 0,
        batch_size: int | None = None,
        context: Sequences | None = None,
    ) -> dict[str, Any]:
        """Returns the figures of one section of metrics.json.

        Args:
            context: The frames to predict from, if not the first of `data`. They are not scored.
        """
        observations, times, given = data.observations, data.times, 0
        if context is not None:
            observations = np.concatenate([context.observations, observations], 1)
            times, given = np.concatenate([context.times, times], 1), context.length
        frame_elements = math.prod(observations.shape[1:])
        batch_size = batch_size or max(
            1, _ELEMENTS_AT_ONCE // (frame_elements * min(num_samples, _SAMPLES_AT_ONCE))
        )
        rounds = []
        for start in range(0, num_samples, _SAMPLES_AT_ONCE):
            count = min(_SAMPLES_AT_ONCE, num_samples - start)
            noise = self._model.sample_noise(count, len(data), seeds.stateless(seed, "test", start))
            rounds.append(self._score_all(observations, times, noise, batch_size))
        scores = {name: np.concatenate([part[name] for part in rounds]) for name in rounds[0]}
        return self._summarise(scores, count_observed(observations), given)

    def _score_all(
        self, observations: np.ndarray, times: np.ndarray, noise: Noise, batch_size: int
    ) -> Scores:
        parts = []
        for start in range(0, len(times), batch_size):
            rows = slice(start, start + batch_size)
            batch = make_batch(observations[rows], times[rows])
            own_noise = noise._replace(initial=noise.initial[:, rows])
            parts.append(self._trace(batch, own_noise)(batch, own_noise))
        return {name: np.concatenate([part[name] for part in parts], 1) for name in parts[0]}

    def _trace(self, batch: Batch, noise: Noise) -> Any:
        """Returns a graph for this length, and for any number of sequences and samples."""
        length = batch.times.shape[1]
        if length not in self._traces:
            signature = tf.nest.map_structure(
                lambda array: tf.TensorSpec([None, *array.shape[1:]], array.dtype), (batch, noise)
            )
            initial = tf.TensorSpec([None, None, self._model.latent_size])
            self._traces[length] = tf.function(
                self._score, (signature[0], signature[1]._replace(initial=initial)), autograph=False
            )
        return self._traces[length]

    def _score(self, batch: Batch, noise: Noise) -> dict[str, tf.Tensor]:
        """Returns tensors `[sample, batch, ...]`. What needs no samples is repeated for each."""
        model, mode = self._model, self._mode
        draw = model.draw(batch, noise, mode)
        mean_path = model.generate(draw.posterior, batch.times, None, mode)
        log_weights = objective.log_importance_weights(model, batch, draw)
        terms = objective.terms(model, batch, draw, mode, consistency=True)
        each = tf.zeros_like(log_weights)
        return {
            "log_weights": log_weights,
            "error": self._squared_error(batch, draw),
            "mean_path_error": self._squared_error(batch, mean_path) + each[..., None],
            "mean_path_nll": each
            - tf.reduce_sum(model.log_likelihood(batch, mean_path.frames), -1),
            **{f"terms/{name}": value + each for name, value in terms.items()},
        }

    def _squared_error(self, batch: Batch, draw: Draw) -> tf.Tensor:
        error = self._model.scaler.to_data(draw.frames.mean()) - batch.observations
        return self._model.sum_over_event(tf.where(batch.mask, tf.square(error), 0.0))

    def _summarise(self, scores: Scores, counts: np.ndarray, given: int) -> dict[str, Any]:
        scores = {name: value.astype(np.float64) for name, value in scores.items()}
        # The likelihoods cover every frame; the errors leave out the `given` ones.
        num_frames = np.count_nonzero(counts)
        counts = counts * (np.arange(counts.shape[1]) >= given)
        later = slice(self._model.config.context_length, None)
        error, mean_path_error = scores["error"].mean(0), scores["mean_path_error"][0]
        frame_mse = scores["error"] / np.maximum(counts, 1)
        floor = self._model.spec.peak**2 * 10 ** (-_MAX_PSNR / 10)
        psnr = 10 * np.log10(self._model.spec.peak**2 / np.maximum(frame_mse, floor))
        num_samples = len(psnr)
        log_evidence = scipy.special.logsumexp(scores["log_weights"], 0) - math.log(num_samples)
        return {
            "mse": pooled(error, counts),
            "mse_std": float(frame_mse[:, counts > 0].std()),
            "psnr": float(psnr[:, counts > 0].mean()),
            "psnr_std": float(psnr[:, counts > 0].std()),
            "nll": float(-log_evidence.sum() / num_frames),
            "num_samples": num_samples,
            "mse_forecast": pooled(error[:, later], counts[:, later]),
            "mse_mean_path": pooled(mean_path_error, counts),
            "mse_mean_path_forecast": pooled(mean_path_error[:, later], counts[:, later]),
            "nll_mean_path": float(scores["mean_path_nll"][0].sum() / num_frames),
            "terms": {
                name.removeprefix("terms/"): float(value.mean())
                for name, value in scores.items()
                if name.startswith("terms/")
            },
            "over_time": {**_curves("mse", frame_mse, counts), **_curves("psnr", psnr, counts)},
        }


def count_observed(observations: np.ndarray) -> np.ndarray:
    """Returns the number of values present in each frame, `[sequence, time]`."""
    return np.asarray((~np.isnan(observations)).reshape(*observations.shape[:2], -1).sum(-1))


def pooled(squared_error: np.ndarray, counts: np.ndarray) -> float:
    return float(squared_error[counts > 0].sum() / counts.sum())


def _curves(name: str, values: np.ndarray, counts: np.ndarray) -> dict[str, list[float | None]]:
    """Returns the mean and spread at each frame, or None where nothing was observed."""
    frames = [values[:, seen > 0, index] for index, seen in enumerate(counts.T)]
    return {
        name: [float(frame.mean()) if frame.size else None for frame in frames],
        f"{name}_std": [float(frame.std()) if frame.size else None for frame in frames],
    }
