"""The order in which laws are grown for a record that has controls."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence

from ode2vae_tf.equations.expressions import ONE, ZERO, symbol
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import editing, starts
from ode2vae_tf.search.driven import free_runs, modes, moves, records
from ode2vae_tf.search.editing import Term
from ode2vae_tf.search.growth import Grower
from ode2vae_tf.search.moves import slow_states
from ode2vae_tf.search.selection import criterion

# After each round, so many laws stay in the race.
_SURVIVORS = (3, 2, 2, 1, 1, 1, 1, 1, 1, 1)
# The share of the variance that free runs may miss beyond the sensors' noise, in a law that holds.
_EXACT = 1.2


def grown(train: Series, grower: Callable[[], Grower], max_order: int) -> list[Fit]:
    """Returns the laws that are worth judging. Those without noises are fitted to free runs."""
    first, second = grower(), grower()
    nothing = starts.constant(train)
    linear = [_sensed(one) for one in _linear(nothing, max_order)]
    begun = [first.fitted(one) for one in linear]
    likely = _raced(begun, first, max_order, lambda fit: fit)
    found = [first.fitted(_sensed(nothing)), *likely[-1:]]
    if likely and _is_exact(likely[-1], second):
        return found
    settle = functools.partial(free_runs.fitted, grower=second)
    begun = [settle(one) for one in [*linear[:1], *begun[1:]]]
    rough = _raced(begun, second, max_order, settle)
    found += [second.fitted(free_runs.noisy(one)) for one in rough[-1:]]
    return [one for one in dict.fromkeys([*found, *begun[:1], *rough[-3:]]) if math.isfinite(one.loss)]


def _linear(nothing: Fit, max_order: int) -> Iterator[Fit]:
    """Yields the best linear law of any order, then those in the user's own columns."""
    series = nothing.series
    blind = {name: one._replace(mean=ZERO) for name, one in nothing.law.signals.items()}
    blank = editing.without(editing.changed(nothing, signals=blind), [])
    yield from modes.added(blank, series.unwrapped().interpolated(), max_order)
    for order in (1, 2):
        if order == 1 or order * len(series.names) <= max_order:
            fit = starts.unforced(series, order)
            law = fit.law
            shapes = [ONE, *map(symbol, [*law.states, *law.controls])]
            rates = [name for name in law.states if name not in law.positions]
            yield editing.with_terms(fit, [(Term(k, shape), 0.0) for k in rates for shape in shapes])


def _sensed(fit: Fit) -> Fit:
    signals = {}
    for (name, signal), values in zip(fit.law.signals.items(), fit.series.values.T, strict=True):
        low, high = records.limits(values)
        signals[name] = signal._replace(low=low, high=high)
    return editing.changed(fit, signals=signals)


def _raced(begun: Sequence[Fit], grower: Grower, max_order: int, settle: Callable[[Fit], Fit]) -> list[Fit]:
    """Returns the leader after each round."""
    begun = [fit for fit in begun if math.isfinite(fit.loss)]
    lagged = [grower.best(fit, [moves.lagged]) for fit in begun if fit.law.signals.keys() <= fit.law.states.keys() and len(fit.law.states) < max_order]
    race = [(fit, True) for fit in [*begun, *(settle(one) for one in lagged if one)]]
    leaders = []
    for count in _SURVIVORS if race else ():
        # The smallest go first, in case the budget ends.
        race.sort(key=lambda pair: len(pair[0].law.states))
        for at, (fit, is_live) in enumerate(race):
            better = grower.best(fit, [moves.changed, moves.limited]) if is_live else None
            if is_live and not better and len(race) == 1:
                hidden = functools.partial(moves.hidden, max_order=max_order)
                better = grower.best(fit, [hidden, slow_states.per_sequence][:1])
            race[at] = settle(better) if better else fit, bool(better) or (is_live and len(race) > 1)
            if len(race) > 1 and not better:
                race[at] = fit, False
        race = sorted(race, key=lambda pair: criterion(pair[0]))[:count]
        leaders.append(race[0][0])
        grower.progress(f"{'free' if not race[0][0].law.noises else 'ml'} {grower.budget:.2g} " + str([(list(f.law.states), len(f.law.free), round(criterion(f))) for f, _ in race]))
    return list(dict.fromkeys(leaders))


def _is_exact(fit: Fit, grower: Grower) -> bool:
    """Whether its free run misses little more than the sensors' noise."""
    noises = [fit.law.noises[f"noise of {name}"] ** 2 for name in fit.law.signals]
    free = free_runs.fitted(fit, grower)
    misses = free_runs.errors(free).var(0) * fit.series.weight.mean(0)
    return math.isfinite(free.loss) and bool((misses < _EXACT * (noises + (1e-3 * fit.series.spread) ** 2)).all())
