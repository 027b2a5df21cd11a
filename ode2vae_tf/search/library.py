"""The terms that a search may add. A new kind is one function, and one row of `FAMILIES`."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ode2vae_tf.equations.expressions import ONE, Expression, call, product, symbol, total
from ode2vae_tf.equations.law import Parameter
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.search import editing
from ode2vae_tf.search.editing import Term

# Of a velocity's scale: below it, dry friction sticks.
_STICKING_SPEED = 0.03
# A value that is not known to be an angle may be one in radians, if it strays about so far.
_RADIANS = (0.1, 30.0)


class Shape(NamedTuple):
    formula: Expression
    complexity: float
    inner: Mapping[str, Parameter] = {}
    high: float = math.inf


class Variables(NamedTuple):
    """What shapes are written in.

    Attributes:
        coordinates: Positions, and states of first order.
        own: The coordinate whose equation the shapes are for.
        rates: For each coordinate that may be an angle, the radians in its unit.
        values: Each one's, along the path.
        hidden: The coordinates that are no signal.
        angles: Those that are known to be angles.
    """

    coordinates: list[str]
    velocities: list[str]
    controls: list[str]
    own: str
    rates: Mapping[str, float]
    values: Mapping[str, np.ndarray]
    hidden: list[str]
    angles: list[str]

    @property
    def positive(self) -> list[str]:
        return [name for name in self.coordinates if np.quantile(self.values[name], 0.01) > 0]


def polynomials(of: Variables) -> Iterator[Shape]:
    """Forces seldom multiply velocities, or the coordinates of others, so those cost more."""
    names = [*of.coordinates, *of.velocities, *of.controls]
    for degree in range(4 if len(names) <= 8 else 3):
        for factors in itertools.combinations_with_replacement(names, degree):
            mixed = 0.5 * max(len(set(factors)) - 1, 0) if of.velocities else 0
            moving = 0.5 * sum(name in of.velocities for name in factors) if degree > 1 else 0
            yield Shape(_monomial(factors), max(degree - 1, 0) + mixed + moving)
    for degree in (3, 4, 5):
        yield Shape(symbol(of.own) ** degree, degree - 1)


def waves(of: Variables) -> Iterator[Shape]:
    angles = {name: rate * symbol(name) for name, rate in of.rates.items()}
    for name, angle in angles.items():
        far = 0 if name == of.own else 1
        # Over a short range, a wave passes for a polynomial of two terms.
        doubt = 0 if name in of.angles else 1 + (name in of.positive)
        yield Shape(call("sin", angle), 0.5 + far + doubt)
        yield Shape(call("cos", angle), 1.5 + far + doubt)
        yield Shape(call("sin", angle) * call("cos", angle), 2.5 + far + doubt)
        for other in [*of.coordinates, *of.velocities] if len(of.coordinates) <= 2 else ():
            if other != name:
                yield Shape(symbol(other) * call("sin", angle), 3)
                yield Shape(symbol(other) * call("cos", angle), 3)
        if far and of.own in angles:
            yield Shape(call("sin", angle - angles[of.own]), 2)


def friction(of: Variables) -> Iterator[Shape]:
    """It only brakes. Kinds that cancel could mimic any flaw of a sensor."""
    if f"{of.own}'" in of.velocities:
        velocity = symbol(f"{of.own}'")
        sticking = float(f"{_STICKING_SPEED * editing.size_of(of.values[velocity.leaf]):.1g}")
        yield Shape(velocity * call("abs", velocity), 1.5, high=0)
        yield Shape(call("tanh", velocity / (sticking or 1)), 2, high=0)
        if len(of.velocities) in (2, 3):
            speed = call("sqrt", total(symbol(name) ** 2 for name in of.velocities))
            yield Shape(velocity * speed, 2, high=0)


def central_forces(of: Variables) -> Iterator[Shape]:
    if len(of.velocities) == len(of.coordinates) and len(of.coordinates) in (2, 3):
        square = total(symbol(name) ** 2 for name in of.coordinates)
        for power, complexity in ((-1.5, 1), (-1, 2), (-0.5, 2), (-2, 3), (1, 2)):
            yield Shape(symbol(of.own) * square**power, complexity)


def couplings(of: Variables) -> Iterator[Shape]:
    """Springs between two bodies that stiffen."""
    for other in of.coordinates if of.velocities else ():
        if other != of.own:
            yield Shape((symbol(other) - symbol(of.own)) ** 3, 3)


def saturations(of: Variables) -> Iterator[Shape]:
    for name in of.positive if len(of.coordinates) <= 3 else ():
        value, middle = symbol(name), float(np.median(of.values[name]))
        yield Shape(1 / value, 2.5)
        yield Shape(call("sqrt", value), 3)
        yield Shape(value * call("log", value), 2.5)
        if of.velocities:
            yield Shape(value**-2, 2.5)
            continue
        for count, start in enumerate((middle / 3, middle * 2), 1):
            half = symbol(f"K{count}_{name}")
            inner = {half.leaf: Parameter(start, 10 * middle, start, low=0.0)}
            yield Shape(value**2 / (half**2 + value**2), 3, inner)
            for factor in (ONE, *(symbol(other) for other in of.coordinates if other != name)):
                yield Shape(factor * value / (half + value), 2 if factor is ONE else 3, inner)


Family = Callable[[Variables], Iterator[Shape]]
FAMILIES: Sequence[Family] = (
    polynomials,
    waves,
    friction,
    central_forces,
    couplings,
    saturations,
)


def terms(fit: Fit, families: Sequence[Family] = FAMILIES) -> list[Term]:
    """Returns those for each rate that is no velocity, and for each signal, the simplest first."""
    law, found = fit.law, []
    for name in editing.moving(law):
        if name not in law.positions:
            of = _variables(fit, name.removesuffix("'"))
            shapes = [shape for family in families for shape in family(of)]
            found += [
                Term(name, one.formula, one.complexity, False, one.inner, one.high)
                for one in shapes
            ]
    for name in law.signals:
        found.append(Term(name, ONE, 1.0 if name in law.states else 0.0, in_signal=True))
        if name not in law.states and editing.moving(law):
            of = _variables(fit, _variables(fit, "").coordinates[0])
            shapes = [shape for family in (polynomials, waves) for shape in family(of)]
            found += [Term(name, one.formula, one.complexity + 1, in_signal=True) for one in shapes]
    found += [
        Term(name, ONE, 1.0)
        for name in law.states
        if name.startswith("level") and law.states[name].is_slow
    ]
    distinct: dict[str, Term] = {}
    for term in sorted(found, key=lambda term: term.complexity):
        distinct.setdefault(term.name, term)
    return [term for name, term in distinct.items() if name not in law.parameters]


def _variables(fit: Fit, own: str) -> Variables:
    law, turns = fit.law, dict(zip(fit.series.names, fit.series.turns, strict=True))
    velocities = [f"{name}'" for name in law.positions]
    coordinates = [name for name in editing.moving(law) if name not in velocities]
    values = dict(zip(law.states, fit.path, strict=True))
    values |= dict(zip(law.controls, fit.series.controls.T, strict=True))
    rates = {
        name: 2 * math.pi / turns[name] if turns.get(name) else 1.0
        for name in coordinates
        if turns.get(name) or (name in turns and _RADIANS[0] < values[name].std() < _RADIANS[1])
    }
    hidden = [name for name in coordinates if name not in law.signals]
    angles = [name for name in coordinates if turns.get(name)]
    return Variables(
        coordinates, velocities, list(law.controls), own, rates, values, hidden, angles
    )


def _monomial(names: Sequence[str]) -> Expression:
    return product(symbol(name) ** names.count(name) for name in dict.fromkeys(names))
