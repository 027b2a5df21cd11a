"""Lets a signal's level or a coefficient wander, or differ from one sequence to the next."""

import itertools
from collections.abc import Iterator

import numpy as np

from ode2vae_tf.equations.expressions import ONE, ZERO, Expression, derivative, symbol, terms_of
from ode2vae_tf.equations.law import State
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.search import editing, library
from ode2vae_tf.search.editing import Term

_LEAST_SEQUENCES = 3
_NUM_TRIED = 3
_IDLE_FREEDOM = 0.5
_SIMILAR = 0.95


def levels(fit: Fit) -> Iterator[Fit]:
    series, grown = fit.series, fit
    for (name, signal), spread in zip(fit.law.signals.items(), series.spread, strict=True):
        level = f"level_{name}"
        if level not in fit.law.states:
            state = State(ZERO, 0.0, 0.3 * spread, is_slow=True)
            grown = editing.with_state(grown, level, state, 0, 3e-3 * spread / series.gap**0.5)
            wandering = signal._replace(mean=signal.mean + symbol(level))
            grown = editing.changed(grown, signals={**grown.law.signals, name: wandering})
    if grown is not fit:
        yield grown


def wandering(fit: Fit) -> Iterator[Fit]:
    """A forecast then uses the latest stiffness and damping of the first oscillator."""
    law = fit.law
    for position in law.positions[:1]:
        coefficients = _by_strength(fit, f"{position}'")
        damping = [name for name in coefficients if name == f"{position}'': {position}'"]
        pace = law.states[f"{position}'"].scale / law.states[position].scale
        for name in dict.fromkeys([*coefficients[:1], *damping]):
            size = 0.3 * pace if name in damping else abs(law.parameters[name].value)
            state = State(ZERO, 0.0, 0.1 * size, is_slow=True)
            drift = editing.fresh_name(law, "drift")
            grown = editing.with_state(fit, drift, state, 0, 5e-4 * size / fit.series.gap**0.5)
            yield grown.replace(law=grown.law.substituted({name: symbol(name) + symbol(drift)}))


def recentred(fit: Fit) -> Fit:
    """The data see only the sum of a coefficient and its drift. The coefficient gets its mean."""
    law, path, parameters = fit.law, fit.path.copy(), dict(fit.law.parameters)

    def slopes(name: str) -> list[Expression]:
        return [derivative(formula, name) for formula in law.formulas]

    for row, (drift, state) in enumerate(law.states.items()):
        is_drift = state.is_slow and state.diffusion is not ZERO
        for name in [one for one in law.free if is_drift and slopes(one) == slopes(drift)][:1]:
            shift = float(path[row].mean() - state.centre)
            parameters[name] = parameters[name]._replace(value=parameters[name].value + shift)
            path[row] -= shift
    return fit.replace(law=law.replace(parameters=parameters), path=path)


def forgetful(fit: Fit, damping: bool, walk: float) -> Fit:
    """Lets the first oscillator's stiffness or damping wander, by that share in a frame."""
    position, covariance = fit.law.positions[0], fit.law.covariance
    velocity, place = fit.law.states[f"{position}'"], fit.law.states[position]
    pace, name = velocity.scale / place.scale, editing.fresh_name(fit.law, "drift")
    size, shape = (
        (pace, symbol(f"{position}'")) if damping else (pace**2, symbol(position) - place.centre)
    )
    state = State(ZERO, 0.0, 30 * walk * size, is_slow=True)
    fit = editing.with_state(fit, name, state, 0, walk * size / fit.series.gap**0.5)
    velocity = velocity._replace(rate=velocity.rate + symbol(name) * shape)
    states = {**fit.law.states, f"{position}'": velocity}
    return fit.replace(law=fit.law.replace(states=states, covariance=covariance))


def per_sequence(fit: Fit) -> Iterator[Fit]:
    if fit.series.first.sum() >= _LEAST_SEQUENCES:
        names = [name for state in fit.law.states for name in _by_strength(fit, state)[:_NUM_TRIED]]
        for name in names[: 2 * _NUM_TRIED]:
            yield each_its_own(fit, name, editing.fresh_name(fit.law, "k"))


def other_per_sequence(fit: Fit) -> Iterator[Fit]:
    """Swaps each sequence's own coefficient with a shared one, whose term may have come later."""
    law = fit.law
    own = [name for name, one in law.states.items() if one.is_slow and one.diffusion is ZERO]
    for target, name in itertools.product(law.states, own):
        shape = derivative(law.states[target].rate, name)
        for shared in _by_strength(fit, target)[:_NUM_TRIED] if shape is not ZERO else ():
            old, new = editing.evaluated(fit, [shape, derivative(law.states[target].rate, shared)])
            values = fit.state(name) * (old @ new) / (new @ new) + law.values[shared]
            other = editing.with_values(editing.without(fit, [name]), {shared: values.mean()})
            other = each_its_own(other, shared, name)
            other.path[-1] = values
            yield editing.with_terms(other, [(Term(target, shape), 0.0)])


def reshaped(fit: Fit) -> Iterator[Fit]:
    """Gives each sequence's own coefficient a similar shape, in place of all terms in that value.

    So k sin(x) can take over from k x + c x^3, which no single change would bring about.
    """
    law = fit.law
    own = [name for name, one in law.states.items() if one.is_slow and one.diffusion is ZERO]
    simple = [one for one in library.terms(fit) if one.complexity < 2] if own else []
    for term in [one for one in simple if len(one.shape.symbols) == 1 and not one.in_signal]:
        rate = law.states[term.target].rate
        shapes = {name: derivative(rate, name) for name in [*own, *law.free]}
        rivals = [name for name, shape in shapes.items() if shape.symbols == term.shape.symbols]
        if not rivals or rivals[0] not in own or term.shape is shapes[rivals[0]]:
            continue
        old, new = editing.evaluated(fit, [shapes[rivals[0]], term.shape])
        if abs(old @ new) > _SIMILAR * np.linalg.norm(old) * np.linalg.norm(new):
            values = fit.state(rivals[0]) * (old @ new) / (new @ new)
            other = editing.with_terms(editing.without(fit, rivals), [(term, values.mean())])
            other = each_its_own(other, term.name, rivals[0])
            other.path[-1] = values
            yield other


def each_its_own(fit: Fit, parameter: str, name: str) -> Fit:
    """Turns a parameter into a state that never moves."""
    value = fit.law.parameters[parameter].value
    fit = editing.with_state(
        fit, name, State(ZERO, value, abs(value) / 2 or 1.0, is_slow=True), value
    )
    law = fit.law.substituted({parameter: symbol(name)})
    kept = {key: one for key, one in law.parameters.items() if key != parameter}
    return fit.replace(law=law.replace(parameters=kept))


def stilled(fit: Fit) -> Iterator[Fit]:
    """Removes the slow states that hardly wander."""
    if idle := _idle(fit):
        yield editing.without(fit, idle)


def fixed_levels(fit: Fit) -> Iterator[Fit]:
    """In one stretch, a level that hardly wanders is a constant, which no context need find."""
    names = [name for name in fit.law.signals if f"level_{name}" in _idle(fit)]
    if names and fit.series.first.sum() == 1:
        terms = [Term(name, ONE, in_signal=True) for name in names]
        values = [fit.state(f"level_{name}").mean() for name in names]
        old = [one.name for one in terms if one.name in fit.law.parameters]
        sums = [(t, v + fit.law.values.get(t.name, 0)) for t, v in zip(terms, values, strict=True)]
        fit = editing.without(fit, [*old, *(f"level_{name}" for name in names)])
        yield editing.with_terms(fit, sums)


def _idle(fit: Fit) -> list[str]:
    return [
        name
        for name, state in fit.law.states.items()
        if state.is_slow
        and state.diffusion is not ZERO
        and fit.freedom.get(f"noise of {name}'", 0) < _IDLE_FREEDOM
        and state.rate is ZERO
    ]


def _by_strength(fit: Fit, state: str) -> list[str]:
    """Returns the fitted coefficients of a rate's terms, the largest term first."""
    law, found = fit.law, {}
    terms = [one for one in terms_of(law.states[state].rate) if one.symbols & set(law.free)]
    for term, values in zip(terms, editing.evaluated(fit, terms), strict=True):
        for part in term.parts or [term]:
            if part.leaf in law.free:
                found[part.leaf] = float(np.nanmean(np.square(values)))
    return sorted(found, key=lambda name: -found[name])
