"""Formulas as trees. Equal formulas are one object, so shared parts are computed once."""

import math
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ode2vae_tf.equations.functions import FUNCTIONS, NUMPY

Operand: TypeAlias = "Expression | float"


class Expression:
    """Build one with `number`, `symbol`, `call` and Python's operators.

    Attributes:
        kind: "number", "symbol", "sum", "product", or a row of `FUNCTIONS`.
        parts: The operands.
        leaf: A number's value, or a symbol's name.
        symbols: The names that it depends on.
    """

    __slots__ = ("__weakref__", "kind", "leaf", "parts", "symbols")
    __array_ufunc__ = None  # NumPy's scalars then defer to the operators below.
    kind: str
    parts: tuple["Expression", ...]
    leaf: Any
    symbols: frozenset[str]

    def __add__(self, other: Operand) -> "Expression":
        return total([self, other])

    def __radd__(self, other: Operand) -> "Expression":
        return total([other, self])

    def __sub__(self, other: Operand) -> "Expression":
        return total([self, -other])

    def __rsub__(self, other: Operand) -> "Expression":
        return total([other, -self])

    def __neg__(self) -> "Expression":
        return product([-1.0, self])

    def __mul__(self, other: Operand) -> "Expression":
        return product([self, other])

    def __rmul__(self, other: Operand) -> "Expression":
        return product([other, self])

    def __truediv__(self, other: Operand) -> "Expression":
        return product([self, expression(other) ** -1])

    def __rtruediv__(self, other: Operand) -> "Expression":
        return product([other, self**-1])

    def __pow__(self, other: Operand) -> "Expression":
        exponent = expression(other)
        if exponent is ONE or exponent is ZERO:
            return self if exponent is ONE else ONE
        return call("power", self, exponent)

    def __deepcopy__(self, memo: Any) -> "Expression":
        return self


_KNOWN: weakref.WeakValueDictionary[Any, Expression] = weakref.WeakValueDictionary()


def _node(kind: str, parts: tuple[Expression, ...] = (), leaf: Any = None) -> Expression:
    key = kind, parts, leaf
    if (node := _KNOWN.get(key)) is None:
        node = _KNOWN[key] = Expression()
        node.kind, node.parts, node.leaf = key
        own = [leaf] if kind == "symbol" else []
        node.symbols = frozenset(own).union(*(part.symbols for part in parts))
    return node


def number(value: float) -> Expression:
    return _node("number", leaf=float(value) + 0.0)


def symbol(name: str) -> Expression:
    return _node("symbol", leaf=name)


ZERO, ONE = number(0), number(1)


def expression(value: Operand) -> Expression:
    return value if isinstance(value, Expression) else number(value)


def total(terms: Iterable[Operand]) -> Expression:
    constants, others = _flattened("sum", terms)
    parts = [*others, number(sum(constants))] if sum(constants) or not others else others
    return parts[0] if len(parts) == 1 else _node("sum", tuple(parts))


def product(factors: Iterable[Operand]) -> Expression:
    constants, others = _flattened("product", factors)
    constant = math.prod(constants)
    if constant == 0 or not others:
        return number(constant)
    parts = others if constant == 1 else [number(constant), *others]
    return parts[0] if len(parts) == 1 else _node("product", tuple(parts))


def _flattened(kind: str, operands: Iterable[Operand]) -> tuple[list[float], list[Expression]]:
    parts: list[Expression] = []
    for operand in map(expression, operands):
        parts += operand.parts if operand.kind == kind else [operand]
    return (
        [part.leaf for part in parts if part.kind == "number"],
        [part for part in parts if part.kind != "number"],
    )


def call(name: str, *operands: Operand) -> Expression:
    """Applies "sum", "product" or a row of `FUNCTIONS`."""
    if name in ("sum", "product"):
        return total(operands) if name == "sum" else product(operands)
    parts = tuple(map(expression, operands))
    if all(part.kind == "number" for part in parts):
        return number(NUMPY.constant(name, [part.leaf for part in parts]))
    return _node(name, parts)


def clip(value: Operand, low: Operand, high: Operand) -> Expression:
    return call("min", call("max", value, low), high)


def terms_of(formula: Expression) -> tuple[Expression, ...]:
    if formula is ZERO:
        return ()
    return formula.parts if formula.kind == "sum" else (formula,)


def factors_of(formula: Expression) -> tuple[Expression, ...]:
    return formula.parts if formula.kind == "product" else (formula,)


def in_order(formulas: Iterable[Expression]) -> list[Expression]:
    """Returns every part once, each after its operands."""
    ordered: dict[Expression, None] = {}

    def visit(node: Expression) -> None:
        if node not in ordered:
            for part in node.parts:
                visit(part)
            ordered[node] = None

    for formula in formulas:
        visit(formula)
    return list(ordered)


def substituted(formula: Expression, values: Mapping[str, Operand]) -> Expression:
    done: dict[Expression, Expression] = {}
    for node in in_order([formula]):
        if node.symbols.isdisjoint(values):
            done[node] = node
        elif node.kind == "symbol":
            done[node] = expression(values[node.leaf])
        else:
            done[node] = call(node.kind, *(done[part] for part in node.parts))
    return done[formula]


def derivative(formula: Expression, name: str) -> Expression:
    done: dict[Expression, Expression] = {}

    def of(node: Expression) -> Expression:
        if name not in node.symbols:
            return ZERO
        if node.kind == "symbol":
            return ONE
        if node not in done:
            done[node] = total(
                _slope(node, index) * of(part)
                for index, part in enumerate(node.parts)
                if name in part.symbols
            )
        return done[node]

    return of(formula)


def _slope(node: Expression, index: int) -> Operand:
    """Returns the derivative by one operand."""
    if node.kind == "sum":
        return ONE
    if node.kind == "product":
        return product(node.parts[:index] + node.parts[index + 1 :])
    return FUNCTIONS[node.kind].slopes(call, *node.parts)[index]


def to_rows(formulas: Sequence[Expression]) -> tuple[list[Any], list[int]]:
    """Returns rows for JSON, which name earlier rows by their index, and each formula's row."""
    nodes = in_order(formulas)
    place = {node: index for index, node in enumerate(nodes)}
    rows = [
        [node.kind, *(place[part] for part in node.parts)] if node.parts else node.leaf
        for node in nodes
    ]
    return rows, [place[formula] for formula in formulas]


def from_rows(rows: Sequence[Any]) -> list[Expression]:
    nodes: list[Expression] = []
    for row in rows:
        if isinstance(row, list):
            if row[0] not in ("sum", "product", *FUNCTIONS):
                raise ValueError(f"{row[0]!r} is no function of an equation")
            nodes.append(call(row[0], *(nodes[index] for index in row[1:])))
        else:
            nodes.append(symbol(row) if isinstance(row, str) else number(row))
    return nodes
