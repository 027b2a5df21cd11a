"""Adds, removes and swaps terms. One linearisation scores the whole library."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ode2vae_tf.equations.expressions import substituted
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.problem import Linearised, Problem, Trial
from ode2vae_tf.search import editing, library, selection
from ode2vae_tf.search.editing import Term

# Of the Jacobian of all the residuals by all the weights.
_MAX_VALUES, _MAX_TERMS = 12_000_000, 400
_MOST_ADDED, _NUM_SINGLES, _MAX_BARRINGS = 8, 4, 3
_SHARE_OF_BEST = 0.08
_MOST_FREEDOM, _TIGHTENING = 0.2, 0.15


def changed(fit: Fit, offered: Callable[[Fit], list[Term]] = library.terms) -> Iterator[Fit]:
    """Yields the likeliest change first."""
    terms, model = _scored(fit, offered(fit))
    if model is None:
        return
    now, seen = np.arange(len(fit.law.free) + len(terms)) < len(fit.law.free), set()
    for subset in _subsets(model, now):
        added = (subset & ~now).sum()
        if subset.tobytes() not in seen and (subset != now).any():
            seen.add(subset.tobytes())
            weights = model.weights(subset)
            is_allowed = (weights[~now] <= [term.high for term in terms]).all()
            if is_allowed and added <= _MOST_ADDED + 2 * len(fit.law.states):
                yield _with_subset(fit, terms, subset, weights)


def searched(fit: Fit, offered: Callable[[Fit], list[Term]]) -> Iterator[Fit]:
    """As `changed`, and then as if there were less process noise.

    The right terms earn most by making that noise needless, which the quadratic model cannot see.
    """
    yield from changed(fit, offered)
    if 1 < fit.process_freedom < _MOST_FREEDOM * len(fit.series):
        used = frozenset().union(*(state.diffusion.symbols for state in fit.law.states.values()))
        lower = {name: _TIGHTENING * one for name, one in fit.law.noises.items() if name in used}
        yield from itertools.islice(changed(editing.with_values(fit, lower), offered), 3)


def extended(fit: Fit, offered: Callable[[Fit], list[Term]]) -> Iterator[Fit]:
    """Only adds terms, at zero. That is safe where the quadratic model holds only nearby."""
    kept = {name: one._replace(optional=False) for name, one in fit.law.parameters.items()}
    terms, model = _scored(editing.changed(fit, parameters=kept), offered(fit))
    if model is None:
        return
    now = np.arange(len(fit.law.free) + len(terms)) < len(fit.law.free)
    singles = model.changes(now, _NUM_SINGLES)
    several = model.dearer(_SHARE_OF_BEST * singles[0][0]).improved(now)
    for added in dict.fromkeys(
        tuple(np.flatnonzero(subset[~now]))
        for subset in [*(one for gain, one in singles if gain > 0), several]
    ):
        if 0 < len(added) <= _MOST_ADDED:
            yield editing.with_terms(fit, [(terms[at], 0.0) for at in added])


def _scored(fit: Fit, terms: list[Term]) -> tuple[list[Term], selection.Quadratic | None]:
    room = _MAX_VALUES // (len(fit.series) * (len(fit.law.states) + len(fit.law.signals)))
    terms = terms[: min(room, _MAX_TERMS)]
    spreads = editing.prior_spreads(fit, terms)
    terms = [term for term, spread in zip(terms, spreads, strict=True) if np.isfinite(spread)]
    model = _quadratic(fit, terms, spreads[np.isfinite(spreads)])
    now = np.arange(len(fit.law.free) + len(terms)) < len(fit.law.free)
    highs = np.array([np.inf] * len(fit.law.free) + [term.high for term in terms])
    for _ in range(_MAX_BARRINGS) if np.isfinite(highs).any() else ():
        if model is None or not (barred := model.weights(model.improved(now)) > highs).any():
            break
        model = model.barring(barred)
    return terms, model


def _subsets(model: selection.Quadratic, now: np.ndarray) -> Iterator[np.ndarray]:
    """While a law is far from right, weak terms only mimic what it lacks. The strong go first."""
    singles = model.changes(now, 2)
    for one in (model.dearer(_SHARE_OF_BEST * singles[0][0]), model):
        ends = [one.improved(now), one.improved(one.pruned(np.ones_like(now)))]
        yield from sorted(ends, key=one.cost)
    yield model.pruned(now)
    yield from (subset for gain, subset in singles if gain > 0)


def pruned(fit: Fit) -> Iterator[Fit]:
    if (model := _quadratic(fit, [], np.zeros(0))) is not None:
        subset = model.pruned(np.ones(len(fit.law.free), bool))
        if not subset.all():
            yield _with_subset(fit, [], subset, model.weights(subset))


@np.errstate(all="ignore")
def _quadratic(fit: Fit, terms: Sequence[Term], spreads: np.ndarray) -> selection.Quadratic | None:
    law, trials = fit.law, []
    for term in terms:
        row = list(law.signals if term.in_signal else law.states).index(term.target)
        starts = {name: one.value for name, one in term.inner.items() if name not in law.parameters}
        row += len(law.states) if term.in_signal else 0
        trials.append(Trial(row, substituted(term.shape, starts)))
    problem = Problem(law, fit.series, fit.num_steps, trials)
    point = Linearised(problem, law.values, fit.path, with_weights=True)
    if not np.isfinite(point.loss) or not problem.num_weights:
        return None
    gradient, curvature = point.quadratic
    # A shape may fail between the frames, as a root does below zero. It then earns nothing.
    sound = np.isfinite(gradient) & np.isfinite(np.diag(curvature))
    gradient, curvature = (
        np.where(sound, gradient, 0),
        np.where(np.outer(sound, sound), curvature, 0),
    )
    curvature += np.diag(np.append(~sound[: len(law.free)], spreads**-2.0))
    suspicion = selection.suspicion(fit)
    price, own = selection.price(fit), [law.parameters[name] for name in law.free]
    prices = [price + suspicion * one.complexity if one.optional else np.nan for one in own]
    prices += [
        price * (1 + len(term.inner.keys() - law.parameters)) + suspicion * term.complexity
        for term in terms
    ]
    now = np.array([one.value for one in own] + [0.0] * len(terms))
    return selection.Quadratic(now, gradient, curvature, np.array(prices))


def _with_subset(fit: Fit, terms: Sequence[Term], subset: np.ndarray, weights: np.ndarray) -> Fit:
    free = fit.law.free
    fit = editing.with_values(fit, dict(zip(free, weights, strict=False)))
    added = np.flatnonzero(subset[len(free) :]).tolist()
    fit = editing.with_terms(
        fit, [(terms[at], weights[len(free) + at]) for at in added], trusted=False
    )
    return editing.without(
        fit, [name for name, kept in zip(free, subset, strict=False) if not kept]
    )
