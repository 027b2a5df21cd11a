"""The order in which laws are grown for a record that has controls."""

import functools
import math
import os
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
_NUM_JUDGED = 3
# After each round, so many laws stay in the race.
_SURVIVORS = (3, 2, 2, 1, 1, 1, 1, 1, 1, 1)
# The share of the variance that free runs may miss beyond the sensors' noise, in a law that holds.
_EXACT = 1.2


def grown(train: Series, request: Request) -> list[Fit]:
    """Returns the laws that are worth judging. Those without noises are fitted to free runs."""
    grower, nothing = Grower(_BUDGET, request.max_steps, request.progress), starts.constant(train)
    linear = [_sensed(one) for one in _linear(nothing, request.max_order)]
    begun = [grower.fitted(one) for one in linear]
    likely = _raced(begun, grower, request.max_order)[-1:]
    found = [grower.fitted(_sensed(nothing)), *likely]
    if likely and _is_exact(likely[0], grower):
        return found
    grower.budget = _BUDGET
    begun = [free_runs.fitted(one, grower) for one in [*linear[:1], *begun[1:]]]
    rough = _raced(begun, grower, request.max_order)[-_NUM_JUDGED:]
    likely += [grower.fitted(free_runs.noisy(one)) for one in rough[-1:]]
    found[1:] = sorted(likely, key=criterion)[:1]
    return [one for one in dict.fromkeys([*found, begun[0], *rough]) if math.isfinite(one.loss)]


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
            yield editing.with_terms(
                fit, [(Term(k, shape), 0.0) for k in rates for shape in shapes]
            )


def _sensed(fit: Fit) -> Fit:
    signals = {}
    for (name, signal), values in zip(fit.law.signals.items(), fit.series.values.T, strict=True):
        low, high = records.limits(values)
        signals[name] = signal._replace(low=low, high=high)
    return editing.changed(fit, signals=signals)


def _raced(begun: Sequence[Fit], grower: Grower, max_order: int) -> list[Fit]:
    """Returns each law that led after a round."""
    race = [fit for fit in begun if math.isfinite(fit.loss)]
    lagged = functools.partial(moves.lagged, max_order=max_order)
    hidden = functools.partial(moves.hidden, max_order=max_order)
    race += [better for fit in race if (better := _bettered(fit, [lagged], grower))]
    leaders, ended = [], set()
    for count in _SURVIVORS if race else ():
        # The smallest go first, in case the budget ends.
        race.sort(key=lambda fit: len(fit.law.states))
        for at, fit in enumerate(race):
            if fit not in ended:
                race[at] = _bettered(fit, [moves.changed, moves.limited], grower) or fit
                ended.add(fit)
        race = sorted(race, key=criterion)[:count]
        if race[0] in ended and count == 1:
            if (better := _bettered(race[0], [hidden], grower)) is None:
                return list(dict.fromkeys([*leaders, race[0]]))
            race = [better]
        if race[0] not in leaders:
            leaders.append(race[0])
            grower.progress(f"{titles.of(race[0].law)}: {len(race[0].law.free)} parameters")
        if os.environ.get("V"):
            grower.progress(
                f"{'free' if not race[0].law.noises else 'ml'} {grower.budget:.2g} "
                + str([(list(f.law.states), len(f.law.free), round(criterion(f))) for f in race])
            )
    return leaders


def _bettered(fit: Fit, tried: Sequence[Move], grower: Grower) -> Fit | None:
    better = grower.best(fit, tried) if grower.budget > 0 else None
    return free_runs.fitted(better, grower) if better and not better.law.noises else better


def _is_exact(fit: Fit, grower: Grower) -> bool:
    """Whether its free run misses little more than the sensors' noise."""
    noises = [fit.law.noises[f"noise of {name}"] ** 2 for name in fit.law.signals]
    free = free_runs.fitted(fit, grower)
    misses = free_runs.errors(free).var(0) * fit.series.weight.mean(0)
    return math.isfinite(free.loss) and bool(
        (misses < _EXACT * (noises + (1e-3 * fit.series.spread) ** 2)).all()
    )
