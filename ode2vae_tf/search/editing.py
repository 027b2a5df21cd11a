"""Changes to a fit that moves share. Each returns a start for the fitter."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.equations import naming
from ode2vae_tf.equations.expressions import ZERO, Expression, symbol
from ode2vae_tf.equations.law import TIME, Law, Parameter, State
from ode2vae_tf.equations.programs import Program
from ode2vae_tf.equations.text import text
from ode2vae_tf.fitting.formulas import Formulas
from ode2vae_tf.fitting.gauss_newton import Fit

# A coefficient's prior, as a multiple of the one whose term would explain all by itself.
_PRIOR_WIDTH = 6.0


class Term(NamedTuple):
    """A shape that a coefficient could add to a state's rate, or to a signal.

    Attributes:
        complexity: What it costs beyond any other parameter, in nats.
        inner: The parameters within the shape, which are fitted once it is in the law.
        high: The most that its coefficient may be.
    """

    target: str
    shape: Expression
    complexity: float = 0.0
    in_signal: bool = False
    inner: Mapping[str, Parameter] = {}
    high: float = np.inf

    @property
    def name(self) -> str:
        """Of its coefficient."""
        left = self.target if self.in_signal else f"{self.target}'"
        return f"{left}: {text(self.shape)}"


def evaluated(fit: Fit, formulas: Iterable[Expression], **more: float) -> list[np.ndarray]:
    """Returns each formula's values along the path."""
    series = fit.series
    symbols: dict[str, Any] = {**fit.law.values, **more, TIME: series.times}
    symbols |= dict(zip(fit.law.states, fit.path, strict=True))
    symbols |= dict(zip(series.control_names, series.controls.T, strict=True))
    with np.errstate(all="ignore"):
        if (field := fit.law.field) and field.layers:
            symbols = Formulas(field.outputs, fit.law).symbols(symbols, fit.path)
        found = Program(list(formulas))(symbols)
    return [np.broadcast_to(values, len(series)) for values in found]


def shown(fit: Fit) -> np.ndarray:
    """Returns what the sensors show of the path, `[frame, signal]`."""
    signals = fit.law.signals.values()
    means = np.stack(evaluated(fit, [signal.mean for signal in signals]), 1)
    return means.clip([one.low for one in signals], [one.high for one in signals])


def size_of(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def prior_spreads(fit: Fit, terms: Iterable[Term]) -> np.ndarray:
    """Returns the deviation of each coefficient's prior. It is NaN if the shape has no size."""
    terms, series = list(terms), fit.series
    inner = {name: one.value for term in terms for name, one in term.inner.items()}
    sizes = np.array([size_of(one) for one in evaluated(fit, (t.shape for t in terms), **inner)])
    changes = np.diff(fit.path)[:, ~series.first[1:]] / series.gaps[~series.first]
    of_rates = {
        name: size_of(change) + state.scale / (len(series) * series.gap)
        for (name, state), change in zip(fit.law.states.items(), changes, strict=True)
    }
    of_signals = dict(zip(series.names, series.spread, strict=True))
    wanted = [(of_signals if term.in_signal else of_rates)[term.target] for term in terms]
    return _PRIOR_WIDTH * np.array(wanted) / np.where((sizes > 0) & (sizes < np.inf), sizes, np.nan)


def with_terms(fit: Fit, coefficients: Iterable[tuple[Term, float]], trusted: bool = True) -> Fit:
    """A `trusted` coefficient widens its prior. Others pay for being large and cancelling."""
    pairs, law = list(coefficients), fit.law
    states, signals, parameters = dict(law.states), dict(law.signals), dict(law.parameters)
    for (term, value), spread in zip(pairs, prior_spreads(fit, (t for t, _ in pairs)), strict=True):
        parameters = {**term.inner, **parameters} if term.inner else parameters
        parameters[term.name] = Parameter(
            float(min(value, term.high)),
            float(np.fmax(spread, _PRIOR_WIDTH * abs(value) if trusted else 0)) or 1.0,
            high=term.high,
            optional=True,
            complexity=term.complexity,
        )
        added, at = symbol(term.name) * term.shape, term.target
        if term.in_signal:
            signals[at] = signals[at]._replace(mean=signals[at].mean + added)
        else:
            states[at] = states[at]._replace(rate=states[at].rate + added)
    return changed(fit, states=states, signals=signals, parameters=parameters)


def with_state(fit: Fit, name: str, state: State, path: Any, noise: float = 0.0) -> Fit:
    """`noise` is the deviation that process noise adds in unit time, to begin with."""
    noises = dict(fit.law.noises)
    if noise:
        noises[f"noise of {name}'"] = float(noise)
        state = state._replace(diffusion=symbol(f"noise of {name}'") ** 2)
    fit = fit.replace(path=np.vstack([fit.path, np.broadcast_to(path, len(fit.series))]))
    return changed(fit, states={**fit.law.states, name: state}, noises=noises)


def without(fit: Fit, names: Iterable[str]) -> Fit:
    """Sets those symbols to zero, and drops the states that no signal needs."""
    law = fit.law.substituted(dict.fromkeys(names, ZERO))
    needed = frozenset().union(*(signal.mean.symbols for signal in law.signals.values()))
    for _ in law.states:
        needed = needed.union(*(law.states[name].rate.symbols for name in needed & set(law.states)))
        if law.field and needed & set(law.field.outputs):
            needed = needed.union(*(one.symbols for one in law.field.inputs))
    kept = [name in needed for name in law.states]
    law = law.replace(states={name: one for name, one in law.states.items() if name in needed})
    return fit.replace(law=law.substituted({}), path=fit.path[kept], loss=np.inf)


def with_values(fit: Fit, values: Mapping[str, float]) -> Fit:
    return changed(
        fit,
        parameters={
            name: one._replace(value=float(np.clip(values.get(name, one.value), one.low, one.high)))
            for name, one in fit.law.parameters.items()
        },
        noises={name: values.get(name, one) for name, one in fit.law.noises.items()},
    )


def changed(fit: Fit, **changes: Any) -> Fit:
    return fit.replace(law=fit.law.replace(covariance=None, **changes), loss=np.inf)


def fresh_name(law: Law, stem: str) -> str:
    return naming.fresh(stem, naming.names_in(law))


def moving(law: Law) -> list[str]:
    """Returns the states that terms may be written in: all but levels and wandering constants."""
    return [name for name, state in law.states.items() if not state.is_slow]
