"""Follows known objects from frame to frame."""

from collections.abc import Sequence

import numpy as np

from ode2vae_tf.tracking.background import Background
from ode2vae_tf.tracking.sifting import Found
from ode2vae_tf.tracking.sprites import Picture

# Shares of an object's usual score. With less than the first where it was expected, it is sought in
# the whole frame, and needs the second there. With less than the last, it is hidden.
_SURE, _FOUND, _FAINT = 0.7, 0.3, 0.08
_STILL = 0.5  # Pixels a frame.
_RIGID = 0.75
_COASTING = 8  # Frames for which a hidden object keeps its speed.


class Follower:
    """An object that is placed takes its pixels, so that no other can be found on it."""

    def __init__(self, objects: Sequence[Found], background: Background) -> None:
        self._objects, self._background = objects, background
        self._last = np.full((len(objects), 3), np.nan)
        self._speeds, self._ages = np.zeros((len(objects), 3)), np.ones(len(objects))

    def poses(self, frame: np.ndarray) -> np.ndarray:
        """Returns `[object, 5]` in the next frame, NaN for one that is hidden: its pose, and for
        one whose look changes, the centre of what differs from the background there.
        """
        picture = Picture(frame - self._background.image, self._background.image)
        expected = self._last + self._speeds * np.minimum(self._ages, _COASTING)[:, None]
        poses, waiting = np.full_like(expected, np.nan), list(range(len(expected)))
        centres = np.full((len(poses), 2), np.nan)
        near = {at: self._near(picture, at, expected[at]) for at in waiting}
        while waiting:
            at = max(waiting, key=lambda at: near[at][0])
            if near[at][0] < _SURE:
                blobs = self._background.blobs(picture.difference)
                for other in waiting:
                    rough = self._objects[other].sprite.sought(picture, blobs)
                    near[other] = self._best(picture, other, expected[other], rough, near[other])
                at = max(waiting, key=lambda at: near[at][0])
            waiting.remove(at)
            sprite = self._objects[at].sprite
            if near[at][0] > _FAINT and sprite.rigidity(picture, near[at][1]) > _FAINT:
                poses[at] = sprite.aligned(picture, near[at][1])
                if self._objects[at].rigidity < _RIGID:
                    centres[at] = self._centre(picture, poses[at], sprite.radius)
                if waiting:
                    sprite.take(picture, poses[at])
                for other in waiting:
                    share = self._share(picture, other, near[other][1])
                    near[other] = min(near[other][0], share), near[other][1]
        self._settle(frame, poses)
        seen = ~np.isnan(poses[:, 0])
        poses[:, 2] -= 2 * np.pi * np.nan_to_num(np.round((poses - expected)[:, 2] / (2 * np.pi)))
        self._speeds[seen] = np.nan_to_num((poses - self._last) / self._ages[:, None])[seen]
        self._last[seen], self._ages = poses[seen], np.where(seen, 1, self._ages + 1)
        return np.hstack([poses, centres])

    def _settle(self, frame: np.ndarray, poses: np.ndarray) -> None:
        """Objects that touch are placed again, each without what the others explain."""
        sprites, background = [one.sprite for one in self._objects], self._background.image
        radii = np.array([one.radius for one in sprites])
        touch = np.linalg.norm(poses[:, None, :2] - poses[:, :2], axis=-1) < 2 * (
            radii + radii[:, None]
        )
        np.fill_diagonal(touch, False)
        for at in np.flatnonzero(touch.any(1)).tolist():
            picture = Picture(frame - background, background)
            for other in np.flatnonzero(touch[at]):
                sprites[other].take(picture, poses[other])
            pose = sprites[at].aligned(picture, sprites[at].climbed(picture, poses[at]))
            if self._share(picture, at, pose) > max(_FOUND, self._share(picture, at, poses[at])):
                poses[at] = pose

    def _centre(self, picture: Picture, pose: np.ndarray, radius: float) -> np.ndarray:
        blobs = self._background.blobs(picture.difference)
        blobs = [one for one in blobs if np.hypot(*(one.pixels - pose[:2]).T).min() < 1.5 * radius]
        total = sum(one.sizes.sum() for one in blobs) or np.nan
        return np.asarray(sum(one.sizes @ one.pixels for one in blobs) / total)

    def _near(self, picture: Picture, at: int, expected: np.ndarray) -> tuple[float, np.ndarray]:
        """It has kept its speed, or lost it, or bounced back."""
        if np.isnan(expected[0]):
            return 0.0, expected
        speed, sprite = self._speeds[at], self._objects[at].sprite
        starts = expected - np.linspace(0, 2, 5)[:, None] * speed
        start = starts[(sprite.scores(picture, starts) * [1, 0.9, 0.9, 0.9, 0.9]).argmax()]
        pose = sprite.climbed(picture, start, np.hypot(*speed[:2]) / 4)
        return self._merit(picture, at, expected, pose), pose

    def _best(
        self,
        picture: Picture,
        at: int,
        expected: np.ndarray,
        rough: Sequence[np.ndarray],
        known: tuple[float, np.ndarray],
    ) -> tuple[float, np.ndarray]:
        rough = sorted(rough, key=lambda pose: -self._merit(picture, at, expected, pose))[:2]
        poses = [self._objects[at].sprite.climbed(picture, pose) for pose in rough]
        options = [(self._merit(picture, at, expected, pose), pose) for pose in poses]
        return max(
            [known, *(one for one in options if one[0] > _FOUND)], key=lambda option: option[0]
        )

    def _merit(self, picture: Picture, at: int, expected: np.ndarray, pose: np.ndarray) -> float:
        """Of things that look alike, the nearest is the same one."""
        radius = self._objects[at].sprite.radius
        speed = np.hypot(*self._speeds[at, :2])
        jump = np.hypot(*(pose - expected)[:2]) / ((2 * radius + speed) * self._ages[at])
        jump = np.nan_to_num(np.hypot(jump, np.sin((pose - expected)[2] / 2)))
        # What stands still may be a likeness in the background, so a far better match can win.
        return self._share(picture, at, pose) * max(1 / (1 + jump**2), 0.6 * (speed < _STILL))

    def _share(self, picture: Picture, at: int, pose: np.ndarray) -> float:
        one = self._objects[at]
        return 0.0 if np.isnan(pose[0]) else one.sprite.scores(picture, pose[None])[0] / one.usual
