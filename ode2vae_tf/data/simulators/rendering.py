"""Draws objects in a square box, with y upwards."""

import numpy as np

BOX = 10.0
_FRAMES_AT_ONCE = 64


def pixel_centres(resolution: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns x for each column and y for each row, in metres."""
    x = ((np.arange(resolution) + 0.5) * BOX / resolution).astype(np.float32)
    return x, BOX - x


def draw_balls(centres: np.ndarray, radius: float, resolution: int) -> np.ndarray:
    """Each ball adds exp(-(distance / radius)^8) to a pixel, and the sum is capped at 1.

    Args:
        centres: `[sequence, time, ball, 2]`, as (x, y).

    Returns:
        float32 `[sequence, time, resolution, resolution, 1]`.
    """
    count, length, num_balls, _ = centres.shape
    x, y = pixel_centres(resolution)
    flat = centres.reshape(-1, num_balls, 2).astype(np.float32)
    frames = np.empty((len(flat), resolution, resolution), np.float32)
    for start in range(0, len(flat), _FRAMES_AT_ONCE):
        part = slice(start, start + _FRAMES_AT_ONCE)
        across = ((x - flat[part, :, :1]) / radius) ** 2
        up = ((y - flat[part, :, 1:]) / radius) ** 2
        # In place, since fresh arrays of this size cost more than the arithmetic.
        values = up[..., :, None] + across[..., None, :]
        np.negative(np.square(np.square(values, values), values), values)
        np.minimum(1, np.exp(values, values).sum(1, out=frames[part]), out=frames[part])
    return frames.reshape(count, length, resolution, resolution, 1)
