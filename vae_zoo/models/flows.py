"""Normalising flows whose parameters depend on the example.

Each maps z, `[sample, batch, latent]`, and the encoder's features, `[batch, feature]`, to a new z
and log |det dz'/dz|, `[sample, batch]`.
"""

import itertools
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from vae_zoo.core.nn import networks

# Each flow starts close to the identity.
_START_GAIN = 0.1
_OPEN_GATE = 2.0


class Householder(keras.Layer):
    """Reflections z - 2 v (v.z) / |v|^2 (Tomczak and Welling 2016). They keep volume."""

    def __init__(self, size: int, num_steps: int, rng: np.random.Generator) -> None:
        super().__init__(name="householder")
        self.vectors = [networks.linear(size, f"vector_{step}", rng) for step in range(num_steps)]

    def call(self, latent: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        vector = features
        for next_vector in self.vectors:
            vector = next_vector(vector)
            # A vector of zero has no direction, and reflects nothing.
            square = _dot(vector, vector)
            factor = 2 / tf.where(square > 1e-12, square, np.inf)
            latent -= factor * vector * _dot(vector, latent)
        return latent, tf.zeros_like(latent[..., 0])


class Planar(keras.Layer):
    """Steps z + u tanh(w.z + b) (Rezende and Mohamed 2015).

    A step is invertible if w.u > -1, so u moves along w until w.u becomes elu(w.u). The usual
    softplus moves it by about 0.3 / |w| at w.u = 0, which blows up for a short w; elu does not.
    """

    def __init__(self, size: int, num_steps: int, rng: np.random.Generator) -> None:
        super().__init__(name="planar")
        self._size, self._num_steps = size, num_steps
        self.steps = networks.linear(num_steps * (2 * size + 1), "steps", rng, gain=_START_GAIN)

    def call(self, latent: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        log_det = tf.zeros_like(latent[..., :1])
        for parameters in tf.split(self.steps(features), self._num_steps, -1):
            free_u, w, b = tf.split(parameters, [self._size, self._size, 1], -1)
            free_product = _dot(w, free_u)
            # 1 + elu, without the cancellation near zero.
            stretch = tf.exp(tf.minimum(free_product, 0.0)) + tf.nn.relu(free_product)
            u = free_u + (tf.nn.elu(free_product) - free_product) * w / (_dot(w, w) + 1e-12)
            bend = tf.tanh(_dot(w, latent) + b)
            latent += u * bend
            log_det += tf.math.log(tf.square(bend) + (1 - tf.square(bend)) * stretch)
        return latent, log_det[..., 0]


class InverseAutoregressive(keras.Layer):
    """Gated steps g z + (1 - g) m, with g and m from masked networks (Kingma et al. 2016)."""

    def __init__(
        self, size: int, num_steps: int, units: Sequence[int], rng: np.random.Generator
    ) -> None:
        super().__init__(name="iaf")
        self.context = networks.linear(units[0], "context", rng)
        # Reversing the masks reverses the order, and leaves z's units where they are.
        self.steps = [
            _MaskedNetwork(np.arange(size)[:: (-1) ** step], units, rng, f"step_{step}")
            for step in range(num_steps)
        ]

    def call(self, latent: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        context = self.context(features)
        log_det = tf.zeros_like(latent[..., 0])
        for network in self.steps:
            target, logit = tf.split(network(latent, context), 2, -1)
            logit += _OPEN_GATE
            latent = target + tf.sigmoid(logit) * (latent - target)
            log_det += tf.reduce_sum(tf.math.log_sigmoid(logit), -1)
        return latent, log_det


class _MaskedNetwork(keras.Layer):
    """Gives two outputs for each unit, which see only the units of a lower `rank` (MADE)."""

    def __init__(
        self, rank: np.ndarray, units: Sequence[int], rng: np.random.Generator, name: str
    ) -> None:
        super().__init__(name=name)
        # A degree counts the inputs seen. Those of degree 0 carry the context to the first output.
        hidden = [np.arange(count) * len(rank) // count for count in units]
        degrees = [rank + 1, *hidden, np.tile(rank, 2)]
        self._masks = [
            (before[:, None] <= after).astype(np.float32)
            for before, after in itertools.pairwise(degrees)
        ]
        gains = [*[1.0] * len(units), _START_GAIN]
        self.kernels: list[keras.Variable] = []
        self.biases: list[keras.Variable] = []
        self._initializers = [networks.glorot(rng, gain) for gain in gains]

    def build(self, latent_shape: object) -> None:
        for index, (mask, start) in enumerate(zip(self._masks, self._initializers, strict=True)):
            self.kernels.append(self.add_weight(mask.shape, start, name=f"kernel_{index}"))
            self.biases.append(self.add_weight(mask.shape[1:], "zeros", name=f"bias_{index}"))

    def call(self, latent: tf.Tensor, context: tf.Tensor) -> tf.Tensor:
        layers = zip(self.kernels, self._masks, self.biases, strict=True)
        for index, (kernel, mask, bias) in enumerate(layers):
            inputs = tf.nn.silu(latent) if index else latent
            latent = tf.tensordot(inputs, kernel * mask, 1) + bias + (0.0 if index else context)
        return latent


def _dot(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(first * second, -1, keepdims=True)
