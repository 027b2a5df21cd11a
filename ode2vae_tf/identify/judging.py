"""Judges laws by their long forecasts at the end of a series, and sets their memory by those."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ode2vae_tf.identify import fitting, proposals, runner
from ode2vae_tf.identify.law import OFF, Law, flat
from ode2vae_tf.identify.series import Series

# Shares of a stretch: how far each forecast reaches, and where the first and the last begin.
_REACH, _STARTS = 0.17, (0.7, 0.92)
_WALKS = np.array([OFF, *np.log([1e-4, 3e-4, 1e-3, 3e-3, 1e-2])])
# Sixteen overlapping forecasts are few, so only a clear lead overrules the likelihood.
_CLEARLY_WORSE = 1.3


class Candidate(NamedTuple):
    """Attributes:
    criterion: Schwarz's, on the frames that were fitted, in nats.
    error: The forecasts' mean squared error, as a geometric mean over the signals.
    """

    law: Law
    criterion: float
    error: float


def judged(law: Law, series: Series) -> Candidate:
    """The likelihood looks one frame ahead, and may favour a memory too long for a forecast."""
    best = Candidate(law, fitting.criterion(law, series[~series.held_out]), error(law, series))
    modes = proposals.oscillations(law)[:1]
    if not len(modes):
        return best
    trials = [best]
    for unit in (2 * law.size + modes, 3 * law.size + modes):
        start = min(trials, key=lambda one: one.error).law
        for walk in _WALKS:
            other = start.copy()
            other.put("log_walk", unit, walk)
            trials.append(best._replace(law=other, error=error(other, series)))
    least = min(trials, key=lambda one: one.error)
    return least if _CLEARLY_WORSE * least.error < best.error else best


def choose(found: Sequence[Candidate]) -> Candidate:
    """Returns the likeliest of those whose error is not clearly worse than the least."""
    least = min(one.error for one in found)
    close = [one for one in found if one.error <= _CLEARLY_WORSE * least]
    return min(close, key=lambda one: one.criterion)


def error(law: Law, series: Series) -> float:
    """Forecasts the last part of each stretch that has held-out frames, or of all if none has."""
    judges = np.isin(series.stretch, series.stretch[series.held_out]) | ~series.held_out.any()
    progress = series.progress * judges
    starts = np.linspace(*_STARTS, runner.ROWS)[:, None]
    hidden = progress > starts
    mean = runner.run(law, np.tile(flat(law.value), (runner.ROWS, 1)), series, hidden).mean
    scored = hidden & ((progress <= starts + _REACH) | ~np.roll(hidden, 1, 1))
    seen = scored[..., None] & ~np.isnan(series.values)
    with np.errstate(all="ignore"):
        squares = np.where(seen, series.wrapped(series.values - mean) ** 2, 0).sum((0, 1))
        errors = (squares / seen.sum((0, 1)))[seen.any((0, 1))]
        return float(np.nan_to_num(np.exp(np.log(errors + 1e-12).mean()), nan=np.inf))
