"""Symmetries that turn one training sequence into another that is just as possible."""

from collections.abc import Callable, Sequence

import numpy as np

from ode2vae_tf.data.spec import is_image
from vae_zoo.core.errors import InputError

# Each acts on `[sequence, time, height, width, channels]`; "reverse" on any event.
_TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "flip_x": lambda frames: frames[:, :, :, ::-1],
    "flip_y": lambda frames: frames[:, :, ::-1],
    "transpose": lambda frames: frames.swapaxes(2, 3),
    "reverse": lambda frames: frames[:, ::-1],
}


def require_possible(names: Sequence[str], event_shape: tuple[int, ...]) -> None:
    for name in set(names) - {"reverse"}:
        if not is_image(event_shape) or (name == "transpose" and event_shape[0] != event_shape[1]):
            kind = "square images" if name == "transpose" else "images"
            raise InputError(f"--augment={name} needs {kind}, but frames are {list(event_shape)}.")


def replay(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Reads `[sequence, time, ...]` at fractional frames `[sequence, place]`; NaN past the end."""
    last = values.shape[1] - 1
    rows = np.arange(len(values))[:, None]
    before = values[rows, np.minimum(np.floor(places), last).astype(int)]
    after = values[rows, np.minimum(np.ceil(places), last).astype(int)]
    share = np.where(places <= last, places % 1, np.nan)
    share = share.reshape(*places.shape, *[1] * (values.ndim - 2))
    return (1 - share) * before + share * after


def augment(
    observations: np.ndarray, times: np.ndarray, names: Sequence[str], rng: np.random.Generator
) -> None:
    """Applies each named transform, in place, to a random half of the sequences."""
    for name in names:
        chosen = rng.random(len(observations)) < 0.5
        observations[chosen] = _TRANSFORMS[name](observations[chosen])
        if name == "reverse":
            times[chosen] = -times[chosen, ::-1]
