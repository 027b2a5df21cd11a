"""One Student-t that takes a tenth of a table's density, for rows unlike any that the VAE saw."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from vae_zoo.data import moments
from vae_zoo.data.spec import DataSpec
from vae_zoo.models.coders import matrix_power, square_weight
from vae_zoo.models.rows import Row, level_exists

SHARE = 0.1


class Fallback(keras.Layer):
    """It is fitted once, by EM. Its categories follow their frequencies."""

    freedom = moments.HEAVY_TAILS

    def __init__(self, spec: DataSpec) -> None:
        super().__init__(name="fallback")
        self.spec, exists = spec, level_exists(spec)

        def kept(name: str, *shape: int) -> Any:
            return self.add_weight(shape, "zeros", trainable=False, name=name)

        self.mean, self.log_det = kept("mean", len(spec.real)), kept("log_det")
        self.log_levels = kept("log_levels", *exists.shape)
        self.whitening = square_weight(self, "whitening", len(spec.real))
        self.built = True

    def adapt(self, scaled: np.ndarray) -> None:
        found, exists = (
            moments.shrunk(scaled[:, self.spec.real], self.freedom),
            level_exists(self.spec),
        )
        self.mean.assign(found.mean)
        self.whitening.assign(matrix_power(found.scatter, -0.5))
        self.log_det.assign(np.linalg.slogdet(self.whitening.numpy().astype(float))[1])
        counts = (scaled[:, self.spec.categorical, None] == np.arange(exists.shape[1])).sum(0)
        counts = np.where(exists, counts + 0.5, 1e-20)
        self.log_levels.assign(np.log(counts / counts.sum(1, keepdims=True)))

    def row(self) -> Row:
        mean = self.mean.value[None, None]
        return Row(self, False, mean, tf.ones_like(mean), self.log_levels.value[None, None])


def mixed(log_weights: tf.Tensor, log_fallback: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the two terms of each importance weight of the mixture."""
    return log_weights + math.log(1 - SHARE), log_fallback + math.log(SHARE) + tf.zeros_like(
        log_weights
    )
