"""Measures what training data does not vary in: its level, its constants and its rhythm."""

import math
from typing import Any

import numpy as np

from ode2vae_tf.data import calendars, pauses
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.values import feature_ranges

# Both must hold: a latitude varies little for its size, and a current little beside a pressure.
_SHARE_OF_OWN_SIZE, _SHARE_OF_WIDEST = 1e-7, 1e-13


def origin(train: Sequences, centre: bool) -> tuple[float, ...]:
    """Returns the middle of each feature's range, or of an image's, if the data is float64."""
    if train.frames.dtype != np.float64:
        return ()
    frames = train.frames.reshape(-1, 1) if len(train.event_shape) == 3 else train.frames
    low, high = feature_ranges(frames)
    return tuple((centre * np.nan_to_num((low + high) / 2)).ravel().tolist())


def constants(train: Sequences, roughly: bool = False) -> tuple[tuple[int, float], ...]:
    """Args:
    roughly: Count those that vary only by rounding, which a scale of their own would magnify.
    """
    frames = train.frames.reshape(len(train.frames), -1)
    low, high = feature_ranges(frames)
    width = high.astype(float) - low
    rounding = np.fmin(_SHARE_OF_OWN_SIZE * np.abs(low), _SHARE_OF_WIDEST * np.fmax.reduce(width))
    still = (width <= roughly * rounding) & ((~np.isnan(frames)).sum(0) > 1)
    return tuple((int(at), float(low[at])) for at in np.flatnonzero(still))


def of_times(train: Sequences, least_margin: float) -> dict[str, Any]:
    """Returns the fields of `DataSpec` that say which times the model has seen."""
    gaps = train.gaps / train.median_gap
    if not len(gaps):
        return {}
    shortest, longest = float(gaps.min()), float(gaps.max())
    pause = max(pauses.threshold(gaps), 2 * longest)
    # The more that gaps vary, the further new ones will lie outside those seen.
    margin = max(1 + least_margin, math.sqrt(longest / shortest))
    return {
        "gap_range": (shortest / margin, min(longest * margin, pause)),
        "pause_frames": pause,
        "weekdays": calendars.weekdays(train),
    }


def of_controls(train: Sequences) -> tuple[tuple[float, ...], ...]:
    known = train.control_frames[train.places < train.lengths[train.rows]]
    return tuple(
        (
            float(one.mean()),
            float(one.std() if np.ptp(one) else 1),
            float(one.min()),
            float(one.max()),
        )
        for one in known.T
    )


def interpolation(train: Sequences) -> str:
    """Controls that mostly repeat their value are steps."""
    return "hold" if (np.diff(train.control_frames, axis=0) == 0).mean() > 0.5 else "linear"
