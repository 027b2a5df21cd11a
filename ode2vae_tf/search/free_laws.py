"""The order in which laws are grown for a recording that has no controls."""

import itertools
import math
from collections.abc import Iterable, Iterator

from ode2vae_tf.equations.expressions import ONE
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import library, linkage, starts
from ode2vae_tf.search.editing import Term
from ode2vae_tf.search.growth import Grower, Move
from ode2vae_tf.search.moves import noise, oscillator, slow_states, terms
from ode2vae_tf.search.selection import criterion, price

# A later group can mimic an earlier one, so it is tried only if those gain nothing.
ADDITIONS: tuple[tuple[Move, ...], ...] = (
    (slow_states.per_sequence, slow_states.other_per_sequence, slow_states.reshaped),
    (
        noise.proportional,
        noise.with_amplitude,
        noise.with_state,
        oscillator.forced,
        slow_states.levels,
        slow_states.wandering,
    ),
    (oscillator.hidden,),
)
# After each of the first rounds of terms, so many starts stay in the race.
_SURVIVORS = (4, 3, 2, 2)
# In nats a value. A start that would still be so far behind after another such round is dropped.
_HOPELESS = 0.3
_MAX_ADDITIONS = 8
_MODAL_SHARE = 0.35
NEARLY_EXACT = 15


def grown(train: Series, grower: Grower) -> list[Fit]:
    """Returns the laws that are worth judging."""
    still = grower.fitted(starts.constant(train))
    second, reserve = starts.unforced(train, 2), _MODAL_SHARE * grower.budget
    grower.budget -= reserve
    forms = list(starts.forms(starts.unforced(train, 1), second))
    # Under the wrong kind of noise, the largest values would choose the terms.
    if grower.best(second, [noise.proportional]):
        forms = [next(noise.proportional(fit, sure=True), fit) for fit in forms]
    found = _raced(forms, grower)
    best = min([still, *found], key=criterion)
    # At a steady amplitude any odd power can keep time, and no swap of terms leads back from it.
    for spring in _best_of(itertools.islice(starts.modal(second), 1), grower, criterion(best)):
        found.append(best := _completed(spring, grower))
    found += _additions(best, grower)
    grower.budget = max(grower.budget, 0) + reserve
    # Free terms can mimic a chain of links, one swing seen in several ways, or a sum of modes.
    # They are likelier from row to row, so only the forecasts can tell.
    if min([still, *found], key=criterion).process_freedom > NEARLY_EXACT:
        angles = second if any(train.turns) else starts.fewest(second)
        halfway = (criterion(angles) + criterion(best)) / 2
        found += _best_of(linkage.starts(angles), grower, halfway)
        for fit in _best_of(starts.modal(second), grower, criterion(still)):
            if fit.law.states.keys() != best.law.states.keys():
                found += [fit, *continued(fit, grower)]
        best = min([still, *found], key=criterion)
        found += [grower.fitted(start) for start in noise.restrained(best)]
    chance = criterion(still) - 2 * price(still)
    return [fit for fit in dict.fromkeys(found) if criterion(fit) < chance] or [still]


def _best_of(forms: Iterable[Fit], grower: Grower, to_beat: float) -> list[Fit]:
    found = []
    for start in forms:
        fit = grower.fitted(start, to_beat=to_beat)
        if criterion(fit) < to_beat:
            found, to_beat = [fit], criterion(fit)
    return found


def _raced(forms: Iterable[Fit], grower: Grower) -> list[Fit]:
    """Adds terms to all the starts in turn, and drops those that fall behind."""
    begun = [grower.fitted(start) for start in forms]
    # On a short path, odd terms can fit so well that no single swap leads to the plain ones.
    for plain in list(grower.improved(begun[0], _plain_terms, len(_SURVIVORS)))[-1:]:
        is_settled = plain.process_freedom < NEARLY_EXACT and plain is min(
            [*begun, plain], key=criterion
        )
        begun = [begun[0], plain] if is_settled else [*begun, plain]
    race, found = [(fit, True) for fit in begun if math.isfinite(fit.loss)], []
    for count in _SURVIVORS if race else ():
        moved = [next(grower.improved(fit, _terms), fit) if live else fit for fit, live in race]
        reach = min(map(criterion, moved)) + _HOPELESS * moved[0].series.values.size
        race = [
            (after, after is not before)
            for (before, _), after in zip(race, moved, strict=True)
            if 2 * criterion(after) - criterion(before) <= reach
        ]
        race = sorted(race, key=lambda pair: criterion(pair[0]))[:count]
        found.append(race[0][0])
    return [*found[:2], *(_completed(fit, grower) if live else fit for fit, live in race)]


def continued(fit: Fit, grower: Grower) -> list[Fit]:
    """Returns what a law grows into on more frames than it was found on."""
    fit = _completed(fit, grower)
    return [fit, *_additions(fit, grower)]


def _additions(fit: Fit, grower: Grower) -> Iterator[Fit]:
    for _ in range(_MAX_ADDITIONS):
        better = next(filter(None, (grower.best(fit, moves) for moves in ADDITIONS)), None)
        if better is None:
            return
        fit = _completed(grower.best(better, [slow_states.stilled]) or better, grower)
        yield fit


def _completed(fit: Fit, grower: Grower) -> Fit:
    return [fit, *grower.improved(fit, _terms)][-1]


def _terms(fit: Fit) -> Iterator[Fit]:
    return terms.searched(fit, lambda fit: [one for one in library.terms(fit) if _suits(fit, one)])


def _plain_terms(fit: Fit) -> Iterator[Fit]:
    return terms.searched(
        fit,
        lambda fit: [
            term
            for term in library.terms(fit, [library.polynomials])
            if term.complexity <= 1 and not term.in_signal
        ],
    )


def _suits(fit: Fit, term: Term) -> bool:
    """Leaves out the terms that would only write the same law in other coordinates."""
    law, own = fit.law, term.target.removesuffix("'")
    hidden = set(law.positions) - set(law.signals)
    used = {name.removesuffix("'") for name in term.shape.symbols}
    if term.in_signal and used & hidden:
        return term.shape.kind == "symbol"
    if not term.in_signal and (own in hidden or used & hidden):
        return used == {own} and term.complexity <= 2
    if term.shape is ONE and own in law.signals and own in law.states:
        moved = f"{own}'" if own in law.positions else own
        other = Term(moved, ONE) if term.in_signal else Term(own, ONE, in_signal=True)
        return other.name not in law.parameters or own not in law.states[moved].rate.symbols
    return True
