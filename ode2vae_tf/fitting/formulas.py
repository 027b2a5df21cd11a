"""Formulas of a law's state, with their sparse derivatives by the state and by the weights."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.equations import networks
from ode2vae_tf.equations.expressions import ZERO, Expression, derivative, symbol
from ode2vae_tf.equations.law import Law
from ode2vae_tf.equations.programs import Program

_NUDGE = 1e-3  # A Field may compute in float32.
Slopes = list[tuple[int, int, Any]]


class Slope(NamedTuple):
    """The derivative of the formula `row` by the state or the weight `column`."""

    row: int
    column: int
    formula: Expression


class Formulas:
    """Args:
    formulas: A name stands for its symbol.
    trial: The slopes by further weights, which are zero, and so in no formula yet.
    """

    def __init__(
        self, formulas: Sequence[Expression | str], law: Law, trial: Sequence[Slope] = ()
    ) -> None:
        self._formulas = [symbol(one) if isinstance(one, str) else one for one in formulas]
        self._law, self._trial, self._program = law, trial, Program(self._formulas)
        outputs = law.field.outputs if law.field else ()
        self._field = law.field if _slopes_of(self._formulas, outputs) else None

    def __call__(self, values: Mapping[str, Any], state: np.ndarray) -> np.ndarray:
        found = np.empty((len(self._formulas), *state.shape[1:]))
        for row, value in enumerate(self._program(self.symbols(values, state))):
            found[row] = value
        return found

    def slopes(
        self, values: Mapping[str, Any], state: np.ndarray, with_weights: bool
    ) -> tuple[Slopes, Slopes]:
        symbols = self.symbols(values, state)
        by_state = _evaluated(self._by_state, symbols)
        by_weight = _evaluated(self._by_weight, symbols) if with_weights else []
        if self._field:
            through = self._through_field(values, state, symbols, with_weights)
            return by_state + through[0], by_weight + through[1]
        return by_state, by_weight

    @functools.cached_property
    def _by_state(self) -> tuple[list[Slope], Program]:
        return _compiled(_slopes_of(self._formulas, list(self._law.states)))

    @functools.cached_property
    def _by_weight(self) -> tuple[list[Slope], Program]:
        return _compiled([*_slopes_of(self._formulas, self._law.free), *self._trial])

    def symbols(self, values: Mapping[str, Any], state: np.ndarray) -> dict[str, Any]:
        symbols = {**values, **dict(zip(self._law.states, state, strict=True))}
        if self._field:
            symbols |= dict(zip(self._field.outputs, self._pushes(values, state), strict=True))
        return symbols

    def _pushes(self, values: Mapping[str, Any], state: np.ndarray) -> np.ndarray:
        assert self._field
        symbols = {**values, **dict(zip(self._law.states, state, strict=True))}
        inputs = np.stack(np.broadcast_arrays(*Program(self._field.inputs)(symbols)), -1)
        weights = np.array([[values[name] for name in self._field.weights]])
        inputs = inputs.reshape(1, -1, inputs.shape[-1])
        if self._field.layers:
            found = networks.evaluated(self._field.layers, inputs, np)[0]
        else:
            found = self._field.function(inputs, weights)[0]
        return np.asarray(found, float).T.reshape(-1, *state.shape[1:])

    def _through_field(
        self, values: Mapping[str, Any], state: np.ndarray, symbols: Any, with_weights: bool
    ) -> tuple[Slopes, Slopes]:
        """A Field has no formula, so its part of the chain rule takes central differences."""
        assert self._field
        outer = _evaluated(_compiled(_slopes_of(self._formulas, self._field.outputs)), symbols)

        def chained(column: int, ends: Sequence[Any], step: float) -> Slopes:
            inner = (self._pushes(*ends[0]) - self._pushes(*ends[1])) / (2 * step)
            return [(row, column, slope * inner[output]) for row, output, slope in outer]

        by_state, by_weight = [], []
        for column, one in enumerate(self._law.states.values()):
            step = np.zeros((len(state), *[1] * (state.ndim - 1)))
            step[column] = _NUDGE * one.scale
            by_state += chained(
                column, [(values, state + step), (values, state - step)], step.max()
            )
        for column, name in enumerate(self._law.free if with_weights else ()):
            if name in self._field.weights:
                ends = [({**values, name: values[name] + by}, state) for by in (_NUDGE, -_NUDGE)]
                by_weight += chained(column, ends, _NUDGE)
        return by_state, by_weight


def _slopes_of(formulas: Sequence[Expression], names: Sequence[str]) -> list[Slope]:
    slopes = [
        Slope(row, column, derivative(formula, name))
        for row, formula in enumerate(formulas)
        for column, name in enumerate(names)
        if name in formula.symbols
    ]
    return [slope for slope in slopes if slope.formula is not ZERO]


def _compiled(slopes: list[Slope]) -> tuple[list[Slope], Program]:
    return slopes, Program([slope.formula for slope in slopes])


def _evaluated(compiled: tuple[list[Slope], Program], symbols: Mapping[str, Any]) -> Slopes:
    slopes, program = compiled
    return [
        (slope.row, slope.column, value)
        for slope, value in zip(slopes, program(symbols), strict=True)
    ]
