"""Starts for a chain of rigid links that swing in a plane, such as a double pendulum.

With a_i the angle of a link from hanging, in radians, and the first link's inertia as 1:

    M_ii = I_i        M_ij = c_ij cos(a_i - a_j)
    M a'' = -g_i sin(a_i) - sum_j c_ij sin(a_i - a_j) a_j'^2 - friction in each joint
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ode2vae_tf.equations.expressions import ONE, ZERO, Expression, call, symbol, total
from ode2vae_tf.equations.law import Parameter
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.search import editing

_LINKS = (2, 3, 4)
# A value that is not known to be an angle may be one in radians, if it strays so far.
_LEAST_SWING = 0.1


def starts(unforced: Fit) -> Iterator[Fit]:
    """Each angle may be absolute, or measured from the link before."""
    series = unforced.series
    turns = dict(zip(series.names, series.turns, strict=True))
    names = unforced.law.positions
    if any(turns.values()):
        names = [name for name in names if turns[name]]
    elif any(not _LEAST_SWING < unforced.state(name).std() < 2 * math.pi for name in names):
        return
    if len(names) in _LINKS:
        radians = [2 * math.pi / turns[name] if turns[name] else 1.0 for name in names]
        for relative in (False, True):
            yield _chain(unforced, names, radians, relative)


def _chain(fit: Fit, names: Sequence[str], radians: Sequence[float], relative: bool) -> Fit:
    parameters: dict[str, Parameter] = {}

    def constant(name: str, value: float, spread: float, **more: float) -> Expression:
        parameters[name] = Parameter(value, spread, value, named=True)._replace(**more)  # type: ignore[arg-type]
        return symbol(name)

    angles, speeds, count = [], [], len(names)
    for link, (name, unit) in enumerate(zip(names, radians, strict=True), 1):
        hanging = float(np.angle(np.exp(1j * unit * fit.state(name)).mean())) / unit
        angles.append(unit * (symbol(name) - constant(f"rest{link}", hanging, 1 / unit)))
        speeds.append(unit * symbol(f"{name}'"))
        if relative and link > 1:
            angles[-1], speeds[-1] = angles[-1] + angles[-2], speeds[-1] + speeds[-2]
    pace = editing.size_of(fit.state(f"{names[0]}'")) * radians[0]
    pace /= min(fit.state(names[0]).std() * radians[0], 1)
    mass = [[ONE] * count for _ in names]
    forces = []
    for i in range(count):
        share = 0.5**i
        mass[i][i] = constant(f"inertia{i + 1}", share, 3, low=0) if i else ONE
        gravity = constant(f"gravity{i + 1}", share * pace**2, 10 * pace**2)
        forces.append(-gravity * call("sin", angles[i]))
        joint = speeds[i] - (speeds[i - 1] if i else ZERO)
        drag = constant(f"friction{i + 1}", 0.0, pace, optional=True) * joint
        forces[i] -= drag
        for j in range(i):
            coupling = constant(f"coupling{j + 1}{i + 1}", 0.6 * share, 3)
            mass[i][j] = mass[j][i] = coupling * call("cos", angles[i] - angles[j])
            pull = coupling * call("sin", angles[i] - angles[j])
            forces[i] -= pull * speeds[j] ** 2
            forces[j] += pull * speeds[i] ** 2 + (drag if j == i - 1 else ZERO)
    turning, states = _solved(mass, forces), dict(fit.law.states)
    for i, (name, unit) in enumerate(zip(names, radians, strict=True)):
        rate = turning[i] - (turning[i - 1] if relative and i else ZERO)
        states[f"{name}'"] = states[f"{name}'"]._replace(rate=rate / unit)
    return editing.changed(fit, states=states, parameters={**fit.law.parameters, **parameters})


def _solved(matrix: list[list[Expression]], vector: list[Expression]) -> list[Expression]:
    """Gaussian elimination. A mass matrix needs no pivoting."""
    if not vector:
        return []
    shares = [row[0] / matrix[0][0] for row in matrix[1:]]
    others = _solved(
        [
            [entry - share * top for entry, top in zip(row[1:], matrix[0][1:], strict=True)]
            for row, share in zip(matrix[1:], shares, strict=True)
        ],
        [entry - share * vector[0] for entry, share in zip(vector[1:], shares, strict=True)],
    )
    taken = total(entry * other for entry, other in zip(matrix[0][1:], others, strict=True))
    return [(vector[0] - taken) / matrix[0][0], *others]
