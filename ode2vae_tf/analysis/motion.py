"""The period and the damping of the strongest oscillation at the end of a recording."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ode2vae_tf.data import angles, components, spectrum
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.inference.predictor import Belief
from ode2vae_tf.scoring import curves, verdict

NAMES = ("period", "damping", "period_std", "damping_std")
_NUM_DRAWS, _NUM_SHIFTS = 128, 16
_POINTS_IN_PERIOD = 32
_LEAST_PERIODS = 1.5
# Beyond this damping ratio, a mode hardly swings, and is a way to describe noise.
_MOST_DAMPING = 0.25
# Where one turn's period differs by more from the next one's, as in chaos, there is no period.
_STEADY = 0.1
_TAKES_PART = 0.02
_PERIODS_FITTED, _MOST_READ = 6, 1024
_CURVES = ("damped_oscillation", "repeated_last_period")


def measure(
    model: Forecaster,
    timeline: Timeline,
    belief: Belief,
    backtest: Mapping[str, Any],
    duration: float,
) -> dict[str, Any]:
    """Returns them in the data's unit of time, with the amplitude going as exp(-damping t).

    They come from the law, or else from a fitted curve, but only from one that forecasts well.
    `belief` is the model's at the end of `timeline`, and `duration` that of all the data.
    """
    even, found = _on_grid(model, timeline), None
    if model.network.finding and verdict.holds_its_own(backtest, "model"):
        frequency = spectrum.fundamental([even]) or spectrum.strongest([even])
        if _LEAST_PERIODS * 2 * math.pi / frequency <= len(even):
            guess = 2 * math.pi / frequency * model.network.spec.frame_gap
            found = _of_law(model, belief, timeline.times[-1], guess)
        if found is not None and model.network.finding.law.shocks is not None:
            found = _with_doubt(found[0], duration)
    if found is None and any(verdict.holds_its_own(backtest, name) for name in _CURVES):
        found = _of_curve(even, model.network.spec.frame_gap)
    if found is None or not np.isfinite(found[0]).all() or np.isnan(found).mean() > 0.5:
        return dict.fromkeys(NAMES)
    return dict(zip(NAMES, map(float, [*found[0], *np.nanstd(found[1:], 0)]), strict=True))


def _of_law(model: Forecaster, belief: Belief, end: float, guess: float) -> np.ndarray | None:
    """Follows one turn of the mean path, then of paths with sampled weights and no shocks."""
    leads = guess * np.arange(4 * _POINTS_IN_PERIOD) / _POINTS_IN_PERIOD
    times = end + leads[None]
    paths = (
        model.predictor.allowing_nan().latents(belief, times, *sampling, described=True)
        for sampling in ((), (_NUM_DRAWS, model.config.seed, (1.0, 1.0, 0.0)))
    )
    states = np.concatenate([np.concatenate([a["position"], a["velocity"]], -1) for a in paths])
    if not np.isfinite(states).all():
        return None
    turns = np.array([_turns(leads, _phasor(path[0])) for path in states])
    (period, damping), (following, _) = turns[0]
    if (
        abs(following / period - 1) > _STEADY
        or not abs(damping) * period < 2 * math.pi * _MOST_DAMPING
    ):
        return None
    return turns[:, 0]


def _with_doubt(found: np.ndarray, duration: float) -> np.ndarray:
    """An autoregression's weights are fixed numbers. Where noise drives a mode, its damping and
    its angular frequency each have the variance damping / duration.
    """
    period, damping = found
    doubt = math.sqrt(abs(damping) / duration) * np.array([period**2 / (2 * math.pi), 1])
    return np.stack([found, found - doubt, found + doubt])


def _phasor(states: np.ndarray) -> np.ndarray:
    """Returns the mode, of the best linear map from point to point, that is nearest the guess."""
    centred = states - states.mean(0)
    standard = centred / (centred.std(0) + 1e-300)
    # A state that takes no part in the mode could only be misused, to cancel a harmonic.
    wave = np.exp(2j * math.pi * np.arange(len(states)) / _POINTS_IN_PERIOD)
    shares = np.square(np.abs(wave @ standard))
    standard = standard[:, shares >= _TAKES_PART * shares.max()]
    left, sizes, _ = np.linalg.svd(standard, full_matrices=False)
    points = np.column_stack([left[:, sizes > 1e-7 * sizes[0]], np.ones(len(states))])
    poles, modes = np.linalg.eig(np.linalg.lstsq(points[:-1], points[1:], rcond=None)[0])
    pace = np.angle(poles) * _POINTS_IN_PERIOD / (2 * math.pi)
    nearest = np.abs(pace - 1).argmin()
    return np.asarray(points @ modes[:, nearest] if pace[nearest] > 0 else np.ones(len(states)))


def _turns(times: np.ndarray, phasor: np.ndarray) -> np.ndarray:
    """Returns the period and the damping over each of the first two turns, or NaN."""
    turned = np.maximum.accumulate(np.unwrap(np.angle(phasor)) - np.angle(phasor[0]))
    ends = np.interp(2 * math.pi * np.arange(3), turned, times, right=np.nan)
    ends[0] = 0
    decay = -np.interp(ends, times, np.log(np.abs(phasor) + 1e-300))
    return np.column_stack([np.diff(ends), np.diff(decay) / np.diff(ends)])


def _on_grid(model: Forecaster, timeline: Timeline) -> np.ndarray:
    spec, scaler = model.network.spec, model.network.scaler
    if getattr(model.network.finding, "stage", None):  # The light may outweigh a clip's objects.
        given = slice(-_MOST_READ, None)
        places = model.network.sensor.read(spec.centred(timeline.frames[None, given]))[0].numpy()
        turns = np.array([one.turn for one in model.network.finding.law.signals.values()])
        steps = (timeline.times[given] - timeline.times[given][0]) / spec.frame_gap
        return spectrum.on_grid(angles.unwrapped(places, turns), steps)
    frames = angles.unwrapped(timeline.frames, spec.turns) if spec.angles else timeline.frames
    mean, scale = spec.restored(scaler.mean.numpy()), scaler.scale.numpy()
    scores = components.principal([frames], mean, scale, 4).scores(frames)
    return spectrum.on_grid(scores, (timeline.times - timeline.times[0]) / spec.frame_gap)


def _of_curve(even: np.ndarray, gap: float) -> np.ndarray | None:
    """Fits a damped oscillation to the last six periods, then again with its residuals shifted."""
    frequency = spectrum.fundamental([even])
    if frequency is None:
        return None
    values = even[-round(_PERIODS_FITTED * 2 * math.pi / frequency) :]
    steps = np.arange(len(values))[:: 1 + len(values) // 2000]
    values = values[steps]
    fits = [curves.fit_oscillation(steps, values, frequency)]
    curve = fits[0].at(steps)
    for shift in np.linspace(0, len(steps), _NUM_SHIFTS + 2)[1:-1].astype(int):
        fits.append(
            curves.fit_oscillation(steps, curve + np.roll(values - curve, shift, 0), frequency)
        )
    return np.array([(2 * math.pi / one.frequency * gap, one.damping / gap) for one in fits])
