"""Fits what an `Objects` sensor holds, by least squares on frames in which the poses are known."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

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
_ALIKE, _DAMPING = 0.15, 0.1


class Scenery(NamedTuple):
    """A `Stage`, and the sensor's arrays."""

    stage: Stage
    background: np.ndarray
    sprites: np.ndarray
    templates: np.ndarray


class _Cloud(NamedTuple):
    """A grid of points on and around an object, whether each is on it, and each one's area."""

    points: np.ndarray
    inside: np.ndarray
    area: float


def rows_to_fit(values: np.ndarray, frame_size: int) -> np.ndarray:
    """Picks frames that show most objects, as many as memory allows."""
    counts = np.isfinite(values).sum(1)
    rows = np.flatnonzero(counts >= np.quantile(counts, 0.75, method="lower"))
    return np.random.default_rng(0).permutation(rows)[
        : max(16, min(400, _MOST_VALUES // frame_size))
    ]


def fit(
    frames: np.ndarray, values: np.ndarray, chart: Chart, shapes: Sequence[np.ndarray]
) -> Scenery:
    """All is in the model's pixels.

    Args:
        frames: In shares of the peak, and in random order.
        shapes: For each object, points that it covers at the pose (0, 0, 0).
    """
    clouds = [_cloud(shape, chart, at) for at, shape in enumerate(shapes)]
    poses, (height, width, channels) = chart.poses(values), frames.shape[1:]
    flat = frames.reshape(len(frames), -1, channels)
    covered = np.zeros((len(clouds), *flat.shape[:2]), bool)
    for at, row in np.ndindex(covered.shape[:2]):
        pixels = np.nan_to_num(placed(poses[[row], at], clouds[at].points)[0], nan=-1).round()
        pixels = pixels[((pixels >= 0) & (pixels < [width, height])).all(1)].astype(int)
        covered[at, row, pixels @ [1, width]] = True
    weights = np.where(covered.any(0), np.float32(1e-4), 1)
    background = np.einsum("rp,rpc->pc", weights, flat) / weights.sum(0)[:, None]
    count = max(12, _MOST_ENTRIES // sum(len(one.points) for one in clouds))
    seen, poses, covered = flat[:count].reshape(-1, channels), poses[:count], covered[:, :count]
    behind = np.tile(background, (len(poses), 1))
    spreads = [
        _spreading(placed(poses[:, at], one.points), height, width) for at, one in enumerate(clouds)
    ]
    opacities = []
    for cloud, spread, cover in zip(clouds, spreads, covered, strict=True):
        rows = np.flatnonzero(cover & (covered.sum(0) == 1))
        opacities.append(
            _opacity(cloud.area * spread[rows], seen[rows], behind[rows], cloud.inside)
        )
    paint = scipy.sparse.hstack(
        [one.area * spread for one, spread in zip(clouds, spreads, strict=True)], "csr"
    )
    joined = _colours(paint, seen, behind, np.concatenate(opacities))
    colours = np.split(joined, np.cumsum([len(one) for one in opacities])[:-1])
    things, sprites, templates = [], [], []
    for at, ((points, inside, area), opacity) in enumerate(zip(clouds, opacities, strict=True)):
        sprites.append(np.column_stack([points, area * colours[at], area * opacity]))
        shown = spreads[at].sum(0)[:, None] + 1e-9
        difference, level = (spreads[at].T @ one / shown for one in (seen - behind, behind))
        chosen = _telling(difference)
        templates.append(
            np.column_stack([points, difference + opacity[:, None] * level, opacity])[chosen]
        )
        radius = max(1.0, float(np.sqrt(area * (inside > 0.5).sum() / (2 * math.pi))))
        own = [index for index, owner in enumerate(chart.owners) if owner == at]
        steps = _steps(chart, at, own, radius)
        # A fine pattern matches only within a pixel, and one coordinate can afford such a grid.
        gap = min(radius / 2, 1) if len(own) == 1 else radius / 2
        starts = _starts(values[:, own], np.array(chart.turns)[own], gap * steps)
        usual = float(np.square(difference[chosen]).mean())
        things.append(Thing(own, len(points), len(chosen), starts, steps.tolist(), radius, usual))
    for at, thing in enumerate(things):
        twins = [other for other in range(at) if _are_twins(other, at, chart, things, sprites)]
        things[at] = thing._replace(twins=tuple(twins))
    stage = Stage(chart.matrix, things)
    return Scenery(
        stage, background.reshape(frames.shape[1:]), *map(np.vstack, (sprites, templates))
    )


def _cloud(shape: np.ndarray, chart: Chart, at: int) -> _Cloud:
    spacing = _TURNING_SPACING if chart.matrix[1:, at, 2].any() else _SPACING
    string = np.arange(0, chart.pivots[at], 0.5)[:, None] * [0, -1]
    outline = np.vstack([shape, string])
    margin = _MARGIN + 0.1 * np.ptp(shape, axis=0).min()
    axes = [
        np.arange(one.min() - margin, one.max() + margin + spacing, spacing) for one in outline.T
    ]
    points = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
    distance, to_string = (scipy.spatial.KDTree(one).query(points)[0] for one in (shape, outline))
    kept = (distance < margin) | (to_string < _MARGIN)
    return _Cloud(points[kept], (1 - distance[kept]).clip(0), spacing**2)


def _spreading(places: np.ndarray, height: int, width: int) -> scipy.sparse.csr_array:
    """Returns the bilinear weights of points in frames, as `[frame and pixel, point]`."""
    pixels, weights = (one.numpy() for one in corners(np.float32(places), height, width))
    pixels = pixels + height * width * np.arange(len(places))[:, None, None]
    columns = np.arange(weights.size) // 4 % places.shape[1]
    shape = len(places) * height * width, places.shape[1]
    return scipy.sparse.csr_array((weights.ravel(), (pixels.ravel(), columns)), shape)


def _opacity(
    paint: scipy.sparse.csr_array, seen: np.ndarray, behind: np.ndarray, inside: np.ndarray
) -> np.ndarray:
    """Solves seen - behind = paint @ colour - (paint @ opacity) * behind, from `inside`."""
    if not len(seen):
        return inside
    texture, channels = behind - behind.mean(0), seen.shape[1]

    def painted(flat: np.ndarray) -> np.ndarray:
        layers = paint @ flat.reshape(len(inside), -1)
        return np.ravel(layers[:, :-1] - layers[:, -1:] * texture / _TEXTURE)

    def gathered(flat: np.ndarray) -> np.ndarray:
        errors = flat.reshape(-1, channels)
        return np.ravel(paint.T @ np.column_stack([errors, -(errors * texture).sum(1) / _TEXTURE]))

    shape = seen.size, len(inside) * (channels + 1)
    errors = seen - behind + (paint @ inside)[:, None] * texture
    change = _solved(
        scipy.sparse.linalg.LinearOperator(shape, painted, gathered), errors.ravel(), paint
    )
    return np.asarray(inside + change[channels :: channels + 1] / _TEXTURE).clip(0, 1)


def _colours(
    paint: scipy.sparse.csr_array, seen: np.ndarray, behind: np.ndarray, opacity: np.ndarray
) -> np.ndarray:
    """Fits all the objects together, as the sensor paints them."""
    rows = np.flatnonzero(np.diff(paint.indptr))
    paint, cover = paint[rows], (paint @ opacity)[rows, None]
    paint = scipy.sparse.csr_array(paint / np.maximum(cover, 1))
    targets = seen[rows] - (1 - cover).clip(0) * behind[rows]
    start = opacity[:, None] * (paint.T @ seen[rows]) / (paint.sum(0)[:, None] + 1e-9)
    return start + np.column_stack(
        [_solved(paint, one, paint) for one in (targets - paint @ start).T]
    )


def _solved(operator: Any, errors: np.ndarray, paint: scipy.sparse.csr_array) -> np.ndarray:
    damping = _DAMPING * np.sqrt(np.square(paint.data).sum() / paint.shape[1])
    return np.asarray(
        scipy.sparse.linalg.lsqr(operator, errors, damping, iter_lim=_NUM_ITERATIONS)[0]
    )


def _telling(difference: np.ndarray) -> np.ndarray:
    """Draws the points that are read, the strong ones more often and earlier."""
    contrast = np.linalg.norm(difference, axis=1) + 1e-9
    chances = np.minimum(contrast / np.quantile(contrast, 0.9), 1) + 0.1
    count = min(_MOST_READ, len(chances))
    return np.random.default_rng(0).choice(len(chances), count, False, chances / chances.sum())


def _steps(chart: Chart, at: int, own: list[int], radius: float) -> np.ndarray:
    linear, cosine, _ = chart.matrix[1:, at].reshape(3, -1, 3)[:, own]
    speeds = np.linalg.norm(np.hstack([linear * [1, 1, 2 * radius], cosine]), axis=1)
    return np.asarray(1 / speeds)


def _starts(values: np.ndarray, turns: np.ndarray, gaps: np.ndarray) -> list[list[float]]:
    """A free object has none. Others may go somewhat further than they went."""
    if (turns == 0).sum() > 1:
        return []
    axes = []
    for column, turn, gap in zip(values.T, turns, gaps, strict=True):
        middle, extent = (
            (np.nanmax(column) + np.nanmin(column)) / 2,
            np.nanmax(column) - np.nanmin(column),
        )
        half = min(extent + 2 * gap, turn / 2) if turn else 2 * extent + 8 * gap
        axes.append(middle + np.linspace(-half, half, min(int(2 * half / gap) + 2, _MOST_STARTS)))
    return list(np.stack(np.meshgrid(*axes), -1).reshape(-1, len(axes)).tolist())


def _are_twins(
    one: int, other: int, chart: Chart, things: Sequence[Thing], sprites: Sequence[np.ndarray]
) -> bool:
    """Whether their colours are alike, and the same coordinates would put them in one place."""
    colours = [
        sprites[at][:, 2:-1].sum(0) / (sprites[at][:, -1].sum() + 1e-9) for at in (one, other)
    ]
    own = [things[at].coordinates for at in (one, other)]
    if len(own[0]) != len(own[1]) or chart.pivots[one] or chart.pivots[other]:
        return False
    levels, slopes = (
        chart.matrix[0, [one, other], :2],
        [chart.matrix[1:, at][rows, :2] for at, rows in zip((one, other), own, strict=True)],
    )
    return bool(
        np.linalg.norm(colours[0] - colours[1]) < _ALIKE * len(colours[0]) ** 0.5
        and np.linalg.norm(levels[0] - levels[1]) < things[one].radius
        and np.allclose(slopes[0], slopes[1], atol=0.05 * np.abs(slopes).max())
    )
