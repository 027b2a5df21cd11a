"""A trained model as library users meet it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import ArrayLike

from vae_zoo.config import Config
from vae_zoo.core import waiting
from vae_zoo.core.errors import InputError
from vae_zoo.core.io import files, saved_model
from vae_zoo.core.options import require_count
from vae_zoo.data import categories, filling, given, spec
from vae_zoo.data.examples import Examples
from vae_zoo.inference.signatures import signatures
from vae_zoo.models.vae import VAE
from vae_zoo.scoring.metrics import NUM_SAMPLES, Evaluator, Scores

_ROWS_AT_ONCE = 256
_DRAWS_AT_ONCE = 1024


class Autoencoder:
    """Encodes, decodes, scores and exports with `network`, the Keras layer that holds the weights.

    Examples are `[batch, *event]`, in the training data's units. If that was a DataFrame, another's
    columns are matched to it by name.

    Attributes:
        history: A Keras `History`, of the terms and the figures at each validation.

    Examples:
        >>> model.classes.tolist()
        ['high', 'low']
    """

    def __init__(self, network: VAE) -> None:
        self.network = network
        self.history = keras.callbacks.History()
        self.evaluator = Evaluator(network)
        self._signatures = signatures(network)

    @property
    def config(self) -> Config:
        return self.network.config

    @property
    def classes(self) -> np.ndarray:
        """The labels that the run knows, if it has any."""
        return categories.as_values(self.network.spec.classes)

    def encode(self, observations: ArrayLike | Examples) -> np.ndarray:
        """Returns the posterior's centre, its draw of z at zero noise.

        Examples:
            >>> model.encode(data[:5]).shape
            (5, 2)
        """
        return self._in_batches("serving_default", "latent", self._checked(observations))

    def reconstruct(self, observations: ArrayLike) -> np.ndarray:
        """Decodes the centre of each posterior.

        Examples:
            >>> model.reconstruct(data[:5]).shape
            (5, 3)
        """
        return self._in_batches("serving_default", "reconstruction", self._checked(observations))

    def decode(self, latent: ArrayLike, label: Any = None) -> np.ndarray:
        """Returns the mean of p(x | z), with any other latent at its mean given z.

        Args:
            label: For a run with labels: one class, or one for each row.

        Examples:
            >>> model.decode([[0, 1]], label="low").shape
            (1, 3)
        """
        latent = Examples(latent).read()
        if latent.shape[1:] != (self.config.latent_dim,):
            raise InputError(
                f"'latent' must have the shape [batch, {self.config.latent_dim}], "
                f"but it is {list(latent.shape)}."
            )
        labels = (
            [self._indices(label, len(latent))] if self.classes.size or label is not None else []
        )
        return self._in_batches("decode", "mean", latent, *labels)

    def sample(self, num_samples: int = 64, seed: int = 0, label: Any = None) -> np.ndarray:
        """Returns the mean of p(x | latents) for draws from the prior, or from one class's.

        Examples:
            >>> model.sample(4, label="high").shape
            (4, 3)
        """
        count, key = _sampling(num_samples, seed)
        if label is None:
            return np.asarray(self._signatures["sample"](count, key)["mean"])
        labels = self._indices(label, num_samples)
        return np.asarray(self._signatures["sample_class"](labels, key)["mean"])

    def classify(self, observations: ArrayLike) -> np.ndarray:
        """Returns the likeliest of `classes` for each example.

        Examples:
            >>> model.classify(data[:5]).shape
            (5,)
        """
        return np.asarray(self.classes[self.class_probabilities(observations).argmax(1)])

    def class_probabilities(self, observations: ArrayLike) -> np.ndarray:
        """Returns `[example, class]`.

        Examples:
            >>> model.class_probabilities(data[:5]).shape
            (5, 2)
        """
        self._require_classes()
        return self._in_batches("classify", "probabilities", self._checked(observations))

    @waiting.shown("Imputing")
    def impute(self, data: Any, num_samples: int = 50, seed: int = 0) -> Any:
        """Fills each missing cell with its mean given the row's others, or its likeliest category.

        Returns a DataFrame for a DataFrame, and otherwise an array. Other cells stay as they are.

        Examples:
            >>> model.impute(np.array([[1, np.nan, 2]]))[0, ::2]
            array([1., 2.])
        """
        if not self.network.spec.is_table:
            raise InputError("Only a model of a table fills gaps. Train with --likelihood=student.")
        examples, sampling = self._as_examples(data), _sampling(num_samples, seed)
        values = self._checked(examples)
        gaps = np.flatnonzero(np.isnan(values).reshape(len(values), -1).any(1))
        step = max(1, _DRAWS_AT_ONCE // num_samples)
        for rows in (gaps[start : start + step] for start in range(0, len(gaps), step)):
            values[rows] = self._signatures["impute"](values[rows], *sampling)["filled"]
        if isinstance(data, pd.DataFrame) and self.network.spec.columns:
            return filling.filled_frame(data, self.config, examples, values)
        return values if isinstance(data, Examples) else np.where(np.isnan(data), values, data)

    def interpolate(self, start: ArrayLike, end: ArrayLike, num_steps: int = 10) -> np.ndarray:
        """Decodes the straight line between each pair's latents: `[pair, step, *event]`.

        Examples:
            >>> model.interpolate(data[:2], data[2:4]).shape
            (2, 10, 3)
        """
        require_count("num_steps", num_steps, minimum=2)
        first, last = (self.network.centre(self._checked(side)) for side in (start, end))
        if len(first.latent) != len(last.latent):
            raise InputError(
                f"'start' has {len(first.latent)} examples, and 'end' {len(last.latent)}."
            )
        steps = [
            tf.nest.map_structure(lambda a, b, share=share: a + share * (b - a), first, last)
            for share in np.linspace(0, 1, num_steps).tolist()
        ]
        return np.stack([self.network.decode_mean(latents) for latents in steps], 1)

    @waiting.shown("Scoring")
    def log_weights(
        self, observations: ArrayLike, num_samples: int = 1, seed: int = 0
    ) -> np.ndarray:
        """Returns log p(x, latents) - log q(latents | x), `[sample, batch]`, without binarising.

        Examples:
            >>> model.log_weights(data[:5], num_samples=7).shape
            (7, 5)
        """
        inputs = self._checked(observations), *_sampling(num_samples, seed)
        return np.asarray(self._signatures["log_weights"](*inputs)["log_weights"])

    @waiting.shown("Scoring")
    def score(
        self,
        data: ArrayLike | Examples,
        num_samples: int = NUM_SAMPLES,
        seed: int = 0,
        advance: Callable[[int], None] = lambda count: None,
    ) -> Scores:
        """Returns each example's ELBO, bound and NLL, binarised as the training data was.

        Examples:
            >>> model.score(data[:5], num_samples=100).nll.shape
            (5,)
        """
        _sampling(num_samples, seed)
        examples = self._as_examples(data)
        self.require_fit(examples, "data")
        return self.evaluator(examples, num_samples, seed, advance)

    @waiting.shown("Scoring")
    def evaluate(
        self, data: ArrayLike | Examples, num_samples: int = NUM_SAMPLES, seed: int = 0
    ) -> dict[str, Any]:
        """Returns the figures of metrics.json.

        Examples:
            >>> model.evaluate(data[:5], num_samples=100)["num_examples"]
            5
        """
        examples = self._as_examples(data)
        figures = self.score(examples, num_samples, seed).summary()
        return figures | self.evaluator.classification(examples)

    def export(self, path: files.PathLike) -> None:
        """Writes a SavedModel that needs only TensorFlow.

        Examples:
            >>> model.export("served")
        """
        saved_model.write(Path(path), self.network, self._signatures)

    def require_fit(self, data: Examples, name: str) -> None:
        spec.require_fit(data.representative(), self.network.spec, name)

    def _as_examples(self, data: ArrayLike | Examples) -> Examples:
        return given.as_examples(data, self.config, self.network.spec)

    def _require_classes(self) -> None:
        if not self.network.spec.classes:
            raise InputError("This run has no labels. Train with --label_column, or labels=.")

    def _indices(self, label: Any, count: int) -> np.ndarray:
        self._require_classes()
        words = categories.as_labels(np.atleast_1d(label), self.network.spec.classes)
        places = categories.indices(words, self.network.spec.classes)
        if (places < 0).any() or len(places) not in (1, count):
            raise InputError(
                f"'label' must be one of {self.classes.tolist()}, or one for each row."
            )
        return np.resize(places, count)

    def _checked(self, observations: ArrayLike | Examples) -> np.ndarray:
        values = self._as_examples(observations).read()
        spec.require_fit(values, self.network.spec, "observations")
        return values

    def _in_batches(self, signature: str, output: str, *inputs: np.ndarray) -> np.ndarray:
        edges = range(_ROWS_AT_ONCE, len(inputs[0]), _ROWS_AT_ONCE)
        parts = zip(*(np.split(part, edges) for part in inputs), strict=True)
        return np.concatenate([self._signatures[signature](*part)[output] for part in parts])


def _sampling(num_samples: int, seed: int) -> tuple[np.int32, np.ndarray]:
    require_count("num_samples", num_samples, minimum=1)
    require_count("seed", seed, minimum=0)
    return np.int32(num_samples), np.array([seed, 0], np.int32)
