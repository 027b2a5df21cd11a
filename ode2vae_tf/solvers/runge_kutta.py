"""Fixed steps, of classical RK4 unless another rule is given."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.solvers import layered, marching, rules
from ode2vae_tf.solvers.interface import Derivative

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
        adjoint: If false, the graph has no custom gradient, so a SavedModel can hold all of it.
    """

    max_step: float
    capacity: int | None = None
    rule: rules.Rule = rules.rk4
    max_growth: float = 0.0
    adjoint: bool = True

    def count_steps(self, gaps: tf.Tensor) -> tf.Tensor:
        counts = tf.maximum(1.0, tf.math.ceil(tf.abs(gaps) / self.max_step - _STEP_SLACK))
        counts = tf.where(counts <= MAX_STEPS, counts, MAX_STEPS + 1)
        return tf.cast(tf.where(gaps == 0, 0.0, counts), tf.int32)

    def keeps_layers(self, derivative: Derivative, state: tf.Tensor, constants: Any) -> bool:
        """Whether the gradient takes the faster way of `layered`."""
        return (
            self.adjoint
            and self.rule is rules.rk4
            and self.capacity is not None
            and isinstance(derivative, layered.Layered)
            and derivative.can_keep(state, constants, self.capacity)
        )

    def __call__(
        self,
        derivative: Derivative,
        state: tf.Tensor,
        gaps: tf.Tensor,
        constants: Any,
        ramps: tuple[tf.Tensor, tf.Tensor] | None = None,
    ) -> tf.Tensor:
        """Only if `keeps_layers` may `ramps` give the controls at the start of each gap, and their
        slopes, `[batch, time, control]`.
        """
        counts = self.count_steps(gaps)
        ends = tf.cumsum(counts, axis=1)
        needed = tf.minimum(tf.reduce_max(ends), self.capacity or MAX_STEPS)
        capacity = self.capacity or tf.maximum(needed, 1)
        # One flat schedule `[step, batch]`. A sequence that has finished takes steps of zero.
        steps = tf.broadcast_to(tf.range(capacity), [tf.shape(gaps)[0], capacity])
        gap_of_step = tf.searchsorted(ends, steps, "right")

        def by_step(values: tf.Tensor) -> tf.Tensor:
            later_axes = range(2, values.shape.rank)
            padded = tf.pad(values, [[0, 0], [0, 1], *([0, 0] for _ in later_axes)])
            return tf.transpose(tf.gather(padded, gap_of_step, batch_dims=1), [1, 0, *later_axes])

        schedule = by_step(gaps / tf.cast(tf.maximum(counts, 1), gaps.dtype))
        problem = marching.Problem(self.rule, derivative, schedule, needed)
        if isinstance(derivative, layered.Layered) and self.keeps_layers(
            derivative, state, constants
        ):
            schedule, controls = tf.ensure_shape(schedule, [capacity, None]), None
            if ramps:
                taken = tf.transpose(tf.cast(steps, gaps.dtype))
                taken -= by_step(tf.cast(ends - counts, gaps.dtype))
                elapsed = tf.stack([(taken + part) * schedule for part in layered.OFFSETS], 1)
                first, slope = (by_step(part)[:, None] for part in ramps)
                controls = first + elapsed[..., None] * slope
            keeping = layered.Problem(derivative, schedule, needed, self.max_growth, controls)
            path = keeping.march(state, constants)
        elif self.adjoint:
            path = problem.march_with_adjoint(state, constants, self.max_growth)
        else:
            path = problem.march(state, constants)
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
            return marching.Problem(self.rule, derivative, schedule, count).march(state, constants)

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
