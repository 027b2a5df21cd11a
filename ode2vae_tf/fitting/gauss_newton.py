"""Fits a law's weights, its noises and its path together, by damped Gauss-Newton steps."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from ode2vae_tf.equations.expressions import in_order
from ode2vae_tf.equations.law import Law
from ode2vae_tf.fitting import bounces
from ode2vae_tf.fitting.problem import Linearised, Problem
from ode2vae_tf.fitting.series import Series

MAX_STEPS = 60
ENOUGH_NATS = 0.1
# A noise changes by no more in a step. Lowering it slowly is what makes a fit safe on chaos.
_LARGEST_NOISE_STEP = np.log(3)
_IDLE_FREEDOM, _IDLE_SHARE = 0.03, 0.3
# Of each state's scale: a correction of the path that its linearisation still holds for.
_SMALL_CORRECTION = 0.03
_MAX_CORRECTIONS, _MAX_REFUSALS = 4, 4
_STEPS_TO_GOAL = 10
_LOST = 2.0  # Nats a value above the goal.


@dataclasses.dataclass(frozen=True, eq=False)
class Fit:
    """Attributes:
    path: `[state, frame]`.
    num_steps: Of RK4, in a frame.
    loss: The negative log of the series' likelihood and of the weights' prior, up to a constant.
    freedom: The degrees of freedom that each noise takes from the series.
    work: What the fit cost, roughly. One core does some 4e7 a second.
    """

    law: Law
    series: Series
    path: np.ndarray
    num_steps: int = 1
    loss: float = np.inf
    freedom: Mapping[str, float] = dataclasses.field(default_factory=dict)
    work: float = 0.0

    def replace(self, **changes: object) -> "Fit":
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]

    @property
    def process_freedom(self) -> float:
        """How far the law is from exact: the degrees of freedom of its process noise."""
        used = frozenset().union(*(state.diffusion.symbols for state in self.law.states.values()))
        return sum(freedom for name, freedom in self.freedom.items() if name in used)

    def state(self, name: str) -> np.ndarray:
        return np.asarray(self.path[list(self.law.states).index(name)])


@np.errstate(all="ignore")
def fit(
    start: Fit, max_steps: int = MAX_STEPS, enough: float = ENOUGH_NATS, goal: float = np.inf
) -> Fit:
    """Returns the nearest optimum, with Laplace's covariance. Its loss is infinite if it failed.

    Args:
        enough: It stops when a step would gain fewer nats.
        goal: It also stops when this loss is out of reach.
    """
    problem = Problem(start.law, start.series, start.num_steps)
    point, count = settled(problem, start.law.values, start.path, with_weights=True)
    if not np.isfinite(point.loss):
        return start.replace(loss=np.inf)
    least = enough
    noises, refusals, small_gains, damping = _NoiseSteps(len(start.law.noises)), 0, 0, 0.0
    for step in range(max_steps):
        if step > 1:
            enough = max(least, (point.loss - goal) / max(_STEPS_TO_GOAL - step / 2, 2))
        gradient, curvature = point.quadratic
        is_lost = step > 1 and point.loss - goal > _LOST * start.series.values.size
        if is_lost or not np.isfinite(curvature).all():
            break
        share = 0.3**refusals
        damped = curvature + damping * np.diag(np.diag(curvature))
        move = share * _within_bounds(start.law, point.values, gradient, damped)
        rise, promise = noises.proposed(point, refusals)
        if promise - gradient @ move / 2 < enough * share:
            break
        values = _moved(start.law, point.values, move, rise)
        trial, used = settled(problem, values, point.path_after(move), with_weights=True)
        count += used
        if trial.loss < point.loss:
            small_gains = small_gains + 1 if point.loss - trial.loss < enough else 0
            point, refusals, damping = trial, max(refusals - 2, 0), damping / 30
        else:
            refusals, damping = refusals + 1, max(30 * damping, 1e-5)
        if refusals >= _MAX_REFUSALS or small_gains >= 2:
            break
    return _result(start, point, count)


def settled(
    problem: Problem, values: Mapping[str, float], path: np.ndarray, with_weights: bool = False
) -> tuple[Linearised, int]:
    """Moves the path until the linear problem holds. Also returns how many tries that took."""
    for count in range(1, _MAX_CORRECTIONS + 1):
        path = bounces.rebounced(problem, values, path)
        point = Linearised(problem, values, path, with_weights)
        size = np.abs(point.correction / problem.scale).max()
        if not np.isfinite(point.loss) or size < _SMALL_CORRECTION:
            return point, count
        path = problem.moved(path, point.correction.clip(-problem.scale, problem.scale))
    # It has not settled, so the linear problem flatters it.
    point.loss += min(np.square(point.banded.apply(point.correction[None])).sum() / 2, 1e300)
    return point, count


def solve(curvature: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.asarray(inverse(curvature) @ vectors)


def inverse(curvature: np.ndarray) -> np.ndarray:
    """It is positive definite, whatever the weights' units and however ill they are determined."""
    scale = np.abs(np.diag(curvature)).clip(1e-300) ** -0.5
    powers, axes = np.linalg.eigh(curvature * np.outer(scale, scale))
    root = scale[:, None] * axes / np.sqrt(np.abs(powers).clip(1e-14))
    return np.asarray(root @ root.T)


class _NoiseSteps:
    """MacKay's update of the log-deviations, hastened while each keeps its direction."""

    def __init__(self, count: int) -> None:
        self._haste, self._last = np.ones(count), np.zeros(count)
        self._point: Linearised | None = None

    def proposed(self, point: Linearised, refusals: int) -> tuple[np.ndarray, float]:
        """Also returns the nats that the step should gain."""
        found, expected, share = point.noise_balance
        rise = np.log((found + 1e-12) / (expected + 1e-12)) / 2
        rise[(rise < 0) & ((expected < _IDLE_FREEDOM) | (share < _IDLE_SHARE))] = 0
        if point is self._point:
            self._haste[:] = 1
        else:
            self._haste = np.where(rise * self._last > 0, (2 * self._haste).clip(0, 32), 1)
        self._last, self._point = rise, point
        rise = (self._haste * rise).clip(-_LARGEST_NOISE_STEP, _LARGEST_NOISE_STEP)
        rise *= 0.5 ** max(refusals - 1, 0)
        return rise, float((found - expected) @ rise)


def _within_bounds(
    law: Law, values: Mapping[str, float], gradient: np.ndarray, curvature: np.ndarray
) -> np.ndarray:
    """Returns Newton's step. A weight stops short of its bound, and the others allow for that."""
    ends = [(law.parameters[name].low, law.parameters[name].high) for name in law.free]
    low, high = 0.9 * (np.reshape(ends, (-1, 2)).T - [values[name] for name in law.free])
    move, free = np.zeros_like(gradient), np.ones(len(gradient), bool)
    while free.any():
        slope = (gradient + curvature @ np.where(free, 0, move))[free]
        move[free] = -solve(curvature[np.ix_(free, free)], slope)
        beyond = (move < low) | (move > high)
        if not beyond.any():
            break
        move, free = move.clip(low, high), free & ~beyond
    return move


def _moved(
    law: Law, values: Mapping[str, float], move: np.ndarray, rise: np.ndarray
) -> dict[str, float]:
    now = np.array([values[name] for name in law.free])
    weights = dict(zip(law.free, (now + move).tolist(), strict=True))
    noises = {
        name: values[name] * float(np.exp(by)) for name, by in zip(law.noises, rise, strict=True)
    }
    return {**values, **weights, **noises}


def _result(start: Fit, point: Linearised, count: int) -> Fit:
    law, curvature = start.law, point.quadratic[1]
    if not np.isfinite(curvature).all():
        return start.replace(loss=np.inf)
    law = law.replace(
        parameters={k: v._replace(value=point.values[k]) for k, v in law.parameters.items()},
        noises={name: point.values[name] for name in law.noises},
        covariance=inverse(curvature),
    )
    return start.replace(
        law=law,
        path=point.path + point.correction,
        loss=point.loss,
        freedom=dict(zip(law.noises, point.noise_balance[1].tolist(), strict=True)),
        work=count * work_of(start),
    )


def work_of(one: Fit, num_trials: int = 0) -> float:
    """Of one linearisation."""
    law, size = one.law, len(one.law.states)
    nodes = len(in_order(state.rate for state in law.states.values())) + num_trials / 2
    flow = one.num_steps * nodes * (size + 3) * 3
    banded = (size + len(law.signals) + 4) * (size + 4) * (len(law.free) + num_trials / 2 + 30)
    return (len(one.series) + 400) * (flow + banded) / 7
