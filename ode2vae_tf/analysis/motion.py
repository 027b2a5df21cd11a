"""The period and the damping of the strongest oscillation at the end of a recording."""

import math
from typing import Any

import numpy as np

from ode2vae_tf.data import angles, components, spectrum
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.inference import trials
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.scoring import curves

NAMES = ("period", "damping", "period_std", "damping_std")
_NUM_DRAWS = 32
_POINTS_IN_PERIOD = 64
_LEAST_PERIODS = 1.5
# Beyond this damping ratio, a mode hardly swings, and is a way to describe noise.
_MOST_DAMPING = 0.25
_PERIODS_FITTED = 6


def measure(model: Forecaster, timeline: Timeline) -> dict[str, float | None]:
    """Returns them in the data's unit of time, with the amplitude going as exp(-damping t)."""
    from_law = model.config.dynamics == "modal"
    found = _of_law(model, timeline) if from_law else _of_curve(model, timeline)
    if found is None or not np.isfinite(found[0]).all():
        return dict.fromkeys(NAMES)
    return dict(zip(NAMES, map(float, [*found[0], *np.nanstd(found[1:], 0)]), strict=True))


def _of_law(model: Forecaster, timeline: Timeline) -> np.ndarray | None:
    """Follows the strongest mode through one turn, on the mean path and then on sampled ones."""
    network: Any = model.network
    size, weights = model.config.latent_dim, network.field.named_weights
    periods = 2 * math.pi / np.exp(weights["log_frequency"].mean.numpy()) / network.time_factor
    seen_as = np.linalg.norm(
        network.encoder.named["observation"].numpy()[: 2 * size].reshape(2, size, -1), axis=(0, 2)
    )
    swings = (weights["damping"].mean.numpy() < _MOST_DAMPING) & (seen_as > 0)
    swings &= _LEAST_PERIODS * periods < np.ptp(timeline.times)
    if not swings.any():
        return None
    leads = np.linspace(0, 2.5, round(2.5 * _POINTS_IN_PERIOD)) * periods[swings, None]
    inputs = *trials.context_of([timeline], network), timeline.times[-1] + leads.reshape(1, -1)
    states = model.predictor.states(*inputs, _NUM_DRAWS, model.config.seed)
    states = states.reshape(1 + _NUM_DRAWS, *leads.shape, -1)
    phasors = [
        states[:, at, :, size + mode]
        - 1j * states[:, at, :, mode] * periods[mode] * network.time_factor / (2 * math.pi)
        for at, mode in enumerate(np.flatnonzero(swings))
    ]
    best = np.argmax([np.abs(phasor[0]).mean() for phasor in phasors] * seen_as[swings])
    return np.array([_one_turn(leads[best], phasor) for phasor in phasors[best]])


def _one_turn(times: np.ndarray, phasor: np.ndarray) -> tuple[float, float]:
    turned = np.maximum.accumulate(np.unwrap(np.angle(phasor)) - np.angle(phasor[0]))
    if not turned[-1] > 2 * math.pi:
        return math.nan, math.nan
    period = float(np.interp(2 * math.pi, turned, times))
    return period, -float(np.interp(period, times, np.log(np.abs(phasor / phasor[0])))) / period


def _of_curve(model: Forecaster, timeline: Timeline) -> np.ndarray | None:
    """Fits a damped oscillation to the last six periods, then again with its residuals shifted."""
    spec, scaler = model.network.spec, model.network.scaler
    frames = angles.unwrapped(timeline.frames, spec.turns) if spec.angles else timeline.frames
    basis = components.principal(
        [frames], spec.restored(scaler.mean.numpy()), scaler.scale.numpy(), 4
    )
    even = spectrum.on_grid(
        basis.scores(frames), (timeline.times - timeline.times[0]) / spec.frame_gap
    )
    frequency = spectrum.fundamental([even])
    if frequency is None:
        return None
    values = even[-round(_PERIODS_FITTED * 2 * math.pi / frequency) :]
    steps = np.arange(len(values))[:: 1 + len(values) // 2000]
    values = values[steps]
    fits = [curves.fit_oscillation(steps, values, frequency)]
    curve = fits[0].at(steps)
    for shift in np.linspace(0, len(steps), _NUM_DRAWS // 2 + 2)[1:-1].astype(int):
        fits.append(
            curves.fit_oscillation(steps, curve + np.roll(values - curve, shift, 0), frequency)
        )
    return np.array(
        [
            (2 * math.pi / one.frequency * spec.frame_gap, one.damping / spec.frame_gap)
            for one in fits
        ]
    )
