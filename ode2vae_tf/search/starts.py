"""The laws that a search grows from: no force yet, and process noise in its place."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ode2vae_tf.equations.expressions import ONE, ZERO, symbol
from ode2vae_tf.equations.law import Law, Signal, State
from ode2vae_tf.fitting import gauss_newton
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import editing, linkage, walls
from ode2vae_tf.search.editing import Term

# In spreads: a signal whose mean is nearer to zero needs no level, and one further must have it.
_NEAR, _FAR = 0.5, 30.0
_UNEXPLAINED = 0.05
_MAX_POSITIONS = 12


def constant(series: Series) -> Fit:
    """Returns levels and noise. A law needs a state, so each level is one, which never moves."""
    fit = Fit(Law({}, {}, controls=series.control_names), series, np.zeros((0, len(series))))
    signals, noises = {}, {}
    for name, centre, spread, turn in zip(
        series.names, series.centre, series.spread, series.turns, strict=True
    ):
        fit = editing.with_state(fit, name, State(ZERO, centre, spread, is_slow=True), centre)
        signals[name] = Signal(symbol(name), symbol(f"noise of {name}") ** 2, turn)
        noises[f"noise of {name}"] = float(spread)
    return editing.changed(fit, signals=signals, noises=noises)


def unforced(series: Series, order: int) -> Fit:
    """Each signal is a coordinate of that order, and fitted."""
    fit = Fit(Law({}, {}, controls=series.control_names), series, np.zeros((0, len(series))))
    plain, gap = series.unwrapped(), series.gap
    signals, noises = {}, {}
    for name, values, turn in zip(series.names, plain.interpolated().T, series.turns, strict=True):
        change = np.diff(values)[~series.first[1:]]
        step = max(editing.size_of(change), 1e-6 * values.std(), 1e-300)
        centre, scale = values.mean(), 2 * values.std() or 1.0
        if order == 2:
            state = State(ZERO, 0.0, 2 * step / gap)
            fit = editing.with_state(fit, f"{name}'", state, 0.0, 0.3 * step / gap**1.5)
            state = State(symbol(f"{name}'"), centre, scale)
            fit = editing.with_state(fit, name, state, values, 0.03 * step / gap**0.5)
        else:
            fit = editing.with_state(fit, name, State(ZERO, centre, scale), values, step / gap**0.5)
        signals[name] = Signal(symbol(name), symbol(f"noise of {name}") ** 2, turn)
        noises[f"noise of {name}"] = 0.3 * step
    fit = editing.changed(fit, signals=signals, noises={**fit.law.noises, **noises})
    return rescaled(gauss_newton.fit(fit, enough=1.0))


def rescaled(fit: Fit) -> Fit:
    """Sets each state's prior to where its path lies."""
    states, first = dict(fit.law.states), fit.series.first
    for (name, state), path in zip(fit.law.states.items(), fit.path, strict=True):
        if state.is_slow and state.diffusion is ZERO and state.rate is ZERO and first.sum() > 2:
            path = path[first]
        elif state.is_slow:
            continue
        scale = 1.2 * path.std() if state.is_slow else np.quantile(abs(path - path.mean()), 0.99)
        states[name] = state._replace(centre=float(path.mean()), scale=float(scale) or state.scale)
    return fit.replace(law=fit.law.replace(states=states))


def forms(series: Series) -> Iterator[Fit]:
    """Yields each choice of the coordinates, of their order, and of their origin."""
    first, second = unforced(series, 1), unforced(series, 2)
    distance = np.abs(series.centre) / series.spread
    independent = _independent(second)
    yield first if distance.max() < _FAR else centred(first)
    yield from walls.starts(second)
    few = [reduced(second, independent)] if len(independent) < len(series.names) else []
    for fit in [*few, second] if len(series.names) <= _MAX_POSITIONS else few:
        own = [name in fit.law.states for name in series.names]
        if distance[own].max() < _FAR:
            yield fit
        if distance[own].max() > _NEAR:
            yield centred(fit)
        yield from linkage.starts(fit)


def centred(fit: Fit) -> Fit:
    """Measures each coordinate from a level of its own."""
    states, path, terms = dict(fit.law.states), fit.path.copy(), []
    for row, (name, state) in enumerate(fit.law.states.items()):
        if name in fit.law.signals:
            states[name], path[row] = state._replace(centre=0.0), path[row] - state.centre
            terms.append((Term(name, ONE, in_signal=True), state.centre))
    fit = editing.changed(fit.replace(path=path), states=states)
    followers = [name for name in fit.law.signals if name not in states]
    return _with_followers(editing.with_terms(fit, terms), followers)


def reduced(fit: Fit, coordinates: Sequence[str]) -> Fit:
    """The other signals only show those coordinates and their velocities."""
    others = [name for name in fit.law.signals if name not in coordinates]
    return _with_followers(fit, others)


def _with_followers(fit: Fit, names: Sequence[str]) -> Fit:
    """Regresses those signals on the other states."""
    signals = {
        name: signal._replace(mean=ZERO) if name in names else signal
        for name, signal in fit.law.signals.items()
    }
    fit = editing.without(editing.changed(fit, signals=signals), [])
    shapes, terms, noises = [ONE, *map(symbol, fit.law.states)], [], {}
    inputs = np.stack(editing.evaluated(fit, shapes), 1)
    values = fit.series.unwrapped().interpolated()
    for name in names:
        weights, left = _regressed(inputs, values[:, fit.series.names.index(name)])
        terms += [(Term(name, s, in_signal=True), w) for s, w in zip(shapes, weights, strict=True)]
        noises[f"noise of {name}"] = max(left, fit.law.noises[f"noise of {name}"])
    return editing.with_values(editing.with_terms(fit, terms), noises)


def _independent(second: Fit) -> list[str]:
    """Returns the fewest signals of which, with their velocities, the others are functions."""
    names = list(second.series.names)
    standard = {
        name: (path - path.mean()) / (path.std() or 1)
        for name, path in zip(second.law.states, second.path, strict=True)
    }

    def left(name: str, by: Sequence[str]) -> float:
        linear = [np.ones(len(second.series))] + [
            standard[one + end] for one in by for end in ("", "'")
        ]
        if len(by) == 1:
            linear = [a * b for a, b in itertools.combinations_with_replacement(linear, 2)]
        return _regressed(np.stack(linear, 1), standard[name])[1] ** 2

    kept = names
    while len(kept) > 1:
        errors = {name: left(name, [one for one in kept if one != name]) for name in kept}
        # Of two that follow from each other, the noisier goes.
        explained = [name for name in kept if errors[name] < _UNEXPLAINED]
        if not explained:
            break
        kept = [one for one in kept if one != min(explained, key=lambda name: errors[name])]
    return kept


def _regressed(inputs: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
    size = np.abs(inputs).max(0).clip(1e-300)
    weights = np.linalg.lstsq(inputs / size, values, rcond=1e-10)[0] / size
    return weights, editing.size_of(values - inputs @ weights)
