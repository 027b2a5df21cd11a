"""The network that stands in a law for what no formula fits, in NumPy or in TensorFlow."""

from collections.abc import Sequence
from typing import Any

NAME = "network"
# Of its process noise: what moves the paths behind a mean. That noise stands for its errors at a
# few hard turns, so in full it would blur the mean long before the forecast fails.
NOISE_IN_MEAN = 0.3


def evaluated(layers: Sequence[Any], inputs: Any, math: Any) -> Any:
    """Maps `[sample, row, input]` to `[sample, row, output]`.

    It knows inputs between -1 and 1. Beyond, it is linear, which pulls a stray state back.

    Args:
        layers: Each is `[sample, input, output]`. The last two map the inputs straight to the
            outputs: their part within those bounds, and the rest. The others end in a bias.
        math: `numpy` or `tf.math`.
    """
    *hidden, last, within, beyond = layers
    values = bounded = math.minimum(math.maximum(inputs, -1.0), 1.0)
    for layer in hidden:
        values = values @ layer[..., :-1, :] + layer[..., -1:, :]
        values *= 1 + math.tanh(values)
    direct = bounded @ within + (inputs - bounded) @ beyond
    return values @ last[..., :-1, :] + last[..., -1:, :] + direct
