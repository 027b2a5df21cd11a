"""The times of a clip's frames, from stamps that may be rounded, repeated or missing."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vae_zoo.core.errors import notice

# Matroska and WebM round their stamps to this, and a copy in another container inherits it.
_INHERITED_TICK = 1e-3
# No codec stores a frame further than this from its place.
_MOST_REORDERED = 16
_LEAST_GAPS = 24
_NTSC = 1000 / 1001


def times(path: Path, stamps: np.ndarray, tick: float, rates: Sequence[float]) -> np.ndarray | None:
    """Returns even times from 0 if `stamps` are such times rounded, and otherwise the stamps."""
    steps, usable = np.arange(len(stamps)), _increasing(stamps)
    known = np.isfinite(usable)
    if known.sum() <= len(stamps) / 2:
        assumed = f"{rates[0]:g} a second" if rates else "evenly spaced"
        notice(f"{path}: the frames have no usable times, and are taken to be {assumed}.")
        return steps / rates[0] if rates else None
    if len(stamps) == 1:
        return usable
    if not known.all():
        notice(f"{path}: {(~known).sum()} frame(s) have no time of their own, and were fitted in.")
        gap = np.median(np.diff(usable[known]) / np.diff(steps[known]))
        between = np.interp(steps, steps[known], usable[known] - gap * steps[known]) + gap * steps
        usable = np.where(known, usable, between)
    rate = _constant_rate(usable, steps, tick, rates)
    return steps / rate if rate else usable


def with_held_frames(stamps: np.ndarray, tick: float) -> tuple[np.ndarray, np.ndarray]:
    """An animation's encoder merges equal frames into a long one. Returns the frame and the stamp
    of each step, if rounded stamps show a constant rate but for a few such frames.
    """
    gaps, frames = np.diff(stamps), np.arange(len(stamps))
    if not len(gaps) or gaps.min() < 1.5 * tick:
        return frames, stamps
    single = gaps < gaps.min() + 1.5 * tick
    if not 0.5 < single.mean() < 1 or np.ptp(gaps[single]) < tick / 2:
        return frames, stamps
    counts = np.round(gaps / gaps[single].mean()).astype(int)
    rate = _constant_rate(stamps, np.cumsum([0, *counts]), tick, ())
    if not rate:
        return frames, stamps
    return np.repeat(frames, [*counts, 1]), np.arange(counts.sum() + 1) / rate


def _increasing(stamps: np.ndarray) -> np.ndarray:
    """Returns NaN for each frame that has no stamp of its own."""
    places = np.flatnonzero(np.isfinite(stamps))
    # Frames arrive in the order shown, but AVI stamps them in the order stored.
    order = np.argsort(stamps[places], kind="stable")
    result, ordered = np.full(len(stamps), np.nan), stamps[places[order]]
    if (np.abs(order - np.arange(len(order))) > _MOST_REORDERED).any():  # The clock restarts.
        return result
    values, first, counts = np.unique(ordered, return_index=True, return_counts=True)
    # The frames that share a stamp belong in the longer of the gaps beside it.
    gaps = np.diff(values)
    gaps = np.pad(gaps, 1, constant_values=1.5 * np.median(gaps) if len(gaps) else 0)
    result[places[np.where(gaps[:-1] > 1.25 * gaps[1:], first + counts - 1, first)]] = values
    return result


def _constant_rate(
    stamps: np.ndarray, steps: np.ndarray, tick: float, claimed: Sequence[float]
) -> float | None:
    """Returns the likeliest rate whose `steps` give `stamps` but for rounding, if there is one."""
    fitted = steps[-1] / (stamps[-1] - stamps[0])
    unevenness = np.ptp(np.diff(stamps)[np.diff(steps) == 1])
    # Where a tick is a whole frame, as in AVI, a longer gap is a dropped frame.
    is_rounded = 0.5 * tick < unevenness < 1.5 * tick and all(r * tick < 0.99 for r in claimed[:1])
    tolerance = min(max(_INHERITED_TICK, tick if is_rounded else 0), 0.5 / fitted)
    if is_rounded:
        usual = filter(None, (*claimed[:1], round(fitted), round(fitted / _NTSC) * _NTSC))
        # Errors spread over a whole tick only if halves were rounded both ways.
        for spread, rate in itertools.product((0.999 * tick, 1.001 * tick), usual):
            if np.ptp(stamps - steps / rate) < spread:
                return float(rate)
    for rate in (*claimed, fitted):
        if np.abs(stamps - stamps[0] - steps / rate).max() <= tolerance:
            return float(rate)
    # A webcam's frames are even, but a coarse clock stamps them, as with gaps of 32 and 48 ms.
    gaps = np.diff(stamps)[np.diff(steps) == 1]
    is_coarse = 2 * tick < unevenness < 0.6 * gaps.min() and len(gaps) >= _LEAST_GAPS
    is_coarse &= np.minimum(gaps - gaps.min(), gaps.max() - gaps).max() < 1.5 * tick + 1e-3
    slope, level = np.polyfit(steps, stamps, 1)
    if is_coarse and np.ptp(stamps - level - slope * steps) < 1.1 * unevenness:
        return float(1 / slope)
    return None
