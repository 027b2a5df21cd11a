"""The acceleration field f_W(position, velocity): a dense network with Gaussian weights.

`tfp.layers` cannot serve here. Keras 3 does not track their weights, and they redraw at every
call, while an ODE needs one draw for a whole trajectory. So a draw is a value, `FieldDraw`.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from vae_zoo.core import networks


class Weights(NamedTuple):
    """A layer's kernel `[sample, input, output]` and bias `[sample, 1 or batch, output]`."""

    kernel: tf.Tensor
    bias: tf.Tensor


class FieldDraw(NamedTuple):
    """Drawn weights, and what the trace needs of them that does not depend on the state."""

    layers: tuple[Weights, ...]
    trace_factors: tuple[tf.Tensor, ...] = ()


class _Activation(NamedTuple):
    apply: Callable[[tf.Tensor], tf.Tensor]
    slope: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


_ACTIVATIONS = {
    "tanh": _Activation(tf.tanh, lambda x, y: 1 - y * y),
    "relu": _Activation(tf.nn.relu, lambda x, y: tf.cast(x > 0, x.dtype)),
    "silu": _Activation(lambda x: x * tf.sigmoid(x), lambda x, y: y + tf.sigmoid(x) * (1 - y)),
    "softplus": _Activation(tf.nn.softplus, lambda x, y: tf.sigmoid(x)),
    "identity": _Activation(tf.identity, lambda x, y: tf.ones_like(x)),
}


class BayesianDense(keras.Layer):
    """The weights of a dense layer: a mean-field Gaussian posterior and a standard normal prior.

    Args:
        log_variance: A number starts a variance for each weight. A variable is shared by all of
            them. None makes the layer deterministic.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        initializer: keras.Initializer,
        log_variance: float | keras.Variable | None,
        name: str,
    ) -> None:
        super().__init__(name=name)
        self.kernel_log_variance = self.bias_log_variance = log_variance
        self.kernel = self.add_weight(shape, initializer, name="kernel")
        self.bias = self.add_weight(shape[1:], "zeros", name="bias")
        if isinstance(log_variance, float):
            start = keras.initializers.Constant(log_variance)
            self.kernel_log_variance = self.add_weight(shape, start, name="kernel_log_variance")
            self.bias_log_variance = self.add_weight(shape[1:], start, name="bias_log_variance")
        self.built = True

    def posteriors(self) -> list[tfd.Distribution]:
        """Returns q(kernel) and q(bias), elementwise; nothing for a deterministic layer."""
        pairs = [(self.kernel, self.kernel_log_variance), (self.bias, self.bias_log_variance)]
        return [
            tfd.Normal(tf.convert_to_tensor(mean), tf.exp(0.5 * log_variance))
            for mean, log_variance in pairs
            if log_variance is not None
        ]

    def draw(self, noise: Weights) -> Weights:
        """Maps standard normal `noise` to weights. Zero noise gives the means."""
        scales = [posterior.scale for posterior in self.posteriors()] or [0.0, 0.0]
        return Weights(noise.kernel * scales[0] + self.kernel, noise.bias * scales[1] + self.bias)

    def kl_divergence(self) -> tf.Tensor:
        prior = tfd.Normal(0.0, 1.0)
        parts = [tf.reduce_sum(tfd.kl_divergence(q, prior)) for q in self.posteriors()]
        return sum(parts, tf.zeros([]))


class AccelerationField(keras.Layer):
    """Its input is ordered [velocity, position, content], where the content may be empty."""

    def __init__(
        self,
        *,
        latent_dim: int,
        content_dim: int,
        units: Sequence[int],
        activation: str,
        kind: str,
        initial_variance: float,
        output_gain: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(name="field")
        self.latent_dim = latent_dim
        self.content_dim = content_dim
        self._activation = _ACTIVATIONS[activation]
        shapes = list(itertools.pairwise([2 * latent_dim + content_dim, *units, latent_dim]))
        gains = [*[1.0] * len(units), output_gain]
        self.num_weights = sum((inputs + 1) * outputs for inputs, outputs in shapes)
        log_variance = None if kind == "deterministic" else math.log(initial_variance)
        if kind == "tied":
            start = keras.initializers.Constant(log_variance)
            log_variance = self.add_weight((1,), start, name="log_variance")
        with keras.name_scope(self.name):
            self.dense = [
                BayesianDense(shape, networks.glorot(rng, gain), log_variance, f"layer_{index}")
                for index, (shape, gain) in enumerate(zip(shapes, gains, strict=True))
            ]
        self.built = True

    def kl_divergence(self) -> tf.Tensor:
        return tf.add_n([layer.kl_divergence() for layer in self.dense])

    def draw(self, noise: Sequence[Weights], content: tf.Tensor, with_trace: bool) -> FieldDraw:
        """Fixes the weights for whole trajectories. `content` is `[sample, batch, content]`."""
        layers = [layer.draw(part) for layer, part in zip(self.dense, noise, strict=True)]
        if self.content_dim:
            # The content never changes, so it is a bias for each sequence.
            kernel, bias = layers[0]
            size = 2 * self.latent_dim
            layers[0] = Weights(kernel[:, :size], bias + content @ kernel[:, size:])
        if not with_trace or len(layers) != 3:
            return FieldDraw(tuple(layers))
        first, second, third = (layer.kernel for layer in layers)
        around = third @ first[:, : self.latent_dim]
        return FieldDraw(tuple(layers), (second * tf.linalg.matrix_transpose(around),))

    def acceleration(self, draw: FieldDraw, state: tf.Tensor) -> tf.Tensor:
        """Maps [velocity, position], `[sample, batch, 2 latent]`, to `[sample, batch, latent]`."""
        return self._forward(draw, state)[0]

    def acceleration_and_trace(
        self, draw: FieldDraw, state: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Also returns the exact Tr(df/dvelocity), `[sample, batch]`.

        With slopes d1, d2 and kernels W1, W2, W3, the Jacobian is W1v diag(d1) W2 diag(d2) W3,
        where W1v is the velocity's rows. Its trace is sum((d1 @ M) * d2), with
        M = W2 * transpose(W3 @ W1v) fixed for a draw. Other depths carry all tangents at once.
        """
        acceleration, hidden = self._forward(draw, state)
        slopes = [self._activation.slope(*pair) for pair in hidden]
        if draw.trace_factors:
            return acceleration, tf.reduce_sum((slopes[0] @ draw.trace_factors[0]) * slopes[1], -1)
        tangents = draw.layers[0].kernel[:, None, : self.latent_dim]
        for slope, layer in zip(slopes, draw.layers[1:], strict=True):
            tangents = tf.einsum("sbqi,sio->sbqo", tangents * slope[:, :, None], layer.kernel)
        trace = tf.reduce_sum(tangents * tf.eye(self.latent_dim), [-2, -1])
        return acceleration, trace + tf.zeros_like(state[..., 0])

    def _forward(
        self, draw: FieldDraw, state: tf.Tensor
    ) -> tuple[tf.Tensor, list[tuple[tf.Tensor, tf.Tensor]]]:
        """Returns the output, and each hidden layer before and after its activation."""
        hidden = []
        for kernel, bias in draw.layers[:-1]:
            before = state @ kernel + bias
            state = self._activation.apply(before)
            hidden.append((before, state))
        return state @ draw.layers[-1].kernel + draw.layers[-1].bias, hidden
