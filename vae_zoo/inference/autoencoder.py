"""A trained model as library users meet it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from vae_zoo.config import Config
from vae_zoo.core.errors import InputError
from vae_zoo.core.io import files, saved_model
from vae_zoo.core.options import require_count
from vae_zoo.data import spec
from vae_zoo.data.columns import names_of
from vae_zoo.data.examples import Examples, by_name
from vae_zoo.inference.signatures import signatures
from vae_zoo.models.vae import VAE
from vae_zoo.scoring.metrics import NUM_SAMPLES, Evaluator, Scores

_ROWS_AT_ONCE = 256


class Autoencoder:
    """Encodes, decodes, scores and exports with `network`, the Keras layer that holds the weights.

    Examples are `[batch, *event]`, in the training data's units. If that was a DataFrame, another's
    columns are matched to it by name.
    """

    def __init__(self, network: VAE) -> None:
        self.network = network
        self.evaluator = Evaluator(network)
        self._signatures = signatures(network)

    @property
    def config(self) -> Config:
        return self.network.config

    def encode(self, observations: ArrayLike) -> np.ndarray:
        """Returns the posterior's centre, its draw of z at zero noise."""
        return self._in_batches("serving_default", "latent", self._checked(observations))

    def reconstruct(self, observations: ArrayLike) -> np.ndarray:
        return self._in_batches("serving_default", "reconstruction", self._checked(observations))

    def decode(self, latent: ArrayLike) -> np.ndarray:
        """Returns the mean of p(x | z). SDGM takes a at its mean given z."""
        latent = Examples(latent).read()
        if latent.shape[1:] != (self.config.latent_dim,):
            raise InputError(
                f"'latent' must have the shape [batch, {self.config.latent_dim}], "
                f"but it is {list(latent.shape)}."
            )
        return self._in_batches("decode", "mean", latent)

    def sample(self, num_samples: int = 64, seed: int = 0) -> np.ndarray:
        """Returns the mean of p(x | latents) for draws from the prior."""
        return np.asarray(self._signatures["sample"](*_sampling(num_samples, seed))["mean"])

    def interpolate(self, start: ArrayLike, end: ArrayLike, num_steps: int = 10) -> np.ndarray:
        """Decodes the straight line between each pair's latents: `[pair, step, *event]`."""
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

    def log_weights(
        self, observations: ArrayLike, num_samples: int = 1, seed: int = 0
    ) -> np.ndarray:
        """Returns log p(x, latents) - log q(latents | x), `[sample, batch]`, without binarising."""
        inputs = self._checked(observations), *_sampling(num_samples, seed)
        return np.asarray(self._signatures["log_weights"](*inputs)["log_weights"])

    def score(
        self,
        data: ArrayLike | Examples,
        num_samples: int = NUM_SAMPLES,
        seed: int = 0,
        advance: Callable[[int], None] = lambda count: None,
    ) -> Scores:
        """Returns each example's ELBO, bound and NLL, binarised as the training data was."""
        _sampling(num_samples, seed)
        examples = self._as_examples(data)
        self.require_fit(examples, "data")
        return self.evaluator(examples, num_samples, seed, advance)

    def evaluate(
        self, data: ArrayLike | Examples, num_samples: int = NUM_SAMPLES, seed: int = 0
    ) -> dict[str, Any]:
        """Returns the figures of metrics.json."""
        return self.score(data, num_samples, seed).summary()

    def export(self, path: files.PathLike) -> None:
        """Writes a SavedModel that needs only TensorFlow."""
        saved_model.write(Path(path), self.network, self._signatures)

    def require_fit(self, data: Examples, name: str) -> None:
        spec.require_fit(data.representative(), self.network.spec, name)

    def _as_examples(self, data: ArrayLike | Examples) -> Examples:
        trained = self.network.spec
        # Named columns are flat, whatever --event_shape made of them in training.
        is_named = trained.columns and names_of(data)
        return by_name(data, trained.columns, trained.event_shape if is_named else ())

    def _checked(self, observations: ArrayLike) -> np.ndarray:
        values = self._as_examples(observations).read()
        spec.require_fit(values, self.network.spec, "observations")
        return values

    def _in_batches(self, signature: str, output: str, inputs: np.ndarray) -> np.ndarray:
        parts = np.split(inputs, range(_ROWS_AT_ONCE, len(inputs), _ROWS_AT_ONCE))
        return np.concatenate([self._signatures[signature](part)[output] for part in parts])


def _sampling(num_samples: int, seed: int) -> tuple[np.int32, np.ndarray]:
    require_count("num_samples", num_samples, minimum=1)
    require_count("seed", seed, minimum=0)
    return np.int32(num_samples), np.array([seed, 0], np.int32)
