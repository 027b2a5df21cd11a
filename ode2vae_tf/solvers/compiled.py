"""A solver compiled on its own."""

import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from ode2vae_tf.solvers.interface import Derivative, Solver


@dataclasses.dataclass(frozen=True)
class Compiled:
    """Runs a solver under XLA inside a graph that is not compiled.

    A loop's stored intermediates cannot leave XLA, so the backward pass solves again.
    """

    solver: Solver

    def __call__(
        self, derivative: Derivative, state: tf.Tensor, gaps: tf.Tensor, constants: Any
    ) -> tf.Tensor:
        def solve(gaps: tf.Tensor, state: tf.Tensor, *flat: tf.Tensor) -> tf.Tensor:
            return self.solver(derivative, state, gaps, tf.nest.pack_sequence_as(constants, flat))

        def pull_back(upstream: tf.Tensor, gaps: tf.Tensor, *inputs: tf.Tensor) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(inputs)
                states = solve(gaps, *inputs)
            return tape.gradient(states, inputs, upstream, unconnected_gradients="zero")

        compiled = tf.function(jit_compile=True, autograph=False)

        @tf.custom_gradient
        def differentiable(*inputs: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
            detached = [tf.stop_gradient(tensor) for tensor in inputs]
            return (
                compiled(solve)(gaps, *detached),
                lambda upstream: compiled(pull_back)(upstream, gaps, *detached),
            )

        return differentiable(state, *tf.nest.flatten(constants))
