"""Time scales from a periodogram. Frequencies are in radians a step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

_OVERSAMPLING = 4
_LEAST_CYCLES = 1.5
# Chance lifts a peak of noise some 10 to 15 times above the median around it.
_PROMINENCE = 25.0
# The share of a line's power that a full taper leaks beside it.
_SIDE_LOBE = 1e-3


class Peak(NamedTuple):
    frequency: float
    power: float


def on_grid(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Interpolates `[row, signal]`, taken at the times `steps`, onto whole steps."""
    grid = np.arange(round(steps[-1] - steps[0]) + 1) + steps[0]
    columns = [
        np.interp(grid, steps[seen], column[seen]) if seen.any() else 0 * grid
        for column, seen in zip(values.T, ~np.isnan(values.T), strict=True)
    ]
    return np.stack(columns, -1)


def periodogram(pieces: Sequence[np.ndarray], taper: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
    """Returns frequencies and their power, summed over the signals and pieces `[step, signal]`."""
    size = scipy.fft.next_fast_len(_OVERSAMPLING * max(map(len, pieces)), real=True)
    power = np.zeros(size // 2 + 1)
    for piece in pieces:
        window = scipy.signal.windows.tukey(len(piece), taper)
        tapered = scipy.signal.detrend(piece, axis=0).T * window
        power += np.square(np.abs(scipy.fft.rfft(tapered, size))).sum(0)
    return 2 * np.pi * scipy.fft.rfftfreq(size), power


def peaks(pieces: Sequence[np.ndarray]) -> list[Peak]:
    """Returns the lines that stand out from the spectrum around them, the strongest first."""
    frequencies, power = periodogram(pieces)
    resolution, found = 2 * np.pi / max(map(len, pieces)), []
    tops = scipy.signal.find_peaks(power, distance=2 * _OVERSAMPLING)[0]
    tops = tops[frequencies[tops] >= _LEAST_CYCLES * resolution]
    for top in tops[np.argsort(-power[tops])][:50]:
        reach = max(top // 2, 8 * _OVERSAMPLING)
        around, above = power[max(0, top - reach) : top + reach], power[top : top + reach]
        # The slope of a random walk's spectrum makes no peak: it must also dip on the slow side.
        dips = power[top] > _PROMINENCE / 5 * np.median(power[top // 3 : max(2 * top // 3, 1)])
        level = np.median(around if top > reach else above)
        if dips and power[top] > _PROMINENCE * level:
            before, at, after = np.log(power[top - 1 : top + 2] + 1e-300)
            offset = (before - after) / (2 * min(before - 2 * at + after, -1e-12))
            found.append(Peak(float((top + offset) * frequencies[1]), float(power[top])))
    return found


def lines(pieces: Sequence[np.ndarray]) -> list[float]:
    """As `peaks`, for lines that may crowd each other, as the harmonics of a slow period do."""
    frequencies, power = periodogram(pieces, taper=1.0)
    power = np.where(
        frequencies >= _LEAST_CYCLES * 2 * np.pi / max(map(len, pieces)), power, power.max()
    )
    least = max(_SIDE_LOBE * power.max(), _PROMINENCE * np.median(power), 1e-300)
    tops, _ = scipy.signal.find_peaks(
        np.log(power + 1e-300), np.log(least), distance=2 * _OVERSAMPLING, prominence=np.log(10)
    )
    return frequencies[tops[np.argsort(-power[tops])]].tolist()


def fundamental(pieces: Sequence[np.ndarray]) -> float | None:
    """Returns the strongest line, or a slower one of which it is a harmonic."""
    found = peaks(pieces)
    if not found:
        return None
    ratios = [(found[0].frequency / peak.frequency, peak) for peak in found]
    return min(
        peak.frequency
        for ratio, peak in ratios
        if round(ratio) in (1, 2, 3, 4)
        and abs(ratio / round(ratio) - 1) < (0.03 if ratio > 1.5 else 1e-9)
        and peak.power > 0.1 * found[0].power
    )


def strongest(pieces: Sequence[np.ndarray]) -> float:
    """Returns the frequency with the most power, however little it stands out."""
    frequencies, power = periodogram(pieces)
    return float(frequencies[1 + power[1:].argmax()])


def in_band(piece: np.ndarray, frequency: float, band: float = 0.3) -> np.ndarray:
    """Returns the complex oscillation of `[step, signal]` within that share of `frequency`."""
    size = 2 * len(piece)
    distance = 2 * np.pi * scipy.fft.fftfreq(size) - frequency
    width = max(band * frequency, 2 * np.pi / len(piece))
    spectrum = scipy.fft.fft(scipy.signal.detrend(piece, axis=0), size, axis=0)
    passed = 2 * spectrum * np.exp(-((distance / width) ** 4))[:, None]
    return np.asarray(scipy.fft.ifft(passed, axis=0)[: len(piece)])
