"""The order in which laws are grown for a recording that has no controls."""

import math
from collections.abc import Iterator

from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import starts
from ode2vae_tf.search.growth import Grower
from ode2vae_tf.search.moves import noise, oscillator, slow_states, terms
from ode2vae_tf.search.selection import criterion

ADDITIONS = (
    noise.proportional,
    slow_states.per_sequence,
    noise.with_amplitude,
    oscillator.forced,
    slow_states.levels,
    slow_states.wandering,
    oscillator.hidden,
)
# After each of the first rounds of terms, so many starts stay in the race.
_SURVIVORS = (4, 3, 2, 2)
# In nats a value. A start that would still be so far behind after another such round is dropped.
_HOPELESS = 0.3
_MAX_ADDITIONS = 8


def grown(train: Series, grower: Grower) -> list[Fit]:
    """Returns the laws that are worth judging, roughly from the simplest to the likeliest."""
    found = [grower.fitted(starts.constant(train))]
    begun = [grower.fitted(start) for start in starts.forms(train)]
    race = [(fit, True) for fit in begun if math.isfinite(fit.loss)] or [(found[0], False)]
    for count in _SURVIVORS:
        moved = [next(grower.improved(fit, terms.changed), fit) if live else fit for fit, live in race]
        reach = min(map(criterion, moved)) + _HOPELESS * train.values.size
        race = [
            (after, after is not before)
            for (before, _), after in zip(race, moved, strict=True)
            if 2 * criterion(after) - criterion(before) <= reach
        ]
        race = sorted(race, key=lambda pair: criterion(pair[0]))[:count]
        found += [fit for fit, _ in race[:1] if fit not in found]
    ends = [_completed(fit, grower) if live else fit for fit, live in race]
    found += [fit for fit in ends if fit not in found]
    return [*found, *_additions(min(ends, key=criterion), grower)]


def continued(fit: Fit, grower: Grower) -> list[Fit]:
    """Returns what a law grows into on more frames than it was found on."""
    fit = _completed(fit, grower)
    return [fit, *_additions(fit, grower)]


def _additions(fit: Fit, grower: Grower) -> Iterator[Fit]:
    for _ in range(_MAX_ADDITIONS):
        if (better := grower.best(fit, ADDITIONS)) is None:
            return
        fit = _completed(grower.best(better, [slow_states.stilled]) or better, grower)
        yield fit


def _completed(fit: Fit, grower: Grower) -> Fit:
    return [fit, *grower.improved(fit, terms.changed)][-1]
