"""TFP's adaptive solver, guarded, and given a grid for each sequence."""

import dataclasses
import functools
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_probability import math as tfp_math

from ode2vae_tf.solvers import packing
from ode2vae_tf.solvers.interface import Derivative


class _GuardedDormandPrince(tfp_math.ode.DormandPrince):
    """TFP's solver loops forever on NaN or a blow-up, and XLA drops its `max_num_steps` check.

    A NaN clock ends each of its loops, forward and adjoint, and makes the result NaN. `_step` and
    `_solve` are private, so pyproject.toml pins TFP's minor version.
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
        adjoint: If false, the graph has no custom gradient, so a SavedModel can hold all of it.
    """

    tolerance: float
    max_steps: int
    adjoint: bool = True

    def __call__(
        self, derivative: Derivative, state: tf.Tensor, gaps: tf.Tensor, constants: Any
    ) -> tf.Tensor:
        solver = _GuardedDormandPrince(self.tolerance, self.max_steps)

        shapes = tf.nest.map_structure(lambda part: tf.convert_to_tensor(part).shape, constants)
        # The adjoint's state holds each constant's gradient, and every stage handles each apart.
        packs = self.adjoint and _can_pack(constants, shapes)
        constants = packing.packed(constants) if packs else constants

        # TFP takes one grid for the batch, so each sequence's gap is rescaled to [0, 1].
        def rescaled(_: tf.Tensor, state: tf.Tensor, gap: tf.Tensor, constants: Any) -> tf.Tensor:
            constants = packing.unpacked(constants, shapes) if packs else constants
            return tf.stop_gradient(gap)[:, None] * derivative(state, constants)

        def cross(state: tf.Tensor, gap: tf.Tensor) -> tf.Tensor:
            given = {"gap": gap, "constants": constants}
            if self.adjoint:
                result = solver.solve(rescaled, 0.0, state, solution_times=[1.0], constants=given)
            else:
                result = solver._solve(functools.partial(rescaled, **given), 0.0, state, [1.0])
            return tf.ensure_shape(result.states[0], state.shape)

        by_time = tf.transpose(tf.cast(gaps, state.dtype))
        return tf.transpose(tf.scan(cross, by_time, state), [1, 2, 0, 3])


def _can_pack(constants: Any, shapes: Any) -> bool:
    types = {tf.convert_to_tensor(part).dtype for part in tf.nest.flatten(constants)}
    return len(types) == 1 and all(shape.is_fully_defined() for shape in tf.nest.flatten(shapes))
