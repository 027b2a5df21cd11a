"""A law as a list of statements, in the order and the form that a reader expects."""

import collections
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ode2vae_tf.equations import naming
from ode2vae_tf.equations.expressions import (
    ZERO,
    Expression,
    Operand,
    call,
    in_order,
    substituted,
    symbol,
    terms_of,
    total,
)
from ode2vae_tf.equations.law import TIME, Law, Wall

# A part with so many operands, which is used twice, gets a name.
_LARGE = 10


class Statement(NamedTuple):
    """`left = right`.

    Attributes:
        state: The one whose rate it is, if any.
        wall: For a bounce: the position or the distance, "<" or ">", and the place.
        function: The `Field` that is called with `right`.
    """

    left: str
    right: tuple[Expression, ...]
    state: str = ""
    wall: tuple[Expression, str, Expression] | None = None
    function: str = ""

    def written(self, write: Callable[[Expression], str]) -> str:
        right = ", ".join(map(write, self.right))
        if self.function:
            return f"{self.left} = {self.function}({right})"
        if self.wall:
            distance, relation, place = self.wall
            return f"if {write(distance)} {relation} {write(place)}: {self.left} = {right}"
        return f"{self.left} = {right}"


def per_sequence(law: Law) -> list[str]:
    """Returns the states that are parameters of which each sequence has its own."""
    return [
        name
        for name, state in law.states.items()
        if state.is_slow and state.rate is state.diffusion is ZERO and name not in law.signals
    ]


def statements(law: Law, values: Mapping[str, Operand]) -> list[Statement]:
    """Definitions come first, then the rates, the walls and the read-outs."""
    is_typed = any(one.named for one in law.parameters.values())
    law = law if is_typed else law.mapped(lambda formula: _sorted(formula, law))
    law = law.mapped(lambda formula: substituted(formula, values))
    found, unsaid = [], {*law.positions, *per_sequence(law)}
    if law.field:
        function = law.field.outputs[0].rpartition("_")[0] or "field"
        found.append(Statement(", ".join(law.field.outputs), law.field.inputs, function=function))
    found += [
        Statement(f"{name}'", (state.rate,), name)
        for name, state in law.states.items()
        if name not in unsaid
    ]
    taken = naming.names_in(law)
    found += [one for wall in law.walls for one in _bounce(wall, taken)]
    found += [
        Statement(name, (signal.mean,))
        for name, signal in law.signals.items()
        if signal.mean is not symbol(name)
    ]
    return _with_definitions(found, taken)


def _bounce(wall: Wall, taken: set[str]) -> list[Statement]:
    """A collision changes this body's velocity by a kick, and the other's by the ratio times it."""
    names = [f"{name}'" for name in wall.positions]
    when = wall.distance, "<" if wall.side > 0 else ">", wall.place
    if wall.ratio is None:
        return [Statement(names[0], (-wall.restitution * symbol(names[0]),), wall=when)]
    taken.add(kick := naming.fresh("kick", taken))
    shares = [way * share for way in wall.normal for share in (-1, wall.ratio)]
    after = [symbol(name) + one * symbol(kick) for name, one in zip(names, shares, strict=True)]
    return [
        Statement(kick, ((1 + wall.restitution) / (1 + wall.ratio) * wall.rate,)),
        Statement(", ".join(names), tuple(after), wall=when),
    ]


def _sorted(formula: Expression, law: Law) -> Expression:
    """Positions come before velocities, inputs and the constant, and low degrees before high."""
    places = {name: at for at, name in enumerate([*law.states, *law.controls, TIME])}

    def rank(term: Expression) -> tuple[object, ...]:
        names = term.symbols & places.keys()
        kinds = (not names, not names <= law.states.keys(), any("'" in name for name in names))
        return *kinds, _degree(term, places), sorted(places[name] for name in names)

    return total(sorted(terms_of(formula), key=rank))


def _degree(node: Expression, variables: Mapping[str, int]) -> float:
    if node.symbols.isdisjoint(variables):
        return 0
    if node.kind == "product":
        return sum(_degree(part, variables) for part in node.parts)
    if node.kind == "power" and node.parts[1].kind == "number":
        return float(abs(node.parts[1].leaf) * _degree(node.parts[0], variables))
    is_linear = node.kind == "symbol" or (node.kind == "sum" and not node.parts[0].parts)
    return 1 if is_linear else 1.5


def _with_definitions(found: list[Statement], taken: set[str]) -> list[Statement]:
    formulas = [formula for one in found if not one.function for formula in one.right]
    nodes = in_order(formulas)
    uses = collections.Counter([*formulas, *(part for node in nodes for part in node.parts)])
    short: dict[Expression, Expression] = {}
    sizes: dict[Expression, int] = {}
    definitions = []
    for node in nodes:
        short[node] = call(node.kind, *(short[part] for part in node.parts)) if node.parts else node
        sizes[node] = sum(sizes[part] for part in node.parts) or 1
        if uses[node] > 1 and sizes[node] >= _LARGE:
            name = naming.fresh("f", taken)
            taken.add(name)
            definitions.append(Statement(name, (short[node],)))
            short[node], sizes[node] = symbol(name), 1
    calls = [one for one in found if one.function]
    others = [
        one._replace(right=tuple(map(short.__getitem__, one.right)))
        for one in found
        if not one.function
    ]
    return [*calls, *definitions, *others]
