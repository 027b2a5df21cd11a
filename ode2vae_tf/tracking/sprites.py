"""An object's look, and the pose at which it best explains a frame.

A pose is (x, y, angle), in pixels and radians, anticlockwise on the screen. Where a sprite lies,

    frame - background = colour - opacity * background
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ode2vae_tf.tracking.background import Blob
from ode2vae_tf.tracking.tracks import placed

_FEW, _SOME, _MANY = 48, 200, 1500  # Points that are compared.
_NUM_SEEDS, _NUM_ANGLES = 64, 16
_MAX_CLIMBS, _MAX_STEPS = 16, 6
# What a sprite covers and does not explain counts against it by this share.
_MISFIT = 0.3
# A background that varies by so many grey levels shows the opacity as well as the outline does.
_OUTLINE_WEIGHT = 8.0
_DEEPEST_SHADOW = 0.45


class Picture(NamedTuple):
    """A frame, as its difference from the background."""

    difference: np.ndarray
    background: np.ndarray


class Sprite:
    """Attributes:
    layers: `[height, width, 4]`: the colour times the opacity, and the opacity.
    origin: The (x, y) in `layers` that a pose places.
    turns: Whether its angle is sought.
    is_shade: Whether it only dims what is behind it, as a shadow does.
    radius, thickness: Its pixels' RMS distance from the origin, and its widest part's half width.
    """

    def __init__(
        self, layers: np.ndarray, origin: np.ndarray, turns: bool, is_shade: bool = False
    ) -> None:
        self.is_shade = is_shade
        self.layers, self.origin, self.turns = layers.astype(np.float32), origin, turns
        self.mask = (layers[..., 3] > 0.3 * layers[..., 3].max()).astype(np.uint8)
        inside = np.argwhere(self.mask)[:, ::-1] - origin
        self.radius = max(float(np.sqrt(np.square(inside).sum(1).mean())), 1.0)
        self.thickness = float(_depth(self.mask).max())
        self._axis, self._centroid = _axis(inside), inside.mean(0)
        self._pixels = np.random.default_rng(0).permutation(np.argwhere(layers[..., 3] > 0.05))
        self._points = (self._pixels[:, ::-1] - origin).astype(np.float32)
        self._values = self.layers[tuple(self._pixels.T)]

    @classmethod
    def cut(cls, frame: np.ndarray, pixels: np.ndarray) -> "Sprite":
        low, high = pixels.min(0), pixels.max(0) + 1
        layers = np.zeros((*(high - low)[::-1], 4), np.float32)
        index = tuple((pixels - low).T[::-1])
        layers[index] = np.pad(frame[tuple(pixels.T[::-1])], [(0, 0), (0, 1)], constant_values=1)
        return cls(layers, pixels.mean(0) - low, turns=True)

    def scores(self, picture: Picture, poses: np.ndarray, count: int = _MANY) -> np.ndarray:
        """Returns the squared difference that each pose explains. A blurred object is fainter."""
        points, values = self._points[:count], self._values[:count]
        seen, behind = _sampled(picture, poses, points)
        opacity = np.repeat(values[:, 3], 3)
        expected = values[:, :3].ravel() - opacity * behind
        match, power = (np.einsum("ij,ij->i", expected, one) for one in (seen, expected))
        strength = (match / (power + 1e-6)).clip(0, 1)
        gain = strength * (2 * match - strength * power)
        misfit = ((seen * seen) @ opacity - gain).clip(0)
        return np.asarray((gain - _MISFIT * misfit) * len(self._points) / len(points))

    def sought(self, picture: Picture, blobs: Sequence[Blob]) -> list[np.ndarray]:
        """Returns a rough pose on each of the blobs."""
        found = []
        for blob in blobs:
            count = np.clip(4 * len(blob.pixels) / self.thickness**2, 4, _NUM_SEEDS)
            seeds = np.random.default_rng(0).choice(blob.pixels, int(count))
            angles = np.arange(_NUM_ANGLES if self.turns else 1) * 2 * np.pi / _NUM_ANGLES
            poses = np.column_stack([seeds.repeat(len(angles), 0), np.tile(angles, len(seeds))])
            centre = blob.pixels.mean(0)
            turn = self._axis - _axis(blob.pixels - centre)
            for angle in (0, turn, turn + np.pi) if self.turns else (0,):
                offset = placed(np.array([[0, 0, angle]]), self._centroid[None])[0, 0]
                poses = np.vstack([poses, [*centre - offset, angle]])
            found.append(poses[self.scores(picture, poses, _FEW).argmax()])
        return found

    def climbed(self, picture: Picture, pose: np.ndarray, step: float = 0.0) -> np.ndarray:
        """Moves to the best neighbour, in steps that halve down to a pixel."""
        step = max(step, self.thickness / 2, 1.0)
        grid = np.array(np.meshgrid(*[[0, -1, 1]] * 2, [0, -1, 1][: 3 if self.turns else 1]))
        along, across, turn = grid.reshape(3, -1)
        # A long thing slides along its own axis more easily than across it.
        slides = (along * max(1, self.radius / self.thickness) + 1j * across) * np.exp(
            1j * self._axis
        )
        slides, turn = (
            np.column_stack([slides.real, slides.imag]),
            turn / max(self.radius, 3 * step),
        )
        for _ in range(_MAX_CLIMBS):
            poses = np.column_stack([placed(pose[None], step * slides)[0], pose[2] + step * turn])
            best = self.scores(picture, poses, _SOME).argmax()
            pose, step = poses[best], step if best else step / 2
            if step < 0.7:
                break
        return pose

    def aligned(self, picture: Picture, pose: np.ndarray) -> np.ndarray:
        """Takes Gauss-Newton steps. What hides a part of the object weighs little."""
        points, values, slopes = self._outline
        for _ in range(_MAX_STEPS):
            seen, behind = (one.reshape(-1, 3) for one in _sampled(picture, pose[None], points))
            expected, *columns = (one[:, :3] - one[:, 3:] * behind for one in (values, *slopes))
            strength = np.clip(
                np.vdot(seen, expected) / (np.vdot(expected, expected) + 1e-6), 0.2, 1.2
            )
            errors = seen - strength * expected
            misses = np.einsum("ij,ij->i", errors, errors)
            weights = 1 / (1 + misses / (6 * np.median(misses) + 10))
            jacobian = strength * np.reshape(columns, (len(columns), -1))
            weighted = jacobian * weights.repeat(3)
            gram = weighted @ jacobian.T
            gram += (1e-3 * np.trace(gram) + 1e-6) * np.eye(len(gram))
            move = -np.linalg.solve(gram, weighted @ errors.ravel()).clip(-1.5, 1.5)
            turn = move[2] / self.radius if self.turns else 0.0
            pose = np.array([*placed(pose[None], move[None, :2])[0, 0], pose[2] + turn])
            if np.abs(move).max() < 0.02:
                break
        return pose

    def rigidity(self, picture: Picture, pose: np.ndarray) -> float:
        """Returns the share that it explains of the squared difference where it lies."""
        seen = _sampled(picture, pose[None], self._points[:_MANY])[0]
        total = np.square(seen).mean() * 3 * len(self._points)
        return float(self.scores(picture, pose[None])[0] / (total + 1e-6))

    def cover(self, pose: np.ndarray, shape: Sequence[int], margin: int) -> tuple[np.ndarray, ...]:
        """Returns the rows and the columns of a frame's pixels that it covers."""
        mask = cv2.dilate(np.pad(self.mask, margin), np.ones((2 * margin + 1,) * 2))
        corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * mask.shape[::-1]
        corners = placed(pose[None], corners - self.origin - margin)[0]
        low = np.floor(corners.min(0)).astype(int)
        matrix = _matrix(pose - [*low, 0], self.origin + margin)
        size = np.ceil(corners.max(0)).astype(int) - low + 1
        pixels = np.argwhere(cv2.warpAffine(mask, matrix, tuple(size))) + low[::-1]
        return tuple(pixels[((pixels >= 0) & (pixels < shape[:2])).all(1)].T)

    def take(self, picture: Picture, pose: np.ndarray) -> None:
        """Clears the pixels of the difference that it explains."""
        rows, columns = self.cover(pose, picture.difference.shape, 1)
        if len(rows):
            back = cv2.invertAffineTransform(_matrix(pose, self.origin))
            own = np.round(back @ [columns, rows, np.ones(len(rows))]).astype(int)[::-1]
            layers = self.layers[tuple(own.T.clip(0, np.subtract(self.mask.shape, 1)).T)]
            seen, behind = (one[rows, columns] for one in picture)
            misses = _squared(seen - layers[:, :3] + layers[:, 3:] * behind)
            ours = misses < 0.3 * np.maximum(_squared(seen), np.median(_squared(seen)))
            picture.difference[rows[ours], columns[ours]] = 0

    def refitted(
        self, pictures: Sequence[Picture], poses: np.ndarray, least: float
    ) -> tuple["Sprite", np.ndarray] | None:
        """Keeps the pixels that move with it, and differ by `least` from the background.

        Its origin becomes the centre of its thick part, so the poses are returned too.
        """
        margin = int(0.6 * self.thickness) + 5
        size, origin = np.add(self.mask.shape[::-1], 2 * margin), self.origin + margin
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        seen, behind = np.array(
            [
                [
                    cv2.warpAffine(one, _matrix(pose, origin), tuple(size), None, flags)
                    for one in picture
                ]
                for picture, pose in zip(pictures, poses, strict=True)
            ]
        ).swapaxes(0, 1)
        contrast = _squared(seen)
        scatter = _squared(seen + behind - np.median(seen + behind, 0))
        # Medians, since another object may cover a pixel at times.
        weights = 1 / (1 + scatter / (4 * np.median(scatter, 0) + 3 * least**2))
        weights /= weights.sum(0)
        mean, mean_behind = (np.einsum("nij,nijc->ijc", weights, one) for one in (seen, behind))
        often = np.quantile(contrast, 0.65, axis=0)
        contrast, scatter = ((weights * one).sum(0) for one in (contrast, scatter))
        old = np.pad(self.mask, margin) > 0
        floor = max(3 * least**2, 0.09 * np.quantile(contrast[old], 0.6))
        mask = _joined((often > floor) & (scatter < 0.7 * contrast), old)
        if mask.sum() < 6:
            return None
        height = np.sqrt(contrast)
        outline = (height / (cv2.dilate(height, np.ones((5, 5))) + 1e-6)) * cv2.dilate(
            mask, np.ones((3, 3))
        )
        outline[_depth(mask) > 3] = 1
        behind -= mean_behind
        prior = 3 * _OUTLINE_WEIGHT**2
        opacity = prior * outline - np.einsum("nij,nijc,nijc->ij", weights, seen, behind)
        opacity = (opacity / (prior + (weights * _squared(behind)).sum(0))).clip(0.06, 1)[..., None]
        layers = np.dstack([mean + opacity * mean_behind, opacity])
        layers *= cv2.dilate(mask, np.ones((3, 3)))[..., None]
        centre = _centre(mean * (layers[..., 3:] > 0), mean_behind)
        moved = np.column_stack([placed(poses, (centre - origin)[None])[:, 0], poses[:, 2]])
        left, top, width, height = cv2.boundingRect(cv2.dilate(mask, np.ones((7, 7))))
        kept = layers[top : top + height, left : left + width]
        dimming = mean[mask > 0].mean(0) / (mean_behind[mask > 0].mean(0) + 1)
        is_shade = bool(np.ptp(dimming) < 0.1 and -2 / 3 < dimming.mean() < 0)
        return Sprite(kept, centre - [left, top], self.turns, is_shade), moved

    @functools.cached_property
    def _outline(self) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """The points that tell most about the pose, their layers, and those layers' slopes."""
        padded = np.pad(self.layers, [(1, 1), (1, 1), (0, 0)])
        down, across = np.array(np.gradient(padded, axis=(0, 1)))
        steepness = (np.square(down) + np.square(across))[1:-1, 1:-1] @ [1, 1, 1, 1e4]
        order = np.argsort(-steepness, None)[: min(3 * _MANY, (steepness > 0).sum())]
        rows, columns = np.unravel_index(order[:: 1 + len(order) // _MANY], steepness.shape)
        points = (np.column_stack([columns, rows]) - self.origin).astype(np.float32)
        slopes = [one[rows + 1, columns + 1] for one in (across, down)]
        if self.turns:
            slopes.append((slopes[0] * points[:, 1:] - slopes[1] * points[:, :1]) / self.radius)
        return points, self.layers[rows, columns], slopes


def _sampled(picture: Picture, poses: np.ndarray, points: np.ndarray) -> list[np.ndarray]:
    """Returns both images at the points, as `[pose, point and colour]`."""
    places = placed(poses.astype(np.float32), points)
    borders = cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE
    return [
        cv2.remap(image, places, None, cv2.INTER_LINEAR, None, border).reshape(len(poses), -1)
        for image, border in zip(picture, borders, strict=True)
    ]


def _matrix(pose: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Maps a sprite's pixels to a frame's."""
    start, across, down = placed(pose[None], np.array([[0, 0], [1, 0], [0, 1]]) - origin)[0]
    return np.column_stack([across - start, down - start, start])


def _squared(colours: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("...c,...c->...", colours, colours))


def _axis(offsets: np.ndarray) -> float:
    """Returns the direction in which they stretch furthest, clockwise on the screen."""
    return float(np.angle(np.square(offsets @ [1, 1j]).sum()) / 2)


def _depth(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]


def _joined(mask: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Returns the connected part of `mask` that has most of `old`, with its holes filled."""
    closed = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5)))
    contours, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    parts = [cv2.drawContours(0 * closed, [one], 0, (1,), cv2.FILLED) for one in contours]
    return max(parts, key=lambda part: part[old].sum(), default=closed)


def _centre(difference: np.ndarray, behind: np.ndarray) -> np.ndarray:
    """Takes the outline at half its height. A string or a shadow is not part of the body."""
    dimming = ((difference * behind).sum(-1) / (_squared(behind) + 1)).clip(-_DEEPEST_SHADOW, 0)
    whole, unshaded = (
        np.sqrt(_squared(difference - by[..., None] * behind)) for by in (0 * dimming, dimming)
    )
    height = unshaded if unshaded.max() > 0.3 * whole.max() else whole
    usual = np.median(height[height > 0.3 * height.max()])
    share = height / np.maximum(cv2.dilate(height, np.ones((7, 7))), 0.6 * usual)
    solid = _joined(share > 0.5, share > 0.5)
    width = 2 * int(0.3 * _depth(solid).max()) + 1
    brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    body = cv2.morphologyEx(np.pad(solid, 1), cv2.MORPH_OPEN, brush)[1:-1, 1:-1]
    _, parts, sizes, _ = cv2.connectedComponentsWithStats(body)
    body = body * (
        4 * np.take(sizes[:, 4], parts.astype(int)) > sizes[1:, 4].max()
    )  # A string may end in a knot.
    weights = np.where(_depth(body) > 2, 1, (3 * share - 1).clip(0, 1))
    moments = cv2.moments(weights * cv2.dilate(body, np.ones((3, 3))))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]
