"""Scores networks on whole sequences, from their first frames."""

import math
from typing import Any

import numpy as np
import scipy.special
import tensorflow as tf

from ode2vae_tf.data import selection
from ode2vae_tf.data.batches import Batch, make_batch
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.models import modes, objective
from ode2vae_tf.models.noise import Noise
from ode2vae_tf.models.ode2vae import ODE2VAE, Draw
from ode2vae_tf.scoring import metrics

_SAMPLES_AT_ONCE = 10
_ELEMENTS_AT_ONCE = 2**21
# A frame of fewer values still takes the networks' width in memory.
_LEAST_FRAME_SIZE = 16

Scores = dict[str, np.ndarray]


class Evaluator:
    """Gives the same figures for any batch size: noise belongs to a sequence, not to a batch."""

    def __init__(self, model: ODE2VAE) -> None:
        self._model = model
        self._mode = (modes.for_pieces if model.spec.controls else modes.for_inference)(
            model.config
        )
        self._traces: dict[int, Any] = {}

    def __call__(
        self,
        data: Sequences,
        *,
        num_samples: int = metrics.NUM_SAMPLES,
        seed: int = 0,
        batch_size: int | None = None,
        context: Sequences | None = None,
    ) -> dict[str, Any]:
        """Returns the figures of one section of metrics.json.

        Args:
            context: The frames to predict from, if not the first of `data`. They are not scored.
        """
        given = 0
        if context is not None:
            observations = np.concatenate([context.observations, data.observations], 1)
            times, given = np.concatenate([context.times, data.times], 1), context.length
            data = Sequences(observations, times)
        groups = []
        for rows, length in selection.by_length(data, self._model.config.context_length + 1):
            elements = length * max(_LEAST_FRAME_SIZE, math.prod(data.event_shape))
            fitting = _ELEMENTS_AT_ONCE // (elements * min(num_samples, _SAMPLES_AT_ONCE))
            size = batch_size or max(1, fitting)
            groups += [(rows[start : start + size], length) for start in range(0, len(rows), size)]
        rounds = []
        for start in range(0, num_samples, _SAMPLES_AT_ONCE):
            count = min(_SAMPLES_AT_ONCE, num_samples - start)
            noise = self._model.sample_noise(count, len(data), metrics.noise_key(seed, start))
            rounds.append(_joined([self._score_rows(data, *group, noise) for group in groups], 1))
        return self._summarise(_joined(rounds, 0), given, data.length)

    def _score_rows(self, data: Sequences, rows: np.ndarray, length: int, noise: Noise) -> Scores:
        """Returns `[sample, row]`, or `[sample, frame]` with the rows' frames end to end."""
        values, times = data.take(rows, np.arange(length))
        controls = (
            data.take_controls(rows, np.arange(length)) if self._model.spec.controls else None
        )
        batch = make_batch(self._model.spec.centred(values), times, controls=controls)
        own_noise = noise._replace(initial=tf.gather(noise.initial, rows, axis=1))
        scores = dict(self._trace(batch, own_noise)(batch, own_noise))
        counts = (batch.mask & self._model.spec.is_scored).reshape(*times.shape, -1).sum(-1)
        scores |= {"counts": counts[None], "places": np.indices(times.shape)[1:]}
        return {name: np.reshape(value, (len(value), -1)) for name, value in scores.items()}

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
        mean_path = model.generate(draw.posterior, batch.times, None, model.mode_for(batch, mode))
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
        scored = self._model.scaler.scored(batch.mask)
        return self._model.sum_over_event(tf.where(scored, tf.square(error), 0.0))

    def _summarise(self, scores: Scores, given: int, length: int) -> dict[str, Any]:
        counts, places = scores["counts"][0], scores["places"][0]
        scores = {name: value.astype(np.float64) for name, value in scores.items()}
        # The likelihoods cover every frame; the errors leave out the `given` ones.
        num_frames = np.count_nonzero(counts)
        counts = counts * (places >= given)
        later = places >= self._model.config.context_length
        error, mean_path_error = scores["error"].mean(0), scores["mean_path_error"][0]
        frame_mse = scores["error"] / np.maximum(counts, 1)
        psnr = metrics.psnr(frame_mse, self._model.spec.peak)
        num_samples = len(psnr)
        log_evidence = scipy.special.logsumexp(scores["log_weights"], 0) - math.log(num_samples)
        return {
            "mse": metrics.pooled(error, counts),
            "mse_std": float(frame_mse[:, counts > 0].std()),
            "psnr": float(psnr[:, counts > 0].mean()),
            "psnr_std": float(psnr[:, counts > 0].std()),
            "nll": float(-log_evidence.sum() / num_frames),
            "num_samples": num_samples,
            "mse_forecast": metrics.pooled(error[later], counts[later]),
            "mse_mean_path": metrics.pooled(mean_path_error, counts),
            "mse_mean_path_forecast": metrics.pooled(mean_path_error[later], counts[later]),
            "nll_mean_path": float(scores["mean_path_nll"][0].sum() / num_frames),
            "terms": {
                name.removeprefix("terms/"): float(value.mean())
                for name, value in scores.items()
                if name.startswith("terms/")
            },
            "over_time": metrics.over_time(
                frame_mse[:, counts > 0], places[counts > 0], length, self._model.spec.peak
            ),
        }


def _joined(parts: list[Scores], axis: int) -> Scores:
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}
