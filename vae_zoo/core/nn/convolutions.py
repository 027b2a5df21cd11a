"""Keras convolutions that train faster on a CPU. Their weights and results are those of Keras."""

import itertools
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from vae_zoo.core import devices

_WithGradient = tuple[tf.Tensor, Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]]


class Halving(keras.layers.Conv2D):
    """Stride 2, with "same" padding."""

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        even = all(side % 2 == 0 for side in inputs.shape[1:3])
        if even and _goes_by_phase(self, training):
            return tf.nn.bias_add(_halve(inputs, tf.identity(self.kernel)), self.bias)
        return super().call(inputs)


class Doubling(keras.layers.Conv2DTranspose):
    """Stride 2."""

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if self.padding == "same" and _goes_by_phase(self, training):
            return tf.nn.bias_add(_double(inputs, tf.identity(self.kernel)), self.bias)
        return super().call(inputs)


class ThinTranspose(keras.layers.Conv2DTranspose):
    """Stride 1 onto a few channels, as one product and a sum of shifted planes.

    The usual kernel first copies each input once for every tap, which dwarfs the arithmetic here.
    """

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        side, (_, height, width, depth) = self.kernel_size[0], inputs.shape
        taps = tf.reshape(self.kernel, [-1, depth])
        planes = tf.matmul(taps, tf.reshape(inputs, [-1, depth]), transpose_b=True)
        planes = tf.unstack(tf.reshape(planes, [side * side, self.filters, -1, height, width]))
        total = tf.add_n(
            [
                tf.pad(plane, [[0, 0], [0, 0], [down, side - 1 - down], [right, side - 1 - right]])
                for plane, (down, right) in zip(planes, np.ndindex(side, side), strict=True)
            ]
        )
        edge = (side - 1) // 2
        centre = total[..., edge : edge + height, edge : edge + width]
        return tf.transpose(centre, [1, 2, 3, 0]) + self.bias


def _goes_by_phase(layer: keras.Layer, training: bool) -> bool:
    # A custom gradient has no place in a SavedModel, and a kernel of one tap leaves phases empty.
    return training and layer.kernel_size[0] > 1 and not devices.has_gpu()


@tf.custom_gradient
def _halve(fine: tf.Tensor, kernel: tf.Tensor) -> _WithGradient:
    def gradient(coarse: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return _transposed_by_phase(coarse, kernel), _kernel_gradient(fine, coarse, kernel)

    return tf.nn.conv2d(fine, kernel, 2, "SAME"), gradient


@tf.custom_gradient
def _double(coarse: tf.Tensor, kernel: tf.Tensor) -> _WithGradient:
    def gradient(fine: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.nn.conv2d(fine, kernel, 2, "SAME"), _kernel_gradient(fine, coarse, kernel)

    return _transposed_by_phase(coarse, kernel), gradient


def _transposed_by_phase(coarse: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """The adjoint of `_halve`, as a plain convolution for each pixel of a 2 x 2 block.

    TensorFlow's own kernel takes a small product for each image, and is up to six times slower.
    """
    side = kernel.shape[0]
    taps, pads = [], []
    for phase in range(2):
        after, first = divmod(phase + (side - 2) // 2, 2)
        taps.append(np.arange(first, side, 2)[::-1])
        pads.append([len(taps[-1]) - 1 - after, after])
    phases = []
    for row, column in itertools.product(range(2), repeat=2):
        part = tf.gather(tf.gather(kernel, taps[row]), taps[column], axis=1)
        padding = [[0, 0], pads[row], pads[column], [0, 0]]
        phases.append(tf.nn.conv2d(coarse, tf.linalg.matrix_transpose(part), 1, padding))
    return tf.nn.depth_to_space(tf.concat(phases, -1), 2)


def _kernel_gradient(fine: tf.Tensor, coarse: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    return tf.compat.v1.nn.conv2d_backprop_filter(fine, kernel.shape, coarse, [1, 2, 2, 1], "SAME")
