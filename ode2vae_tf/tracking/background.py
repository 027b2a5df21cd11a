"""What a clip shows where no object is, and which pixels of a frame differ from that."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

# A difference counts beyond so many grey levels, so many times the usual one, and what an edge
# gives that is off by so many pixels.
_FAINTEST, _NOISES, _SLIP = 7.0, 5.0, 0.4
_LEAST_AREA, _MOST_BLOBS = 12, 8
_CLEARLY_SMOOTHER = 0.8
_MEAN = np.full((1, 3), 1 / 3, np.float32)


class Blob(NamedTuple):
    """Connected pixels, as `[pixel, (x, y)]`, and how far each is from the background."""

    pixels: np.ndarray
    sizes: np.ndarray

    @property
    def energy(self) -> float:
        return float(self.sizes @ self.sizes)

    @property
    def rows_and_columns(self) -> tuple[np.ndarray, np.ndarray]:
        return self.pixels[:, 1], self.pixels[:, 0]


class Background:
    """Attributes:
    image: float32 `[height, width, 3]`.
    noise: The usual difference from it, in grey levels.
    """

    def __init__(self, image: np.ndarray, samples: Sequence[np.ndarray]) -> None:
        self.image = image
        self.noise = float(np.median([_size(one - image)[::4, ::4] for one in samples[::6]]))
        self.least = max(_FAINTEST, _NOISES * self.noise)
        self._threshold = self.least + _SLIP * cv2.dilate(_edges(image), np.ones((3, 3)))

    @classmethod
    def of(cls, samples: Sequence[np.ndarray]) -> "Background":
        """Starts from the median, which holds a ghost of whatever rests most of the time.

        A ghost's outline is in the background and not in the frame, so the frame takes its place.
        """
        first = cls(_median(np.stack(samples)), samples)
        image, kernel = first.image.copy(), np.ones((5, 5), np.uint8)
        for sample in samples:
            for blob in first.blobs(sample - image):
                low = (blob.pixels.min(0) - 6).clip(0)
                box = np.s_[
                    low[1] : blob.pixels[:, 1].max() + 7, low[0] : blob.pixels[:, 0].max() + 7
                ]
                mask: np.ndarray = np.zeros(image[box].shape[:2], np.uint8)
                mask[tuple((blob.pixels - low).T[::-1])] = 1
                mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, kernel)
                seam = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, kernel) > 0
                theirs, ours = (_edges(one[box])[seam].sum() for one in (sample, image))
                if theirs < _CLEARLY_SMOOTHER * ours:
                    inside = cv2.dilate(mask, kernel) > 0
                    image[box][inside] = sample[box][inside]
        return cls(image, samples)

    def guessed(self, samples: Sequence[np.ndarray]) -> "Background":
        """Fills in all that ever changes from its surroundings. That is rough, but has no ghost."""
        changes = np.sum([_size(one - self.image) > self._threshold for one in samples], 0) > 1
        unknown = cv2.morphologyEx(changes.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((15, 15)))
        small = self.image[::4, ::4].clip(0, 255).astype(np.uint8)
        holes = cv2.dilate(unknown, np.ones((9, 9)))[::4, ::4].copy()
        guess = cv2.resize(cv2.inpaint(small, holes, 3, cv2.INPAINT_TELEA), changes.shape[::-1])
        return Background(np.where(unknown[..., None], guess, self.image), samples)

    def without(self, samples: Sequence[np.ndarray], covered: np.ndarray) -> "Background":
        """Takes each pixel from the samples in which no object is known to cover it."""
        image, often = self.image.copy(), covered.mean(0) > 0.1
        values = np.stack([one[often] for one in samples])
        values[covered[:, often]] = np.inf
        values.sort(0)
        counts = (~covered[:, often]).sum(0)
        image[often] = np.take_along_axis(values, ((counts - 1) // 2).clip(0)[None, :, None], 0)[0]
        if (unseen := covered.all(0)).any():
            image[unseen] = 0
            known = image.clip(0, 255).round().astype(np.uint8)
            filled = cv2.inpaint(known, np.asarray(unseen, np.uint8), 3, cv2.INPAINT_TELEA)
            image[unseen] = filled[unseen]
        return Background(image, samples)

    def blobs(self, difference: np.ndarray) -> list[Blob]:
        """Returns the strongest first."""
        size = _size(difference)
        mask = cv2.morphologyEx(
            (size > self._threshold).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3))
        )
        _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
        found = []
        for label in 1 + np.argsort(-stats[1:, 4])[: 2 * _MOST_BLOBS]:
            left, top, width, height, area = stats[label]
            if area >= _LEAST_AREA:
                inside = labels[top : top + height, left : left + width] == label
                pixels = np.argwhere(inside)[:, ::-1] + [left, top]
                found.append(Blob(pixels, size[pixels[:, 1], pixels[:, 0]]))
        return sorted(found, key=lambda blob: -blob.energy)[:_MOST_BLOBS]


def _median(stack: np.ndarray) -> np.ndarray:
    stack.sort(0)
    return stack[len(stack) // 2].copy()


def _size(difference: np.ndarray) -> np.ndarray:
    smooth = cv2.GaussianBlur(difference, (3, 3), 0)
    return np.sqrt(cv2.transform(smooth * smooth, _MEAN))


def _edges(image: np.ndarray) -> np.ndarray:
    """Returns the size of the gradient, in grey levels a pixel."""
    across, down = (cv2.Sobel(image, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    return np.sqrt(cv2.transform(across * across + down * down, _MEAN))
