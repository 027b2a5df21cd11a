"""Dense and convolutional building blocks, all on inputs `[row, ...]`.

Each takes `valid`, bool `[row]`, to keep padding rows out of batch normalisation's statistics.
Layers are named explicitly, since checkpoints are keyed by those names.
"""

import math
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from vae_zoo.core.nn import convolutions

_NORM = {"momentum": 0.9, "epsilon": 1e-5}


def glorot(rng: np.random.Generator, gain: float = 1.0) -> keras.Initializer:
    """Glorot's uniform initialiser times `gain`, seeded without touching any global state."""
    seed = int(rng.integers(2**31))
    return keras.initializers.VarianceScaling(gain**2, "fan_avg", "uniform", seed=seed)


def linear(
    units: int, name: str, rng: np.random.Generator, *, gain: float = 1.0, bias: float = 0.0
) -> keras.layers.Dense:
    return keras.layers.Dense(
        units,
        kernel_initializer=glorot(rng, gain),
        bias_initializer=keras.initializers.Constant(bias),
        name=name,
    )


def flatten(inputs: tf.Tensor) -> tf.Tensor:
    return tf.reshape(inputs, [-1, math.prod(inputs.shape[1:])])


def crelu(inputs: tf.Tensor) -> tf.Tensor:
    """Keeps the positive and the negative part, so it doubles the width (Shang et al. 2016)."""
    return tf.nn.relu(tf.concat([inputs, -inputs], -1))


class DenseStack(keras.Layer):
    """Flattens each row and passes it through hidden layers."""

    def __init__(
        self,
        units: Sequence[int],
        activation: str,
        rng: np.random.Generator,
        name: str,
        batch_norm: bool = False,
    ) -> None:
        super().__init__(name=name)
        self.hidden = [linear(size, f"hidden_{index}", rng) for index, size in enumerate(units)]
        self.norms = [
            keras.layers.BatchNormalization(**_NORM, name=f"norm_{index}")
            for index in range(len(units))
            if batch_norm
        ]
        self.activation = {"identity": tf.identity, "crelu": crelu}.get(
            activation
        ) or keras.activations.get(activation)

    def call(
        self, inputs: tf.Tensor, valid: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        features = flatten(inputs)
        for index, layer in enumerate(self.hidden):
            features = layer(features)
            if self.norms:
                features = self.norms[index](features, training=training, mask=valid)
            features = self.activation(features)
        return features


class _ImageNorm(keras.layers.BatchNormalization):
    """Trains through TensorFlow's fused kernel, which makes far fewer passes over the images."""

    def call(
        self, inputs: tf.Tensor, training: bool = False, mask: tf.Tensor | None = None
    ) -> tf.Tensor:
        if mask is not None or not training:
            return super().call(inputs, training=training, mask=mask)
        outputs, mean, unbiased = tf.compat.v1.nn.fused_batch_norm(
            inputs, self.gamma, self.beta, epsilon=self.epsilon
        )
        count = tf.cast(tf.reduce_prod(tf.shape(inputs)[:3]), tf.float32)
        moments = (self.moving_mean, mean), (self.moving_variance, unbiased * (1 - 1 / count))
        for moving, value in moments:
            moving.assign(self.momentum * moving + (1 - self.momentum) * value)
        return outputs


class _ConvBlock(keras.Layer):
    """A convolution, batch normalisation and ReLU."""

    def __init__(self, convolution: keras.Layer, name: str) -> None:
        super().__init__(name=name)
        self.convolution = convolution
        self.norm = _ImageNorm(**_NORM, name="norm")

    def call(self, inputs: tf.Tensor, valid: tf.Tensor | None, training: bool) -> tf.Tensor:
        features = self.convolution(inputs, training=training)
        mask = None if valid is None else valid[:, None, None]
        return tf.nn.relu(self.norm(features, training=training, mask=mask))


class ConvEncoder(keras.Layer):
    """Maps images of any size to flat features by four stride-2 blocks that double in width."""

    def __init__(self, filters: int, kernel_size: int, rng: np.random.Generator, name: str) -> None:
        super().__init__(name=name)
        self.blocks = [
            _ConvBlock(
                convolutions.Halving(
                    filters * 2**index,
                    kernel_size,
                    strides=2,
                    padding="same",
                    kernel_initializer=glorot(rng),
                    name="conv",
                ),
                name=f"block_{index}",
            )
            for index in range(4)
        ]

    def call(
        self, inputs: tf.Tensor, valid: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        for block in self.blocks:
            inputs = block(inputs, valid, training=training)
        return flatten(inputs)


class ConvDecoder(keras.Layer):
    """Maps vectors to images: a linear layer, three stride-2 blocks, then a stride-1 layer."""

    _SEED_CHANNELS = 8

    def __init__(
        self,
        image_shape: Sequence[int],
        filters: int,
        kernel_size: int,
        rng: np.random.Generator,
        name: str,
    ) -> None:
        super().__init__(name=name)
        height, width, channels = image_shape
        self._size = (height, width)
        # An unpadded first kernel takes n to 2n + 1, so that sides such as 28 = 4 * 7 come out
        # exactly. Other sides are rounded up to a multiple of 8 and cropped.
        odd = all(side % 8 == 4 and side > 4 for side in self._size)
        sides = [side // 8 if odd else math.ceil(side / 8) for side in self._size]
        self._seed_shape = (*sides, self._SEED_CHANNELS)

        def doubling(size: int, unpadded: bool) -> keras.Layer:
            return convolutions.Doubling(
                size,
                3 if unpadded else kernel_size,
                strides=2,
                padding="valid" if unpadded else "same",
                kernel_initializer=glorot(rng),
                name="conv",
            )

        self.project = linear(math.prod(self._seed_shape), "project", rng)
        self.blocks = [
            _ConvBlock(doubling(filters * factor, odd and index == 0), f"block_{index}")
            for index, factor in enumerate((4, 2, 1))
        ]
        self.last = convolutions.ThinTranspose(
            channels, kernel_size, padding="same", kernel_initializer=glorot(rng), name="conv"
        )

    def call(
        self, inputs: tf.Tensor, valid: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        features = tf.reshape(self.project(inputs), [-1, *self._seed_shape])
        for block in self.blocks:
            features = block(features, valid, training=training)
        return self.last(features)[:, : self._size[0], : self._size[1]]
