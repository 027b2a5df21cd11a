"""The search for a record that has controls: grow laws, and judge them by their free runs."""

import math
from collections.abc import Sequence

from ode2vae_tf.fitting import smoothing
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import finding, parts, selection, starts
from ode2vae_tf.search.candidates import Candidate, Request, choose
from ode2vae_tf.search.driven import free_runs, laws, records
from ode2vae_tf.search.growth import Grower

_SEARCHED_FRAMES = 3000
_RUNAWAY_FACTOR = 10.0
_FREE_RUNS = ", fitted to free runs"
_FEWEST_ERRORS = 10


def find(series: Series, request: Request) -> list[Candidate]:
    series = series.filled()[0]
    part = parts.latest(records.thinned(series, _SEARCHED_FRAMES), _SEARCHED_FRAMES)
    judge, fits = free_runs.Judge(part), laws.grown(part[~part.held_out], request)
    found = [_judged(fit, judge, request) for fit in fits]
    share = round(part.gap / series.gap)
    return [one._replace(num_steps=math.ceil(one.num_steps / share)) for one in found]


def refitted(found: Sequence[Candidate], series: Series, request: Request) -> list[Candidate]:
    """A short record is searched anew, since its held-out part may show what no other does."""
    series = series.filled()[0]
    if len(series) <= _SEARCHED_FRAMES:
        return find(series, request)
    chosen = choose(found)
    request.progress(f"Fitting all {len(series):,} frames")
    path = smoothing.found_path(chosen.law, series, chosen.num_steps)
    fit = Fit(chosen.law, series, path, chosen.num_steps)
    if chosen.title.endswith(_FREE_RUNS):
        fit = free_runs.fitted(fit, Grower(math.inf, request.max_steps))
    fit = _finished(fit, request)
    if not math.isfinite(fit.loss):
        return [chosen]
    return [
        chosen._replace(
            members=(fit.law,), num_steps=fit.num_steps, criterion=selection.criterion(fit)
        )
    ]


def _judged(fit: Fit, judge: free_runs.Judge, request: Request) -> Candidate:
    how, fit = "" if fit.law.noises else _FREE_RUNS, _finished(fit, request)
    found = finding.judged(fit, judge)
    factor = _RUNAWAY_FACTOR if judge.runs_away(fit) else 1.0
    return found._replace(title=found.title + how, error=factor * found.error)


def _finished(fit: Fit, request: Request) -> Fit:
    if fit.law.noises:
        return finding.polished(fit, request)
    grower = Grower(math.inf, request.max_steps, tolerance=0.1)
    return free_runs.with_noises(
        free_runs.fitted(starts.rescaled(fit), grower, _FEWEST_ERRORS), grower
    )
