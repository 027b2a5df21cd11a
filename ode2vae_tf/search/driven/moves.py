"""The moves that only a law with controls has."""

from collections.abc import Iterator

import numpy as np

from ode2vae_tf.equations.expressions import ZERO, symbol
from ode2vae_tf.equations.law import State
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.search import editing
from ode2vae_tf.search.driven import free_runs, modes, shapes
from ode2vae_tf.search.editing import Term
from ode2vae_tf.search.moves import terms

_LAGS = (2.0, 20.0)  # In frames.
_MAX_LIMITED = 3


def lagged(fit: Fit) -> Iterator[Fit]:
    """A control acts through a hidden state that follows it: a motor's current, an upper tank."""
    law, series, hidden = fit.law, fit.series, editing.fresh_name(fit.law, "h")
    for name, control in zip(series.control_names, series.controls.T, strict=True):
        direct = [Term(state, symbol(name)) for state in law.states]
        direct = [term for term in direct if term.name in law.parameters]
        moved = [(term._replace(shape=symbol(hidden)), law.values[term.name]) for term in direct]
        for lag in _LAGS if direct else ():
            path = np.concatenate([_smoothed(one, lag) for one in series.pieces(control)])
            state = State(ZERO, float(path.mean()), 3 * float(path.std()) or 1.0)
            noise = 0.01 * state.scale / series.gap**0.5 if law.noises else 0.0
            follows = Term(hidden, symbol(name) - symbol(hidden)), 1 / (lag * series.gap)
            start = editing.with_state(fit, hidden, state, path, noise)
            start = editing.with_terms(start, [*moved, follows])
            yield editing.without(start, [term.name for term in direct])


def _smoothed(values: np.ndarray, lag: float) -> np.ndarray:
    return np.asarray(values[0] + modes.response(-1 / lag, values - values[0]) / lag)


def changed(fit: Fit) -> Iterator[Fit]:
    """A free run is too far from linear in its weights to swap terms at one stroke."""
    move = terms.changed if fit.law.noises else terms.extended
    return (one for one in move(fit, shapes.terms) if one.law.states)


def pruned(fit: Fit) -> Iterator[Fit]:
    return (one for one in terms.pruned(fit) if one.law.states)


def limited(fit: Fit) -> Iterator[Fit]:
    """Past a limit, every rate changes at once: what one tank loses, the next gains."""
    law = fit.law
    if law.positions or not 1 < len(law.states) <= _MAX_LIMITED:
        return
    offered = shapes.terms(fit)
    for name in law.states:
        for limit in shapes.outer_limits(name):
            if limit not in law.parameters:
                yield editing.with_terms(fit, [(one, 0.0) for one in offered if limit in one.inner])


def hidden(fit: Fit, max_order: int) -> Iterator[Fit]:
    """Adds a mode for what a free run misses, unless it could learn a few slow errors by heart."""
    room = min(max_order - len(fit.law.states), 2)
    if (
        room > 0
        and not fit.law.noises
        and free_runs.num_errors(fit).min() > free_runs.ENOUGH_ERRORS
    ):
        yield from modes.added(fit, free_runs.errors(fit), room)
