"""Reads a frame's static feature (count, radius or shape) from its pixels alone."""

from collections.abc import Sequence

import numpy as np

from ode2vae_tf.data.simulators.rendering import BOX
from ode2vae_tf.data.simulators.simulated import Kind

NONE_OF_THEM = -1
_PLACES = 64  # Along each side of the box.


def classify(frames: np.ndarray, kinds: Sequence[Kind]) -> np.ndarray:
    """Returns the index of the kind whose best-placed rendering is nearest each frame.

    Each kind's object is also tried in every other number from 0 to one more than any kind has.
    If such a scene fits best, as when an object has faded or split, the result is `NONE_OF_THEM`.

    Args:
        frames: `[frame, side, side, 1]`.
    """
    pixels = frames.reshape(len(frames), -1)
    most = max(kind.num_objects for kind in kinds) + 1
    labels, errors = [], []
    for look in dict.fromkeys(kind.look for kind in kinds):
        grid = (np.arange(_PLACES) + 0.5) * BOX / _PLACES
        places = np.stack(np.meshgrid(grid, grid), -1).reshape(-1, 1, 1, 2)
        templates = look.draw(places, frames.shape[1]).reshape(len(places), -1)
        known = {kind.num_objects: index for index, kind in enumerate(kinds) if kind.look == look}
        labels += [known.get(count, NONE_OF_THEM) for count in range(most + 1)]
        errors += _errors_by_count(pixels, templates, most)
    return np.asarray(labels)[np.argmin(errors, 0)]


def _errors_by_count(pixels: np.ndarray, templates: np.ndarray, most: int) -> list[np.ndarray]:
    """Places 0 to `most` objects greedily, and returns the squared error left by each number."""
    energies = np.square(templates).sum(-1)
    placed: list[np.ndarray] = []
    errors = [np.square(pixels).sum(-1)]
    for count in range(1, most + 1):
        placed.append(np.zeros_like(pixels))
        # After the new object, each earlier one moves to suit the rest.
        for index in reversed(range(count)):
            residual = pixels - sum(placed) + placed[index]
            placed[index] = templates[np.argmax(2 * residual @ templates.T - energies, -1)]
        errors.append(np.square(pixels - np.minimum(1, sum(placed))).sum(-1))
    return errors
