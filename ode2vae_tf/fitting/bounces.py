"""A velocity jumps at a wall, which small steps of a path cannot find. These put it in place."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy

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


def corners(series: Series, values: np.ndarray, side: float) -> list[Corner]:
    """Returns the turns of `values` near their least, or for a `side` of -1 their largest."""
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
                    _corner(series.times, values, low, int(np.clip(free // 10, *_SIDE_FRAMES)))
                )
    return found


def _corner(times: np.ndarray, values: np.ndarray, low: int, width: int) -> Corner:
    frames = np.arange(low - width, low + width + 1)
    since = times[frames] - times[low]
    (before, first), (after, second) = (
        np.polyfit(since[part], values[frames[part]], 1) for part in (np.s_[:width], np.s_[-width:])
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


def rebounced(problem: Problem, values: Mapping[str, float], path: np.ndarray) -> np.ndarray:
    """Where a bounce has moved to the other side of a frame, that frame follows the flow."""
    names = list(problem.law.states)
    for wall in problem.law.walls:
        position, velocity = names.index(wall.position), names.index(f"{wall.position}'")
        after = problem.flow.advance(values, np.roll(path, 1, 1), problem.span)
        (place,) = Program([wall.place])({**values, **dict(zip(names, path, strict=True))})
        reach = 2 * problem.series.gaps * np.abs(path[velocity])
        flipped = (after[velocity] * path[velocity] < 0) & (np.abs(path[position] - place) < reach)
        path = np.where(flipped, after, path)
    return path
