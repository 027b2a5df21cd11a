"""The terms that a search may add to a law with controls: those that machines often have."""

from collections.abc import Iterator

import numpy as np

from ode2vae_tf.equations.expressions import call, symbol
from ode2vae_tf.equations.law import Parameter
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.search import editing, library
from ode2vae_tf.search.editing import Term
from ode2vae_tf.search.library import Shape, Variables

# The shares of a value's frames that lie below the limits that are tried.
_LIMITS = (0.1, 0.25, 0.75, 0.9)


def limits(of: Variables) -> Iterator[Shape]:
    """An end stop, an overflow, a dead band, an actuator that saturates."""
    for name in [*of.coordinates, *of.controls]:
        values = of.values[name]
        # A limit that one brief event passes would only learn that event by heart. A hidden
        # state's values move with the fit, so they bound nothing.
        low, high = (-np.inf, np.inf) if name in of.hidden else np.quantile(values, [0.05, 0.95])
        for count, share in enumerate(_LIMITS, 1):
            limit, start = f"limit{count}_{name}", float(np.quantile(values, share))
            inner = {limit: Parameter(start, float(values.std()), start, float(low), float(high))}
            beyond = call("max" if share > 0.5 else "min", symbol(name) - symbol(limit), 0.0)
            if low < high:
                yield Shape(beyond, 2, inner)


def outer_limits(name: str) -> tuple[str, str]:
    return f"limit1_{name}", f"limit{len(_LIMITS)}_{name}"


def flows(of: Variables) -> Iterator[Shape]:
    """A flow is the root of its pressure, and a drag the square of its speed."""
    for name in [*of.coordinates, *of.controls]:
        if of.values[name].min() >= 0:
            yield Shape(call("sqrt", call("max", symbol(name), 1e-12)), 1)
        elif of.values[name].max() > 0:
            yield Shape(symbol(name) * call("abs", symbol(name)), 2)


def uneven_friction(of: Variables) -> Iterator[Shape]:
    if f"{of.own}'" in of.velocities:
        yield Shape(call("abs", symbol(f"{of.own}'")), 2)


def swings(of: Variables) -> Iterator[Shape]:
    if f"{of.own}'" in of.velocities:
        yield from library.waves(of)


FAMILIES = (
    library.polynomials,
    library.friction,
    library.couplings,
    swings,
    limits,
    flows,
    uneven_friction,
)


def terms(fit: Fit) -> list[Term]:
    """Returns the simplest first. A sensor may also show any state or control, and be bent."""
    law, sensed = fit.law, []
    for name in law.signals:
        others = [one for one in (*editing.moving(law), *law.controls) if one != name]
        sensed += [Term(name, symbol(one), 2.0, in_signal=True) for one in others]
        if name in law.states:
            sensed += [Term(name, symbol(name) ** power, power + 1, True) for power in (2, 3)]
    found = {term.name: term for term in [*sensed, *library.terms(fit, FAMILIES)]}
    new = [term for name, term in found.items() if name not in law.parameters]
    return sorted(new, key=lambda term: term.complexity)
