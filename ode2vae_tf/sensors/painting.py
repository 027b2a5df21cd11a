"""Fits the map from a law's states to the frames of a video.

It is a ridge regression, with the resolution and memory that best forecast the latest frames.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.data import components
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.equations.expressions import ZERO, Expression, clip, substituted, symbol
from ode2vae_tf.equations.law import Law
from ode2vae_tf.equations.programs import Program
from ode2vae_tf.fitting import smoothing
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.sensors.readout import Painting, design

_NUM_BUMPS = (1, 6, 9, 13, 18, 25, 35, 48)
# Shares of a stretch, over which a frame's weight halves.
_HALF_LIVES = (np.inf, 0.3, 0.1, 0.04, 0.015)
_RIDGES, _FEATURE_RIDGE = (1e-4, 5e-4, 2e-3, 8e-3), 100
# Objects may leave nothing that their place explains.
_FIRM_RIDGES = (0.05, 1e3)
_SETTLED, _JUDGED_FROM = 0.03, (0.6, 0.7, 0.8)
# Radians of doubt about the phase, a whole stretch ahead.
_BLURS = (0.0, 0.1, 0.2, 0.4, 0.8, 1.6)
# Of a state's scale, and of a feature's amplitude.
_LEAST_WIDTH, _FURTHEST = 0.5, 3.0
_MAX_VALUES, _MAX_LEFT = 2**27, 2**25  # Of whole frames, and of what objects leave.
_MAX_ROWS = 8192


class Painter(NamedTuple):
    """What a `Readout` paints with. `error` is its forecasts', as a share of the mean image's."""

    features: tuple[Expression, ...]
    painting: Painting
    kernel: np.ndarray
    residual: np.ndarray
    error: float


class _Choice(NamedTuple):
    num_bumps: int
    ridge: float
    half_life: float
    background_half_life: float
    blur: float


def fit(
    law: Law,
    num_steps: int,
    series: Series,
    timelines: Sequence[Timeline],
    scaled: Callable[[np.ndarray], np.ndarray],
    drawn: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Painter:
    """`series` has a stretch for each of `timelines`, and holds nothing out.

    Args:
        scaled: Maps frames to flat ones, as the model scales them.
        drawn: Maps rows of signals to flat frames, to which only the rest is then added.
    """
    size = timelines[0].frames[0].size
    room = max(16, min(_MAX_ROWS, (_MAX_LEFT if drawn else _MAX_VALUES) // size))
    share, rng = room / sum(one.size for one in timelines), np.random.default_rng(0)
    picks = [rng.random(one.size) < share for one in timelines]
    times = [one.times[pick] for one, pick in zip(timelines, picks, strict=True)]
    frames = np.concatenate(
        [scaled(one.frames[pick]) for one, pick in zip(timelines, picks, strict=True)]
    )
    paths = [smoothing.path(law, series, num_steps)]
    paths += [
        smoothing.forecast(law, series, num_steps, series.progress <= a) for a in _JUDGED_FROM
    ]
    features = _features(law, paths[0], series)
    known, *forecasts = (_at(times, series, _evaluated(features, law, path)) for path in paths)
    progress = _at(times, series, series.progress[:, None])[:, 0]
    usable = ~np.isnan(frames).all(1) & (progress > _SETTLED)
    frames = np.nan_to_num(frames, copy=False)
    rests = [frames[usable & (progress > start)] for start in _JUDGED_FROM]
    variances = [np.square(rest).sum() for rest in rests]
    if drawn:
        means = [substituted(one.mean, law.values) for one in law.signals.values()]
        shown = [_at(times, series, _evaluated(means, law, path)) for path in paths[1:]]
        for rest, start, ahead in zip(rests, _JUDGED_FROM, shown, strict=True):
            rest -= drawn(ahead[usable & (progress > start)])
        frames -= drawn(_at(times, series, series.unwrapped().interpolated()))
    swing = np.abs(known[progress > 0.5, 1])
    reach = float(np.quantile(swing, 0.995) if len(swing) else 0) or 1.0
    basis = components.principal([frames], np.zeros(size), np.ones(1), 200)
    scores, targets = basis.scores(frames), [rest @ basis.directions for rest in rests]
    beyond = sum(
        np.square(a).sum() - np.square(b).sum() for a, b in zip(rests, targets, strict=True)
    )

    def inputs_of(choice: _Choice, rows: np.ndarray, doubt: Any = 0.0) -> np.ndarray:
        return np.asarray(design(rows, Painting(choice.num_bumps, reach), doubt))

    def solver(choice: _Choice, fitted: np.ndarray) -> np.ndarray:
        """Returns the matrix that takes targets to their kernel."""
        inputs, latest = inputs_of(choice, known), progress[fitted].max(initial=0)
        weights, recent = (
            fitted * 0.5 ** (np.abs(latest - progress) / half_life)
            for half_life in (choice.half_life, choice.background_half_life)
        )
        weighted = inputs.T * weights / max(weights.sum(), 1e-12)
        ridge = np.full(inputs.shape[1], choice.ridge)
        ridge[: len(features)] *= _FEATURE_RIDGE if choice.num_bumps > 1 else 1
        ridge[len(features)] = 1e-9
        matrix = np.linalg.solve(weighted @ inputs + np.diag(ridge), weighted)
        # The constant takes up what is left of the latest frames, such as a change of light.
        recent /= max(recent.sum(), 1e-12)
        matrix[len(features)] += recent - recent @ inputs @ matrix
        return np.asarray(matrix)

    @functools.cache
    def error(choice: _Choice) -> float:
        total = 0.0
        for start, forecast, target in zip(_JUDGED_FROM, forecasts, targets, strict=True):
            judged = usable & (progress > start)
            kernel = solver(choice, usable & ~judged) @ scores
            doubt = choice.blur * (progress[judged, None] - start)
            painted = inputs_of(choice, forecast[judged], doubt) @ kernel
            total += np.square(painted - target).sum()
        return float(np.nan_to_num(total, nan=np.inf))

    counts = [count for count in _NUM_BUMPS if 4 * count < room]
    best = _Choice(counts[0], _RIDGES[0], np.inf, np.inf, 0.0)
    options = counts, _RIDGES + (_FIRM_RIDGES if drawn else ()), _HALF_LIVES, _HALF_LIVES, _BLURS
    for name, values in 2 * list(zip(_Choice._fields, options, strict=True)):
        changes: list[dict[str, Any]] = [{name: value} for value in values]
        best = min((best._replace(**change) for change in changes), key=error)
    kernel = solver(best, usable).astype(np.float32) @ frames
    late = usable & (progress > _JUDGED_FROM[0]) if usable[-1] else usable
    misses = inputs_of(best, known[late]).astype(np.float32) @ kernel - frames[late]
    blur = best.blur / np.mean([one.size for one in timelines])
    painting = Painting(best.num_bumps, reach, float(blur))
    missed = float((error(best) + beyond) / (sum(variances) + 1e-30))
    return Painter(features, painting, kernel, np.sqrt(np.square(misses).mean(0)), missed)


def _features(law: Law, path: np.ndarray, series: Series) -> tuple[Expression, ...]:
    """Returns the swing's speed and position, with amplitudes of about 1, and the other states.

    The swing is the position that is most like the signal.
    """
    states, signal = dict(zip(law.states, path.T, strict=True)), series.interpolated()[:, 0]

    def scaled(name: str) -> Expression:
        low, high = np.quantile(states[name], [0.005, 0.995])
        # A state that hardly moves must not have the filter's doubt about it magnified.
        width = max(high - low, _LEAST_WIDTH * law.states[name].scale, 1e-300)
        return clip((symbol(name) - (low + high) / 2) * (2 / width), -_FURTHEST, _FURTHEST)

    def likeness(name: str) -> float:
        return abs(np.cov(states[name], signal)[0, 1]) / (states[name].std() + 1e-300)

    position = max(law.positions or law.states, key=likeness)
    speed = scaled(f"{position}'") if position in law.positions else ZERO
    others = [name for name in law.states if name not in (position, f"{position}'")]
    if law.shocks is not None:  # An autoregression's modes are known only in their sum.
        (mean,) = (substituted(one.mean, law.values) for one in law.signals.values())
        return speed, (mean - (signal.max() + signal.min()) / 2) * (2 / (np.ptp(signal) or 1))
    return speed, scaled(position), *map(scaled, others)


def _evaluated(features: Sequence[Expression], law: Law, path: np.ndarray) -> np.ndarray:
    values = Program(features)(dict(zip(law.states, path.T, strict=True)))
    return np.nan_to_num(np.stack([value + np.zeros(len(path)) for value in values], 1))


def _at(times: Sequence[np.ndarray], series: Series, values: np.ndarray) -> np.ndarray:
    """Interpolates `[frame, column]` at each stretch's `times`."""
    pieces = zip(times, series.pieces(series.times), series.pieces(values), strict=True)
    return np.concatenate(
        [np.stack([np.interp(at, own, one) for one in piece.T], 1) for at, own, piece in pieces]
    )
