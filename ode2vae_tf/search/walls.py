"""Starts for a position that bounces: a constant force, and a wall with restitution."""

from collections.abc import Iterator

import numpy as np

from ode2vae_tf.equations.expressions import ONE, symbol
from ode2vae_tf.equations.law import Parameter, Wall
from ode2vae_tf.fitting import bounces
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.search import editing
from ode2vae_tf.search.editing import Term

LEAST_SHARPNESS = 2.5


def starts(unforced: Fit) -> Iterator[Fit]:
    """Takes a second-order law in which each signal is a position."""
    series, fit = unforced.series, unforced.replace(path=unforced.path.copy())
    for name, values in zip(series.names, series.interpolated().T, strict=True):
        for side in (1.0, -1.0):
            found = bounces.corners(series, values, side)
            if found and sharpness(series.times, values, found) > LEAST_SHARPNESS:
                bounces.sharpen(series, found, fit.state(name), fit.state(f"{name}'"))
                fit = with_wall(fit, name, side, found)
    if fit.law.walls:
        yield _with_forces(fit)


def sharpness(times: np.ndarray, values: np.ndarray, found: list[bounces.Corner]) -> float:
    """Returns how many times better corners fit the turns than parabolas do."""
    ratios = []
    for corner in found:
        since, seen = times[corner.frames] - corner.time, values[corner.frames]
        since = since / np.ptp(since)
        smooth, sharp = (
            np.linalg.lstsq(np.stack([since**0, since, bend], 1), seen - seen.mean())[1].sum()
            for bend in (since**2, np.abs(since))
        )
        ratios.append(smooth / (sharp + 1e-300))
    return float(np.median(ratios))


def with_wall(fit: Fit, position: str, side: float, found: list[bounces.Corner]) -> Fit:
    name = f"{'lower' if side > 0 else 'upper'} limit of {position}"
    place = float(np.median([corner.place for corner in found]))
    ratio = float(np.median([-corner.speeds[1] / corner.speeds[0] for corner in found]))
    parameters = {
        name: Parameter(place, fit.law.states[position].scale, place),
        f"restitution at the {name}": Parameter(min(max(ratio, 0.1), 1.0), 1.0, 0.8, 0.0, 1.5),
    }
    wall = Wall(position, side, symbol(name), symbol(f"restitution at the {name}"))
    return editing.changed(
        fit, parameters={**fit.law.parameters, **parameters}, walls=(*fit.law.walls, wall)
    )


def _with_forces(fit: Fit) -> Fit:
    """The bounces made most of the process noise, which now goes."""
    series, terms = fit.series, []
    noises: dict[str, float] = {}
    for name in dict.fromkeys(wall.position for wall in fit.law.walls):
        changes = np.diff(fit.state(f"{name}'"))[~series.first[1:]] / series.gap
        terms.append((Term(f"{name}'", ONE), float(np.median(changes))))
        scatter = 0.03 * fit.law.states[f"{name}'"].scale
        noises |= {f"noise of {name}''": scatter / series.gap**0.5}
        noises |= {f"noise of {name}'": scatter * series.gap**0.5}
    return editing.with_values(editing.with_terms(fit, terms), noises)
