"""Starts for typed equations: parameters of a likely size, matched to a smooth path."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ode2vae_tf.data import spectrum
from ode2vae_tf.equations.expressions import (
    ZERO,
    Expression,
    derivative,
    in_order,
    substituted,
    symbol,
    terms_of,
    total,
)
from ode2vae_tf.equations.law import TIME, Parameter, State
from ode2vae_tf.equations.programs import Program
from ode2vae_tf.equations.system import System
from ode2vae_tf.fitting import bounces
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import editing, starts
from ode2vae_tf.search.editing import size_of
from ode2vae_tf.search.typed import sizes
from ode2vae_tf.search.typed.matching import Matching, Target

_NUM_MATCHED, _NUM_KEPT = 32, 3
# Of the logarithm of a drawn value, and the chance that it is negative.
_SCATTER, _NEGATIVE = 1.2, 0.2
# The process noise to begin with, as a share of a state's change in a frame.
_SLACK = 0.2
_NUM_LINES = 4
_GRID = np.append(-np.logspace(30, -30, 6000), np.logspace(-30, 30, 6000))
Paths = dict[str, np.ndarray]


class Guesses:
    """Yields starts for the fitter, the likeliest first."""

    def __init__(self, system: System, series: Series, seed: int) -> None:
        self._law, self._hints, self._series = system.law, system.starts, series
        self._random = np.random.default_rng(seed)
        self._smooth = smooth = starts.unforced(series, 2)
        self._columns = dict(zip(smooth.law.states, smooth.path, strict=True))
        self._unknown = {name: self._law.parameters[name] for name in self._law.free}
        self._constants = {k: v for k, v in self._law.values.items() if k not in self._unknown}
        self._given: dict[str, Any] = dict(self._constants)
        self._given |= dict(zip(series.control_names, series.controls.T, strict=True))
        self._given[TIME] = series.times
        shown = [name for name, signal in self._law.signals.items() if signal.mean.symbols]
        self.pace = pace_of(smooth, shown)
        self._seen: Paths = {}
        for name in shown:
            self._invert(name)
        self._hidden = [name for name in self._law.states if name not in self._seen]
        self._at_walls = list(self._wall_targets())

    def __iter__(self) -> Iterator[Fit]:
        """It ends only if no state is hidden: matching then tells the good starts from the bad."""
        drawn = self._drawn()
        if self._hidden:
            yield from (self._start(values, paths) for values, paths, _ in drawn)
            return
        found = sorted(itertools.islice(drawn, _NUM_MATCHED), key=_preference)
        distinct = {_preference(one)[0]: one for one in reversed(found)}
        for cost in sorted(distinct)[:_NUM_KEPT]:
            yield self._start(*distinct[cost][:2])

    @np.errstate(all="ignore")
    def _invert(self, column: str) -> None:
        """A column tells a state's path if it is a known, monotonic function of that state."""
        mean = substituted(self._law.signals[column].mean, self._constants)
        state, *others = mean.symbols or [""]
        if others or state not in self._law.states:
            return
        path, slope = self._columns[column], self._columns[f"{column}'"]
        if mean is not symbol(state):
            (shown,) = Program([mean])({state: _GRID})
            grid, shown = _GRID[np.isfinite(shown)], shown[np.isfinite(shown)]
            way = np.sign(np.diff(shown).sum())
            if not way or (way * np.diff(shown) < 0).any():
                return
            path = np.interp(way * path, way * shown, grid)
            slope = _slope(self._series, path)
        self._extend(self._seen, state, path, slope)

    def _drawn(self) -> Iterator[tuple[dict[str, float], Paths, float]]:
        frequencies = _lines(self._series, self._series.unwrapped().values / self._series.spread)
        paces, least = self._paces_of_waves(), np.inf
        for count in itertools.count():
            # Each wave is given one of the spectrum's lines.
            lines = [frequencies[count % len(frequencies)]]
            lines += self._random.choice(frequencies, len(paces)).tolist()
            balance = self._balance(dict(zip(paces, lines, strict=False)))
            # Every other start heeds the user's, and the first has no chance in it.
            kept = {name for pace in paces for name in pace.symbols}
            kept |= set(balance if not count else self._hints if count % 2 else ())
            values = {k: self._value(k, size, k in kept) for k, size in balance.items()}
            paths = self._from_read_outs(values) if count % 4 < 3 else dict(self._seen)
            matching = Matching(self._targets(paths), self._given | paths, self._unknown)
            values, cost = matching.solved(values)
            if paces and matching.names and cost < 0.9 * least:
                errors = [one for one in matching.errors(values) if len(one) == len(self._series)]
                frequencies += _lines(self._series, np.stack(errors, 1))[:1] if errors else []
                least = cost
            yield values, paths, cost

    def _paces_of_waves(self) -> list[Expression]:
        """Returns the angular frequency of each sine of the time, where it is unknown."""
        waves = [node for node in in_order(self._law.formulas) if node.kind in ("sin", "cos")]
        paces = dict.fromkeys(derivative(wave.parts[0], TIME) for wave in waves)
        return [
            pace
            for pace in paces
            if pace.symbols & self._unknown.keys() - self._hints.keys()
            and pace.symbols <= self._law.parameters.keys()
        ]

    @np.errstate(all="ignore")
    def _balance(self, frequencies: Mapping[Expression, float]) -> dict[str, float]:
        balance = sizes.Balance([*self._unknown, *self._hidden], self._given | self._seen)
        for name, state in self._law.states.items():
            if name in self._hidden and state.rate is not ZERO:
                balance.demand(state.rate / symbol(name), self.pace)
        for formula, _, size in self._targets(self._seen, read_outs=False):
            balance.demand(formula, size)
        for name, signal in self._law.signals.items():
            offset, values = self._offset(signal.mean), self._columns[name]
            rest = total(term for term in terms_of(signal.mean) if term not in terms_of(offset))
            balance.demand(offset, size_of(values))
            balance.demand(rest, size_of(values) if offset is ZERO else values.std())
        for formula, size in (
            *frequencies.items(),
            *((symbol(k), v) for k, v in self._hints.items()),
        ):
            balance.demand(formula, abs(size), sure=True)
        return balance.solved()

    def _offset(self, mean: Expression) -> Expression:
        return total(term for term in terms_of(mean) if term.symbols <= self._law.parameters.keys())

    def _value(self, name: str, size: float, is_kept: bool) -> float:
        random, one = self._random, self._unknown.get(name, Parameter(0.0))
        value = self._hints.get(name, size) or 1e-3 * size
        if not is_kept:
            value *= random.lognormal(0, _SCATTER) * (-1 if random.random() < _NEGATIVE else 1)
        for inside in (value, -value, one.low + abs(value), one.high - abs(value)):
            if one.low < inside < one.high:
                return float(inside)
        return float(one.low + (one.high - one.low) * random.uniform(0.1, 0.9))

    def _from_read_outs(self, values: Mapping[str, float]) -> Paths:
        """A hidden state looks like the column that shows it, give or take a factor."""
        paths = dict(self._seen)
        for name, signal in self._law.signals.items():
            hidden = [one for one in self._hidden if one in signal.mean.symbols - paths.keys()]
            if hidden:
                state, column = min(hidden, key=lambda one: one.count("'")), self._columns[name]
                column = column if self._offset(signal.mean) is ZERO else column - column.mean()
                factor = values[state] / (size_of(column) or 1) / 2
                self._extend(paths, state, factor * column, factor * self._columns[f"{name}'"])
        return paths

    def _extend(self, paths: Paths, name: str, values: np.ndarray, slope: np.ndarray) -> None:
        """Adds a state's path, its derivative's, and that of any state which is this derivative."""
        paths[name], paths[f"{name}'"] = values, slope
        rate = self._law.states[name].rate.leaf
        if rate in self._law.states and f"{rate}'" not in paths and rate not in self._law.signals:
            self._extend(paths, rate, slope, _slope(self._series, slope))

    def _targets(self, paths: Paths, read_outs: bool = True) -> list[Target]:
        targets = [
            Target(state.rate, paths[f"{name}'"], size_of(paths[f"{name}'"]) or 1.0)
            for name, state in self._law.states.items()
            if f"{name}'" in paths
        ]
        if read_outs:
            for (name, one), spread in zip(
                self._law.signals.items(), self._series.spread, strict=True
            ):
                targets.append(Target(one.mean, self._columns[name], spread))
        return targets + self._at_walls

    def _wall_targets(self) -> Iterator[Target]:
        """Also puts the bounces into the path, where smoothing has rounded them."""
        series, paths = self._series, self._seen
        columns = dict(zip(series.names, series.interpolated().T, strict=True))
        for name, side, place, restitution, *_ in self._law.walls:
            if name in columns and (found := bounces.corners(series, columns[name], side)):
                bounces.sharpen(series, found, paths[name], paths[f"{name}'"])
                ratio = np.median([-one.speeds[1] / one.speeds[0] for one in found])
                yield Target(place, np.median([[one.place] for one in found], 0), paths[name].std())
                yield Target(restitution, np.clip([ratio], 0.1, 1), 1.0)
                # Between the bounces, the acceleration is as it mostly is.
                paths[f"{name}''"] = np.full(
                    len(series), np.median(_slope(series, paths[f"{name}'"]))
                )

    def _start(self, values: Mapping[str, float], paths: Paths) -> Fit:
        law, series = self._law, self._series
        parameters = {
            k: v._replace(value=values.get(k, v.value)) for k, v in law.parameters.items()
        }
        fit = Fit(law.replace(states={}, parameters=parameters), series, np.zeros((0, len(series))))
        for name, state in law.states.items():
            if name in paths:
                path, scale = paths[name], 2 * paths[name].std() or abs(paths[name][0]) or 1.0
                change = size_of(np.diff(path)) or scale
            else:
                path = np.full(len(series), 0.0 if name.endswith("'") else values[name])
                scale = 2 * abs(values[name])
                change = abs(values[name]) * min(self.pace * series.gap, 1)
            is_constant = state.rate is ZERO and name in self._hidden
            slack = 0 if is_constant else _SLACK / 10 if name in law.positions else _SLACK
            state = State(state.rate, float(path.mean()), float(scale), is_slow=is_constant)
            fit = editing.with_state(fit, name, state, path, slack * change / series.gap**0.5)
        signals, noises = {}, dict(fit.law.noises)
        for (name, signal), spread, turn in zip(
            law.signals.items(), series.spread, series.turns, strict=True
        ):
            noise = f"noise of {name}"
            signals[name] = signal._replace(variance=symbol(noise) ** 2, turn=turn)
            noises[noise] = max(self._smooth.law.noises[noise], 1e-3 * spread)
        return sizes.with_wide_priors(editing.changed(fit, signals=signals, noises=noises))


def pace_of(smooth: Fit, names: list[str]) -> float:
    """Returns about how many radians of their motion those columns turn in unit time."""
    paces = [size_of(smooth.state(f"{one}'")) / (smooth.state(one).std() or 1) for one in names]
    return max(float(np.mean(paces)), 1 / (len(smooth.series) * smooth.series.gap))


def _preference(drawn: tuple[dict[str, float], Paths, float]) -> tuple[float, int]:
    """Of two that match alike, the one with fewer negative values is what its author meant."""
    values, _, cost = drawn
    return round(float(np.log(cost + 1e-12)), 1), sum(value < 0 for value in values.values())


def _slope(series: Series, values: np.ndarray) -> np.ndarray:
    pairs = zip(series.pieces(values), series.pieces(series.times), strict=True)
    return np.concatenate([np.gradient(v, t) if len(t) > 1 else 0 * v for v, t in pairs])


def _lines(series: Series, values: np.ndarray) -> list[float]:
    """Returns the strongest angular frequencies of `[frame, column]`."""
    pieces = series.on_grid(values)
    lines = [spectrum.strongest(pieces), *(one.frequency for one in spectrum.peaks(pieces)[1:])]
    return [line / series.gap for line in lines[:_NUM_LINES]]
