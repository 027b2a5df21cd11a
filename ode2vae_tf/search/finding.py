"""The whole search: grow laws on the training frames, and judge them on the held-out ones."""

import math
from collections.abc import Sequence

from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import autoregression, finishing, free_laws, learning, parts, selection
from ode2vae_tf.search.candidates import Candidate, Request, choose
from ode2vae_tf.search.growth import Grower
from ode2vae_tf.search.judging import Judge
from ode2vae_tf.search.moves import slow_states
from vae_zoo.core.errors import notice

# Terms are sought on so many frames, or on more if noise moves a signal slowly. The winner is then
# fitted to all.
_SEARCHED_FRAMES, _MEMORIES, _MOST_VALUES = 3000, 200, 40_000
_BUDGET, _REFIT_BUDGET = 1.6e9, 2.5e8
_FAR_BETTER, _RUINED = 2.0, 10.0
_NOT_REFITTED = "The law could not be fitted to the later rows, so it keeps its earlier values."
# A short series gets a part of the budget.
_FULL_VALUES, _LEAST_SHARE = 1000, 0.4
_RECENT, _LEAST_RECENT = 0.4, 200
_WALKS, _WORTH_A_WALK = (3e-4, 1.5e-3, 6e-3), 0.9


def find(series: Series, request: Request) -> list[Candidate]:
    series = series.filled()[0]
    part = _searched(series)
    judge, train = Judge(part, request.components), part[~part.held_out]
    sparse = _sparse(train)
    fits = free_laws.grown(
        sparse, Grower(_budget(_BUDGET, sparse), request.max_steps, request.progress)
    )
    found = finishing.candidates(fits, judge, request)
    if request.painted:
        return found
    linear = autoregression.candidate(train, judge, request.components, selection.price(fits[0]))
    if linear and len(sparse) < len(train):
        linear = linear._replace(criterion=math.inf)  # It is of other frames.
    elif linear:
        for at, fit in enumerate(fits):
            if _is_doubtful(fit, linear):
                criterion = max(found[at].criterion, linear.criterion + 1)
                found[at] = found[at]._replace(criterion=criterion)
    found += [linear] if linear else []
    at = found.index(choose(found))
    if at < len(fits) and fits[at].process_freedom < free_laws.NEARLY_EXACT:
        return found
    network = learning.candidate(series, judge, found[at].error, request)
    return [*found, network] if network else found


def refitted(found: Sequence[Candidate], series: Series, request: Request) -> list[Candidate]:
    """Fits the winner to a series that holds nothing out. More frames may let it grow."""
    chosen, series = choose(found), series.filled()[0]
    part = _searched(series)
    judge = Judge(part, request.components)
    if chosen.law.has_network:
        return [learning.refitted(chosen, series, judge, request)]
    formula = choose([one for one in found if not one.order and not one.law.has_network])
    found = list(request.resume) or _grown(formula, judge, request)
    if chosen.order:
        linear = autoregression.refitted(chosen, series, judge)
        # It won on rows that it had not seen, so only a far better formula takes over.
        if linear.error <= _FAR_BETTER * choose(found).error:
            return [choose(found)._replace(error=max(linear.error, choose(found).error)), linear]
    best = choose(found)
    if len(part) < len(series) and math.isfinite(best.criterion):
        request.keep(found)
        request.progress(f"Fitting all {len(series):,} frames")
        whole = _on(best, _sparse(series), judge, request, "on all the rows")
        found.append(whole._replace(criterion=best.criterion - 1))
    return found


def _searched(series: Series) -> Series:
    count = min(_MEMORIES * series.memory, _MOST_VALUES // len(series.names) ** 2)
    return parts.latest(series, max(count, _SEARCHED_FRAMES))


def _sparse(series: Series) -> Series:
    return series[:: parts.diffusive_skip(series)]


def _is_doubtful(fit: Fit, linear: Candidate) -> bool:
    """On few frames that noise drives, nonlinear terms are likely by chance, and the BIC
    overprices a long memory. Only forecasts can then put a formula before the autoregression.
    """
    law, count = fit.law, len(fit.series)
    is_rough = fit.process_freedom > finishing.ROUGH * count and count < _FULL_VALUES
    size, spared = len(law.signals), selection.price(fit) - 1
    akaike = linear.criterion - spared * size * (size * linear.order + (size + 1) / 2)
    forgets = akaike + spared < fit.loss + len(law.free) + len(law.noises)
    forgets &= linear.order > 2 * len(law.states)
    return is_rough and (finishing.is_nonlinear(law) or forgets)


def _budget(whole: float, series: Series) -> float:
    return whole * min(max(series.values.size / _FULL_VALUES, _LEAST_SHARE), 1)


def _grown(old: Candidate, judge: Judge, request: Request) -> list[Candidate]:
    part = _sparse(judge.series)
    grower = Grower(_budget(_REFIT_BUDGET, part), request.max_steps)
    fit = grower.fitted(finishing.moved(old, part))
    if not math.isfinite(fit.loss):
        notice(_NOT_REFITTED)
        return [old]
    fits = [fit, free_laws.continued(fit, grower)[-1]]
    found = finishing.candidates(list(dict.fromkeys(fits)), judge, request)
    # A fit that has lost its way can still have a finite loss. Its forecasts give it away.
    if choose(found).error > _RUINED * old.error:
        old = old._replace(error=finishing.judged(finishing.moved(old, judge.series), judge).error)
        if choose(found).error > _RUINED * old.error:
            notice(_NOT_REFITTED)
            return [old]
    is_diffusive = len(part) < len(judge.series)
    if fit.process_freedom > free_laws.NEARLY_EXACT and part.first.sum() == 1 and not is_diffusive:
        # Where a law holds only roughly, the strong early motion of a decay would rule its fit.
        recent = part[part.progress > 1 - _RECENT]
        if len(recent) >= _LEAST_RECENT:
            found.append(_on(choose(found), recent, judge, request, "on the latest rows"))
        if fit.law.positions:
            found += _forgetful(choose(found), judge)
    return found


def _on(old: Candidate, series: Series, judge: Judge, request: Request, how: str) -> Candidate:
    """Its criterion is of other frames, so it wins only by a clear lead."""
    fit = finishing.polished(finishing.moved(old, series), request)
    new = finishing.judged(fit, judge)._replace(title=f"{old.title}, {how}", criterion=math.inf)
    return new if math.isfinite(fit.loss) else new._replace(error=math.inf)


def _forgetful(old: Candidate, judge: Judge) -> list[Candidate]:
    """The likelihood looks one frame ahead, and may favour a memory too long for a forecast."""
    fit, error = finishing.moved(old, judge.series), old.error
    for damping in (False, True):
        trials = [slow_states.forgetful(fit, damping, walk) for walk in _WALKS]
        errors = [judge.error(trial) for trial in trials]
        if min(errors) < _WORTH_A_WALK * error:
            fit, error = trials[errors.index(min(errors))], min(errors)
    title = f"{old.title}, with a short memory"
    return (
        [] if fit.law is old.law else [Candidate(title, (fit.law,), old.num_steps, math.inf, error)]
    )
