"""The whole search: grow laws on the training frames, and judge them on the held-out ones."""

import math
from collections.abc import Sequence

from ode2vae_tf.fitting import smoothing
from ode2vae_tf.fitting.gauss_newton import ENOUGH_NATS, Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import autoregression, free_laws, parts, selection, starts, titles
from ode2vae_tf.search.candidates import Candidate, Request, choose
from ode2vae_tf.search.growth import Grower
from ode2vae_tf.search.judging import Judge
from ode2vae_tf.search.moves import noise, slow_states, terms

# Terms are sought on so many frames. The winner is then fitted to all.
_SEARCHED_FRAMES = 3000
_BUDGET, _REFIT_BUDGET = 1.6e9, 2.5e8
_FINAL_TOLERANCE = 0.03
_RECENT, _LEAST_RECENT = 0.4, 200
_RUNAWAY_FACTOR = 10.0
_WALKS, _WORTH_A_WALK = (3e-4, 1.5e-3, 6e-3), 0.9


def find(series: Series, request: Request) -> list[Candidate]:
    part = parts.latest(series.filled()[0], _SEARCHED_FRAMES)
    judge, train = Judge(part, request.components), part[~part.held_out]
    fits = free_laws.grown(train, Grower(_BUDGET, request.max_steps, request.progress))
    found = _judged_all(fits, judge, request)
    linear = autoregression.candidate(train, judge, request.components, selection.price(fits[0]))
    return [*found, linear] if linear else found


def refitted(found: Sequence[Candidate], series: Series, request: Request) -> list[Candidate]:
    """Fits the winner to a series that holds nothing out. More frames may let it grow."""
    chosen, series = choose(found), series.filled()[0]
    if chosen.title.startswith(autoregression.TITLE):
        return [autoregression.refitted(chosen, series)]
    part = parts.latest(series, _SEARCHED_FRAMES)
    judge, grower = Judge(part, request.components), Grower(_REFIT_BUDGET, request.max_steps)
    fit = grower.fitted(_moved(chosen, part))
    if not math.isfinite(fit.loss):
        return [chosen]
    fits = [fit, *free_laws.continued(fit, grower)]
    found = _judged_all(list(dict.fromkeys([fits[0], fits[-1]])), judge, request)
    best = choose(found)
    # Where a law holds only roughly, the strong early motion of a decay would rule its fit.
    recent = part[part.progress > 1 - _RECENT]
    if part.first.sum() == 1 and len(recent) >= _LEAST_RECENT:
        found.append(_on(best, recent, judge, request, "on the latest rows"))
    if len(part) < len(series) and choose(found) is best:
        request.progress(f"Fitting all {len(series):,} frames")
        whole = _on(best, series, judge, request, "on all the rows")
        found.append(whole._replace(criterion=best.criterion - 1))
    if fit.law.positions and fit.process_freedom > free_laws.NEARLY_EXACT:
        found += _forgetful(choose(found), judge)
    return found


def polished(fit: Fit, request: Request) -> Fit:
    """Finishes a fit with finer steps, and drops the noise and the terms that it does not need."""
    grower = Grower(math.inf, request.max_steps, tolerance=_FINAL_TOLERANCE)
    best = grower.fitted(starts.rescaled(fit), ENOUGH_NATS)
    for move in (noise.quietened, terms.pruned):
        for start in move(best) if math.isfinite(best.loss) else ():
            to_beat = selection.criterion(best) + 1
            trial = grower.fitted(start, ENOUGH_NATS, to_beat)
            best = trial if selection.criterion(trial) < to_beat else best
    return best if math.isfinite(best.loss) else fit


def judged(fit: Fit, judge: Judge) -> Candidate:
    criterion = selection.criterion(fit)
    candidate = Candidate(titles.of(fit.law), (fit.law,), fit.num_steps, criterion, math.inf)
    return candidate._replace(error=judge.error(_moved(candidate, judge.series)))


def _judged_all(fits: Sequence[Fit], judge: Judge, request: Request) -> list[Candidate]:
    """Only a winner is polished, and tried for running away, since both are dear."""
    fits = [starts.rescaled(fit) for fit in fits]
    found, untried = [judged(fit, judge) for fit in fits], set(range(len(fits)))
    while (at := [one is choose(found) for one in found].index(True)) in untried:
        untried.remove(at)
        fit = polished(fits[at], request)
        found[at] = judged(fit, judge)
        if judge.runs_away(fit):
            found[at] = found[at]._replace(error=_RUNAWAY_FACTOR * found[at].error)
    return found


def _on(old: Candidate, series: Series, judge: Judge, request: Request, how: str) -> Candidate:
    """Its criterion is of other frames, so it wins only by a clear lead."""
    fit = polished(_moved(old, series), request)
    new = judged(fit, judge)._replace(title=f"{old.title}, {how}", criterion=math.inf)
    return new if math.isfinite(fit.loss) else new._replace(error=math.inf)


def _forgetful(old: Candidate, judge: Judge) -> list[Candidate]:
    """The likelihood looks one frame ahead, and may favour a memory too long for a forecast."""
    fit, error = _moved(old, judge.series), old.error
    for damping in (False, True):
        trials = [slow_states.forgetful(fit, damping, walk) for walk in _WALKS]
        errors = [judge.error(trial) for trial in trials]
        if min(errors) < _WORTH_A_WALK * error:
            fit, error = trials[errors.index(min(errors))], min(errors)
    if fit.law is old.law:
        return []
    return [
        Candidate(f"{old.title}, with a short memory", (fit.law,), old.num_steps, math.inf, error)
    ]


def _moved(candidate: Candidate, series: Series) -> Fit:
    path = smoothing.found_path(candidate.law, series, candidate.num_steps)
    return Fit(candidate.law, series, path, candidate.num_steps)
