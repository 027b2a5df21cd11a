"""Symmetries that turn one training sequence into another that is just as possible."""

from collections.abc import Callable, Sequence

import numpy as np

from ode2vae_tf.data.spec import is_image
from vae_zoo.core.errors import InputError

# Each acts on `[sequence, time, height, width, channels]`.
_TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "flip_x": lambda frames: frames[:, :, :, ::-1],
    "flip_y": lambda frames: frames[:, :, ::-1],
    "transpose": lambda frames: frames.swapaxes(2, 3),
}


def require_possible(names: Sequence[str], event_shape: tuple[int, ...]) -> None:
    for name in set(names) - {"reverse"}:
        if not is_image(event_shape) or (name == "transpose" and event_shape[0] != event_shape[1]):
            kind = "square images" if name == "transpose" else "images"
            raise InputError(f"--augment={name} needs {kind}, but frames are {list(event_shape)}.")


def replay(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Reads `[sequence, time, ...]` at fractional frames `[sequence, place]`, linearly."""
    rows = np.arange(len(values))[:, None]
    before, after = (values[rows, side(places).astype(int)] for side in (np.floor, np.ceil))
    share = (places % 1).astype(np.float32).reshape(*places.shape, *[1] * (values.ndim - 2))
    return np.asarray(before + share * (after.astype(np.result_type(after, np.float32)) - before))


def augment(
    observations: np.ndarray,
    times: np.ndarray,
    names: Sequence[str],
    rng: np.random.Generator,
    lengths: np.ndarray | None = None,
) -> None:
    """Applies each named transform, in place, to a random half of the sequences.

    Args:
        lengths: Frames from these on are padding, which stays at the end.
    """
    for name in names:
        chosen = np.flatnonzero(rng.random(len(observations)) < 0.5)
        if name != "reverse":
            observations[chosen] = _TRANSFORMS[name](observations[chosen])
            continue
        ends = times.shape[1] if lengths is None else lengths[chosen, None]
        frames = chosen[:, None], np.maximum(0, ends - 1 - np.arange(times.shape[1]))
        observations[chosen], times[chosen] = observations[frames], -times[frames]
