"""TFP's adaptive solver, guarded, and given a grid for each sequence."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_probability import math as tfp_math
from tensorflow_probability.python.math.ode import dormand_prince, runge_kutta_util

from ode2vae_tf.solvers import packing
from ode2vae_tf.solvers.interface import Derivative


class _GuardedDormandPrince(tfp_math.ode.DormandPrince):
    """TFP's solver loops forever on NaN or a blow-up, and XLA drops its `max_num_steps` check.

    A NaN clock ends each of its loops, forward and adjoint, and makes the result NaN. `_step` and
    the tableau are private, so pyproject.toml pins TFP's minor version.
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
        step_size = tf.stop_gradient(step_size)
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

        shapes = tf.nest.map_structure(lambda part: tf.convert_to_tensor(part).shape, constants)
        # The adjoint's state holds each constant's gradient, and every stage handles each apart.
        packs = _can_pack(constants, shapes)
        constants = packing.packed(constants) if packs else constants

        # TFP takes one grid for the batch, so each sequence's gap is rescaled to [0, 1].
        def rescaled(_: tf.Tensor, state: tf.Tensor, gap: tf.Tensor, constants: Any) -> tf.Tensor:
            constants = packing.unpacked(constants, shapes) if packs else constants
            return tf.stop_gradient(gap)[:, None] * derivative(state, constants)

        def cross(state: tf.Tensor, gap: tf.Tensor) -> tf.Tensor:
            given = {"gap": gap, "constants": constants}
            result = solver.solve(rescaled, 0.0, state, solution_times=[1.0], constants=given)
            return tf.ensure_shape(result.states[0], state.shape)

        by_time = tf.transpose(tf.cast(gaps, state.dtype))
        return tf.transpose(tf.scan(cross, by_time, state), [1, 2, 0, 3])


@dataclasses.dataclass(frozen=True)
class DormandPrinceApart:
    """TFP's Dormand-Prince step, with a step size, a clock and a budget for each path.

    So no path moves another, and only one that fails is NaN. Having no adjoint, it cannot train.

    Attributes:
        max_steps: The budget for one gap, rejected steps included.
    """

    tolerance: float
    max_steps: int

    def __call__(
        self, derivative: Derivative, state: tf.Tensor, gaps: tf.Tensor, constants: Any
    ) -> tf.Tensor:
        def rate(state: tf.Tensor) -> tf.Tensor:
            return tf.ensure_shape(derivative(state, constants), state.shape)

        by_time = tf.transpose(tf.cast(gaps, state.dtype))[..., None]
        states = tf.scan(lambda state, gap: self._cross(rate, state, gap), by_time, state)
        return tf.transpose(states, [1, 2, 0, 3])

    def _cross(
        self, rate: Callable[[tf.Tensor], tf.Tensor], start: tf.Tensor, gap: tf.Tensor
    ) -> tf.Tensor:
        """Each path's clock runs from 0 to 1 over its gap, and is NaN once the path has failed."""

        def attempt(
            state: tf.Tensor, slope: tf.Tensor, clock: tf.Tensor, size: tf.Tensor
        ) -> tuple[tf.Tensor, ...]:
            end = tf.minimum(clock + size, 1.0)
            size = end - clock
            after, slope_after, error, _ = runge_kutta_util.runge_kutta_step(
                lambda _, inner: rate(inner), state, slope, 0.0, size * gap, dormand_prince._TABLEAU
            )
            allowed = self.tolerance * (1 + tf.maximum(tf.abs(state), tf.abs(after)))
            ratio = tf.sqrt(tf.reduce_mean(tf.square(error / allowed), -1, keepdims=True))
            accepted = (ratio <= 1) & (clock < 1)
            # A trial step that overflowed was too long; it says nothing of the solution.
            size *= tf.where(
                tf.math.is_nan(ratio), 0.1, tf.clip_by_value(0.9 * ratio**-0.2, 0.1, 10)
            )
            clock = tf.where(accepted, end, clock)
            clock = tf.where((clock == 1) | (clock + size > clock), clock, np.nan)
            parts = tf.where(accepted, after, state), tf.where(accepted, slope_after, slope)
            return tuple(map(tf.ensure_shape, (*parts, clock, size), (one.shape for one in loop)))

        slope, zeros = rate(start), tf.zeros_like(start[..., :1])
        is_finite = tf.reduce_all(tf.math.is_finite(gap * slope), -1, keepdims=True)
        loop = start, slope, tf.where(is_finite, zeros, np.nan), zeros + 1
        state, _, clock, _ = tf.while_loop(
            lambda _, __, clock, ___: tf.reduce_any(clock < 1),
            attempt,
            loop,
            maximum_iterations=self.max_steps,
        )
        return tf.ensure_shape(tf.where(clock == 1, state, np.nan), start.shape)


def _can_pack(constants: Any, shapes: Any) -> bool:
    types = {tf.convert_to_tensor(part).dtype for part in tf.nest.flatten(constants)}
    return len(types) == 1 and all(shape.is_fully_defined() for shape in tf.nest.flatten(shapes))
