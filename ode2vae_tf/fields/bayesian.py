"""Weights with a mean-field Gaussian posterior and a standard normal prior.

`tfp.layers` cannot serve here. Keras 3 does not track their weights, and they redraw at every
call, while an ODE needs one draw for a whole trajectory. So a draw is a value.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import keras
import tensorflow as tf

# A number starts a variance for each weight. A variable is shared by all of them. None makes the
# weights deterministic.
LogVariance: TypeAlias = float | keras.Variable | None


class Weights(NamedTuple):
    """A layer's kernel `[sample, input, output]` and bias `[sample, 1 or batch, output]`."""

    kernel: tf.Tensor
    bias: tf.Tensor


class _Gaussian(keras.Layer):
    """`noise_shape` is that of one sample's noise, and `draw` maps standard normal noise to
    weights. Zero noise gives the means.
    """

    def posteriors(self) -> list[Any]:
        """Returns q of each array, elementwise; nothing for deterministic weights."""
        return [
            _normal(tf.convert_to_tensor(mean), tf.exp(0.5 * log_variance))
            for mean, log_variance in self._moments()
            if log_variance is not None
        ]

    def kl_divergence(self) -> tf.Tensor:
        prior = _normal(0.0, 1.0)
        parts = [tf.reduce_sum(q.kl_divergence(prior)) for q in self.posteriors()]
        return sum(parts, tf.zeros([]))

    @property
    def num_weights(self) -> int:
        return sum(math.prod(mean.shape) for mean, _ in self._moments())

    def _moments(self) -> list[tuple[keras.Variable, Any]]:
        raise NotImplementedError

    def _log_variance_of(self, mean: keras.Variable, start: LogVariance) -> Any:
        if not isinstance(start, float):
            return start
        constant = keras.initializers.Constant(start)
        return self.add_weight(mean.shape, constant, name=f"{mean.name}_log_variance")


class BayesianWeight(_Gaussian):
    """One array. A scalar or a vector is drawn as a row, which broadcasts over the batch."""

    def __init__(
        self, shape: tuple[int, ...], initializer: Any, log_variance: LogVariance, name: str
    ) -> None:
        super().__init__(name=name)
        self.mean = self.add_weight(shape, initializer, name="mean")
        self.log_variance = self._log_variance_of(self.mean, log_variance)
        self.built = True

    @property
    def noise_shape(self) -> tf.TensorShape:
        return tf.TensorShape([*[1] * (2 - len(self.mean.shape)), *self.mean.shape])

    def draw(self, noise: tf.Tensor) -> tf.Tensor:
        (scale,) = [posterior.scale for posterior in self.posteriors()] or [0.0]
        return noise * scale + self.mean

    def _moments(self) -> list[tuple[keras.Variable, Any]]:
        return [(self.mean, self.log_variance)]


class BayesianDense(_Gaussian):
    """The kernel and the bias of a dense layer."""

    def __init__(
        self,
        shape: tuple[int, int],
        initializer: keras.Initializer,
        log_variance: LogVariance,
        name: str,
    ) -> None:
        super().__init__(name=name)
        self.kernel = self.add_weight(shape, initializer, name="kernel")
        self.bias = self.add_weight(shape[1:], "zeros", name="bias")
        self.kernel_log_variance = self._log_variance_of(self.kernel, log_variance)
        self.bias_log_variance = self._log_variance_of(self.bias, log_variance)
        self.built = True

    @property
    def noise_shape(self) -> Weights:
        return Weights(tf.TensorShape(self.kernel.shape), tf.TensorShape([1, *self.bias.shape]))

    def draw(self, noise: Weights) -> Weights:
        scales = [posterior.scale for posterior in self.posteriors()] or [0.0, 0.0]
        return Weights(noise.kernel * scales[0] + self.kernel, noise.bias * scales[1] + self.bias)

    def _moments(self) -> list[tuple[keras.Variable, Any]]:
        return [(self.kernel, self.kernel_log_variance), (self.bias, self.bias_log_variance)]


def positive_definite(factor: tf.Tensor) -> tf.Tensor:
    """Returns F F' and a little more, so that every draw of F gives a positive definite matrix."""
    return tf.matmul(factor, factor, transpose_b=True) + 1e-6 * tf.eye(factor.shape[-1])


def _normal(mean: Any, scale: Any) -> Any:
    # A law without a user's field never gets here, and saves the second that TFP takes to load.
    from tensorflow_probability import distributions as tfd

    return tfd.Normal(mean, scale)
