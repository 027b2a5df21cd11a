"""Gives each name of typed equations its meaning, and makes a law of them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ode2vae_tf.equations import naming, parsing
from ode2vae_tf.equations.expressions import (
    ZERO,
    Expression,
    derivative,
    in_order,
    substituted,
    symbol,
    terms_of,
    total,
)
from ode2vae_tf.equations.law import TIME, Law, Parameter, Signal, State, Wall
from ode2vae_tf.equations.parsing import REST, Line
from vae_zoo.core.errors import InputError

_MAX_OPERANDS, _MAX_DEPTH = 5000, 50
MAX_STATES, _MAX_PARAMETERS, _MAX_IMPLICIT = 40, 100, 5


class System(NamedTuple):
    """Attributes:
    law: Without values, scales or noises. A column that no statement mentions has a mean of 0.
    starts: Of parameters and of hidden states.
    open_rates, open_signals: Those that a search may add terms to.
    """

    law: Law
    starts: Mapping[str, float]
    open_rates: frozenset[str]
    open_signals: frozenset[str]


def read(text: str, columns: Sequence[str], controls: Sequence[str] = ()) -> System:
    """`columns` and `controls` are as `naming.spelled` gives them."""
    return _Reader(_respelled(parsing.parse(text), columns, controls), columns, controls).system()


def _respelled(lines: list[Line], columns: Sequence[str], controls: Sequence[str]) -> list[Line]:
    """A column may be typed as the keyword that it is, or on a left side in another case."""
    used = {token.word for line in lines for token in line.tokens if token.kind == "name"}
    stems = {name.rstrip("'") for name in used}
    left = {
        name.rstrip("'") for one in lines if one.relations == "=" for name in one.sides[0].symbols
    }
    unused = {name.casefold(): name for name in columns if name not in stems}
    meant = {}
    for stem in sorted(stems - {TIME, REST, *columns, *controls}):
        if naming.identifier(stem) in (*columns, *controls):
            meant[stem] = naming.identifier(stem)
        elif stem in left and len(stem) > 1 and stem.casefold() in unused:
            meant[stem] = unused.pop(stem.casefold())
    symbols = {
        name: symbol(meant[stem] + name[len(stem) :])
        for name in used
        if (stem := name.rstrip("'")) in meant
    }
    return [one._replace(sides=tuple(substituted(s, symbols) for s in one.sides)) for one in lines]


class _Reader:
    def __init__(self, lines: list[Line], columns: Sequence[str], controls: Sequence[str]) -> None:
        self._lines, self._columns, self._inputs = lines, columns, (*controls, TIME)
        self._definitions: dict[str, Line] = {}
        self._equations: list[Line] = []
        for line in lines:
            if line.relations == "=":
                self._sort(line)
        self._constants = {
            name: line.sides[1].leaf
            for name, line in self._definitions.items()
            if line.sides[1].kind == "number" and name not in columns
        }
        self._written: dict[str, Expression] = {}
        self._extents: dict[str, tuple[int, int]] = {}

    def system(self) -> System:
        sides = [[self._expanded(side, line) for side in line.sides] for line in self._equations]
        orders = self._orders(sides)
        rates, open_rates = self._solved(sides, [name + "'" * n for name, n in orders.items()])
        states = {}
        for stem, order in orders.items():
            for name in (stem + "'" * count for count in reversed(range(order))):
                states[name] = State(rates.get(f"{name}'", symbol(f"{name}'")), 0.0, 1.0)
        means = {name: substituted(self._mean(name, states), rates) for name in self._columns}
        walls = [self._wall(line, orders) for line in self._lines if ":" in line.relations]
        signals = {name: Signal(substituted(one, {REST: 0}), ZERO) for name, one in means.items()}
        law = Law(states, signals, controls=self._inputs[:-1], walls=tuple(walls))
        if not any(signal.mean.symbols & states.keys() for signal in signals.values()):
            raise self._equations[0].error(
                f"no column shows these states. The columns are {', '.join(self._columns)}. Use "
                f"their names, or add a read-out: {self._columns[0]} = a*{next(iter(orders))} + b."
            )
        law, starts = self._with_hints(law.replace(parameters=self._parameters(law)))
        open_signals = frozenset(name for name, mean in means.items() if REST in mean.symbols)
        return System(law, starts, open_rates, open_signals)

    def _sort(self, line: Line) -> None:
        left, right = line.sides
        if left.kind == "symbol" and not left.leaf.endswith("'") and left.leaf not in self._inputs:
            if left.leaf in self._definitions:
                raise line.error(f"{left.leaf} is defined twice.")
            if REST in right.symbols and left.leaf not in self._columns:
                raise line.error(
                    f"{left.leaf} is no column, so no terms can be found for it.", REST
                )
            self._definitions[left.leaf] = line
        elif any(name.endswith("'") for name in left.symbols | right.symbols):
            self._equations.append(line)
        else:
            raise line.error(
                "expected a derivative, or on the left one name that is neither the time t, pi "
                "nor a control."
            )

    def _expanded(
        self, formula: Expression, line: Line, within: tuple[str, ...] = ()
    ) -> Expression:
        """Writes out the named formulas."""
        names = sorted(formula.symbols & self._definitions.keys() - self._constants.keys())
        for name in names:
            if name in within:
                raise line.error(f"{name} is defined by itself. Give one another name.", name)
            if len(within) > _MAX_DEPTH:
                raise line.error(f"names may be nested {_MAX_DEPTH} deep.", name)
            if name not in self._written:
                own = self._definitions[name]
                right = substituted(own.sides[1], {REST: 0})
                self._written[name] = self._expanded(right, own, (*within, name))
                self._extents[name] = parsing.extent(right, self._extents)
        size, depth = parsing.extent(formula, self._extents)
        if size > _MAX_OPERANDS or depth > _MAX_DEPTH:
            raise line.error(
                f"written out, a formula may have {_MAX_OPERANDS:,} operands and be {_MAX_DEPTH} "
                f"deep, but this has {size:,} and is {depth} deep."
            )
        formula = substituted(formula, {name: self._written[name] for name in names})
        if not parsing.is_finite(*in_order([formula])):
            raise line.error("written out, this holds a number that is not finite.")
        return formula

    def _orders(self, sides: list[list[Expression]]) -> dict[str, int]:
        """Returns the highest derivative of each name that has an equation."""
        orders: dict[str, int] = {}
        for node in in_order([pair[at] for at in (0, 1) for pair in sides]):
            if node.kind == "symbol" and node.leaf.endswith("'"):
                stem = node.leaf.rstrip("'")
                orders[stem] = max(orders.get(stem, 0), node.leaf.count("'"))
                if stem in self._inputs or stem in self._definitions:
                    what = "given, as the time and the controls are"
                    what = what if stem in self._inputs else "defined by a formula too"
                    raise self._error(f"{stem} can have no derivative: it is {what}.", node.leaf)
        if not orders:
            raise self._lines[0].error("expected a differential equation, such as x'' = -k*x.")
        if sum(orders.values()) > MAX_STATES:
            raise InputError(
                f"--equations may have {MAX_STATES} states, but it has {sum(orders.values())}."
            )
        return orders

    def _solved(
        self, sides: list[list[Expression]], highest: list[str]
    ) -> tuple[dict[str, Expression], frozenset[str]]:
        """Returns the `highest` derivatives, by Gaussian elimination, and the open rates."""
        rates: dict[str, Expression] = {}
        open_rates, num_implicit = set(), 0
        for line, (left, right) in zip(self._equations, sides, strict=True):
            is_open, right = REST in right.symbols, substituted(right, {REST: 0})
            own = [name for side in (left, right) for name in highest if name in side.symbols]
            if left.kind == "symbol" and own == [left.leaf] and left.leaf not in rates:
                name, rate = left.leaf, right
            else:
                num_implicit += 1
                name, rate = _isolated(line, total([right, *_negated(left)]), own, highest, rates)
                if num_implicit > _MAX_IMPLICIT:
                    raise line.error(f"only {_MAX_IMPLICIT} equations may be implicit.")
            rates = {other: substituted(one, {name: rate}) for other, one in rates.items()}
            rates[name] = rate
            if is_open:
                open_rates.add(name[:-1])
        for name in highest:
            if name not in rates:
                raise self._error(f"{name} has no equation. Add one: {name} = ...", name)
        return rates, frozenset(open_rates)

    def _mean(self, column: str, states: Mapping[str, State]) -> Expression:
        if column not in self._definitions:
            return symbol(column if column in states else REST)
        line = self._definitions[column]
        return self._expanded(line.sides[1], line, (column,))

    def _wall(self, line: Line, orders: Mapping[str, int]) -> Wall:
        position, place, velocity, after = (self._expanded(side, line) for side in line.sides)
        if orders.get(position.leaf) == 2 and velocity.leaf == f"{position.leaf}'":
            restitution = -derivative(after, velocity.leaf)
            stems = {name.rstrip("'") for name in restitution.symbols | place.symbols}
            if substituted(after, {velocity.leaf: 0}) is ZERO and stems.isdisjoint(orders):
                return Wall(position.leaf, 1 if "<" in line.relations else -1, place, restitution)
        raise line.error(
            "a wall turns back a state of second order at a fixed place: if x < floor: x' = -e*x'."
        )

    def _parameters(self, law: Law) -> dict[str, Parameter]:
        names = [node.leaf for node in in_order(law.formulas) if node.kind == "symbol"]
        names = [name for name in names if name not in (*law.states, *self._inputs)]
        for name in names:
            if name.endswith("'"):
                raise self._error(f"{name} has no equation. Add one: {name} = ...", name)
            if name in self._columns:
                raise self._error(
                    f"the column {name} has no equation. Add one, such as {name}' = ..., or name "
                    "it in --control_columns if it is an input.",
                    name,
                )
        used = {
            name for one in self._lines if one.relations == "=" for name in one.sides[1].symbols
        }
        used |= {name for line in self._equations for name in line.sides[0].symbols}
        for name, line in self._definitions.items():
            if name not in (*used, *names, *self._columns, *self._written):
                raise line.error(
                    f"{name} is in no equation, and is none of the columns, which are "
                    f"{', '.join(self._columns)}. Check its spelling, or remove it."
                )
        if len(names) > _MAX_PARAMETERS:
            raise InputError(
                f"--equations may have {_MAX_PARAMETERS} parameters, but it has {len(names)}."
            )
        return {
            name: Parameter(
                self._constants.get(name, 1.0), float(name not in self._constants), named=True
            )
            for name in names
        }

    def _with_hints(self, law: Law) -> tuple[Law, dict[str, float]]:
        """Sets the bounds, and returns the starts."""
        parameters, starts = dict(law.parameters), {}
        for line in self._lines:
            if "=" in line.relations:
                continue
            sides = [substituted(side, self._constants) for side in line.sides]
            sides = sides[::-1] if ">" in line.relations else sides
            places = [at for at, side in enumerate(sides) if side.kind != "number"]
            at = places[0] if len(places) == 1 else -1
            if (
                at < 0
                or sides[at].parts
                or (len(sides) == 3 and at != 1)
                or not parsing.is_finite(*sides)
            ):
                raise line.error("expected one unknown parameter and numbers, as in 0 < k < 9.")
            name, is_start = sides[at].leaf, line.relations == "~"
            if name not in law.free and not (is_start and name in law.states):
                known = ", ".join(law.free) or "none"
                raise line.error(f"{name} is no unknown parameter. Those are: {known}.", name)
            if is_start:
                starts[name] = sides[1 - at].leaf
            else:
                low = max([parameters[name].low, *(side.leaf for side in sides[:at])])
                high = min([parameters[name].high, *(side.leaf for side in sides[at + 1 :])])
                parameters[name] = parameters[name]._replace(low=low, high=high)
            one = parameters.get(name, Parameter(0.0))
            if one.low >= one.high or not one.low <= starts.get(name, one.low) <= one.high:
                raise line.error(f"the start and the bounds of {name} contradict each other.", name)
        return law.replace(parameters=parameters), starts

    def _error(self, problem: str, name: str) -> InputError:
        uses = (line for line in self._lines if any(name in side.symbols for side in line.sides))
        return next(uses, self._lines[0]).error(problem, name)


def _isolated(
    line: Line,
    zero: Expression,
    own: list[str],
    highest: list[str],
    rates: Mapping[str, Expression],
) -> tuple[str, Expression]:
    """Solves `zero` = 0 for the first of its `own` highest derivatives that is not in `rates`."""
    if not own:
        raise line.error("this lacks the highest derivative of any state, so it moves none.")
    for name in own:
        if derivative(zero, name).symbols & set(own) or derivative(zero, name) is ZERO:
            raise line.error(f"an equation must be linear in its highest derivative, {name}.", name)
    zero = substituted(zero, rates)
    for name in (*own, *highest):
        if (slope := derivative(zero, name)) is not ZERO:
            return name, substituted(zero, {name: 0}) / total(_negated(slope))
    raise line.error(f"{own[0]} has an equation already.", own[0])


def _negated(formula: Expression) -> list[Expression]:
    return [-term for term in terms_of(formula)]
