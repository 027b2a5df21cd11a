"""Starts for bodies that bounce off each other and off walls, and moves for contacts that give."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import scipy

from ode2vae_tf.equations.expressions import ONE, call, symbol
from ode2vae_tf.equations.law import Parameter, Wall
from ode2vae_tf.equations.programs import Program
from ode2vae_tf.fitting import bounces
from ode2vae_tf.fitting.bounces import Corner
from ode2vae_tf.fitting.flow import Flow, Span
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.search import editing, walls

_HEAVIEST = 40.0
_SAME_MOMENT = 2  # Frames.
# Half the time of a contact, in frames.
_SOFTNESSES = (1.5, 3.0, 5.0)
# A kick is an upset beyond so many times the usual one, unless a large share of frames has them.
_UPSET, _MOST_UPSET = 12.0, 0.5


def with_contacts(fit: Fit, bodies: Sequence[Sequence[str]]) -> Fit:
    """Takes a second-order law in which each signal is a position."""
    series = fit.series
    seen = dict(zip(series.names, series.unwrapped().interpolated().T, strict=True))
    struck: dict[str, list[float]] = {name: [] for name in seen}
    for pair in itertools.combinations(enumerate(bodies, 1), 2):
        for wall, found, ratio in _collisions(fit, seen, pair[0][1], pair[1][1]):
            fit = _with_collision(fit, wall, found, ratio, pair[0][0], pair[1][0])
            for name in wall.positions:
                struck[name] += [one.time for one in found]
    for (name, values), side in itertools.product(seen.items(), (1.0, -1.0)):
        found = [
            one
            for one in _sharp(fit, values, side)
            if all(abs(one.time - time) > _SAME_MOMENT * series.gap for time in struck[name])
        ]
        if found:
            fit = walls.with_wall(fit, name, side, found)
    return fit


def _sharp(fit: Fit, values: np.ndarray, side: float) -> list[Corner]:
    for wide in (False, True):
        found = bounces.corners(fit.series, values, side, wide)
        if found and walls.sharpness(fit.series.times, values, found) > walls.LEAST_SHARPNESS:
            return found
    return []


def _collisions(
    fit: Fit, seen: dict[str, np.ndarray], other: Sequence[str], own: Sequence[str]
) -> Iterator[tuple[Wall, list[Corner], float]]:
    """Two bodies collide if they are pushed opposite ways where their distance is least."""
    pairs = [
        (a, b)
        for a, b in itertools.product(own, other)
        if a.rstrip("0123456789") == b.rstrip("0123456789") and not a.startswith("angle")
    ]
    if not pairs:
        return
    wall = Wall(pairs[0][0], 1.0, ONE, ONE, [name for pair in pairs for name in pair][1:], ONE)
    distance, *normal = np.broadcast_arrays(*Program([wall.distance, *wall.normal])(seen))
    for side in (1.0, -1.0) if len(pairs) == 1 else (1.0,):
        found, ratios = [], []
        for one in _sharp(fit, distance, side):
            middle, width = one.frames[len(one.frames) // 2], len(one.frames) // 2
            kicks = [
                np.diff(bounces.corner(fit.series.times, seen[name], middle, width).speeds)[0]
                for name in wall.positions
            ]
            ours, theirs = side * np.array(normal)[:, middle] @ np.reshape(kicks, (-1, 2))
            if ours / _HEAVIEST < -theirs < ours * _HEAVIEST:
                found.append(one)
                ratios.append(-theirs / ours)
        if found and np.std(np.log(ratios)) < 1:
            yield wall._replace(side=side), found, float(np.median(ratios))
            return


def _with_collision(
    fit: Fit, wall: Wall, found: list[Corner], ratio: float, other: int, own: int
) -> Fit:
    place = float(np.median([one.place for one in found]))
    kept = float(np.median([-one.speeds[1] / one.speeds[0] for one in found]))
    parameters = {
        f"contact of {other} and {own}": Parameter(
            place, fit.law.states[wall.position].scale, place
        ),
        f"restitution of {other} and {own}": Parameter(
            min(max(kept, 0.1), 1.0), 1.0, 0.8, 0.0, 1.5
        ),
        f"mass ratio m{own}/m{other}": Parameter(ratio, 3 * ratio, ratio, 0.0),
    }
    place_, restitution, mass = map(symbol, parameters)
    wall = wall._replace(place=place_, restitution=restitution, ratio=mass)
    return editing.changed(
        fit, parameters={**fit.law.parameters, **parameters}, walls=(*fit.law.walls, wall)
    )


def with_shared_walls(fit: Fit, bodies: Sequence[Sequence[str]]) -> Fit:
    """In a plane, a wall that turned one body back awaits those that have not come so far."""
    free = [name for own in bodies for name in own if own[1:] and name[0] in "xy"]
    found = {(one.position, one.side): one for one in fit.law.walls if not one.others}
    for wall, name in itertools.product(list(found.values()), free):
        (place,) = editing.evaluated(fit, [wall.place])
        is_alike = wall.position in free and wall.position[0] == name[0]
        if (
            is_alike
            and wall.place.kind == "symbol"
            and all(wall.side * (fit.state(name) - place) > 0)
        ):
            found.setdefault((name, wall.side), wall._replace(position=name))
    added = [one for one in found.values() if one not in fit.law.walls]
    return fit.replace(law=fit.law.replace(walls=(*fit.law.walls, *added)))


def upsets(fit: Fit) -> np.ndarray:
    """Marks the few frames, if any, around kicks that a law with walls cannot explain.

    A hand may have caught a body, or several bounces have come within one frame.
    """
    series, rows = (
        fit.series,
        [list(fit.law.states).index(f"{name}'") for name in fit.law.positions],
    )
    if not fit.law.walls or not np.isfinite(fit.loss):
        return np.zeros(len(series), bool)
    before, span = np.roll(fit.path, 1, 1), Span.before_each(series)
    kicks = np.abs(fit.path - Flow(fit.law, fit.num_steps).advance(fit.law.values, before, span))
    kicks = kicks[rows] * ~series.first
    least = _UPSET * np.median(kicks, 1) + 0.02 * fit.path[rows].std(1)
    marked = scipy.ndimage.binary_dilation((kicks > least[:, None]).any(0), iterations=2)
    marked = ~scipy.ndimage.binary_opening(~marked, np.ones(6))
    return np.asarray(marked & (marked.mean() < _MOST_UPSET))


def softened(fit: Fit) -> Iterator[Fit]:
    """A bumper takes a few frames to turn a body, in which a sharp bounce is only roughly true."""
    for softness in _SOFTNESSES if fit.law.walls else ():
        signals = dict(fit.law.signals)
        for wall in fit.law.walls:
            reach = softness * fit.series.gap * call("abs", wall.rate)
            depth = call("max", reach - wall.side * (wall.distance - wall.place), 0.0)
            for name in wall.positions:
                variance = signals[name].variance + (symbol("noise of contact") * depth) ** 2
                signals[name] = signals[name]._replace(variance=variance)
        yield editing.changed(
            fit, signals=signals, noises={**fit.law.noises, "noise of contact": 0.2}
        )


def yielding(fit: Fit) -> Iterator[Fit]:
    """A faster body goes further into a bumper."""
    for at, wall in enumerate(fit.law.walls):
        if wall.place.kind == "symbol" and "noise of contact" in fit.law.noises:
            name = f"yield per unit of speed at the {wall.place.leaf}"
            give = Parameter(0.0, 5 * fit.series.gap, optional=True)
            place = wall.place - wall.side * symbol(name) * call("abs", wall.rate)
            changed = (*fit.law.walls[:at], wall._replace(place=place), *fit.law.walls[at + 1 :])
            yield editing.changed(fit, parameters={**fit.law.parameters, name: give}, walls=changed)
