"""Fits the map from a law's states to whole frames.

A value that is itself a signal keeps the law's own map. The others get a ridge regression, whose
resolution and memory are those that best forecast the latest frames.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.data import components
from ode2vae_tf.identify import runner
from ode2vae_tf.identify.law import Law, flat
from ode2vae_tf.identify.series import Series
from ode2vae_tf.identify.signals import Readout
from ode2vae_tf.models.filtered import decoder_inputs
from ode2vae_tf.networks.sensor import design

_NUM_BUMPS = (1, 6, 9, 13, 18, 25, 35, 48)
# Shares of a stretch, over which a frame's weight halves.
_HALF_LIVES = (np.inf, 0.3, 0.1, 0.04, 0.015)
_RIDGES, _FEATURE_RIDGE = (1e-4, 5e-4, 2e-3, 8e-3), 100
_SETTLED, _JUDGED_FROM = 0.03, (0.6, 0.7, 0.8)
# Radians of doubt about the phase, a whole stretch ahead.
_BLURS = (0.0, 0.1, 0.2, 0.4, 0.8, 1.6)
_MAX_VALUES = 2**27
_MAX_ROWS = 8192


class Painting(NamedTuple):
    """The weights of a `Painter`, with `blur` in radians for each frame ahead."""

    kernel: np.ndarray
    num_bumps: int
    reach: float
    blur: float = 0.0


class _Choice(NamedTuple):
    num_bumps: int
    ridge: float
    half_life: float
    background_half_life: float
    blur: float


class Rows(NamedTuple):
    """A stretch's frames, and their times on its series' clock."""

    frames: np.ndarray
    times: np.ndarray


def fit(law: Law, series: Series, rows: Sequence[Rows], readout: Readout) -> Painting:
    """`rows` has an entry for each stretch of `series`, which holds nothing out."""
    count, size = len(series.turns), len(readout.mean)
    own = np.concatenate([law.value["observation"], np.eye(count), -readout.shift[None]])
    if len(readout.columns) == size:
        painting = Painting(np.zeros((len(own) + 2, size), np.float32), 1, 1.0)
    else:
        painting = _regressed(law, series, rows, readout)
    for signal, column in enumerate(readout.columns):
        painting.kernel[:, column] = 0
        painting.kernel[: len(own), column] = own[:, signal] / readout.matrix[column, signal]
    return painting


def _regressed(law: Law, series: Series, rows: Sequence[Rows], readout: Readout) -> Painting:
    room = max(16, min(_MAX_ROWS, _MAX_VALUES // len(readout.mean)))
    share, rng = room / sum(len(one.times) for one in rows), np.random.default_rng(0)
    picks = [(rng.random(len(one.times)) < share) & (one.times >= 0) for one in rows]
    rows = [Rows(one.frames[pick], one.times[pick]) for one, pick in zip(rows, picks, strict=True)]
    ends = [max(times[-1], 1) for times in series.pieces(series.times)]
    progress = np.concatenate([one.times / end for one, end in zip(rows, ends, strict=True)])
    frames = np.concatenate([readout.scaled(one.frames) for one in rows])
    usable = ~np.isnan(frames).all(1) & (progress > _SETTLED)
    frames = np.nan_to_num(frames, copy=False)
    known, *forecasts = _inputs(law, series, rows)
    swing = np.abs(known[progress > 0.5, law.size])
    reach = float(np.quantile(swing, 0.995) if len(swing) else 0) or 1.0
    scores = components.principal([frames], 0 * readout.mean, np.ones(1), 200).scores(frames)

    def solver(choice: _Choice, fitted: np.ndarray) -> np.ndarray:
        """Returns the matrix that takes targets to their kernel."""
        inputs = design(known, law.size, choice.num_bumps, reach).numpy().astype(float)
        latest = progress[fitted].max(initial=0)
        weights, recent = (
            fitted * 0.5 ** (np.abs(latest - progress) / half_life)
            for half_life in (choice.half_life, choice.background_half_life)
        )
        weighted = inputs.T * weights / max(weights.sum(), 1e-12)
        ridge = np.full(inputs.shape[1], choice.ridge)
        ridge[: known.shape[1]] *= _FEATURE_RIDGE if choice.num_bumps > 1 else 1
        ridge[known.shape[1]] = 1e-9
        matrix = np.linalg.solve(weighted @ inputs + np.diag(ridge), weighted)
        # The constant takes up what is left of the latest frames, such as a change of light.
        recent /= max(recent.sum(), 1e-12)
        matrix[known.shape[1]] += recent - recent @ inputs @ matrix
        return np.asarray(matrix)

    @functools.cache
    def error(choice: _Choice) -> float:
        total = 0.0
        for start, forecast in zip(_JUDGED_FROM, forecasts, strict=True):
            judged = usable & (progress > start)
            kernel = solver(choice, usable & ~judged) @ scores
            doubt = np.float32(choice.blur * (progress[judged, None] - start))
            painted = (
                design(forecast[judged], law.size, choice.num_bumps, reach, doubt).numpy() @ kernel
            )
            total += np.square(painted - scores[judged]).sum()
        return float(np.nan_to_num(total, nan=np.inf))

    # A linkage's angles wind on, so only their sines and cosines mean anything.
    counts = [count for count in _NUM_BUMPS if law.dynamics == "modal" and 4 * count < room] or [1]
    best = _Choice(counts[0], _RIDGES[0], np.inf, np.inf, 0.0)
    for name, values in 2 * list(
        zip(_Choice._fields, (counts, _RIDGES, _HALF_LIVES, _HALF_LIVES, _BLURS), strict=True)
    ):
        changes: list[dict[str, Any]] = [{name: value} for value in values]
        best = min((best._replace(**change) for change in changes), key=error)
    kernel = solver(best, usable).astype(np.float32) @ frames
    return Painting(kernel, best.num_bumps, reach, best.blur / np.mean(ends))


def _inputs(law: Law, series: Series, rows: Sequence[Rows]) -> np.ndarray:
    """Returns the decoder's inputs at each row: as filtered, and as forecast from each start."""
    hidden = series.progress > np.array([2, *_JUDGED_FROM])[:, None]
    states = runner.run(law, np.tile(flat(law.value), (len(hidden), 1)), series, hidden).state
    pieces = zip(
        series.pieces(states.swapaxes(0, 1)), series.pieces(series.times), rows, strict=True
    )
    at_rows = np.concatenate(
        [
            np.apply_along_axis(lambda unit, a=one.times, b=times: np.interp(a, b, unit), 0, piece)
            for piece, times, one in pieces
        ]
    )
    draw = {name: tf.constant(value[None]) for name, value in law.value.items()}
    field, count = runner.blank_field(law.dynamics, law.size), len(series.turns)
    inputs = decoder_inputs(field, draw, tf.constant(at_rows.swapaxes(0, 1)), count).numpy()
    inputs[..., -count:] *= np.array(series.turns) == 0
    if law.dynamics == "linkage":
        inputs[..., law.size : 2 * law.size] = 0
    return np.asarray(np.nan_to_num(inputs), np.float32)
