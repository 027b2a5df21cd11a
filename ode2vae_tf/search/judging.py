"""Judges a law by its forecasts from many starts, at leads from short to long."""

from collections.abc import Sequence

import numpy as np

from ode2vae_tf.equations import networks
from ode2vae_tf.fitting import gauss_newton, smoothing
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.problem import Problem
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import editing

_NUM_STARTS, _MOST_STARTS, _NUM_PATHS = 16, 48, 24
# Shares of a stretch: how far each forecast reaches, and where the first and the last begin.
_REACH, _STARTS = 0.17, (0.7, 0.92)
_MAX_REACH, _HISTORY = 600, 400
# The leads at which a span ends, as shares of the reach. Chaos shows its skill only in the first.
_SPANS = np.array([1 / 27, 1 / 9, 1 / 3, 2 / 3])
# Errors count between these: a share of the variance that is as good as none, and so many spreads.
_EXACT, _LOST = 1e-7, 10.0
_LONG_RUN, _FAR = 1500, 30.0


class Judge:
    """Forecasts the end of each stretch that has held-out frames, or of all if none has.

    Attributes:
        pasts, futures: For each forecast, the frames that it is given and those that it predicts.
    """

    def __init__(self, series: Series, pooled: bool = False) -> None:
        """`pooled` adds up the signals' errors, as suits principal components."""
        self.series, self._pooled = series, pooled
        stretches = [one for one in series.pieces(np.arange(len(series))) if len(one) > 3]
        stretches = [one for one in stretches if series.held_out[one].any()] or stretches
        stretches = stretches[:: 1 + (len(stretches) - 1) // _NUM_STARTS]
        self.pasts, self.futures = [], []
        for frames in stretches:
            # A stretch that is all held out may be forecast from early on, and far.
            is_new = series.held_out[frames].all()
            known = float(np.mean(~series.held_out[frames]))
            ends = (known, (3 + 2 * known) / 5) if 0 < known < 1 else _STARTS
            first, last = (0.1, 0.6) if is_new else ends
            reach = min(int((0.5 if is_new else _REACH) * len(frames)) + 1, _MAX_REACH)
            # A long stretch has room for more forecasts that overlap little.
            count = np.clip(8 * (last - first) * len(frames) // reach, _NUM_STARTS, _MOST_STARTS)
            shares = np.linspace(first, last, int(count) // len(stretches))
            for start in np.unique((shares * len(frames)).astype(int).clip(3, len(frames) - 1)):
                self.pasts.append(frames[max(0, start - _HISTORY) : start])
                self.futures.append(frames[start : start + reach])

    def error(self, fit: Fit) -> float:
        """`fit` has a path through the whole series."""
        return self.error_of(self.forecasts(fit)) if self.pasts else 1.0

    @np.errstate(all="ignore")
    def forecasts(self, fit: Fit, averaged: bool = False) -> np.ndarray:
        """Returns the paths with no noise, or the means of `averaged` ones that noise moves."""
        problem = Problem(fit.law, self.series.windows(self.pasts), fit.num_steps)
        point, _ = gauss_newton.settled(
            problem, fit.law.values, fit.path[:, np.concatenate(self.pasts)]
        )
        ends = (point.path + point.correction)[:, np.cumsum([len(one) for one in self.pasts]) - 1]
        return self.forecasts_from(ends, fit, averaged)

    @np.errstate(all="ignore")
    def forecasts_from(self, ends: np.ndarray, fit: Fit, averaged: bool) -> np.ndarray:
        """`ends` holds the state at the last frame of each past."""
        law, series = fit.law, self.series
        count = _NUM_PATHS if averaged else 1
        ends, futures = np.tile(ends, count), self.futures * count
        share = averaged * (networks.NOISE_IN_MEAN if law.has_network else 1.0)
        states = smoothing.free_runs(law, series, fit.num_steps, ends, futures, share)
        shown = editing.shown(Fit(law, series.windows(futures), states))
        return np.asarray(shown.reshape(count, -1, shown.shape[1]).mean(0))

    def runs_away(self, fit: Fit) -> bool:
        """Whether its free run leaves all bounds, though the data was not on its way out."""
        series, scale = fit.series, np.array([state.scale for state in fit.law.states.values()])
        last = series.pieces(np.arange(len(series)))[-1]
        distance = np.abs(fit.path.T - fit.path.mean(1)) / scale
        if distance[last[-1]].max() >= np.quantile(distance[last].max(1), 0.95):
            return False
        count = min(2 * len(last), _LONG_RUN)
        ahead = series[np.full(count + 1, last[-1])]
        ahead = ahead.replace(times=ahead.times + series.gap * np.arange(count + 1))
        start, frames = fit.path[:, last[-1:]], [np.arange(1, count + 1)]
        end = smoothing.free_runs(fit.law, ahead, fit.num_steps, start, frames)[:, -1]
        return not (np.abs(end - start[:, 0]) < _FAR * scale).all()

    @np.errstate(all="ignore")
    def error_of(self, forecasts: np.ndarray) -> float:
        """Returns the geometric mean, over the spans and the signals, of the share of the variance
        that `forecasts` miss. They are `[frame of the futures, signal]`.
        """
        series = self.series
        truth = series.values[np.concatenate(self.futures)]
        errors = np.square(series.wrapped(forecasts - truth) / series.spread)
        errors = np.where(np.isnan(truth), np.nan, np.fmin(errors, _LOST**2))
        if self._pooled:
            errors = errors @ (series.spread**2 / np.sum(series.spread**2))[:, None]
        means = [np.ma.masked_invalid(errors[rows]).mean(0) for rows in _spans(self.futures)]
        error = np.ma.exp(np.ma.log(np.ma.stack(means) + _EXACT).mean())
        return float(np.ma.filled(error, 1.0))


def _spans(futures: Sequence[np.ndarray]) -> list[np.ndarray]:
    leads = np.concatenate([np.arange(len(one)) for one in futures])
    spans = np.searchsorted(_SPANS * (leads.max() + 1), leads, "right")
    return [spans == span for span in np.unique(spans)]
