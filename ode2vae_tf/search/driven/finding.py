"""The search for a record that has controls: grow laws, and judge them by their free runs."""

import math
from collections.abc import Sequence

from ode2vae_tf.fitting import smoothing
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import finishing, parts, starts
from ode2vae_tf.search.candidates import Candidate, Request, choose
from ode2vae_tf.search.driven import free_runs, laws, records
from ode2vae_tf.search.growth import Grower

_SEARCHED_FRAMES = 3000
_RUNAWAY_FACTOR = 10.0
_FREE_RUNS = ", fitted to free runs"
_TIE = 1.0  # In nats.


def find(series: Series, request: Request) -> list[Candidate]:
    series = series.filled()[0]
    part = parts.latest(records.thinned(series, _SEARCHED_FRAMES), _SEARCHED_FRAMES)
    found = _judged(laws.grown(part[~part.held_out], request), part, request)
    stride = max(round(part.gap / series.gap), 1)
    return [one._replace(num_steps=math.ceil(one.num_steps / stride)) for one in found]


def refitted(found: Sequence[Candidate], series: Series, request: Request) -> list[Candidate]:
    """A short record's law may still grow, since its last part may show what no other does."""
    chosen, series = choose(found), series.filled()[0]
    grower, is_rough = Grower(math.inf, request.max_steps), chosen.title.endswith(_FREE_RUNS)
    is_short = len(series) <= _SEARCHED_FRAMES
    if is_short and is_rough:
        return _judged(laws.roughly(series, request), series, request) or [chosen]
    request.progress(f"Fitting all {len(series):,} frames")
    path = smoothing.found_path(chosen.law, series, chosen.num_steps)
    fit = Fit(chosen.law, series, path, chosen.num_steps)
    if is_short and chosen.law.free:
        return _judged(laws.raced([grower.fitted(fit)], request)[-1:], series, request) or [chosen]
    fit = _finished(free_runs.fitted(fit, grower) if is_rough else fit, request)
    if not math.isfinite(fit.loss):
        return [chosen]
    return [chosen._replace(members=(fit.law,), num_steps=fit.num_steps)]


def _judged(fits: Sequence[Fit], series: Series, request: Request) -> list[Candidate]:
    judge, count, found = free_runs.Judge(series), free_runs.common_count(fits), []
    for fit in fits:
        how, finished = "" if fit.law.noises else _FREE_RUNS, _finished(fit, request)
        if math.isfinite(finished.loss):
            one = finishing.judged(finished, judge)
            error = one.error * (_RUNAWAY_FACTOR if judge.runs_away(finished) else 1)
            # At a tie, the likelihood is the better way to fit.
            criterion = free_runs.criterion(finished, error, count) + (_TIE if how else 0)
            found.append(one._replace(title=one.title + how, criterion=criterion, error=error))
    # `choose` would take a law that errs less, even one that does not earn its terms.
    enough = min(found, key=lambda one: one.criterion).error if found else 0
    return [one for one in found if one.error >= enough]


def _finished(fit: Fit, request: Request) -> Fit:
    if fit.law.noises:
        return finishing.polished(fit, request)
    grower = Grower(math.inf, request.max_steps, tolerance=0.1)
    fit = free_runs.fitted(starts.rescaled(fit), grower, free_runs.FEWEST_ERRORS)
    return free_runs.with_noises(fit, grower) if math.isfinite(fit.loss) else fit
