"""A field's activations, each with its slope in terms of its input and its output."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf


class Activation(NamedTuple):
    apply: Callable[[tf.Tensor], tf.Tensor]
    slope: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


ACTIVATIONS = {
    "tanh": Activation(tf.tanh, lambda x, y: 1 - y * y),
    "relu": Activation(tf.nn.relu, lambda x, y: tf.cast(x > 0, x.dtype)),
    "silu": Activation(lambda x: x * tf.sigmoid(x), lambda x, y: y + tf.sigmoid(x) * (1 - y)),
    "softplus": Activation(tf.nn.softplus, lambda x, y: tf.sigmoid(x)),
    "identity": Activation(tf.identity, lambda x, y: tf.ones_like(x)),
}
# Their second derivatives, in the same terms.
CURVATURES: dict[str, Callable[[tf.Tensor, tf.Tensor], tf.Tensor]] = {
    "tanh": lambda x, y: -2 * y * (1 - y * y),
    "relu": lambda x, y: tf.zeros_like(x),
    "silu": lambda x, y: tf.sigmoid(x) * (1 - tf.sigmoid(x)) * (2 + x - 2 * y),
    "softplus": lambda x, y: tf.sigmoid(x) * (1 - tf.sigmoid(x)),
    "identity": lambda x, y: tf.zeros_like(x),
}
