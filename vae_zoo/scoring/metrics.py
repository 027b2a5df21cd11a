"""Scores a model on examples. docs/zoo.md defines each figure."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
import tensorflow as tf

from vae_zoo.config import Config
from vae_zoo.core import devices, seeds
from vae_zoo.core.errors import notice
from vae_zoo.data import batches, categories
from vae_zoo.data.examples import Examples
from vae_zoo.models.vae import VAE

NUM_SAMPLES = 5000
_ACTIVE_VARIANCE = 0.01
# Draws decoded at once: few enough to stay in a CPU's cache, however many are asked for.
_MAX_DRAWS = 1024
_MAX_ELEMENTS = 2**21


def compiles(config: Config) -> bool:
    if config.compile == "auto":
        return config.network != "conv" or devices.has_gpu()
    return config.compile == "step"


@dataclasses.dataclass(frozen=True)
class Scores:
    """Nats for each example, `[example]`, and its posterior's centre, `[example, size]`.

    Attributes:
        bound: The model's own, with `bound_samples` draws.
        nll: Minus the log of the mean of `num_samples` importance weights.
    """

    elbo: np.ndarray
    bound: np.ndarray
    nll: np.ndarray
    centres: np.ndarray
    bound_samples: int
    num_samples: int

    def summary(self) -> dict[str, Any]:
        figures: dict[str, Any] = {}
        count = len(self.elbo)
        for name, values in (("elbo", self.elbo), ("bound", self.bound), ("nll", self.nll)):
            spread = values.std(ddof=1) if count > 1 and np.isfinite(values).all() else 0.0
            figures |= {name: float(values.mean()), f"{name}_sem": float(spread / math.sqrt(count))}
        return figures | {
            "bound_samples": self.bound_samples,
            "num_samples": self.num_samples,
            "num_examples": count,
            "active_units": int((self.centres.var(0, np.float64) > _ACTIVE_VARIANCE).sum()),
        }


class Evaluator:
    def __init__(self, model: VAE) -> None:
        self._model = model
        self._draws = max(1, min(_MAX_DRAWS, _MAX_ELEMENTS // model.spec.size))
        # XLA's batched factorisations, which a row with gaps needs, are slow.
        jit_compile = compiles(model.config) and not model.spec.is_table
        self._score = tf.function(self._weigh, jit_compile=jit_compile, autograph=False)

    def __call__(
        self,
        examples: Examples,
        num_samples: int,
        seed: int = 0,
        advance: Callable[[int], None] = lambda count: None,
    ) -> Scores:
        """Memory does not grow with `num_samples`, but for one number a draw of one batch.

        Args:
            advance: Is told how many more examples are done.
        """
        config = self._model.config
        group = config.bound_samples
        total = max(num_samples, group)
        rounds = math.ceil(total / self._draws)
        at_once = math.ceil(total / rounds)
        batch_size = min(len(examples), self._draws // at_once)
        shape = (at_once, batch_size, self._model.noise_size)
        parts = []
        for start in range(0, len(examples), batch_size):
            values = batches.for_scoring(
                examples[start : start + batch_size], config, self._model.spec
            )
            count = len(values)
            # The last batch is filled up, or XLA would compile again for it.
            padded = values[np.arange(batch_size) % count]
            rng = seeds.generator(seed, "test", start)
            results = [
                self._score(padded, rng.standard_normal(shape, np.float32)) for _ in range(rounds)
            ]
            weights = np.concatenate([result[0] for result in results], dtype=float)[:total, :count]
            groups = weights[: total // group * group].reshape(-1, group, count)
            bound = _log_mean_exp(groups, 1) if config.is_importance_weighted else weights
            nll = -_log_mean_exp(weights[:num_samples], 0)
            parts.append((weights.mean(0), bound.mean(0), nll, results[0][1].numpy()[:count]))
            advance(count)
        elbo, bound, nll, centres = (np.concatenate(part) for part in zip(*parts, strict=True))
        return Scores(elbo, bound, nll, centres, group, num_samples)

    def class_log_probabilities(self, examples: Examples) -> np.ndarray:
        model, parts = self._model, []
        for start in range(0, len(examples), self._draws):
            features = model.features(examples.read(slice(start, start + self._draws)))
            parts.append(model.class_log_probabilities(features))
        return np.concatenate(parts)

    def classification(self, examples: Examples) -> dict[str, float]:
        """Scores the examples that have a label. A class that training lacked is an error."""
        examples = examples[examples.labels != ""]
        if not len(examples) or not self._model.spec.classes:
            return {}
        answers = categories.indices(examples.labels, self._model.spec.classes)
        if len(new := examples.labels[answers < 0]):
            notice(
                f"{len(new)} label(s), such as {str(new[0])!r}, name a class that training lacked. "
                "They count as errors. Mark an unknown label with NaN or an empty cell."
            )
        found = self.class_log_probabilities(examples)
        own = found[np.arange(len(found)), answers][answers >= 0]
        return {
            "class_error": float((found.argmax(1) != answers).mean()),
            "cross_entropy": float(-own.sum() / max(1, len(own))),
        }

    def _weigh(self, observations: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        weights = self._model.log_weights(observations, noise)
        return weights, self._model.prior.decoder_inputs(self._model.centre(observations))


def _log_mean_exp(values: np.ndarray, axis: int) -> np.ndarray:
    return np.asarray(scipy.special.logsumexp(values, axis) - math.log(values.shape[axis]))
