"""Chooses the context and the times with which to continue a sequence, or to fill its gaps."""

from typing import NamedTuple

import numpy as np

from ode2vae_tf.data import augmentation, splitting
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.spec import DataSpec

_DAY = 86400
# A context may lie this many frames further from a gap, to hold one more observed frame.
_FRAMES_FOR_A_MISSING_ONE = 4


class Prediction(NamedTuple):
    """float64 `times`, `[sequence, time]`, and the mean path with its 90% interval."""

    times: np.ndarray
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def latest_context(data: Sequences, length: int, spec: DataSpec) -> tuple[np.ndarray, np.ndarray]:
    """Returns the frames, and their times, that end at each sequence's last observation."""
    _require_context(data, length)
    return _contexts(data, np.arange(len(data)), data.lengths - length, length, spec)


def steps_ahead(data: Sequences, horizon: int) -> np.ndarray:
    """Steps by the median gap, which for monthly or yearly dates is a number of calendar months."""
    last, steps = (np.arange(len(data)), data.lengths - 1), np.arange(1, horizon + 1)
    if data.labels.dates and data.median_gap >= 28 * _DAY:
        real = np.arange(data.length) < data.lengths[:, None]
        for shift in (0, _DAY):  # The day after a month's last is the next one's first.
            months = (data.times + shift).astype("datetime64[s]").astype("datetime64[M]")
            into_month = data.times - _seconds(months)
            if np.ptp(into_month[real]) == 0:
                gap = round(np.median(np.diff(months).astype(int)[real[:, 1:]]))
                return _seconds(months[last][:, None] + gap * steps) + into_month[0, 0]
    return np.asarray(data.times[last][:, None] + data.median_gap * steps)


def _seconds(dates: np.ndarray) -> np.ndarray:
    return dates.astype("datetime64[s]").astype(float)


def gap_contexts(
    data: Sequences, length: int, spec: DataSpec
) -> tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Returns the sequence and index of each frame with a missing value, and a context for each.

    A context is the nearby run of frames that best combines being whole with being near. It may
    follow the gap, since the ODE also runs backwards.
    """
    _require_context(data, length)
    missing = np.isnan(data.observations).reshape(len(data), data.length, -1).mean(-1)
    places, starts = [], []
    for row, shares in enumerate(missing):
        frames = np.flatnonzero(shares[: data.given_lengths[row]])
        holes = np.convolve(shares[: data.lengths[row]], np.ones(length), "valid")
        usable = np.flatnonzero(holes < length)
        nearby = np.searchsorted(usable, frames)[:, None] + np.arange(-3 * length, 2 * length)
        options = usable[nearby.clip(0, len(usable) - 1)]
        # Running backwards was never trained, so it counts double.
        distance = np.maximum(
            frames[:, None] - (options + length - 1), 2 * (options - frames[:, None])
        )
        best = (_FRAMES_FOR_A_MISSING_ONE * holes[options] + distance.clip(0)).argmin(1)
        places.append(np.stack([np.full_like(frames, row), frames]))
        starts.append(options[np.arange(len(frames)), best])
    rows, frames = np.concatenate(places, 1)
    return (rows, frames), _contexts(data, rows, np.concatenate(starts), length, spec)


def _require_context(data: Sequences, length: int) -> None:
    splitting.require_longer(data, length - 1, f"the context of {length} frames")


def _contexts(
    data: Sequences, rows: np.ndarray, starts: np.ndarray, length: int, spec: DataSpec
) -> tuple[np.ndarray, np.ndarray]:
    frames = rows[:, None], starts[:, None] + np.arange(length)
    values, times = data.observations[frames], data.times[frames]
    if spec.irregular or not data.is_irregular or not len(rows):
        return values, times
    # This encoder knows only one gap, so it is shown the values at that gap.
    regular = times[:, -1:] - spec.frame_gap * np.arange(length)[::-1]
    places = [np.interp(*pair, np.arange(length)) for pair in zip(regular, times, strict=True)]
    return augmentation.replay(values, np.array(places)), regular
