"""Solves an ODE that is pushed by sampled controls. No step crosses one of their corners."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.solvers.interface import Derivative, Solver
from ode2vae_tf.solvers.runge_kutta import RungeKutta4


class Drive(NamedTuple):
    """Attributes:
    controls: `[batch, row, control]`.
    times: float64 `[batch, row]`, which never decrease.
    held: Whether a control keeps its value until the next row, or goes there in a line.
    slack: A time that is so little before a row, by rounding, counts as the row's.
    """

    controls: tf.Tensor
    times: tf.Tensor
    held: bool
    slack: float = 0.0

    def at(self, times: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, time, control]`. Outside its rows, a control holds its nearest value."""
        passed = tf.searchsorted(self.times, times + self.slack, "right")
        rows = tf.nn.relu(passed - 1), tf.minimum(passed, tf.shape(self.times)[1] - 1)
        before, after = (tf.gather(self.controls, row, batch_dims=1) for row in rows)
        if self.held:
            return before
        start, end = (tf.gather(self.times, row, batch_dims=1) for row in rows)
        share = tf.cast(tf.math.divide_no_nan(times - start, end - start), before.dtype)
        return before + share[..., None] * (after - before)

    def knots(self, start: tf.Tensor, end: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
        """Returns its times and `others` from `start` to `end`, `[batch, 1]`, in order, each once.

        A sequence with fewer than the rest repeats its end.
        """
        times = tf.concat([start, end, self.times, *others], 1)
        times = tf.sort(tf.where(times > start, tf.minimum(times, end), start))
        new = tf.pad(times[:, 1:] > times[:, :-1], [[0, 0], [1, 0]], constant_values=True)
        count = tf.reduce_max(tf.math.count_nonzero(new, 1, dtype=tf.int32))
        return tf.sort(tf.where(new, times, end))[:, : tf.maximum(count, 2)]


def nearest_knots(knots: tf.Tensor, times: tf.Tensor) -> tf.Tensor:
    return tf.minimum(tf.searchsorted(knots, times), tf.shape(knots)[1] - 1)


@dataclasses.dataclass(frozen=True)
class Piecewise:
    """Runs `solver` across one gap at a time. The derivative reads `constants["controls"]`.

    Attributes:
        controls: At the initial state and after each gap, `[batch, 1 + time, control]`.
    """

    solver: Solver
    controls: tf.Tensor
    held: bool

    def __call__(
        self, derivative: Derivative, state: tf.Tensor, gaps: tf.Tensor, constants: Any
    ) -> tf.Tensor:
        size = state.shape[-1]

        # The controls ride in the state, so the solver needs no clock.
        def driven(both: tf.Tensor, given: Any) -> tf.Tensor:
            state, controls = both[..., :size], both[..., size:]
            change = derivative(state, {**given[0], "controls": controls})
            return tf.concat([change, tf.stop_gradient(given[1]) + tf.zeros_like(controls)], -1)

        def cross(state: tf.Tensor, piece: tuple[tf.Tensor, ...]) -> tf.Tensor:
            gap, first, slope = piece
            both = tf.concat([state, first + tf.zeros_like(state[..., :1])], -1)
            after = self.solver(driven, both, gap, (constants, slope))
            return tf.ensure_shape(after[:, :, 0, :size], state.shape)

        gaps, first = tf.cast(gaps, state.dtype)[..., None], self.controls[:, :-1]
        slopes = tf.math.divide_no_nan((first if self.held else self.controls[:, 1:]) - first, gaps)
        if isinstance(self.solver, RungeKutta4) and self.solver.capacity and gaps.shape[1]:
            whole = dataclasses.replace(self.solver, capacity=self.solver.capacity * gaps.shape[1])
            # A limit on the gradient's growth holds within one gap.
            if not whole.max_growth and whole.keeps_layers(derivative, state, constants):
                return whole(derivative, state, gaps[..., 0], constants, (first, slopes))
        pieces = tuple(tf.transpose(part, [1, 0, 2]) for part in (gaps, first, slopes))
        return tf.transpose(tf.scan(cross, pieces, state), [1, 2, 0, 3])


@dataclasses.dataclass(frozen=True)
class Along:
    """Follows `drive` from `start` to `times`, in any order. An earlier time gives NaN.

    Attributes:
        rate: Model time in a unit of theirs.
    """

    solver: Solver
    drive: Drive
    start: tf.Tensor
    times: tf.Tensor
    rate: float

    def __call__(
        self, derivative: Derivative, state: tf.Tensor, gaps: tf.Tensor, constants: Any
    ) -> tf.Tensor:
        known = tf.math.is_finite(self.times) & (self.times >= self.start - self.drive.slack)
        times = tf.where(known, self.times, self.start)
        end = tf.reduce_max(tf.concat([self.start, times], 1), 1, keepdims=True)
        knots = self.drive.knots(self.start, end, times)
        solver = Piecewise(self.solver, self.drive.at(knots), self.drive.held)
        later = solver(derivative, state, self.rate * (knots[:, 1:] - knots[:, :-1]), constants)
        states = tf.transpose(tf.concat([state[:, :, None], later], 2), [1, 2, 0, 3])
        states = tf.gather(states, nearest_knots(knots, times), batch_dims=1)
        return tf.transpose(tf.where(known[..., None, None], states, np.nan), [2, 0, 1, 3])
