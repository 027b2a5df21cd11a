"""The training data's principal axes, along which dense networks and a linear path work.

That makes PCA a special case of the model, so the networks need only learn what PCA lacks.
"""

import keras
import numpy as np
import scipy
import tensorflow as tf

_NUM_ITERATIONS, _SPARE_AXES = 4, 32
_LEAST_SPREAD = 1e-2


class Axes(keras.Layer):
    """Axes for which the data has too few values or examples stay zero."""

    def __init__(self, size: int, count: int, name: str) -> None:
        super().__init__(name=name)
        self.mean = self.add_weight((size,), "zeros", trainable=False, name="mean")
        self.axes = self.add_weight((size, count), "zeros", trainable=False, name="axes")
        self.spreads = self.add_weight((count,), "ones", trainable=False, name="spreads")
        self.built = True

    def components(self, values: tf.Tensor) -> tf.Tensor:
        return tf.matmul(values - self.mean, self.axes) / self.spreads

    def graded(self, components: tf.Tensor) -> tf.Tensor:
        """At one size, the many minor components would drown the few that matter."""
        return components * tf.sqrt(self.spreads / tf.reduce_mean(self.spreads))

    def values(self, components: tf.Tensor) -> tf.Tensor:
        return self.mean + tf.matmul(components * self.spreads, self.axes, transpose_b=True)

    def adapt(self, values: np.ndarray) -> None:
        """Subspace iteration, since a covariance of pixels is too large to decompose."""
        centred, count = values - values.mean(0), self.axes.shape[1]
        basis = centred[: count + _SPARE_AXES].T
        for _ in range(_NUM_ITERATIONS):
            basis = scipy.linalg.qr(centred.T @ (centred @ basis), mode="economic")[0]
        _, lengths, turn = np.linalg.svd(centred @ basis, full_matrices=False)
        lacking = count - len(lengths[:count])
        self.mean.assign(values.mean(0))
        self.axes.assign(np.pad(basis @ turn[:count].T, [(0, 0), (0, lacking)]))
        spreads = np.pad(lengths[:count], (0, lacking)) / np.sqrt(len(values))
        self.spreads.assign(spreads.clip(_LEAST_SPREAD))
