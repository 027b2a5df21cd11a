"""Where the objects of a clip are in each of its frames."""

from typing import NamedTuple

import numpy as np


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


def resized(places: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Maps `[..., (x, y)]` to the pixels of a frame that is so many times as wide and as high."""
    return np.asarray((places + 0.5) * factors - 0.5)
