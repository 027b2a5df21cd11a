"""A law's flow over every row at once, with its Jacobians. Arrays end with the axis of the rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.equations.law import TIME, Law
from ode2vae_tf.fitting.formulas import Formulas, Slope, Slopes
from ode2vae_tf.fitting.series import Series

# Where in a step of RK4 each stage lies, and its weight.
STAGES = ((0.0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1.0, 1 / 6))


class Span(NamedTuple):
    """What leads up to each frame: when it begins, its length, and the controls at its ends."""

    start: np.ndarray
    gap: np.ndarray
    first_controls: np.ndarray
    last_controls: np.ndarray

    @classmethod
    def before_each(cls, series: Series) -> "Span":
        last = series.controls.T
        first = np.where(series.first, last, np.roll(last, 1, 1))
        return cls(
            series.times - series.gaps, series.gaps, first, first if series.controls_held else last
        )

    def at(self, rows: Any) -> "Span":
        return Span(*(part[..., rows] for part in self))


class LinearFlow(NamedTuple):
    """Attributes:
    after: `[state, row]`.
    by_state, by_weight: Its derivatives, `[state before or weight, state after, row]`.
    by_rate: As `by_state`, for a constant that is added to each rate.
    """

    after: np.ndarray
    by_state: np.ndarray
    by_weight: np.ndarray
    by_rate: np.ndarray


class Flow:
    """`num_steps` of RK4. Its weights are the law's free parameters, then those of `trial`."""

    def __init__(self, law: Law, num_steps: int, trial: Sequence[Slope] = ()) -> None:
        self._law, self._num_steps = law, num_steps
        self.rates = Formulas([state.rate for state in law.states.values()], law, trial)
        self._bounces = [
            Formulas([bounce.get(name, name) for name in law.states], law)
            for bounce in law.bounces()
        ]

    def given(self, values: Mapping[str, Any], span: Span, share: float) -> dict[str, Any]:
        """Adds the time and the controls, at that share of the span."""
        given = {**values, TIME: span.start + share * span.gap}
        if self._law.controls:
            controls = (1 - share) * span.first_controls + share * span.last_controls
            given |= dict(zip(self._law.controls, controls, strict=True))
        return given

    def advance(self, values: Mapping[str, Any], state: np.ndarray, span: Span) -> np.ndarray:
        *_, (state, _, _) = self._steps(values, state, span)
        return state

    def linearised(
        self, values: Mapping[str, Any], state: np.ndarray, span: Span, num_weights: int
    ) -> LinearFlow:
        """Differentiates the steps backwards. With `num_weights` of 0, only by the state."""
        steps, size, length = list(self._steps(values, state, span)), len(state), span.gap
        length = length / self._num_steps
        adjoint = np.repeat(np.eye(size)[..., None], state.shape[1], 2)
        by_weight, by_rate = np.zeros((num_weights, *state.shape)), np.zeros_like(adjoint)

        def pulled(outer: np.ndarray, slopes: tuple[Slopes, Slopes]) -> np.ndarray:
            inner = np.zeros_like(outer)
            for target, entries in zip((inner, by_weight), slopes, strict=True):
                for row, column, slope in entries:
                    target[column] += outer[row] * slope
            return inner

        for _, stages, bounces in reversed(steps):
            for bounce, point in reversed(list(zip(self._bounces, bounces, strict=True))):
                adjoint = pulled(adjoint, bounce.slopes(point[0], point[1], bool(num_weights)))
            before, later = adjoint.copy(), 0.0
            for (place, weight), point in reversed(list(zip(STAGES, stages, strict=True))):
                by_stage = length * (weight * adjoint + later)
                inner = pulled(by_stage, self.rates.slopes(point[0], point[1], bool(num_weights)))
                before += inner
                by_rate += by_stage
                later = place * inner
            adjoint = before
        return LinearFlow(steps[-1][0], adjoint, by_weight, by_rate)

    def _steps(self, values: Mapping[str, Any], state: np.ndarray, span: Span) -> Iterator[Any]:
        """Yields each step's end, and the points at which its stages and its walls were taken."""
        length = span.gap / self._num_steps
        for step in range(self._num_steps):
            stages, bounces, after, rate = [], [], state, state
            for place, weight in STAGES:
                given = self.given(values, span, (step + place) / self._num_steps)
                stages.append((given, state + place * length * rate if place else state))
                rate = self.rates(*stages[-1])
                after = after + weight * length * rate
            for bounce in self._bounces:
                bounces.append((given, after))
                after = bounce(given, after)
            state = after
            yield state, stages, bounces
