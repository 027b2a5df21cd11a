"""A driven recording, cut into windows that each have an initial state of their own."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ode2vae_tf.data import spectrum

# Up to so many frames, a stretch is simulated in one piece.
_LONGEST_WHOLE = 3000
_LENGTH = 1024
_FRAMES_IN_FASTEST_PERIOD = 12
_NEGLIGIBLE_POWER = 1e-4
_ENOUGH_FRAMES = 1500
_LEAST_AT_LIMIT = 10
_LEAD_IN_SHARE, _LEAD_IN = 0.25, 50


class Stretch(NamedTuple):
    """Scaled rows with no pause among them. Those from `num_fitted` on only judge a fit.

    Attributes:
        times: In median gaps.
    """

    values: np.ndarray
    controls: np.ndarray
    times: np.ndarray
    num_fitted: int


@dataclasses.dataclass(frozen=True)
class Windows:
    """Arrays `[frame, window, ...]`. Padding has no values, and its time stands still.

    Attributes:
        gaps: The time to the next frame.
        judges: Which frames only judge a fit.
        limits: As `find_limits` gives them.
    """

    values: np.ndarray
    controls: np.ndarray
    gaps: np.ndarray
    judges: np.ndarray
    limits: np.ndarray

    def errors(self, predicted: np.ndarray) -> np.ndarray:
        """A sensor at its limit says only that the truth is there or beyond."""
        low, high = self.limits
        beyond = (self.values <= low) & (predicted < low) | (self.values >= high) & (
            predicted > high
        )
        return np.where(beyond, 0, self.values - predicted)

    @property
    def fitted(self) -> np.ndarray:
        return np.asarray(~np.isnan(self.values) & ~self.judges[..., None])

    @property
    def judged(self) -> np.ndarray:
        """With nothing held out, the fitted values judge too."""
        held_out = ~np.isnan(self.values) & self.judges[..., None]
        return np.asarray(held_out if held_out.any() else self.fitted)


def find_limits(stretches: Sequence[Stretch]) -> np.ndarray:
    """Returns each signal's lowest and highest value if it often sits there, and else infinity."""
    values = np.concatenate([one.values for one in stretches])
    ends = np.array([np.nanmin(values, 0), np.nanmax(values, 0)])
    counts = (values[:, None] == ends).sum(0)
    # Rounding repeats values too, but no more often at an end than beside it.
    inner = np.where(values[:, None] == ends, np.nan, values[:, None])
    beside = (values[:, None] == [np.fmin.reduce(inner[:, 0]), np.fmax.reduce(inner[:, 1])]).sum(0)
    sits = counts >= np.maximum(_LEAST_AT_LIMIT, 3 * beside)
    return np.where(sits, ends + [[1e-6], [-1e-6]], [[-np.inf], [np.inf]])


def choose_stride(stretches: Sequence[Stretch]) -> int:
    """Thins a long recording as far as its values stay smooth."""
    pieces = [spectrum.on_grid(one.values, one.times) for one in stretches if len(one.times) > 8]
    most = min(sum(map(len, pieces)) // _ENOUGH_FRAMES, max(map(len, pieces), default=0) // 100)
    if most < 2:
        return 1
    frequencies, power = spectrum.periodogram(pieces)
    floor = np.median(power[len(power) // 2 :])
    above = np.where(power > 10 * floor, power, 0)[::-1].cumsum()[::-1]
    fastest = frequencies[np.count_nonzero(above > _NEGLIGIBLE_POWER * above[0]) - 1]
    return int(np.clip(2 * np.pi / max(fastest, 1e-9) / _FRAMES_IN_FASTEST_PERIOD, 1, most))


def thinned(stretch: Stretch, stride: int) -> Stretch:
    """Averages rows to frames, and bridges each long gap with frames that have no values."""
    values, controls, times, num_fitted = stretch
    edge = times[num_fitted] if num_fitted < len(times) else np.inf
    steps = np.maximum(1, np.round(np.diff(times))).astype(int)
    places = np.append(0, steps.cumsum())
    rows = np.interp(np.arange(places[-1] + 1), places, np.arange(len(times)))
    filled = np.full((len(rows), values.shape[1]), np.nan)
    filled[places] = values
    known = np.column_stack([controls, times])
    known = np.column_stack([np.interp(rows, np.arange(len(times)), part) for part in known.T])
    count = max(1, len(rows) // stride)
    filled, known = (
        np.ma.masked_invalid(part[: count * stride].reshape(count, -1, part.shape[1])).mean(1)
        for part in (filled, known)
    )
    when = known.data[:, -1]
    fitted = int(np.searchsorted(when, edge - (stride - 1) / 2 - 1e-6))
    return Stretch(filled.filled(np.nan), known.data[:, :-1], when, fitted)


def cut(stretches: Sequence[Stretch], stride: int, scale: int, max_frames: int) -> Windows:
    """Keeps an even spread of the windows, in which those that judge keep their share.

    Args:
        scale: How many times longer than usual a window is.
    """
    pieces = []
    for values, controls, times, num_fitted in (thinned(one, stride) for one in stretches):
        count = 1 if len(times) <= _LONGEST_WHOLE * scale else -(-len(times) // (_LENGTH * scale))
        for rows in np.array_split(np.arange(len(times)), count):
            # A window's first frames must set its state, even in the validation part.
            lead_in = min(_LEAD_IN * scale, int(_LEAD_IN_SHARE * len(rows)))
            judges = (rows >= num_fitted) & (rows >= rows[0] + lead_in)
            pieces.append(
                (values[rows], controls[rows], np.append(np.diff(times[rows]), 0), judges)
            )
    length = max(len(piece[0]) for piece in pieces)
    share, kept = min(1.0, max_frames / length / len(pieces)), []
    for judging in (False, True):
        group = sorted((p for p in pieces if p[-1].any() == judging), key=lambda p: -len(p[0]))
        group = [piece for piece in group if 8 * len(piece[0]) > len(group[0][0])]
        places = np.linspace(0, len(group) - 1, int(np.ceil(share * len(group))))
        kept += [group[place] for place in np.unique(places.round().astype(int))]

    def stacked(index: int, blank: float) -> np.ndarray:
        whole = np.full((length, len(kept), *kept[0][index].shape[1:]), blank)
        for window, piece in enumerate(kept):
            whole[: len(piece[index]), window] = piece[index]
        return whole

    return Windows(
        stacked(0, np.nan),
        stacked(1, 0.0),
        stacked(2, 0.0),
        stacked(3, False),
        find_limits(stretches),
    )
