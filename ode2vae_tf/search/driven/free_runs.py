"""Fits a law to its free runs, and judges it by them.

The likelihood favours the next frame, which misleads a law that holds only roughly. With no process
noise, the fitter's path is a free run, and its loss is that run's squared error.
"""

import numpy as np

from ode2vae_tf.equations.expressions import ZERO, symbol
from ode2vae_tf.equations.law import Parameter
from ode2vae_tf.fitting import smoothing
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import editing, judging
from ode2vae_tf.search.growth import Grower

# However long its errors last, a record chooses terms as if it had so many independent ones.
# A term must then lower the squared error by about a tenth.
ENOUGH_ERRORS = 150
_NUM_RUNS, _GIVEN, _REACH = 8, 50, 1000
_LARGER_CONTROLS, _FAR = 1.5, 100.0
_LOST = 10.0  # In spreads.


def errors(fit: Fit) -> np.ndarray:
    """Returns what the path leaves of the signals, `[frame, signal]`, or 0 where they are missing."""
    return _tamed(np.nan_to_num(fit.series.wrapped(fit.series.values - editing.shown(fit))))


def _tamed(errors: np.ndarray) -> np.ndarray:
    """A few outliers would hide all that tells two laws apart."""
    bound = 1.5 * np.quantile(np.abs(errors), 0.98, 0)
    return np.asarray(errors.clip(-bound, bound))


def fitted(fit: Fit, grower: Grower, fewest: int = ENOUGH_ERRORS) -> Fit:
    """Takes away the process noise. Errors that last for several frames count only once."""
    if fit.law.noises:
        fit = grower.fitted(_with_deviations(fit, 0.1 * fit.series.spread))
    if not np.isfinite(fit.loss):
        return fit
    frames_an_error = len(fit.series) / num_errors(fit).clip(min(fewest, len(fit.series)))
    variances = np.square(errors(fit)).mean(0) * fit.series.weight.mean(0) * frames_an_error
    return grower.fitted(_with_deviations(fit, np.sqrt(variances)))


def num_errors(fit: Fit) -> np.ndarray:
    """Returns how many independent errors each signal has, by their autocorrelation."""
    left = errors(fit)
    covariances = np.fft.irfft(np.abs(np.fft.rfft(left, 2 * len(left), 0)) ** 2, axis=0)
    correlations = covariances[1 : len(left)] / covariances[0].clip(1e-300)
    return np.asarray(len(left) / (1 + 2 * (correlations * np.cumprod(correlations > 0, 0)).sum(0)))


def _with_deviations(fit: Fit, deviations: np.ndarray) -> Fit:
    law, pairs = fit.law, zip(fit.law.signals, deviations.tolist(), strict=True)
    return editing.changed(
        fit.replace(freedom={}),
        states={name: one._replace(diffusion=ZERO) for name, one in law.states.items()},
        parameters={**law.parameters, **{f"noise of {k}": Parameter(v) for k, v in pairs}},
        noises={},
    )


def noisy(fit: Fit) -> Fit:
    """Returns a start that has its noises again."""
    law, series = fit.law, fit.series
    sizes = np.maximum(errors(fit).std(0), 1e-4 * series.spread)
    noises = {f"noise of {k}": v for k, v in zip(law.signals, sizes.tolist(), strict=True)}
    parameters = {name: one for name, one in law.parameters.items() if name not in noises}
    share, states = 0.1 * float((sizes / series.spread).mean()), {}
    for name, state in law.states.items():
        noises[f"noise of {name}'"] = share * state.scale / series.gap**0.5
        states[name] = state._replace(diffusion=symbol(f"noise of {name}'") ** 2)
    return editing.changed(fit, states=states, parameters=parameters, noises=noises)


def with_noises(fit: Fit, grower: Grower) -> Fit:
    """Fits the noises alone."""
    start = noisy(fit)
    known = {name: one._replace(spread=0.0) for name, one in start.law.parameters.items()}
    found = grower.fitted(editing.changed(start, parameters=known))
    law = found.law.replace(parameters=start.law.parameters, covariance=fit.law.covariance)
    return found.replace(law=law, num_steps=fit.num_steps)


class Judge(judging.Judge):
    """Its runs are long, and all leads count alike, since the controls keep a law on track."""

    def __init__(self, series: Series) -> None:
        super().__init__(series)
        self.pasts, self.futures = [], []
        stretches = [one for one in series.pieces(np.arange(len(series))) if len(one) > 3]
        stretches = [one for one in stretches if series.held_out[one].any()] or stretches
        stretches = stretches[:: 1 + (len(stretches) - 1) // _NUM_RUNS]
        for frames in stretches:
            first = max(series.held_out[frames].argmax(), min(_GIVEN, len(frames) // 4), 3)
            count = _NUM_RUNS // len(stretches)
            for start in np.linspace(first, len(frames), count, False).astype(int):
                self.pasts.append(frames[max(0, start - _GIVEN) : start])
                self.futures.append(frames[start : start + _REACH])

    def error_of(self, forecasts: np.ndarray) -> float:
        """Returns the share of the variance that is missed: its geometric mean over the signals."""
        series = self.series
        truth = series.values[np.concatenate(self.futures)]
        misses = np.fmin(np.abs(series.wrapped(forecasts - truth) / series.spread), _LOST)
        misses = _tamed(np.where(np.isnan(truth), 0, misses))
        shares = np.ma.masked_where(np.isnan(truth), misses**2).mean(0)
        return float(np.ma.filled(np.ma.exp(np.ma.log(shares + 1e-12).mean()), 1.0))

    def runs_away(self, fit: Fit) -> bool:
        """Whether it leaves all bounds under other, larger controls."""
        series, ranges = fit.series, np.array_split(np.arange(len(fit.series)), _NUM_RUNS)
        ranges = [one[: _REACH // 2] for one in ranges if len(one)]
        centre = series.controls.mean(0)
        other = series.replace(
            controls=centre + _LARGER_CONTROLS * (series.controls - centre)[::-1]
        )
        starts = fit.path[:, [one[0] for one in ranges]]
        states = smoothing.free_runs(fit.law, other, fit.num_steps, starts, ranges).T
        return not (np.abs(states - fit.path.mean(1)) <= _FAR * np.ptp(fit.path, axis=1)).all()
