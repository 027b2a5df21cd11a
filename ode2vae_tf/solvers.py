"""Two ODE solvers behind one interface. Neither can hang: a failed solve returns NaN."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import tensorflow as tf
from tensorflow_probability import math as tfp_math

Derivative = Callable[[tf.Tensor, Any], tf.Tensor]

# Keeps a gap of 5.0000001 steps, from rounding, at five steps.
_STEP_SLACK = 1e-3
MAX_STEPS = 100_000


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


class _GuardedDormandPrince(tfp_math.ode.DormandPrince):
    """TFP's solver loops forever on NaN or a blow-up, and XLA drops its `max_num_steps` check.

    A NaN clock ends each of its loops, forward and adjoint, and makes the result NaN. `_step` is
    private, so pyproject.toml pins TFP's minor version.
    """

    def __init__(self, tolerance: float, max_steps: int) -> None:
        super().__init__(rtol=tolerance, atol=tolerance, first_step_size=1.0)
        self._max_evaluations = max_steps * self.ODE_FN_EVALS_PER_STEP

    def _step(self, solver_state: Any, diagnostics: Any, **settings: Any) -> tuple[Any, Any]:
        within_budget = diagnostics.num_ode_fn_evaluations < self._max_evaluations
        after, diagnostics = super()._step(solver_state, diagnostics, **settings)
        # A trial step that overflowed was too long; it says nothing of the solution.
        step_size = tf.where(
            tf.math.is_nan(after.step_size), 0.1 * solver_state.step_size, after.step_size
        )
        alive = within_budget & (after.current_time + step_size > after.current_time)
        clock = tf.where(alive, after.current_time, np.nan)
        return after._replace(current_time=clock, step_size=step_size), diagnostics


@dataclasses.dataclass(frozen=True)
class DormandPrince:
    """`tfp.math.ode.DormandPrince`, with adjoint gradients.

    One step size serves the whole batch, so results depend on batch mates up to the tolerance.

    Attributes:
        max_steps: The budget for one gap, rejected steps included.
    """

    tolerance: float
    max_steps: int

    def __call__(
        self, derivative: Derivative, state: tf.Tensor, gaps: tf.Tensor, constants: Any
    ) -> tf.Tensor:
        solver = _GuardedDormandPrince(self.tolerance, self.max_steps)

        # TFP takes one grid for the batch, so each sequence's gap is rescaled to [0, 1].
        def rescaled(_: tf.Tensor, state: tf.Tensor, gap: tf.Tensor, constants: Any) -> tf.Tensor:
            return tf.stop_gradient(gap)[:, None] * derivative(state, constants)

        def cross(state: tf.Tensor, gap: tf.Tensor) -> tf.Tensor:
            given = {"gap": gap, "constants": constants}
            result = solver.solve(rescaled, 0.0, state, solution_times=[1.0], constants=given)
            return tf.ensure_shape(result.states[0], state.shape)

        return tf.transpose(tf.scan(cross, tf.transpose(gaps), state), [1, 2, 0, 3])


@dataclasses.dataclass(frozen=True)
class RungeKutta4:
    """Classical RK4. Each sequence cuts each of its gaps into equal steps of at most `max_step`.

    Attributes:
        capacity: The most steps that a sequence takes. XLA needs it to size its buffers;
            elsewhere it may be None.
    """

    max_step: float
    capacity: int | None = None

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

        path = _march(derivative, state, constants, schedule, needed)
        by_sequence = tf.transpose(path, [2, 0, 1, 3])
        states = tf.gather(by_sequence, tf.minimum(ends, needed), batch_dims=1)
        states = tf.where((ends <= needed)[..., None, None], states, np.nan)
        return tf.transpose(states, [2, 0, 1, 3])


def _rk4_step(
    derivative: Derivative, state: tf.Tensor, size: tf.Tensor, constants: Any
) -> tf.Tensor:
    first = derivative(state, constants)
    second = derivative(state + size / 2 * first, constants)
    third = derivative(state + size / 2 * second, constants)
    fourth = derivative(state + size * third, constants)
    return tf.ensure_shape(state + size / 6 * (first + 2 * (second + third) + fourth), state.shape)


def _march(
    derivative: Derivative, state: tf.Tensor, constants: Any, schedule: tf.Tensor, count: tf.Tensor
) -> tf.Tensor:
    """Takes the first `count` steps of `schedule`, and returns `[1 + step, sample, batch, size]`.

    The gradient is that of the discrete steps. It repeats each step instead of storing its
    intermediates, which is faster than TensorFlow's own loop gradient and takes far less memory.
    """

    def step(index: tf.Tensor, state: tf.Tensor, flat: Any) -> tf.Tensor:
        size = tf.gather(schedule, index)[:, None]
        return _rk4_step(derivative, state, size, tf.nest.pack_sequence_as(constants, flat))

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

            def backward(index: tf.Tensor, adjoint: tf.Tensor, totals: Any) -> tuple[Any, ...]:
                inputs = tf.gather(path, index - 1), flat
                with tf.GradientTape() as tape:
                    tape.watch(inputs)
                    after = step(index - 1, *inputs)
                earlier, parts = tape.gradient(after, inputs, adjoint, unconnected_gradients="zero")
                earlier = tf.ensure_shape(earlier + tf.gather(upstream, index - 1), adjoint.shape)
                return index - 1, earlier, tf.nest.map_structure(tf.add, totals, parts)

            loop = (count, tf.gather(upstream, count), tf.nest.map_structure(tf.zeros_like, flat))
            _, adjoint, totals = tf.while_loop(lambda index, *_: index > 0, backward, loop)
            return [adjoint, *totals]

        return path, pull_back

    return march(state, *tf.nest.flatten(constants))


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
