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
# One block of frames in six only judges a fit, and so does the end.
_BLOCKS, _BLOCK_RANGE, _JUDGING_EVERY, _JUDGING_END = 22, (10, 128), 6, 0.06
_MOST_IN_FOLDS, _NUM_FOLDS = 2000, 3
_MOST_PADDING, _SPARED = 8, 0.05
_LEAD_IN_SHARE, _LEAD_IN = 0.25, 50


class Stretch(NamedTuple):
    """Scaled rows with no pause among them. The times are in median gaps."""

    values: np.ndarray
    controls: np.ndarray
    times: np.ndarray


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
    return np.where(sits, ends + np.array([[1e-5], [-1e-5]]), [[-np.inf], [np.inf]])


def time_scales(stretches: Sequence[Stretch]) -> tuple[int, int]:
    """Returns how far a long recording can be thinned, and how many steps of RK4 a frame needs."""
    pieces = [spectrum.on_grid(one.values, one.times) for one in stretches if len(one.times) > 8]
    if not pieces:
        return 1, 1
    frequencies, power = spectrum.periodogram(pieces)
    floor = np.median(power[len(power) // 2 :])
    above = np.where(power > 10 * floor, power, 0)[::-1].cumsum()[::-1]
    fastest = max(1e-9, frequencies[np.count_nonzero(above > _NEGLIGIBLE_POWER * above[0]) - 1])
    most = max(1, min(sum(map(len, pieces)) // _ENOUGH_FRAMES, max(map(len, pieces)) // 100))
    return int(np.clip(2 * np.pi / fastest / _FRAMES_IN_FASTEST_PERIOD, 1, most)), 1 + int(
        fastest > 1
    )


def thinned(stretch: Stretch, stride: int) -> Stretch:
    """Averages rows to frames, and bridges each long gap with frames that have no values."""
    values, controls, times = stretch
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
    return Stretch(filled.filled(np.nan), known.data[:, :-1], known.data[:, -1])


def folds(stretches: Sequence[Stretch], stride: int, max_frames: int) -> list[Windows]:
    """Each part of a short record judges in turn.

    Slow modes can learn so few frames by heart, and then also fit any small block among them.
    """
    is_short = sum(len(one.times) for one in stretches) <= _MOST_IN_FOLDS
    parts = [cut(stretches, stride, 1, max_frames, True, at) for at in range(_NUM_FOLDS * is_short)]
    usable = [one for one in parts if one.fitted.any() and (one.judged != one.fitted).any()]
    return usable or [cut(stretches, stride, 1, max_frames, True)]


def cut(
    stretches: Sequence[Stretch],
    stride: int,
    scale: int,
    max_frames: int,
    judging: bool,
    fold: int | None = None,
) -> Windows:
    """Keeps an even spread of the windows.

    Args:
        scale: How many times longer than usual a window is.
        judging: Whether to hold frames out. They are spread over a long record, whose end alone
            may lack what only the right law gets right.
        fold: The part to hold out instead.
    """
    frames = [thinned(one, stride) for one in stretches]
    total, pieces = sum(len(one.times) for one in frames), []
    places = np.arange(total)
    held = places // int(np.clip(total / _BLOCKS, *_BLOCK_RANGE)) % _JUDGING_EVERY == 2
    held = judging & (held | (places >= (1 - _JUDGING_END) * total))
    if fold is not None:
        held = places * _NUM_FOLDS // total == fold
    # Windows of very unequal length would be mostly padding, so long ones yield to many short ones.
    lengths = np.sort([len(one.times) for one in frames])
    longest = (_MOST_PADDING - 1) * lengths[np.searchsorted(lengths.cumsum(), _SPARED * total)]
    for values, controls, times in frames:
        own, held = np.split(held, [len(times)])
        count = 1 if len(times) <= _LONGEST_WHOLE * scale else -(-len(times) // (_LENGTH * scale))
        for rows in np.array_split(np.arange(len(times)), max(count, -(-len(times) // longest))):
            # A window's first frames must set its state.
            lead_in = min(_LEAD_IN * scale, int(_LEAD_IN_SHARE * len(rows)))
            judges = own[rows] & (rows >= rows[0] + lead_in)
            pieces.append(
                (values[rows], controls[rows], np.append(np.diff(times[rows]), 0), judges)
            )
    length = max(len(piece[0]) for piece in pieces)
    pieces = [piece for piece in pieces if _MOST_PADDING * len(piece[0]) > length]
    spread = np.linspace(0, len(pieces) - 1, max(1, max_frames // length))
    kept = [pieces[place] for place in np.unique(spread.round().astype(int))]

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
