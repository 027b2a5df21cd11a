"""Draws the square and the heart of dSprites, upright, anti-aliased and at its full scale."""

import functools

import numpy as np
import scipy

from ode2vae_tf.data.simulators.rendering import BOX, pixel_centres

_METRES_PER_PIXEL = BOX / 32
_FINE_CELLS = 33  # Along one pixel's side. Odd, so that a pixel has a middle cell.
_REACH = 2.0  # Metres from an object's centre that hold its whole outline.


def outline(shape: str) -> np.ndarray:
    """Returns the corners of "square" or "heart" around its centre, in metres, `[corner, 2]`."""
    if shape == "square":
        return 9.6 / 2 * _METRES_PER_PIXEL * np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
    t = np.linspace(0, 2 * np.pi, 256, endpoint=False)
    y = 13 * np.cos(t) - 5 * np.cos(2 * t) - 2 * np.cos(3 * t) - np.cos(4 * t)
    return 0.315 * _METRES_PER_PIXEL * np.stack([16 * np.sin(t) ** 3, y], -1)


def draw(centres: np.ndarray, resolution: int, shape: str) -> np.ndarray:
    """Maps `[sequence, time, 2]` to frames. A pixel holds the share of it that is covered."""
    coverage, cell = _coverage(shape, resolution)
    x, y = pixel_centres(resolution)

    def cells(offsets: np.ndarray) -> np.ndarray:
        return np.clip(
            np.rint(offsets / cell).astype(int) + len(coverage) // 2, 0, len(coverage) - 1
        )

    rows, columns = cells(y - centres[..., 1:]), cells(x - centres[..., :1])
    return coverage[rows[..., :, None], columns[..., None, :], None]


@functools.cache
def _coverage(shape: str, resolution: int) -> tuple[np.ndarray, float]:
    """Returns the covered share of a pixel at each fine offset `[y, x]`, and the offsets' step."""
    pixel = BOX / resolution
    cell = pixel / _FINE_CELLS
    half = int((_REACH + pixel) / cell)
    grid = cell * np.arange(-half, half + 1)
    corners = outline(shape)
    # A point is inside if a ray to its right crosses the outline an odd number of times.
    inside = np.zeros((len(grid), len(grid)), bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, -1, 0), strict=True):
        rows = (y0 > grid) != (y1 > grid)
        crossings = x0 + (grid[rows] - y0) * (x1 - x0) / (y1 - y0)
        inside[rows] ^= grid < crossings[:, None]
    coverage = scipy.ndimage.uniform_filter(inside.astype(float), _FINE_CELLS, mode="constant")
    return coverage.round(6).clip(0, 1).astype(np.float32), cell
