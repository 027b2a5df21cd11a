"""Where the objects of a clip are in each of its frames."""

from typing import NamedTuple

import numpy as np

from ode2vae_tf.data.regression import least_absolute

# A swing stays near its turning point for so many frames, and that is no rest.
_LEAST_ROWS, _TURNING_ROWS = 12, 4
_PUSH = 7.0  # Times the usual unexplained acceleration.


class Tracks(NamedTuple):
    """Positions are in the footage's pixels, with (0, 0) at the centre of the top left one.

    Attributes:
        poses: `[frame, object, (x, y, angle)]`, NaN where it is hidden. The clips lie end to end,
            and the objects are in the order in which they first lie from left to right.
        turns: For each object, whether its angle was measured.
        shapes: For each object, `[point, (x, y)]` of what it covers at the pose (0, 0, 0).
        views: `[frame, 2, 3]`: from the camera's mean view, which `poses` are in, to each frame's.
        size: The footage's width and height.
    """

    poses: np.ndarray
    turns: tuple[bool, ...]
    shapes: tuple[np.ndarray, ...]
    views: np.ndarray
    size: tuple[int, int]


def placed(poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Returns `[pose, point, (x, y)]`. An angle turns them anticlockwise on the screen."""
    cosine, sine, (x, y) = np.cos(poses[:, 2:]), np.sin(poses[:, 2:]), points.T
    across, down = poses[:, :1] + cosine * x + sine * y, poses[:, 1:2] - sine * x + cosine * y
    return np.stack([across, down], -1)


def jitter(values: np.ndarray) -> float:
    """Returns the deviation of the noise in `[frame, column]`, from its fourth differences."""
    changes = np.abs(np.diff(values, 4, axis=0))
    changes = changes[np.isfinite(changes).all(1)]
    return float(np.linalg.norm(np.median(changes, 0)) / 5.64) if len(changes) else np.inf


def launch(values: np.ndarray) -> int:
    """Returns the first row of `[frame, coordinate]` after any rest, and any push that ends it."""
    values = np.ma.masked_invalid(values)
    if values.count(0).min() < _LEAST_ROWS:
        return 0
    firsts = np.array([column.compressed()[0] for column in values.T])
    slack = [
        0.004 * np.ptp(one.compressed()) + 4 * jitter(one.compressed()[:, None]) for one in values.T
    ]
    rest = int((abs(values - firsts) > slack).filled(False).any(1).argmax())
    rest = rest if rest > _TURNING_ROWS else 0
    pushed = np.zeros(max(len(values) - rest - 2, 0), bool)
    for column in values.filled(np.nan)[rest:].T:
        bends, places = np.diff(column, 2), column[1:-1]
        if np.isfinite(bends).sum() >= _LEAST_ROWS:
            misses = np.abs(bends - _usual(places, bends))
            pushed |= misses > _PUSH * np.nanmedian(misses) + 1e-9 * np.nanmax(np.abs(places))
    end = 0
    while pushed[end : end + 3].any() and 4 * end < len(pushed):
        end += 1
    return rest + (end + 1 if 0 < 4 * end < len(pushed) else 0)


def _usual(places: np.ndarray, bends: np.ndarray) -> np.ndarray:
    seen = np.isfinite(bends)
    inputs = np.vander((places - places[seen].mean()) / (places[seen].std() or 1), 2)
    return np.asarray(inputs @ least_absolute(inputs[seen], bends[seen]))


def resized(places: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Maps `[..., (x, y)]` to the pixels of a frame that is so many times as wide and as high."""
    return np.asarray((places + 0.5) * factors - 0.5)
