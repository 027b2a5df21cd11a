"""The order in which laws are grown for a record that has controls."""

import functools
import math
from collections.abc import Iterator, Sequence

from ode2vae_tf.equations.expressions import ONE, ZERO, symbol
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import editing, starts, titles
from ode2vae_tf.search.candidates import Request
from ode2vae_tf.search.driven import free_runs, modes, moves, records
from ode2vae_tf.search.editing import Term
from ode2vae_tf.search.growth import Grower, Move
from ode2vae_tf.search.selection import criterion

_BUDGET = 1e9
# After each round, so many laws stay in the race.
_SURVIVORS = (3, 2, 2, 1, 1, 1, 1, 1, 1, 1)
_NUM_JUDGED = 3
# As a multiple of the sensors' noise: what the free run of a law that holds may miss.
_EXACT = 1.1


def grown(train: Series, request: Request) -> list[Fit]:
    """Returns the laws that are worth judging. Those without noises are fitted to free runs."""
    grower = Grower(_BUDGET, request.max_steps)
    nothing = grower.fitted(_sensed(starts.constant(train)))
    likely = raced([grower.fitted(one) for one in linear(train, request.max_order)], request)
    if likely and _is_exact(likely[-1], grower):
        return [nothing, likely[-1]]
    rough = roughly(train, request, likely[:_NUM_JUDGED])
    noisy = [grower.fitted(free_runs.noisy(one)) for one in rough[:1]]
    return [nothing, *likely[-1:], *noisy, *rough]


def roughly(train: Series, request: Request, others: Sequence[Fit] = ()) -> list[Fit]:
    """Fits laws to free runs. Returns the best few, the best first, and the best linear one."""
    grower = Grower(_BUDGET, request.max_steps)
    begun = [
        free_runs.fitted(grower.fitted(one) if _is_seen(one) else one, grower)
        for one in linear(train, request.max_order)
    ]
    found = [*raced(begun, request), *(free_runs.fitted(one, grower) for one in others)]
    found = [one for one in found if math.isfinite(one.loss)]
    count = free_runs.common_count(found)
    found.sort(key=lambda fit: free_runs.criterion(fit, free_runs.missed(fit), count))
    best = [*found[:_NUM_JUDGED], min(begun, key=criterion)]
    return [one for one in dict.fromkeys(best) if math.isfinite(one.loss)]


def raced(begun: Sequence[Fit], request: Request) -> list[Fit]:
    """Returns each law that led after a round of growth.

    Hidden modes are dear to grow and hard to read, so they grow only if they are ahead already.
    """
    leaders = _raced([fit for fit in begun if _is_seen(fit)], request)
    least = min(map(criterion, leaders), default=math.inf)
    ahead = [fit for fit in begun if not _is_seen(fit) and criterion(fit) < least]
    return [*leaders, *_raced(ahead, request)]


def _raced(begun: Sequence[Fit], request: Request) -> list[Fit]:
    grower = Grower(_BUDGET, request.max_steps)
    race = [fit for fit in begun if math.isfinite(fit.loss)]
    roomy = [fit for fit in race if _is_seen(fit) and len(fit.law.states) < request.max_order]
    race += [better for fit in roomy if (better := _bettered(fit, [moves.lagged], grower))]
    hidden = functools.partial(moves.hidden, max_order=request.max_order)
    leaders: list[Fit] = []
    tried: set[Fit] = set()
    for count in _SURVIVORS if race else ():
        race.sort(key=lambda fit: len(fit.law.states))  # In case the budget ends.
        for at, fit in enumerate(race):
            if fit not in tried:
                race[at] = _bettered(fit, [moves.changed, moves.limited], grower) or fit
                tried.add(fit)
        race = sorted(race, key=criterion)[:count]
        if race[0] not in leaders:
            leaders.append(race[0])
            request.progress(titles.progress(race[0].law))
        if count == 1 and race[0] in tried:
            if (better := _bettered(race[0], [hidden], grower)) is None:
                break
            race = [better]
    return leaders


def _bettered(fit: Fit, tried: Sequence[Move], grower: Grower) -> Fit | None:
    better = grower.best(fit, tried) if grower.budget > 0 else None
    if better is None or better.law.noises:
        return better
    better = free_runs.fitted(better, grower)
    return grower.best(better, [moves.pruned]) or better


def linear(series: Series, max_order: int) -> Iterator[Fit]:
    """Yields the best linear law of any order, then those in the user's own columns."""
    nothing = _sensed(starts.constant(series))
    blind = {name: one._replace(mean=ZERO) for name, one in nothing.law.signals.items()}
    blank = editing.without(editing.changed(nothing, signals=blind), [])
    yield from modes.added(blank, series.unwrapped().interpolated(), max_order)
    for order in (1, 2) if 2 * len(series.names) <= max_order else (1,):
        fit = _sensed(starts.unforced(series, order))
        shapes = [ONE, *map(symbol, [*fit.law.states, *fit.law.controls])]
        rates = [name for name in fit.law.states if name not in fit.law.positions]
        yield editing.with_terms(fit, [(Term(name, one), 0.0) for name in rates for one in shapes])


def _sensed(fit: Fit) -> Fit:
    signals = {}
    for (name, signal), values in zip(fit.law.signals.items(), fit.series.values.T, strict=True):
        low, high = records.limits(values)
        signals[name] = signal._replace(low=low, high=high)
    return editing.changed(fit, signals=signals)


def _is_seen(fit: Fit) -> bool:
    """Whether it is written in the user's own columns."""
    return fit.law.signals.keys() <= fit.law.states.keys()


def _is_exact(fit: Fit, grower: Grower) -> bool:
    series, free = fit.series, free_runs.fitted(fit, grower)
    misses = free_runs.errors(free).std(0) * series.weight.mean(0) ** 0.5
    noises = [fit.law.noises[f"noise of {name}"] for name in series.names]
    return math.isfinite(free.loss) and bool(
        (misses < _EXACT * (noises + 1e-3 * series.spread)).all()
    )
