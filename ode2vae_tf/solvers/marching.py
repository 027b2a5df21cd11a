"""The loop over fixed steps, and its exact gradient."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from ode2vae_tf.solvers.interface import Derivative
from ode2vae_tf.solvers.rules import Rule


class Problem(NamedTuple):
    """The first `num_steps` steps of `schedule`, which holds their sizes: `[step, batch]`."""

    rule: Rule
    derivative: Derivative
    schedule: tf.Tensor
    num_steps: tf.Tensor

    def march(self, start: tf.Tensor, constants: Any) -> tf.Tensor:
        """Returns `[1 + step, sample, batch, size]`."""

        def forward(index: tf.Tensor, state: tf.Tensor, path: tf.TensorArray) -> tuple[Any, ...]:
            state = self._step(index, state, constants)
            return index + 1, state, path.write(index + 1, state)

        size = tf.shape(self.schedule)[0] + 1
        loop = (
            0,
            start,
            tf.TensorArray(start.dtype, size, element_shape=start.shape).write(0, start),
        )
        return tf.while_loop(lambda index, *_: index < self.num_steps, forward, loop)[-1].stack()

    def march_with_adjoint(self, start: tf.Tensor, constants: Any, max_growth: float) -> tf.Tensor:
        """As `march`. Its gradient repeats each step instead of storing its intermediates, which is
        faster than TensorFlow's own loop gradient and takes far less memory.
        """

        @tf.custom_gradient
        def march(start: tf.Tensor, *flat: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
            start, flat = tf.nest.map_structure(tf.stop_gradient, (start, flat))
            given = tf.nest.pack_sequence_as(constants, flat)
            path = self.march(start, given)
            return path, lambda upstream: self._pull_back(path, given, upstream, max_growth)

        return march(start, *tf.nest.flatten(constants))

    def _step(self, index: tf.Tensor, state: tf.Tensor, constants: Any) -> tf.Tensor:
        return self.rule(
            self.derivative, state, tf.gather(self.schedule, index)[:, None], constants
        )

    def _pull_back(
        self, path: tf.Tensor, constants: Any, upstream: tf.Tensor, max_growth: float
    ) -> list[tf.Tensor]:
        upstream, flat = tf.convert_to_tensor(upstream), tf.nest.flatten(constants)
        limit = max_growth * tf.reduce_sum(tf.norm(upstream, axis=-1, keepdims=True), 0)

        def backward(index: tf.Tensor, adjoint: tf.Tensor, totals: Any) -> tuple[Any, ...]:
            inputs = tf.gather(path, index - 1), flat
            with tf.GradientTape() as tape:
                tape.watch(inputs)
                after = self._step(index - 1, inputs[0], constants)
            earlier, parts = tape.gradient(after, inputs, adjoint, unconnected_gradients="zero")
            if max_growth:
                norm = tf.norm(earlier, axis=-1, keepdims=True)
                earlier *= tf.where(norm > limit, limit / norm, 1.0)
            earlier = tf.ensure_shape(earlier + tf.gather(upstream, index - 1), adjoint.shape)
            return index - 1, earlier, tf.nest.map_structure(tf.add, totals, parts)

        last = tf.gather(upstream, self.num_steps)
        loop = self.num_steps, last, tf.nest.map_structure(tf.zeros_like, flat)
        _, adjoint, totals = tf.while_loop(lambda index, *_: index > 0, backward, loop)
        return [adjoint, *totals]
