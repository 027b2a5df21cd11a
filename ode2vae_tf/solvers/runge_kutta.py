"""Fixed steps, of classical RK4 unless another rule is given."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.solvers import rules
from ode2vae_tf.solvers.interface import Derivative, Solver

# Keeps a gap of 5.0000001 steps, from rounding, at five steps.
_STEP_SLACK = 1e-3
# Of a step. What is left to go is only the rounding of the times.
_ON_GRID = 1e-5
MAX_STEPS = 100_000


@dataclasses.dataclass(frozen=True)
class RungeKutta4:
    """Classical RK4. Each sequence cuts each of its gaps into equal steps of at most `max_step`.

    Attributes:
        capacity: The most steps that a sequence takes. XLA needs it to size its buffers;
            elsewhere it may be None.
        rule: Another kind of step, in place of RK4's.
        max_growth: If not 0, a sequence's gradient is held to this many times the sum of the norms
            that its outputs put in, so that one chaotic path cannot rule the batch.
    """

    max_step: float
    capacity: int | None = None
    rule: rules.Rule = rules.rk4
    max_growth: float = 0.0

    def count_steps(self, gaps: tf.Tensor) -> tf.Tensor:
        counts = tf.maximum(1.0, tf.math.ceil(tf.abs(gaps) / self.max_step - _STEP_SLACK))
        counts = tf.where(counts <= MAX_STEPS, counts, MAX_STEPS + 1)
        return tf.cast(tf.where(gaps == 0, 0.0, counts), tf.int32)

    def __call__(
        self, derivative: Derivative, state: tf.Tensor, gaps: tf.Tensor, constants: Any
    ) -> tf.Tensor:
        counts = self.count_steps(gaps)
        ends = tf.cumsum(counts, axis=1)
        needed = tf.minimum(tf.reduce_max(ends), self.capacity or MAX_STEPS)
        capacity = self.capacity or tf.maximum(needed, 1)
        # One flat schedule `[step, batch]`. A sequence that has finished takes steps of zero.
        steps = tf.broadcast_to(tf.range(capacity), [tf.shape(gaps)[0], capacity])
        sizes = tf.pad(gaps / tf.cast(tf.maximum(counts, 1), gaps.dtype), [[0, 0], [0, 1]])
        schedule = tf.transpose(
            tf.gather(sizes, tf.searchsorted(ends, steps, "right"), batch_dims=1)
        )

        path = _march(self.rule, derivative, state, constants, schedule, needed, self.max_growth)
        by_sequence = tf.transpose(path, [2, 0, 1, 3])
        states = tf.gather(by_sequence, tf.minimum(ends, needed), batch_dims=1)
        states = tf.where((ends <= needed)[..., None, None], states, np.nan)
        return tf.transpose(states, [2, 0, 1, 3])


@dataclasses.dataclass(frozen=True)
class GridRungeKutta4:
    """RK4 along multiples of `step`, then one shorter step to each output.

    Unlike with `RungeKutta4`, an output does not depend on which others are asked for, or in which
    order. The two agree where gaps are multiples of the step. XLA cannot compile this one.
    """

    step: float
    rule: rules.Rule = rules.rk4
    max_steps: int = MAX_STEPS

    def __call__(
        self, derivative: Derivative, state: tf.Tensor, gaps: tf.Tensor, constants: Any
    ) -> tf.Tensor:
        places = tf.cumsum(tf.cast(gaps, tf.float64), axis=1) / self.step
        whole = tf.sign(places) * tf.floor(tf.abs(places) + _STEP_SLACK)
        reachable = tf.abs(whole) <= self.max_steps
        anchors = tf.cast(tf.where(reachable, whole, 0), tf.int32)
        remainders = tf.where(reachable, tf.cast((places - whole) * self.step, state.dtype), np.nan)

        def towards(direction: int) -> tf.Tensor:
            count = tf.maximum(0, tf.reduce_max(direction * anchors))
            schedule = tf.fill([count, 1], direction * self.step)
            return _march(self.rule, derivative, state, constants, schedule, count)

        earlier = towards(-1)[:0:-1]
        grid = tf.transpose(tf.concat([earlier, towards(1)], 0), [2, 0, 1, 3])
        starts = tf.gather(grid, anchors + tf.shape(earlier)[0], batch_dims=1)

        def finish(inputs: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
            start, remainder = inputs
            return self.rule(derivative, start, remainder[:, None], constants)

        def finish_all() -> tf.Tensor:
            by_time = tf.transpose(starts, [1, 2, 0, 3]), tf.transpose(remainders)
            finished = tf.map_fn(finish, by_time, fn_output_signature=state.dtype)
            return tf.transpose(finished, [1, 2, 0, 3])

        on_grid = tf.reduce_all(tf.abs(remainders) < _ON_GRID * self.step)
        return tf.cond(on_grid, lambda: tf.transpose(starts, [2, 0, 1, 3]), finish_all)


def even_steps(step: float, count: tf.Tensor) -> Solver:
    """Returns a solver that ignores its gaps, and gives the state after each of `count` steps."""

    def solve(derivative: Derivative, state: tf.Tensor, gaps: Any, constants: Any) -> tf.Tensor:
        path = _march(rules.rk4, derivative, state, constants, tf.fill([count, 1], step), count)
        return tf.transpose(path[1:], [1, 2, 0, 3])

    return solve


def _march(
    rule: rules.Rule,
    derivative: Derivative,
    state: tf.Tensor,
    constants: Any,
    schedule: tf.Tensor,
    count: tf.Tensor,
    max_growth: float = 0.0,
) -> tf.Tensor:
    """Takes the first `count` steps of `schedule`, and returns `[1 + step, sample, batch, size]`.

    The gradient is that of the discrete steps. It repeats each step instead of storing its
    intermediates, which is faster than TensorFlow's own loop gradient and takes far less memory.
    """

    def step(index: tf.Tensor, state: tf.Tensor, flat: Any) -> tf.Tensor:
        size = tf.gather(schedule, index)[:, None]
        return rule(derivative, state, size, tf.nest.pack_sequence_as(constants, flat))

    @tf.custom_gradient
    def march(start: tf.Tensor, *flat: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        start, flat = tf.nest.map_structure(tf.stop_gradient, (start, flat))

        def forward(index: tf.Tensor, state: tf.Tensor, path: tf.TensorArray) -> tuple[Any, ...]:
            state = step(index, state, flat)
            return index + 1, state, path.write(index + 1, state)

        empty = tf.TensorArray(start.dtype, tf.shape(schedule)[0] + 1, element_shape=start.shape)
        loop = (0, start, empty.write(0, start))
        path = tf.while_loop(lambda index, *_: index < count, forward, loop)[-1].stack()

        def pull_back(upstream: tf.Tensor) -> list[tf.Tensor]:
            upstream = tf.convert_to_tensor(upstream)
            limit = max_growth * tf.reduce_sum(tf.norm(upstream, axis=-1, keepdims=True), 0)

            def backward(index: tf.Tensor, adjoint: tf.Tensor, totals: Any) -> tuple[Any, ...]:
                inputs = tf.gather(path, index - 1), flat
                with tf.GradientTape() as tape:
                    tape.watch(inputs)
                    after = step(index - 1, *inputs)
                earlier, parts = tape.gradient(after, inputs, adjoint, unconnected_gradients="zero")
                if max_growth:
                    norm = tf.norm(earlier, axis=-1, keepdims=True)
                    earlier *= tf.where(norm > limit, limit / norm, 1.0)
                earlier = tf.ensure_shape(earlier + tf.gather(upstream, index - 1), adjoint.shape)
                return index - 1, earlier, tf.nest.map_structure(tf.add, totals, parts)

            loop = (count, tf.gather(upstream, count), tf.nest.map_structure(tf.zeros_like, flat))
            _, adjoint, totals = tf.while_loop(lambda index, *_: index > 0, backward, loop)
            return [adjoint, *totals]

        return path, pull_back

    return march(state, *tf.nest.flatten(constants))
