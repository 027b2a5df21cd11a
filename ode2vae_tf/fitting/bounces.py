"""A velocity jumps at a wall, which small steps of a path cannot find. These put it in place."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from ode2vae_tf.equations.law import Wall
from ode2vae_tf.equations.programs import Program
from ode2vae_tf.fitting.problem import Problem
from ode2vae_tf.fitting.series import Series

# Shares of a position's range: how near to its end a bounce lies, and how high it must rise.
_NEAR, _LEAST_RISE = 0.15, 0.02
_SIDE_FRAMES = (3, 10)


class Corner(NamedTuple):
    """Two straight lines through `frames`, which meet at `time` and `place`."""

    frames: np.ndarray
    time: float
    place: float
    speeds: tuple[float, float]


def corners(series: Series, values: np.ndarray, side: float, wide: bool = False) -> list[Corner]:
    """Returns the turns of `values` near their least, or for a `side` of -1 their largest.

    A `wide` corner has more frames, which suits one that is rounded.
    """
    heights, found = side * values, []
    least, extent = heights.min(), np.ptp(heights)
    for frames in series.pieces(np.arange(len(series))):
        lows, _ = scipy.signal.find_peaks(
            -heights[frames], height=-least - _NEAR * extent, prominence=_LEAST_RISE * extent
        )
        room = np.diff([0, *lows, len(frames) - 1])
        for low, free in zip(frames[lows], np.minimum(room[:-1], room[1:]), strict=True):
            if free >= _SIDE_FRAMES[0]:
                found.append(
                    corner(
                        series.times,
                        values,
                        low,
                        int(np.clip(free // (3 if wide else 10), *_SIDE_FRAMES)),
                    )
                )
    return found


def corner(times: np.ndarray, values: np.ndarray, low: int, width: int) -> Corner:
    frames = np.arange(low - width, low + width + 1)
    since = times[frames] - times[low]
    far = width - (width > 5) * (width // 3)  # The nearest frames may be in the contact.
    (before, first), (after, second) = (
        np.polyfit(since[part], values[frames[part]], 1) for part in (np.s_[:far], np.s_[-far:])
    )
    time = np.clip((second - first) / ((before - after) or 1), since[1], since[-2])
    return Corner(frames, times[low] + time, first + before * time, (before, after))


def sharpen(
    series: Series, found: list[Corner], position: np.ndarray, velocity: np.ndarray
) -> None:
    """Puts the corners into a path."""
    for corner in found:
        since = series.times[corner.frames] - corner.time
        velocity[corner.frames] = np.where(since < 0, *corner.speeds)
        position[corner.frames] = corner.place + velocity[corner.frames] * since


def sharpen_all(series: Series, walls: Sequence[Wall], path: Mapping[str, np.ndarray]) -> None:
    """Puts the bounces at all the walls into a path, whose positions are the measured ones."""
    seen, found = {name: values.copy() for name, values in path.items()}, []
    for wall in walls:
        (distance,) = Program([wall.distance])(seen)
        found += [(wall, one) for one in corners(series, distance, wall.side)]
    # A frame between two close bounces belongs to the nearer.
    nearest = {name: np.full(len(series), np.inf) for wall in walls for name in wall.positions}
    for wall, whole in found:
        since, width = series.times[whole.frames] - whole.time, len(whole.frames) // 2
        for name in wall.positions:
            own = corner(series.times, seen[name], whole.frames[width], width)
            ours = np.abs(since) < nearest[name][whole.frames]
            frames, speeds = whole.frames[ours], np.where(since < 0, *own.speeds)[ours]
            place = own.place + own.speeds[int(whole.time > own.time)] * (whole.time - own.time)
            path[name][frames], path[f"{name}'"][frames] = place + speeds * since[ours], speeds
            nearest[name][frames] = np.abs(since[ours])


def rebounced(problem: Problem, values: Mapping[str, float], path: np.ndarray) -> np.ndarray:
    """Where a bounce has moved to the other side of a frame, that frame follows the flow."""
    names = list(problem.law.states)
    for wall in problem.law.walls:
        after = problem.flow.advance(values, np.roll(path, 1, 1), problem.span)
        program = Program([wall.distance - wall.place, wall.rate])
        (gap, rate), (_, later) = (
            program({**values, **dict(zip(names, one, strict=True))}) for one in (path, after)
        )
        flipped = (later * rate < 0) & (np.abs(gap) < 2 * problem.series.gaps * np.abs(rate))
        path = np.where(flipped, after, path)
    return path
