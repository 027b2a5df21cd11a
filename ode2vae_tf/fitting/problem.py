"""How well a law explains a series: the path x is fitted, and integrated out by Laplace's method.

    misfit = sum_k |x_k - flow(x_(k-1))|^2 / 2 Q_k + sum_k |y_k - mean(x_k)|^2 / 2 R_k
    loss   = min misfit + (log det Q + log det R + log det H) / 2 - log prior(weights)

H is the misfit's curvature in the path. For a linear law, this is a Kalman filter's likelihood.
"""

import copy
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.equations.expressions import derivative, factors_of, in_order, symbol
from ode2vae_tf.equations.law import Law
from ode2vae_tf.equations.programs import Program
from ode2vae_tf.equations.text import is_divisor
from ode2vae_tf.fitting.banded import Banded
from ode2vae_tf.fitting.flow import Flow, LinearFlow, Span
from ode2vae_tf.fitting.formulas import Formulas, Slope
from ode2vae_tf.fitting.series import Series

# Of a state's scale in a frame, and of a signal's spread. Less would drown in rounding errors.
LEAST_PROCESS_NOISE, LEAST_NOISE = 1e-5, 1e-4
# Beyond so many deviations, an error costs only its logarithm: it may be a tracker's glitch.
OUTLIER = 4.0
# Of a signal's spread. A path that is held tightly to a sensor's limit would never settle.
_SOFT_LIMIT = 0.2
_NUM_PROBES = 8
_PROBE_NUDGE = 1e-5


class Trial(NamedTuple):
    """A term that a law lacks, in the rate of the state `row`, or past the states in a signal."""

    row: int
    shape: Any


class Problem:
    """A law's form and a series. The weights are the free parameters, then those of `trials`."""

    def __init__(
        self, law: Law, series: Series, num_steps: int, trials: Sequence[Trial] = ()
    ) -> None:
        self.law, self.series, self.span = law, series, Span.before_each(series)
        self.size, self.num_weights = len(law.states), len(law.free) + len(trials)
        slopes = [Slope(row, len(law.free) + at, shape) for at, (row, shape) in enumerate(trials)]
        self.flow = Flow(law, num_steps, [one for one in slopes if one.row < self.size])
        self.means = Formulas(
            [signal.mean for signal in law.signals.values()],
            law,
            [one._replace(row=one.row - self.size) for one in slopes if one.row >= self.size],
        )
        self.variances = [state.diffusion for state in law.states.values()]
        self.variances += [signal.variance for signal in law.signals.values()]
        self.noise = Formulas(self.variances, law)
        self.centre, self.scale = (
            np.array([[getattr(state, name)] for state in law.states.values()], float)
            for name in ("centre", "scale")
        )
        least = LEAST_PROCESS_NOISE * self.scale / series.gap**0.5, LEAST_NOISE * series.spread
        self.least = np.repeat(np.append(*least)[:, None] ** 2, len(series), 1)
        low, high = np.array([(one.low, one.high) for one in law.signals.values()]).T
        # 1 where a sensor is at its upper limit, and -1 at its lower.
        self.at_limit = (1.0 * (series.values >= high) - (series.values <= low)).T
        self.least[self.size :] += (_SOFT_LIMIT * series.spread[:, None] * self.at_limit) ** 2
        # What a diffusion or a variance is multiplied by in each frame.
        self.exposure = np.concatenate(
            [np.tile(series.gaps, (self.size, 1)), 1 / series.weight.T.clip(1e-3)]
        )
        self.counts = np.concatenate(
            [np.tile(~series.first, (self.size, 1)), ~np.isnan(series.values.T)]
        )
        self.end = self.span._replace(last_controls=series.controls.T)

    def loosened(self, slack: float) -> "Problem":
        """Adds noise to each signal and each moving state: that share of its scale, in a frame."""
        moves = np.array([[not state.is_slow] for state in self.law.states.values()])
        other = copy.copy(self)
        other.least = self.least.copy()
        other.least[: self.size] += (slack * self.scale) ** 2 / self.series.gap * moves
        other.least[self.size :] += (slack * self.series.spread[:, None]) ** 2
        return other

    def moved(self, path: np.ndarray, correction: np.ndarray) -> np.ndarray:
        """A state that may not cross zero goes no more than halfway there."""
        too_far = self._one_sided & (correction * path < -(path**2) / 2)
        return np.where(too_far, path / 2, path + correction)

    @functools.cached_property
    def _one_sided(self) -> np.ndarray:
        """A sequence's own divisor, as L in g/L, and a state whose logarithm a signal shows."""
        law = self.law
        divisors = [node.parts[0] for node in in_order(law.formulas) if is_divisor(node)]
        shown = in_order(signal.mean for signal in law.signals.values())
        slow = {name for name, state in law.states.items() if state.is_slow}
        names = slow & {factor.leaf for one in divisors for factor in factors_of(one)}
        names |= {
            part.leaf for one in shown if one.kind == "log" for part in factors_of(one.parts[0])
        }
        return np.array([[name in names] for name in law.states])

    @functools.cached_property
    def probes(self) -> np.ndarray:
        """Residuals as the law would make them. They are fixed, so that a fit is repeatable."""
        signs = np.random.default_rng(0).integers(0, 2, (_NUM_PROBES, *self.counts.shape), np.int8)
        return 2.0 * signs - 1

    @functools.cached_property
    def noise_parts(self) -> tuple[list[tuple[int, int]], Program]:
        """Each noise's part in each variance that has one."""
        places = [
            (index, row)
            for index, name in enumerate(self.law.noises)
            for row, variance in enumerate(self.variances)
            if name in variance.symbols
        ]
        names = list(self.law.noises)
        return places, Program(
            [
                derivative(self.variances[row], names[at]) * symbol(names[at]) / 2
                for at, row in places
            ]
        )


class Linearised:
    """The problem as a linear one, near a path `[state, frame]`.

    Attributes:
        residuals: `[state and signal, frame]`, in deviations.
        correction, left: The change to the best path, and the residuals there.
        loss: That of the linear problem, at its best path. It is infinite if the law fails here.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, problem: Problem, values: Mapping[str, float], path: np.ndarray, with_weights: bool
    ) -> None:
        self.problem, self.values, self.path = problem, values, path
        series, size = problem.series, problem.size
        self._num_weights = problem.num_weights if with_weights else 0
        self._before = np.where(series.first, path, np.roll(path, 1, 1))
        self._given = problem.flow.given(values, problem.end, 1.0)
        self._flow = self._linear_flow()
        # Noise that depends on the state must not see the error that it is to explain.
        self._expected = np.where(series.first, path, self._flow.after)
        errors = np.concatenate([path - self._flow.after, self._sensor_errors()])
        self._variance = problem.noise(self._given, self._expected) + problem.least
        variance = self._variance * problem.exposure
        variance[:size, series.first] = problem.scale**2
        used = problem.counts.copy()
        used[:size] = True
        errors = np.where(used, errors, 0)
        excess = (errors[size:] ** 2 / variance[size:] / OUTLIER**2).clip(1)
        self._precision = np.where(used, variance**-0.5, 0)
        self._precision[size:] *= excess**-0.5 * ~self._saturated(errors[size:])
        self.residuals = errors * self._precision

        sensor = np.zeros((size, len(series.names), len(series)))
        by_state, self._sensor_slopes = problem.means.slopes(self._given, path, with_weights)
        for row, column, slope in by_state:
            sensor[column, row] += slope * self._precision[size + row]
        precision = self._precision[:size]
        self.banded = Banded(precision, self._flow.by_state * precision, sensor)
        self._explained = self.banded.explained(self.residuals[None])
        self.correction = -self.banded.path_of(self._explained)[0]
        # Taken from the corrected residuals, since a difference of their squares would cancel.
        self.left = self.residuals + self.banded.apply(self.correction[None])[0]
        loss = np.square(self.left).sum() + np.log(variance[used]).sum()
        loss += OUTLIER**2 * np.log(excess).sum() + np.square(self._prior[0]).sum()
        loss = loss / 2 + self.banded.half_log_determinant
        self.loss = float(loss) if np.isfinite(loss) else np.inf

    @functools.cached_property
    def quadratic(self) -> tuple[np.ndarray, np.ndarray]:
        """The loss's gradient and curvature in the weights. That is the Schur complement."""
        columns, explained = self._columns
        flat = columns.reshape(len(columns), self.left.size)
        gradient = flat @ self.left.ravel() + self._determinant_gradient()
        curvature = flat @ flat.T
        # So much is rounding error, and must not look like a direction of descent.
        curvature += np.diag(1e-13 * np.diag(curvature))
        curvature -= explained @ explained.T
        distance, spread = self._prior
        gradient[: len(spread)] += distance / spread
        curvature[range(len(spread)), range(len(spread))] += spread**-2.0
        return gradient, curvature

    def path_after(self, move: np.ndarray) -> np.ndarray:
        """Returns the best path once the weights have moved so."""
        if not move.any():
            return self.path + self.correction
        return self.path + self.correction - self.banded.path_of(move[None] @ self._columns[1])[0]

    @functools.cached_property
    def noise_balance(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each noise: the squared residuals that it has, those that it should have
        (its degrees of freedom), and its largest share of a variance.

        The first two are equal at the best noise (MacKay 1992).
        """
        problem, (places, program) = self.problem, self.problem.noise_parts
        taken = self.banded.apply(self.banded.path_of(self.banded.explained(problem.probes)))
        found, expected = self.left**2, np.square(problem.probes - taken).mean(0)
        balance = np.zeros((3, len(problem.law.noises)))
        symbols = problem.noise.symbols(self._given, self._expected)
        for (index, row), part in zip(places, program(symbols), strict=True):
            share = part / self._variance[row] * problem.counts[row] * (self._precision[row] > 0)
            balance[:2, index] += share @ found[row], share @ expected[row]
            balance[2, index] = max(balance[2, index], share.max())
        return balance[0], balance[1], balance[2]

    def _linear_flow(self) -> LinearFlow:
        problem, first = self.problem, self.problem.series.first
        flow = problem.flow.linearised(self.values, self._before, problem.span, self._num_weights)
        flow.after[:, first] = problem.centre
        for slopes in flow[1:]:
            slopes[..., first] = 0
        return flow

    def _sensor_errors(self) -> np.ndarray:
        series = self.problem.series
        return series.wrapped(self.problem.means(self._given, self.path).T - series.values).T

    def _saturated(self, errors: np.ndarray) -> np.ndarray:
        """A sensor at its limit says only that the truth is there or beyond."""
        return np.asarray(self.problem.at_limit * errors > 0)

    @functools.cached_property
    def _prior(self) -> tuple[np.ndarray, np.ndarray]:
        law = self.problem.law
        spread = np.array([law.parameters[name].spread for name in law.free])
        offset = np.array([self.values[name] - law.parameters[name].centre for name in law.free])
        return offset / spread, spread

    @functools.cached_property
    def _columns(self) -> tuple[np.ndarray, np.ndarray]:
        """The residuals' derivatives by the weights, and what the path could take from each."""
        size = self.problem.size
        columns = np.zeros((self._num_weights, *self.residuals.shape))
        columns[:, :size] = -self._flow.by_weight * self._precision[:size]
        for row, column, slope in self._sensor_slopes:
            columns[column, size + row] += slope * self._precision[size + row]
        if not self._num_weights:
            return columns, np.zeros((0, self.path.size))
        return columns, self.banded.explained(columns)

    def _determinant_gradient(self) -> np.ndarray:
        """Without it, a system that noise drives would seem to have too little damping.

        With A the residuals' Jacobian by the path, it is the trace of H^-1 A' dA/dweight, which
        random changes of the path estimate (Hutchinson 1989).
        """
        problem, size, gradient = self.problem, self.problem.size, np.zeros(self._num_weights)
        if not self._num_weights or not problem.law.noises:
            return gradient
        draws = problem.probes[:, :size] * problem.scale
        response = self.banded.apply(self.banded.response(draws / problem.scale**2))
        pulls = (response * self._precision).swapaxes(0, 1)
        earlier = np.roll(draws, 1, 2)
        moved = np.einsum("ijk,bik->bjk", self._flow.by_state, earlier)
        on_rates = -np.einsum("ijk,jbk->ibk", self._flow.by_rate, pulls[:size])
        middle = (self._before + self._expected) / 2
        halfway = problem.flow.given(self.values, problem.span, 0.5)
        for formulas, given, state, change, pull in (
            (problem.flow.rates, halfway, middle, (earlier + moved) / 2, on_rates),
            (problem.means, self._given, self.path, draws, pulls[size:]),
        ):
            nudged = state[:, None] + _PROBE_NUDGE * change.swapaxes(0, 1)
            ends = (formulas.slopes(given, at, True)[1] for at in (nudged, state))
            for (row, column, after), (_, _, before) in zip(*ends, strict=True):
                if np.ndim(after) == 2:
                    gradient[column] += np.vdot(pull[row], after - before)
        return np.nan_to_num(gradient) / (_PROBE_NUDGE * _NUM_PROBES)
