"""How many rows can be averaged to one frame, and the frames that a law is then fitted to."""

import math
from collections.abc import Sequence

import numpy as np
import scipy
import tensorflow as tf

from ode2vae_tf.data import angles, spectrum
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.posteriors import frames
from ode2vae_tf.sensors.signals import Signals

# Averaging then shrinks the strongest line by 0.1%, and any other by 0.6%.
_FRAMES_IN_MAIN_PERIOD, _FRAMES_IN_ANY_PERIOD, _FAINTEST = 40, 16, 1e-3
# Thinning only saves time, so it leaves so many frames in all, and in a typical sequence.
_LEAST_FRAMES, _LEAST_IN_SEQUENCE = 1000, 200
_MOST_FRAMES_IN_ROW = 10
# What averaging may lose beyond the noise, as shares of a signal's variance and of its noise's.
_LOST_MOTION, _LOST_NOISE = 3e-5, 0.1
# How far a frame may lie from the motion at its sharpest turns: in spreads, and in its own noise.
_ROUNDED, _ROUNDED_NOISE = 2e-3, 0.3


def choose_stride(train: Sequence[Timeline], signals: Signals) -> int:
    gap, longest = signals.spec.frame_gap, max(one.size for one in train)
    sizes = [one.size for one in train]
    most = min(sum(sizes) / _LEAST_FRAMES, float(np.median(sizes)) / _LEAST_IN_SEQUENCE)
    # Where rows come in bursts, frames of one gap would nearly all be empty.
    sparseness = sum(np.ptp(one.times) for one in train) / gap / sum(sizes)
    if sparseness > _MOST_FRAMES_IN_ROW:
        return int(sparseness)
    if most < 2 or signals.spec.controls:  # The controls' own corners would be lost.
        return 1
    pieces = [
        spectrum.on_grid(angles.unwrapped(signals.read(one.frames), signals.turns), one.times / gap)
        for one in train
        if 2 * one.size >= longest
    ]
    radians = 2 * math.pi / np.where(signals.turns, signals.turns, 1)
    waves = [np.where(signals.turns, np.sin(radians * piece), piece) for piece in pieces]
    spread = np.concatenate(waves).std(0) + 1e-300
    if peaks := spectrum.peaks([wave / spread for wave in waves]):
        fastest = max(peak.frequency for peak in peaks if peak.power > _FAINTEST * peaks[0].power)
        pace = max(peaks[0].frequency * _FRAMES_IN_MAIN_PERIOD, fastest * _FRAMES_IN_ANY_PERIOD)
        most = min(most, 2 * math.pi / pace + 0.01)
    variance = np.where(signals.turns, spread / radians, spread) ** 2
    stride = max(1, int(most))
    while stride > 1 and _loses_motion(pieces, stride, variance):
        stride = int(0.75 * stride)
    return stride


def _loses_motion(pieces: Sequence[np.ndarray], stride: int, variance: np.ndarray) -> bool:
    """Whether frames cut sharp turns, or the rows stray from a smooth curve through the frames."""
    misses, jerks, bends = [], [], []
    for piece in pieces:
        rows = np.arange(len(piece) // stride * stride)
        means = piece[rows].reshape(-1, stride, piece.shape[1]).mean(1)
        curve = scipy.interpolate.CubicSpline(rows[::stride] + (stride - 1) / 2, means)
        misses.append((piece[rows] - curve(rows))[stride:-stride])
        bends.append(np.abs(np.diff(means, 2, axis=0)) * (1 - stride**-2) / 24)
        jerks.append(np.diff(piece, 3, axis=0))
    noise = np.square(np.concatenate(jerks)).mean(0) / 20
    lost = np.square(np.concatenate(misses)).mean(0) - noise * (1 - 1 / stride)
    is_lost = lost > _LOST_MOTION * variance + _LOST_NOISE * noise
    allowed = _ROUNDED * np.sqrt(variance) + _ROUNDED_NOISE * np.sqrt(noise / stride)
    return bool((is_lost | (np.quantile(np.concatenate(bends), 0.99, axis=0) > allowed)).any())


def series_of(timelines: Sequence[Timeline], signals: Signals, stride: int, held: bool) -> Series:
    """Each timeline is a stretch, whose rows from `validation_from` on are held out."""
    gap, parts = signals.spec.frame_gap, []
    for index, one in enumerate(timelines):
        values, times, controls = signals.read(one.frames), one.times, one.controls
        weight = np.isfinite(values).astype(float)
        if stride > 1:
            rows = tf.constant(values[None]), tf.constant(times[None])
            found = frames.binned(*rows, gap, stride, signals.turns, np.iinfo(np.int32).max)
            values, weight, times = (part.numpy()[0] for part in found)
            # Frames before the first value stand still.
            begun = np.diff(times, append=np.inf) > 0
            values, weight, times = values[begun], weight[begun], times[begun]
            controls = _averaged(one, times, gap * stride)
        # A frame that holds any held-out row is held out.
        edge = np.append(one.times, np.inf)[one.validation_from] - gap * (stride - 1) / 2
        held_out = times >= edge
        parts.append((values, weight, times, controls, np.full(len(times), index), held_out))
    values, weight, times, controls, stretch, held_out = map(
        np.concatenate, zip(*parts, strict=True)
    )
    names, control_names = signals.names()
    return Series(
        values,
        weight,
        times,
        controls,
        stretch,
        held_out,
        names,
        tuple(signals.turns.tolist()),
        control_names,
        controls_held=held and stride == 1,  # Averages of rows are no steps.
    )


def _averaged(timeline: Timeline, times: np.ndarray, span: float) -> np.ndarray:
    """Returns the mean of the controls over the `span` around each of `times`."""
    totals = np.pad(timeline.controls.cumsum(0), [(1, 0), (0, 0)])
    starts, ends = np.searchsorted(timeline.times, [times - span / 2, times + span / 2])
    starts = np.minimum(starts, ends - 1)
    return np.asarray((totals[ends] - totals[starts]) / (ends - starts)[:, None])
