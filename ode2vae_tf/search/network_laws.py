"""For motion that no formula fits: hidden states that a network moves, written as laws."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from ode2vae_tf.equations import naming, networks
from ode2vae_tf.equations.expressions import ZERO, Expression, call, number, symbol
from ode2vae_tf.equations.law import FieldCall, Law, Signal, State
from ode2vae_tf.fitting import descent
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series

_SPIKY = 0.5  # A skewness.
# Of each state's range: the room around it that the network is trusted in.
_MARGIN = 1.15
_LEAST_LEVEL = 0.01
# Of a step: the rate at which a stray state returns.
_RETURN = 0.5
_FIRST_NOISE, _FIRST_SENSOR_NOISE = 0.005, 0.02


class Scale(NamedTuple):
    """A network learns standard values, and the square roots of those that are positive spikes."""

    rooted: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, series: Series) -> "Scale":
        values = series.interpolated()
        rooted = (values.min(0) >= 0) & (values.min(0) < 2 * series.spread)
        rooted &= scipy.stats.skew(values / series.spread) > _SPIKY
        values = np.where(rooted, np.sqrt(np.abs(values)), values)
        return cls(rooted, values.mean(0), np.where(values.std(0) > 0, values.std(0), 1))

    def standard(self, series: Series) -> np.ndarray:
        values = np.where(self.rooted, np.sqrt(series.values.clip(0)), series.values)
        return np.asarray((values - self.centre) / self.spread)

    def signal(self, at: int, standard: Expression, noise: Expression) -> Signal:
        mean, noise = self.centre[at] + self.spread[at] * standard, self.spread[at] * noise
        if not self.rooted[at]:
            return Signal(mean, noise**2)
        least = (self.centre[at] / 2) ** 2
        return Signal(mean**2, 4 * call("max", mean**2, least) * noise**2)


class Form:
    """The formulas that the members share, and the range of each one's states.

    Args:
        paths: `[member, frame, unit]`: the states and then the levels, on the frames trained on.
    """

    def __init__(
        self, weights: descent.Weights, paths: np.ndarray, series: Series, scale: Scale
    ) -> None:
        self._weights, self._scale, self._names = weights, scale, series.names
        self._size = size = paths.shape[-1] - len(series.names)
        self._step = series.gap * weights.skip
        self._pace = _brief(descent.PACE / self._step)
        self._walks = descent.level_diffusion(paths[..., size:], weights.skip) / series.gap
        low, high = paths.min(1), paths.max(1)
        low, high = low.astype(float), high.astype(float)
        self._middle, self._half = (low + high) / 2, _MARGIN * (high - low) / 2 + 1e-6
        reach = _MARGIN * np.abs(paths[..., size:]).max((0, 1)) + _LEAST_LEVEL
        self._middle[:, size:], self._half[:, size:] = 0, [1 / _brief(1 / one) for one in reach]
        self._laws = [self._law(at, path) for at, path in enumerate(self._states(paths))]

    def fits(self, paths: np.ndarray, series: Series) -> list[Fit]:
        """Returns each member's law, whose noises are first guesses, with its path."""
        pairs = zip(self._laws, self._states(paths), strict=True)
        return [Fit(law, series, path) for law, path in pairs]

    def _states(self, paths: np.ndarray) -> np.ndarray:
        bounded = (paths - self._middle[:, None]) / self._half[:, None]
        parts = bounded[..., : self._size], paths[..., self._size :]
        return np.concatenate(parts, -1, dtype=float).mT

    def _law(self, member: int, path: np.ndarray) -> Law:
        size, count, taken = self._size, len(self._names), list(self._names)
        for stem in ["h"] * size + ["level"] * count + [f"{networks.NAME}_"] * len(path):
            taken.append(naming.fresh(stem, taken))
        units, outputs = taken[count : -len(path)], taken[-len(path) :]
        states, signals, noises, inputs = {}, {}, {}, []
        for at, (name, output) in enumerate(zip(units, map(symbol, outputs), strict=True)):
            state = State(ZERO, float(path[at].mean()), float(path[at].std()) + 1e-3)
            if at < size:
                noise = symbol(f"noise of {name}'")
                states[name] = state._replace(rate=self._pace * output, diffusion=noise**2)
                noises[noise.leaf] = _FIRST_NOISE / self._step**0.5
                inputs.append(symbol(name))
                continue
            column = self._names[at - size]
            noise = symbol(f"noise of {column}")
            states[name] = state._replace(diffusion=number(self._walks[at - size]), is_slow=True)
            signals[column] = self._scale.signal(at - size, output + symbol(name), noise)
            noises[noise.leaf] = _FIRST_SENSOR_NOISE
            inputs.append(symbol(name) / self._half[member, at])
        layers = [layer[member].astype(float) for layer in self._weights.field]
        box = self._middle[member], self._half[member]
        field = FieldCall(
            tuple(inputs),
            tuple(outputs),
            (),
            layers=_bounded(layers, *box, size, self._pace * self._step),
        )
        start = np.cov(path) + 1e-6 * np.eye(len(path))
        return Law(states, signals, {}, noises, field=field, start_covariance=start)


def _bounded(
    layers: Sequence[np.ndarray], middle: np.ndarray, half: np.ndarray, size: int, pace: float
) -> tuple[np.ndarray, ...]:
    """Rewrites a field for units that lie between -1 and 1, as `networks.evaluated` takes it."""
    first, *others, last = layers
    first = np.vstack([half[:, None] * first[:-1], middle @ first[:-1] + first[-1]])
    count = len(half) - size
    last = last * np.append(descent.PACE / pace / half[:size], np.ones(count))
    last[-1, size:] += middle[:count]
    within = np.zeros((len(half), len(half)))
    within[:count, size:] = np.diag(half[:count])
    beyond = within.copy()
    beyond[:size, :size] = -_RETURN / pace * np.eye(size)
    return first, *others, last, within, beyond


def _brief(value: float) -> float:
    return float(f"{value:.2g}")
