"""What every solver is called with."""

from collections.abc import Callable
from typing import Any, Protocol

import tensorflow as tf

Derivative = Callable[[tf.Tensor, Any], tf.Tensor]


class Solver(Protocol):
    def __call__(
        self, derivative: Derivative, state: tf.Tensor, gaps: tf.Tensor, constants: Any
    ) -> tf.Tensor:
        """Solves d state / dt = derivative(state, constants).

        Args:
            state: The initial state, `[sample, batch, size]`.
            gaps: The time from each output to the next, starting at the initial state, for each
                sequence: `[batch, time]`. Zero and negative gaps are allowed.
            constants: Nested tensors. Only these and `state` are sure to get gradients.

        Returns:
            The state after each gap, `[sample, batch, time, size]`.
        """
