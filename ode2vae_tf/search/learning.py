"""Trains a network law where a brief trial shows that it forecasts better than any formula."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ode2vae_tf.fitting import gauss_newton
from ode2vae_tf.fitting.descent import Descent, Weights
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import network_laws, parts, titles
from ode2vae_tf.search.candidates import Candidate, Request
from ode2vae_tf.search.judging import Judge
from ode2vae_tf.search.network_laws import Scale

_LEAST_FRAMES, _FULL_FRAMES, _MOST_FRAMES, _MOST_SIGNALS = 400, 3000, 40_000, 4
_NUM_MEMBERS, _NUM_STATES = 2, 6
_TRIAL_STEPS, _STEPS, _REFIT_STEPS = 600, 5000, 2500
# A step is this share of the time in which the signals' correlation halves.
_STEP_SHARE, _LONGEST_STEP = 0.1, 8
_NOISE_FRAMES, _NOISE_STEPS = 1200, 12
# Ratios of errors: a formula's to a trial's that is worth training on, and a member's that is left
# out to the best one's.
_PROMISING, _FAILED = 1.1, 2.5


def candidate(series: Series, judge: Judge, to_beat: float, request: Request) -> Candidate | None:
    """`to_beat` is the error that the brief trial must get below."""
    train = parts.latest(series, _MOST_FRAMES)
    train = train[~train.held_out]
    if len(train) < _LEAST_FRAMES or len(train.names) > _MOST_SIGNALS or any(train.turns):
        return None
    count, skip = len(train.names), int(np.clip(_STEP_SHARE * train.memory, 1, _LONGEST_STEP))
    scale = Scale.of(train)

    def descended(members: int, num_steps: int, seed: int) -> Descent:
        weights = Weights.initial(count, _NUM_STATES + count - 1, skip, members, seed)
        descent = Descent(weights, train, scale.standard(train), seed)
        return _descended(descent, len(train), request, num_steps, True)

    def trial_errors() -> Iterator[float]:
        yield trial.error
        yield _error_from_encoder(first, scale, train, judge)
        # A brief descent may also stall by chance.
        yield _error_from_encoder(descended(1, _TRIAL_STEPS, request.seed + 1), scale, train, judge)

    first = descended(1, _TRIAL_STEPS, request.seed)
    trial = _judged(first, scale, train, judge)
    if not any(_PROMISING * error < to_beat for error in trial_errors()):
        return trial
    members = min(_NUM_MEMBERS, request.num_members)
    return _judged(descended(members, _STEPS, request.seed), scale, train, judge)


def refitted(old: Candidate, series: Series, judge: Judge, request: Request) -> Candidate:
    weights, scale = _unpacked(old.training)
    train = parts.latest(series, _MOST_FRAMES)
    descent = Descent(weights, train, scale.standard(train), request.seed)
    descent = _descended(descent, len(train), request, _REFIT_STEPS, False)
    return _judged(descent, scale, train, judge)


def _descended(
    descent: Descent, num_frames: int, request: Request, num_steps: int, is_new: bool
) -> Descent:
    """A short series, or a low limit on the steps of a fit, gets a part of `num_steps`."""
    share = min(num_frames / _FULL_FRAMES, 1) ** 0.5 * request.max_steps / gauss_newton.MAX_STEPS
    num_steps = math.ceil(share * num_steps)
    for step in descent.steps(num_steps, is_new):
        if step % _TRIAL_STEPS == 0:
            request.progress(f"Training a network: step {step:,} of {num_steps:,}")
    return descent


def _judged(descent: Descent, scale: Scale, train: Series, judge: Judge) -> Candidate:
    weights = descent.weights
    judged = Descent(weights, judge.series, scale.standard(judge.series), 0).path()
    starts = network_laws.Form(weights, descent.path(), train, scale)
    fits = [_with_noise(one) for one in starts.fits(descent.path(), train)]
    forecasts = [
        judge.forecasts(other.replace(law=fit.law), averaged=True)
        for fit, other in zip(fits, starts.fits(judged, judge.series), strict=True)
    ]
    errors = np.array([judge.error_of(one) for one in forecasts])
    sound = np.flatnonzero(errors <= _FAILED * errors.min())
    return Candidate(
        titles.of(fits[0].law),
        tuple(fits[at].law for at in sound),
        1,
        math.inf,  # It has so many weights that only a clear lead in its forecasts counts.
        judge.error_of(np.array(forecasts)[sound].mean(0)),
        averaged=True,
        training=_packed(weights, scale),
    )


def _error_from_encoder(descent: Descent, scale: Scale, train: Series, judge: Judge) -> float:
    """The filter often loses a briefly trained network that forecasts well from its own encoder."""
    judged = Descent(descent.weights, judge.series, scale.standard(judge.series), 0).path()
    form = network_laws.Form(descent.weights, descent.path(), train, scale)
    (fit,) = form.fits(judged, judge.series)
    ends = fit.path[:, [past[-1] for past in judge.pasts]]
    return judge.error_of(judge.forecasts_from(ends, fit, averaged=True))


def _with_noise(start: Fit) -> Fit:
    """The fitter sets the noise of the states and of the sensors, which the filter needs."""
    ranges = parts.latest_frames(start.series, _NOISE_FRAMES)
    part = Fit(start.law, start.series.windows(ranges), start.path[:, np.concatenate(ranges)])
    fit = gauss_newton.fit(part, _NOISE_STEPS, enough=2.0)
    return fit if math.isfinite(fit.loss) else start


def _packed(weights: Weights, scale: Scale) -> tuple[np.ndarray, ...]:
    return np.array(weights.skip), np.array(scale, float), *weights.encoder, *weights.field


def _unpacked(arrays: Sequence[np.ndarray]) -> tuple[Weights, Scale]:
    skip, (rooted, centre, spread), *layers = arrays
    half = len(layers) // 2
    return Weights(layers[:half], layers[half:], int(skip)), Scale(rooted > 0, centre, spread)
