"""Fits what an `Objects` sensor holds, by least squares on frames in which the poses are known."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from ode2vae_tf.sensors.objects import Stage, Thing, corners
from ode2vae_tf.tracking.coordinates import Chart
from ode2vae_tf.tracking.tracks import placed

# In pixels. Points that turn must lie closer, or their paint would show a pattern.
_SPACING, _TURNING_SPACING, _MARGIN = 1.0, 0.65, 1.6
_MOST_READ, _MOST_STARTS = 256, 400
_MOST_ENTRIES, _MOST_VALUES, _NUM_ITERATIONS = 400_000, 2**25, 20
# A background that varies by less than this share of the peak hardly shows the opacity.
_TEXTURE = 0.15
_ALIKE = 0.15


class Scenery(NamedTuple):
    """A `Stage`, and the sensor's arrays."""

    stage: Stage
    background: np.ndarray
    sprites: np.ndarray
    templates: np.ndarray


def rows_to_fit(values: np.ndarray, frame_size: int) -> np.ndarray:
    """Picks frames that show most objects, as many as memory allows."""
    counts = np.isfinite(values).sum(1)
    rows = np.flatnonzero(counts >= np.quantile(counts, 0.75, method="lower"))
    return np.random.default_rng(0).permutation(rows)[: max(16, min(400, _MOST_VALUES // frame_size))]


def fit(frames: np.ndarray, values: np.ndarray, chart: Chart, shapes: Sequence[np.ndarray]) -> Scenery:
    """All is in the model's pixels.

    Args:
        frames: In shares of the peak, and in random order.
        shapes: For each object, points that it covers at the pose (0, 0, 0).
    """
    poses, (height, width) = chart.poses(values), frames.shape[1:3]
    clouds = [_cloud(shape, chart, at) for at, shape in enumerate(shapes)]
    covered = np.zeros((len(frames), height * width), bool)
    for at, (points, _, _) in enumerate(clouds):
        for row, pose in enumerate(poses[:, at]):
            pixels = np.nan_to_num(placed(pose[None], points)[0], nan=-1).round().astype(int)
            pixels = pixels[((pixels >= 0) & (pixels < [width, height])).all(1)]
            covered[row, pixels @ [1, width]] = True
    flat = frames.reshape(*covered.shape, -1)
    weights = np.where(covered, np.float32(1e-4), 1)
    background = np.einsum("rp,rpc->pc", weights, flat) / weights.sum(0)[:, None]
    things, sprites, templates = [], [], []
    for at, (points, inside, area) in enumerate(clouds):
        rows = np.flatnonzero(np.isfinite(poses[:, at, 0]))[: max(12, _MOST_ENTRIES // len(points))]
        spread = _spreading(placed(poses[rows, at], points), height, width)
        layers = _layers(area * spread, flat[rows], background, inside)
        template, usual = _template(spread, flat[rows], background, layers[:, -1])
        sprites.append(np.column_stack([points, area * layers]))
        chosen = _telling(template, background.mean(0))
        templates.append(np.column_stack([points, template])[chosen])
        radius = max(1.0, float(np.sqrt(area * (inside > 0.5).sum() / (2 * math.pi))))
        own = [index for index, owner in enumerate(chart.owners) if owner == at]
        steps = _steps(chart, at, own, radius)
        starts = _starts(values[:, own], np.array(chart.turns)[own], radius * steps / 2, height + width)
        thing = Thing(own, len(points), len(chosen), starts, steps.tolist(), radius)
        things.append(thing._replace(usual=float(usual[chosen].mean())))
    for at, thing in enumerate(things):
        twins = [other for other in range(at) if _are_twins(other, at, chart, things, sprites)]
        things[at] = thing._replace(twins=tuple(twins))
    stage = Stage(chart.matrix, things)
    return Scenery(stage, background.reshape(frames.shape[1:]), *map(np.vstack, (sprites, templates)))


def _cloud(shape: np.ndarray, chart: Chart, at: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Returns a grid of points on and around it, whether each is on it, and each one's area."""
    spacing = _TURNING_SPACING if chart.matrix[1:, at, 2].any() else _SPACING
    string = np.arange(0, chart.pivots[at], 0.5)[:, None] * [0, -1]
    outline = np.vstack([shape, string])
    margin = _MARGIN + 0.1 * np.ptp(shape, axis=0).min()
    axes = [np.arange(one.min() - margin, one.max() + margin + spacing, spacing) for one in outline.T]
    points = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
    distance, to_string = (scipy.spatial.KDTree(one).query(points)[0] for one in (shape, outline))
    kept = (distance < margin) | (to_string < _MARGIN)
    return points[kept], (1 - distance[kept]).clip(0), spacing**2


def _spreading(places: np.ndarray, height: int, width: int) -> scipy.sparse.csr_array:
    """Returns the bilinear weights of points in frames, as `[frame and pixel, frame and point]`."""
    pixels, weights = (one.numpy() for one in corners(np.float32(places), height, width))
    pixels = pixels + height * width * np.arange(len(places))[:, None, None]
    columns = np.arange(weights.size) // 4
    shape = len(places) * height * width, weights.size // 4
    return scipy.sparse.csr_array((weights.ravel(), (pixels.ravel(), columns)), shape)


def _layers(
    spread: scipy.sparse.csr_array, frames: np.ndarray, background: np.ndarray, inside: np.ndarray
) -> np.ndarray:
    """Solves frame - background = spread @ colour - (spread @ opacity) * background."""
    touched, count, channels = np.flatnonzero(np.diff(spread.indptr)), len(inside), frames.shape[-1]
    spread = spread[touched]
    spread = scipy.sparse.csr_array((spread.data, spread.indices % count, spread.indptr), (len(touched), count))
    behind = background[touched % len(background)]
    seen, level = frames.reshape(-1, channels)[touched] - behind, behind.mean(0)
    texture, layers = behind - level, np.zeros((count, channels + 1))
    layers[:, -1] = inside
    # The opacity is then held within its bounds, and the colours make up for that.
    for freedom in (1 / _TEXTURE, 0):

        def painted(flat: np.ndarray, freedom: float = freedom) -> np.ndarray:
            paint = spread @ flat.reshape(count, -1)
            return np.asarray(paint[:, :-1] - freedom * paint[:, -1:] * texture).ravel()

        def gathered(flat: np.ndarray, freedom: float = freedom) -> np.ndarray:
            errors = flat.reshape(-1, channels)
            return np.ravel(spread.T @ np.column_stack([errors, -freedom * (errors * texture).sum(1)]))

        operator = scipy.sparse.linalg.LinearOperator((seen.size, layers.size), painted, gathered)
        errors = seen.ravel() - painted(layers, 1)
        damping = 0.1 * len(frames) ** 0.5 * spread.data.max(initial=0)
        change = scipy.sparse.linalg.lsqr(operator, errors, damping, iter_lim=_NUM_ITERATIONS)[0]
        layers += change.reshape(count, -1) * [*[1] * channels, freedom]
        layers[:, -1] = layers[:, -1].clip(0, 1)
    layers[:, :-1] += layers[:, -1:] * level
    return layers


def _template(
    spread: scipy.sparse.csr_array, frames: np.ndarray, background: np.ndarray, opacity: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the layers that frames show at the points, and the squared difference there."""
    channels = frames.shape[-1]
    seen, behind = (
        (spread.T @ np.broadcast_to(one, frames.shape).reshape(-1, channels)).reshape(len(frames), -1, channels)
        for one in (frames - background, background)
    )
    colour = (seen + opacity[:, None] * behind).mean(0)
    expected = colour - opacity[:, None] * behind
    return np.column_stack([colour, opacity]), np.square(expected).mean((0, 2))


def _telling(template: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Draws the points that are read, the strong ones more often and earlier."""
    contrast = np.linalg.norm(template[:, :-1] - template[:, -1:] * level, axis=1) + 1e-9
    chances = np.minimum(contrast / np.quantile(contrast, 0.9), 1) + 0.1
    count = min(_MOST_READ, len(template))
    return np.random.default_rng(0).choice(len(template), count, False, chances / chances.sum())


def _steps(chart: Chart, at: int, own: list[int], radius: float) -> np.ndarray:
    linear, cosine, _ = chart.matrix[1:, at].reshape(3, -1, 3)[:, own]
    speeds = np.linalg.norm(np.hstack([linear * [1, 1, 2 * radius], cosine]), axis=1)
    return np.asarray(1 / speeds)


def _starts(values: np.ndarray, turns: np.ndarray, gaps: np.ndarray, reach: int) -> list[list[float]]:
    """A free object has none. Others may go somewhat further than they went."""
    if (turns == 0).sum() > 1:
        return []
    axes = []
    for column, turn, gap in zip(values.T, turns, gaps, strict=True):
        middle, extent = (np.nanmax(column) + np.nanmin(column)) / 2, np.nanmax(column) - np.nanmin(column)
        half = min(extent + 2 * gap, turn / 2) if turn else reach * gap
        half = min(half, 2 * extent + 8 * gap)
        axes.append(middle + np.linspace(-half, half, min(int(2 * half / gap) + 2, _MOST_STARTS)))
    return list(np.stack(np.meshgrid(*axes), -1).reshape(-1, len(axes)).tolist())


def _are_twins(
    one: int, other: int, chart: Chart, things: Sequence[Thing], sprites: Sequence[np.ndarray]
) -> bool:
    """Whether their colours are alike, and the same coordinates would put them in one place."""
    colours = [sprites[at][:, 2:-1].sum(0) / (sprites[at][:, -1].sum() + 1e-9) for at in (one, other)]
    own = [things[at].coordinates for at in (one, other)]
    if len(own[0]) != len(own[1]) or chart.pivots[one] or chart.pivots[other]:
        return False
    levels, slopes = chart.matrix[0, [one, other], :2], [
        chart.matrix[1:, at][rows, :2] for at, rows in zip((one, other), own, strict=True)
    ]
    return bool(
        np.linalg.norm(colours[0] - colours[1]) < _ALIKE * len(colours[0]) ** 0.5
        and np.linalg.norm(levels[0] - levels[1]) < things[one].radius
        and np.allclose(*slopes, atol=0.05 * np.abs(slopes).max())
    )
