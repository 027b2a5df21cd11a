"""Takes a camera's shake and a changing light out of its frames, and tells when it pans."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np

_MOST_CORNERS, _LEAST_CORNERS = 160, 12
# Corners that agree on a motion must span this share of the frame, or they may be an object's.
_LEAST_COVER = 0.2
_AGREEMENT, _STILL = 0.6, 0.12  # In pixels.
_LIGHT_POINTS = 1500


def travel(frames: Sequence[np.ndarray]) -> float:
    """Returns how far the view moves over successive frames, as a share of their longer side."""
    shifts, views = [np.zeros(2)], map(_View, frames)
    for before, after in itertools.pairwise(views):
        shifts.append(before.shift_of(before.motion(after.detail)))
    return float(np.hypot(*np.ptp(np.cumsum(shifts, 0), axis=0)) / max(frames[0].shape))


class Camera:
    """Brings frames to the mean view and the usual light of `samples`."""

    def __init__(self, samples: Sequence[np.ndarray]) -> None:
        height, width = samples[0].shape[:2]
        self._size, self._view = (width, height), None
        view = _View(samples[len(samples) // 2])
        motions = np.array([view.motion(_detail(one)) for one in samples])
        shifts = np.array([view.shift_of(one) for one in motions])
        if np.quantile(np.hypot(*(shifts - np.median(shifts, 0)).T), 0.8) > _STILL:
            self._view, self._mean = view, np.linalg.inv(motions.mean(0))
        step = max(1, round((height * width / _LIGHT_POINTS) ** 0.5))
        self._grid = np.s_[step // 2 :: step, step // 2 :: step]
        self._usual = np.median([self.steadied(one)[0][self._grid] for one in samples[::3]], 0)
        down, across = np.meshgrid(*(np.linspace(-1, 1, n) for n in self._usual.shape[1::-1]))
        self._shapes = np.stack([down**i * across**j for i in range(3) for j in range(3 - i)], -1)

    def steadied(self, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also returns the 2 x 3 map from the mean view's pixels to the frame's own."""
        if self._view is None:
            return frame, np.eye(2, 3)
        motion = (self._view.motion(_detail(frame)) @ self._mean)[:2]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        moved = cv2.warpAffine(frame, motion, self._size, None, flags, cv2.BORDER_REPLICATE)
        return moved, motion

    def relit(self, frame: np.ndarray) -> np.ndarray:
        """Divides by a gain that is a quadratic over the frame, in each colour. Returns float32."""
        usual, shapes = self._usual.reshape(-1, 3), self._shapes.reshape(-1, self._shapes.shape[-1])
        change = frame[self._grid].reshape(-1, 3) - usual
        gains = np.tile(np.median(change / (usual + 8), 0), (len(usual), 1))
        for _ in range(2):
            misses = np.square(change - gains * usual).sum(1)
            weights = 1 / (1 + misses / (4 * np.median(misses) + 3)) ** 2
            for colour in range(3):
                inputs = shapes * usual[:, [colour]]
                weighted = inputs.T * weights
                gram = weighted @ inputs + 10 * len(usual) * np.diag(np.arange(6) > 0) + np.eye(6)
                gains[:, colour] = shapes @ np.linalg.solve(gram, weighted @ change[:, colour])
        factors = 1 / (1 + gains).clip(0.2).reshape(self._usual.shape).astype(np.float32)
        return np.asarray(frame * cv2.resize(factors, self._size))


class _View:
    """A frame's corners, which are sought again in other frames."""

    def __init__(self, frame: np.ndarray) -> None:
        self.detail, self._sides = _detail(frame), np.array(frame.shape[1::-1])
        apart = (self._sides.prod() / _MOST_CORNERS) ** 0.5 / 1.5
        self._corners = cv2.goodFeaturesToTrack(
            self.detail, _MOST_CORNERS, 0.003, apart, None, None, 7
        )

    def motion(self, detail: np.ndarray) -> np.ndarray:
        """Returns a 3 x 3 similarity. It is the identity unless most of the frame agrees on one."""
        if self._corners is None or len(self._corners) < _LEAST_CORNERS:
            return np.eye(3)
        there, found, _ = cv2.calcOpticalFlowPyrLK(self.detail, detail, self._corners, None)
        here, there = self._corners[found == 1], there[found == 1]
        if len(here) < _LEAST_CORNERS:
            return np.eye(3)
        motion, agree = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=_AGREEMENT)
        if motion is None or agree.sum() < max(_LEAST_CORNERS, 0.3 * len(here)):
            return np.eye(3)
        cover = cv2.contourArea(cv2.convexHull(here[agree[:, 0] == 1])) / self._sides.prod()
        return np.vstack([motion, [0, 0, 1]]) if cover > _LEAST_COVER else np.eye(3)

    def shift_of(self, motion: np.ndarray) -> np.ndarray:
        return np.asarray(motion[:2] @ [*self._sides / 2, 1] - self._sides / 2)


def _detail(frame: np.ndarray) -> np.ndarray:
    """Returns the grey level as a share of its surroundings', which the light does not change."""
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    return cv2.divide(cv2.add(grey, 12), cv2.add(cv2.blur(grey, (31, 31)), 12), scale=128)
