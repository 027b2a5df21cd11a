"""Evaluates formulas on arrays, with NumPy or with TensorFlow."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ode2vae_tf.equations.expressions import Expression, in_order
from ode2vae_tf.equations.functions import NUMPY, Backend

_LARGEST_MULTIPLIED_POWER = 6


class Program:
    """Maps the symbols' values, which broadcast together, to one value for each formula."""

    def __init__(self, formulas: Sequence[Expression], backend: Backend = NUMPY) -> None:
        nodes = in_order(formulas)
        place = {node: index for index, node in enumerate(nodes)}
        self._start = [np.float64(n.leaf) if n.kind == "number" else None for n in nodes]
        self._symbols = [(place[node], node.leaf) for node in nodes if node.kind == "symbol"]
        self._steps = [
            (place[node], _operation(node, backend), [place[part] for part in node.parts])
            for node in nodes
            if node.parts
        ]
        self._outputs = [place[formula] for formula in formulas]

    def __call__(self, values: Mapping[str, Any]) -> list[Any]:
        slots: list[Any] = self._start.copy()
        for index, name in self._symbols:
            slots[index] = values[name]
        for index, operation, operands in self._steps:
            slots[index] = operation(*[slots[operand] for operand in operands])
        return [slots[index] for index in self._outputs]


def _operation(node: Expression, backend: Backend) -> Callable[..., Any]:
    if node.kind in ("sum", "product"):
        join = operator.add if node.kind == "sum" else operator.mul
        return join if len(node.parts) == 2 else lambda *parts: functools.reduce(join, parts)
    exponent = node.parts[-1].leaf
    if node.kind == "power" and isinstance(exponent, float) and exponent.is_integer():
        count = abs(int(exponent))
        if 0 < count <= _LARGEST_MULTIPLIED_POWER:  # Many times faster than a general power.
            return functools.partial(_multiplied, count, exponent < 0)
    return backend.function(node.kind)


def _multiplied(count: int, inverted: bool, base: Any, _: Any) -> Any:
    power = functools.reduce(operator.mul, [base] * count)
    return np.float64(1) / power if inverted else power
