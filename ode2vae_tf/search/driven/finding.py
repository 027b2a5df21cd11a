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
_BUDGET = 1.5e9
_FREE_RUNS = ", fitted to free runs"
_FEWEST_ERRORS = 10


def find(series: Series, request: Request) -> list[Candidate]:
    series = series.filled()[0]
    part = parts.latest(records.thinned(series, _SEARCHED_FRAMES), _SEARCHED_FRAMES)
    fits = laws.grown(
        part[~part.held_out], lambda: Grower(_BUDGET, request.max_steps, request.progress), request.max_order
    )
    found = finding._judged_all([_finished(fit, request) for fit in fits], free_runs.Judge(part))
    return [
        one._replace(
            title=one.title + ("" if fit.law.noises else _FREE_RUNS),
            num_steps=math.ceil(one.num_steps * series.gap / part.gap - 1e-6),
        )
        for one, fit in zip(found, fits, strict=True)
    ]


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
    return [chosen._replace(members=(fit.law,), num_steps=fit.num_steps, criterion=selection.criterion(fit))]


def _finished(fit: Fit, request: Request) -> Fit:
    if fit.law.noises:
        return finding.polished(fit, request)
    grower = Grower(math.inf, request.max_steps, tolerance=0.1)
    return free_runs.with_noises(free_runs.fitted(starts.rescaled(fit), grower, _FEWEST_ERRORS), grower)
