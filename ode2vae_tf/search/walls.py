"""Starts for a position that bounces: a constant force, and a wall with restitution."""

from collections.abc import Iterator

import numpy as np

from ode2vae_tf.equations.expressions import ONE, symbol
from ode2vae_tf.equations.law import Parameter, Wall
from ode2vae_tf.fitting import bounces
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.search import editing
from ode2vae_tf.search.editing import Term

# A smooth turn is slow, and a bounce is as fast as the motion ever is.
_LEAST_SPEED = 0.9


def starts(unforced: Fit) -> Iterator[Fit]:
    """Takes a second-order law in which each signal is a position."""
    series, fit = unforced.series, unforced.replace(path=unforced.path.copy())
    for name, values in zip(series.names, series.interpolated().T, strict=True):
        for side in (1.0, -1.0):
            found = bounces.corners(series, values, side)
            speeds = np.array([corner.speeds for corner in found]).reshape(-1, 2)
            typical = np.median(np.abs(unforced.state(f"{name}'")))
            if len(found) and np.median(np.abs(speeds).min(1)) > _LEAST_SPEED * typical:
                bounces.sharpen(series, found, fit.state(name), fit.state(f"{name}'"))
                fit = _with_wall(fit, name, side, found)
    if fit.law.walls:
        yield _with_forces(fit)


def _with_wall(fit: Fit, position: str, side: float, found: list[bounces.Corner]) -> Fit:
    name = f"{'floor' if side > 0 else 'ceiling'} of {position}"
    place = float(np.median([corner.place for corner in found]))
    ratio = float(np.median([-corner.speeds[1] / corner.speeds[0] for corner in found]))
    parameters = {
        name: Parameter(place, fit.law.states[position].scale, place),
        f"restitution at the {name}": Parameter(min(max(ratio, 0.1), 1.0), 1.0, 0.8, 0.0, 1.5),
    }
    wall = Wall(position, side, *map(symbol, parameters))
    return editing.changed(
        fit, parameters={**fit.law.parameters, **parameters}, walls=(*fit.law.walls, wall)
    )


def _with_forces(fit: Fit) -> Fit:
    """The bounces made most of the process noise, which now goes."""
    series, terms, noises = fit.series, [], {}
    for name in dict.fromkeys(wall.position for wall in fit.law.walls):
        changes = np.diff(fit.state(f"{name}'"))[~series.first[1:]] / series.gap
        terms.append((Term(f"{name}'", ONE), float(np.median(changes))))
        scatter = 0.03 * fit.law.states[f"{name}'"].scale
        noises |= {f"noise of {name}''": scatter / series.gap**0.5}
        noises |= {f"noise of {name}'": scatter * series.gap**0.5}
    return editing.with_values(editing.with_terms(fit, terms), noises)
