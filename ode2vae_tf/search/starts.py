"""The laws that a search grows from: no force yet, and process noise in its place."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ode2vae_tf.data import spectrum
from ode2vae_tf.equations.expressions import ONE, ZERO, symbol
from ode2vae_tf.equations.law import Law, Signal, State
from ode2vae_tf.fitting import gauss_newton
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import editing, walls
from ode2vae_tf.search.editing import Term
from ode2vae_tf.search.moves import oscillator

# In spreads: a signal whose mean is nearer to zero needs no level, and one further must have it.
_NEAR, _APART, _FAR = 0.5, 2.0, 30.0
_UNEXPLAINED = 0.05
_FEW_POSITIONS, _MAX_POSITIONS = 4, 12
_AS_STRONG, _SAME = 0.9, 0.997
_IN_TUNE = 0.02
_COLLAPSED = 1e-3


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
    columns = zip(series.names, plain.interpolated().T, series.spread, series.turns, strict=True)
    for name, values, spread, turn in columns:
        change = np.diff(values)[~series.first[1:]]
        step = max(editing.size_of(change), 1e-6 * spread)
        centre, scale = values.mean(), 2 * max(values.std(), 1e-3 * spread)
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
        scale = float(scale) if scale > _COLLAPSED * state.scale else state.scale
        states[name] = state._replace(centre=float(path.mean()), scale=scale)
    return fit.replace(law=fit.law.replace(states=states))


def forms(first: Fit, second: Fit) -> Iterator[Fit]:
    """Takes the `unforced` laws. Yields each choice of coordinates, order and origin."""
    series, few = first.series, fewest(second)
    distance = np.abs(series.centre) / series.spread
    yield first if distance.max() < _FAR else centred(first)
    fits = [few] if few is not second else []
    if len(series.names) <= (_FEW_POSITIONS if fits else _MAX_POSITIONS) and not _has_rates(second):
        yield from walls.starts(second)
        fits.append(second)
    for fit in fits:
        own = [name in fit.law.states for name in series.names]
        if distance[own].max() < _FAR:
            yield fit
        if distance[own].max() > _NEAR:
            yield _anchored(centred(fit)) if distance[own].max() < _FAR else centred(fit)


def _anchored(fit: Fit) -> Fit:
    """A constant force could stand in for a far level, and then no power is about the middle."""
    series, parameters = fit.series, dict(fit.law.parameters)
    for name, centre, spread in zip(series.names, series.centre, series.spread, strict=True):
        level = Term(name, ONE, in_signal=True).name
        if abs(centre) > _APART * spread and level in parameters:
            parameters[level] = parameters[level]._replace(optional=False)
    return editing.changed(fit, parameters=parameters)


def modal(second: Fit) -> Iterator[Fit]:
    """Yields one oscillator at the strongest line of the spectrum, then one at each.

    The signal that shows it best is its position, and the others follow.
    """
    series = second.series
    pieces = series.on_grid(series.unwrapped().values / series.spread)
    lines = spectrum.lines(pieces)
    if not lines:
        return
    waves = np.concatenate([spectrum.in_band(one, lines[0]) for one in pieces])
    strengths = np.square(np.abs(waves)).mean(0)
    main = series.names[int(np.argmax(strengths > _AS_STRONG * strengths.max()))]
    pace, position, velocity = lines[0] / series.gap, symbol(main), symbol(f"{main}'")
    spring = [(Term(f"{main}'", position), -(pace**2)), (Term(f"{main}'", velocity), 0.0)]
    fit = editing.with_terms(centred(reduced(second, [main])), spring)
    yield fit
    # A harmonic is left to the nonlinear terms.
    others = [one for one in lines if abs(round(one / lines[0]) * lines[0] / one - 1) > _IN_TUNE]
    for line in others[: oscillator.MAX_STATES // 2 - 1]:
        fit = oscillator.with_mode(fit, line / series.gap)
    if others:
        noise = 0.05 * fit.law.states[main].scale * pace**0.5
        yield editing.with_values(
            fit, {f"noise of {main}''": noise * pace, f"noise of {main}'": noise / 10}
        )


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


def fewest(second: Fit) -> Fit:
    """Keeps as positions only the signals that follow from no others."""
    names = _independent(second)
    return reduced(second, names) if len(names) < len(second.series.names) else second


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
    if len(fit.law.positions) == 1:  # What swings along an arc rises at both ends.
        shapes.append(symbol(fit.law.positions[0]) ** 2)
    inputs = np.stack(editing.evaluated(fit, shapes), 1)
    values = fit.series.unwrapped().interpolated()
    for name in names:
        weights, left = _regressed(inputs, values[:, fit.series.names.index(name)])
        terms += [
            (Term(name, shape, float(shape is not ONE), in_signal=True), weight)
            for shape, weight in zip(shapes, weights, strict=True)
        ]
        noises[f"noise of {name}"] = max(left, fit.law.noises[f"noise of {name}"])
    return editing.with_values(editing.with_terms(fit, terms), noises)


def _has_rates(second: Fit) -> bool:
    """Whether one signal is the velocity of another."""
    names = second.series.names
    paths = [second.state(name + end) for end in ("", "'") for name in names]
    with np.errstate(all="ignore"):
        return bool((np.abs(np.corrcoef(paths)[: len(names), len(names) :]) > _SAME).any())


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

    kept = names.copy()
    roughness = {
        name: second.state(f"{name}'").std() / (second.state(name).std() or 1) for name in names
    }
    while len(kept) > 1:
        explained = [
            name for name in kept if left(name, [one for one in kept if one != name]) < _UNEXPLAINED
        ]
        if not explained:
            break
        # A rate is rougher than what it is the rate of. Of equals, the last goes.
        roughest = max(roughness[name] for name in explained)
        kept.remove([name for name in explained if roughness[name] >= _AS_STRONG * roughest][-1])
    return kept


def _regressed(inputs: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
    size = np.abs(inputs).max(0).clip(1e-300)
    weights = np.linalg.lstsq(inputs / size, values, rcond=1e-10)[0] / size
    return weights, editing.size_of(values - inputs @ weights)
