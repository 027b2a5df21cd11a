"""Evaluates many formulas in a few TensorFlow operations.

Parts of one kind and one depth are computed together, and each sum of terms is one row of
`terms @ coefficients`, whose coefficients are made once for each draw of the parameters.
"""

import collections
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.equations import expressions
from ode2vae_tf.equations.expressions import ONE, ZERO, Expression, symbol
from ode2vae_tf.equations.functions import Backend

_TENSORFLOW = Backend(tf.math, "tensorflow")
_LARGEST_MULTIPLIED_POWER = 6
# Takes the values so far and the draw's constants.
Step = Callable[[tf.Tensor, Sequence[tf.Tensor]], tf.Tensor]


class Formulas:
    """Maps `inputs`, `[sample, row, input]`, to `[sample, row, formula]`, in float64."""

    def __init__(
        self, formulas: Sequence[Expression], inputs: Sequence[str], parameters: Sequence[str]
    ) -> None:
        self._inputs = frozenset(inputs)
        self._places = {symbol(name): place for place, name in enumerate(inputs)}
        self._constants: list[np.ndarray] = []
        self._terms = functools.cache(self._expanded)
        roots = [term for formula in formulas for term in self._terms(formula) if term is not ONE]
        self._levels = _schedule(roots, self._places, self._split, self._step)
        self._last, self.is_linear = self._sums(formulas), not self._levels
        self._constants_of = _Constants(self._constants, parameters)

    def constants(self, parameters: tf.Tensor) -> list[tf.Tensor]:
        """Takes `[sample, parameter]` to all that does not depend on the inputs."""
        return self._constants_of(parameters)

    def __call__(self, constants: Sequence[tf.Tensor], inputs: tf.Tensor) -> tf.Tensor:
        return self._last(_run(self._levels, inputs, constants), constants)

    def _is_constant(self, node: Expression) -> bool:
        return self._inputs.isdisjoint(node.symbols)

    def _expanded(self, node: Expression) -> dict[Expression, Expression]:
        """Returns the coefficient of each term of `node`. The constant's term is `ONE`."""
        if self._is_constant(node):
            return {ONE: node}
        if node.kind == "sum":
            found = collections.defaultdict(list)
            for part in node.parts:
                for term, coefficient in self._terms(part).items():
                    found[term].append(coefficient)
            return {term: expressions.total(parts) for term, parts in found.items()}
        factors = expressions.factors_of(node)
        varying = expressions.product(one for one in factors if not self._is_constant(one))
        constant = expressions.product(one for one in factors if self._is_constant(one))
        terms = self._terms(varying) if varying.kind == "sum" else {varying: ONE}
        return {term: constant * coefficient for term, coefficient in terms.items()}

    def _split(self, node: Expression) -> tuple[Any, Sequence[Expression]]:
        """Returns what sets the node's group apart, and the operands that it waits for."""
        if self._terms(node) != {node: ONE}:
            return "sums", [term for term in self._terms(node) if term is not ONE]
        kind, operands = _operands(node)
        constant = tuple(map(self._is_constant, operands))
        return (kind, constant), [one for one in operands if not self._is_constant(one)]

    def _step(self, key: Any, nodes: Sequence[Expression]) -> Step:
        if key == "sums":
            return self._sums(nodes)
        columns = zip(*(_operands(node)[1] for node in nodes), strict=True)
        operands = [
            self._kept([column]) if constant else _taken(self._places, column)
            for constant, column in zip(key[1], columns, strict=True)
        ]
        return _applied(key[0], operands)

    def _sums(self, nodes: Sequence[Expression]) -> Step:
        sums = list(map(self._terms, nodes))
        terms = sorted({term for one in sums for term in one} - {ONE}, key=self._places.__getitem__)
        terms = terms or list(self._places)[:1]
        taken = _taken(self._places, terms)
        kernel, bias = (
            self._kept([[one.get(term, ZERO) for one in sums] for term in rows])
            for rows in (terms, [ONE])
        )
        return lambda *given: taken(*given) @ kernel(*given) + bias(*given)

    def _kept(self, matrix: Sequence[Sequence[Expression]]) -> Step:
        index = len(self._constants)
        self._constants.append(np.array(matrix, object))
        return lambda _, constants: constants[index]


class _Constants:
    """Evaluates matrices of formulas in the parameters alone."""

    def __init__(self, matrices: Sequence[np.ndarray], parameters: Sequence[str]) -> None:
        roots = list(dict.fromkeys(node for matrix in matrices for node in matrix.flat))
        numbers = [node for node in expressions.in_order(roots) if node.kind == "number"]
        places = {node: at for at, node in enumerate([*map(symbol, parameters), *numbers])}

        def split(node: Expression) -> tuple[Any, Sequence[Expression]]:
            return (node.kind, len(node.parts)), node.parts

        def step(key: Any, nodes: Sequence[Expression]) -> Step:
            columns = zip(*(node.parts for node in nodes), strict=True)
            return _applied(key[0], [_taken(places, column) for column in columns])

        self._numbers = np.array([[node.leaf for node in numbers]], float)
        self._levels = _schedule(roots, places, split, step)
        self._indices = [np.vectorize(places.__getitem__, [int])(matrix) for matrix in matrices]

    def __call__(self, parameters: tf.Tensor) -> list[tf.Tensor]:
        numbers = tf.repeat(self._numbers, tf.shape(parameters)[0], 0)
        values = _run(self._levels, tf.concat([parameters, numbers], -1), [])
        return [tf.gather(values, indices, axis=1) for indices in self._indices]


def _schedule(
    roots: Sequence[Expression],
    places: dict[Expression, int],
    split: Callable[[Expression], tuple[Any, Sequence[Expression]]],
    step: Callable[[Any, Sequence[Expression]], Step],
) -> list[list[Step]]:
    """Returns the steps at each depth, and adds to `places` where each node's value will lie."""
    depths = dict.fromkeys(places, 0)
    groups: dict[int, dict[Any, list[Expression]]] = collections.defaultdict(dict)

    def depth(node: Expression) -> int:
        if node not in depths:
            key, operands = split(node)
            depths[node] = 1 + max(map(depth, operands))
            groups[depths[node]].setdefault(key, []).append(node)
        return depths[node]

    levels = []
    for level in range(1, 1 + max(map(depth, roots), default=0)):
        levels.append([step(key, nodes) for key, nodes in groups[level].items()])
        for nodes in groups[level].values():
            places |= {node: len(places) + index for index, node in enumerate(nodes)}
    return levels


def _run(levels: list[list[Step]], values: tf.Tensor, constants: Sequence[tf.Tensor]) -> tf.Tensor:
    for steps in levels:
        values = tf.concat([values, *(step(values, constants) for step in steps)], -1)
    return values


def _operands(node: Expression) -> tuple[str, Sequence[Expression]]:
    """Spells small whole powers as products, which are many times faster."""
    operands: list[Expression] = []
    for factor in expressions.factors_of(node):
        exponent = factor.parts[1].leaf if factor.kind == "power" else 1
        if exponent in range(2, 1 + _LARGEST_MULTIPLIED_POWER):
            operands += [factor.parts[0]] * int(exponent)
        else:
            operands.append(factor)
    return ("product", operands) if len(operands) > 1 else (node.kind, node.parts)


def _taken(places: dict[Expression, int], nodes: Sequence[Expression]) -> Step:
    indices = [places[node] for node in nodes]
    if indices == list(range(len(places))):
        return lambda values, _: values
    return lambda values, _: tf.gather(values, indices, axis=values.shape.rank - 1)


def _applied(kind: str, operands: Sequence[Step]) -> Step:
    joins = {"sum": operator.add, "product": operator.mul}

    def step(*given: Any) -> tf.Tensor:
        values = [operand(*given) for operand in operands]
        if kind in joins:
            return functools.reduce(joins[kind], values)
        return _TENSORFLOW.function(kind)(*values)

    return step
