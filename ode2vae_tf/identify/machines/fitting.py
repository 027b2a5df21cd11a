"""Fits a machine and its windows' initial states to the free runs' errors, by Levenberg-Marquardt.

Those errors are far from independent, so each counts only as a share of an independent one. That
keeps the priors, and the price of a term, meaningful however densely the machine was sampled.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
import scipy

from ode2vae_tf.identify.law import flat
from ode2vae_tf.identify.machines import runner
from ode2vae_tf.identify.machines.machine import Machine
from ode2vae_tf.identify.machines.windows import Windows

_START_SPREAD = 3.0
_DAMPINGS = 10.0 ** np.arange(-2, 2)
_LEAST_INDEPENDENT = 30
_LEAST_ERROR = 1e-5
_ENOUGH_NATS, _ENOUGH_SHARE = 0.05, 1e-3
_PRICE = 2.0
_STRESS, _FAR_OUT = 1.3, 300.0


class _Normal(NamedTuple):
    """The normal equations: for the free weights, for each window's start, and between them."""

    weights: np.ndarray
    starts: np.ndarray
    between: np.ndarray
    by_weights: np.ndarray
    by_starts: np.ndarray

    def reduced(self, damping: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the curvature once the starts have followed the weights, and how they do."""
        inverse = np.linalg.inv(self.starts * (1 + damping * np.eye(self.starts.shape[-1])))
        follow = inverse @ self.between
        own = self.weights * (1 + damping * np.eye(len(self.weights)))
        return own - np.tensordot(self.between, follow, ((0, 1), (0, 1))), follow, inverse

    def move(self, damping: float) -> tuple[np.ndarray, np.ndarray]:
        curvature, follow, inverse = self.reduced(damping)
        move = np.linalg.solve(curvature, self.by_weights - np.tensordot(self.by_starts, follow, 2))
        return move, (inverse @ self.by_starts[..., None])[..., 0] - follow @ move


@np.errstate(all="ignore")
def fit(machine: Machine, windows: Windows, max_steps: int, starts_first: int = 0) -> Machine:
    """Moves `machine` towards the nearest optimum, and returns it.

    Args:
        starts_first: So many steps before that move only the windows' starts.
    """
    free, setting, damping = machine.is_free, flat(machine.value), 1e-3
    centre, spread = flat(machine.centre)[free], flat(machine.spread)[free]
    start_spread = _START_SPREAD * np.append(machine.value["speed"], np.ones(machine.size))

    def errors_of(settings: np.ndarray, starts: np.ndarray) -> np.ndarray:
        return windows.errors(runner.simulate(machine, settings, starts, windows)[0])

    def losses(settings: np.ndarray, starts: np.ndarray, errors: np.ndarray) -> np.ndarray:
        misfit = np.square(np.where(windows.fitted, errors, 0) * weight).sum((1, 2, 3))
        prior = np.square((settings[:, free] - centre) / spread).sum(1)
        prior += np.square(starts / start_spread).sum((1, 2))
        return np.nan_to_num((misfit + prior) / 2, nan=np.inf, posinf=np.inf)

    errors, stalled = run(machine, windows)[0], 0
    for step in range(-starts_first, max_steps):
        weight, num_independent = _weights(errors, windows.fitted)
        slopes = runner.sensitivities(machine, setting, windows)
        normal = _normal(slopes, errors, weight, windows.fitted, np.flatnonzero(free), machine.size)
        if not all(np.isfinite(part).all() for part in normal):
            break
        normal.weights[np.diag_indices(len(spread))] += spread**-2.0 * (1e20 if step < 0 else 1)
        normal.by_weights[:] += (centre - setting[free]) / spread**2
        normal.starts[:] += np.diag(start_spread**-2.0)
        normal.by_starts[:] -= machine.starts / start_spread**2
        machine.fitted, machine.precision = np.flatnonzero(free), normal.reduced(1e-12)[0]
        loss = losses(setting[None], machine.starts[None], errors[None])[0]
        for _ in range(3):
            moves = [normal.move(each) for each in damping * _DAMPINGS]
            trials = np.tile(setting, (len(moves), 1))
            trials[:, free] += [move[0] for move in moves]
            starts = machine.starts + np.array([move[1] for move in moves])
            tried = errors_of(trials, starts)
            found = losses(trials, starts, tried)
            best = found.argmin()
            if found[best] < loss:
                setting, machine.starts, errors = trials[best], starts[best], tried[best]
                damping = max(damping * _DAMPINGS[best], 1e-9)
                break
            damping *= 1e4
        slight = not loss - found[best] > max(_ENOUGH_NATS, _ENOUGH_SHARE * num_independent)
        stalled = (stalled + 1) * (slight and step >= 0)
        damping = min(damping, 1e3) if step >= 0 else 1e-3
        if stalled == 3 or (step >= 0 and not found[best] < loss):
            break
    machine.value = machine.shaped(setting)
    machine.error, machine.fitted_error = (
        _size(errors, part) for part in (windows.judged, windows.fitted)
    )
    machine.runs_away = _runs_away(machine, windows)
    return machine


def _runs_away(machine: Machine, windows: Windows) -> bool:
    """A law may be unstable just off its fitted path. Other, larger controls show that."""
    other = dataclasses.replace(windows, controls=_STRESS * windows.controls[::-1])
    return not (np.abs(run(machine, other)[1][..., machine.size :]) < _FAR_OUT).all()


def run(machine: Machine, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
    """Returns the errors and the states, `[frame, window, ...]`."""
    # As many copies as a step of the fit tries, so that the same compiled program serves.
    settings, starts = (
        np.repeat(part[None], len(_DAMPINGS), 0) for part in (flat(machine.value), machine.starts)
    )
    values, states = runner.simulate(machine, settings, starts, windows)
    return windows.errors(values[0]), states[0]


def pruned(machine: Machine) -> Machine:
    """Returns a copy without the terms that do not earn their price. It needs another fit."""
    machine = machine.copy()
    if len(machine.fitted) == machine.is_free.sum():
        machine.drop_idle(("kernel", "observation"), _PRICE)
    return machine


def _normal(
    slopes: np.ndarray,
    errors: np.ndarray,
    weight: np.ndarray,
    fitted: np.ndarray,
    free: np.ndarray,
    size: int,
) -> _Normal:
    rows = np.concatenate([slopes[..., np.r_[free, -2 * size : 0]], errors[..., None]], -1)
    rows[~fitted | (errors == 0)] = 0
    rows *= weight[:, None]
    rows = rows.swapaxes(0, 1).reshape(rows.shape[1], -1, rows.shape[-1])
    gram, count = rows.swapaxes(1, 2) @ rows, len(free)
    total = gram.sum(0)
    own = gram[:, count:-1]
    return _Normal(
        total[:count, :count], own[..., count:-1], own[..., :count], total[:count, -1], own[..., -1]
    )


def _weights(errors: np.ndarray, fitted: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns the factor of each signal's errors, and how many independent ones there are."""
    errors, count = np.where(fitted, errors, 0), np.maximum(1, fitted.sum((0, 1)))
    power = np.square(np.abs(scipy.fft.rfft(errors, 2 * len(errors), axis=0))).sum(1)
    covariance = scipy.fft.irfft(power, axis=0)[: len(errors) // 4 + 1] / count
    variance = covariance[0] + _LEAST_ERROR**2
    # Bartlett's: of a sum of squares, which unlike a plain sum also counts errors that oscillate.
    span = 1 + 2 * np.square(covariance[1:] / variance).sum(0)
    span = span.clip(1, np.maximum(1, count / _LEAST_INDEPENDENT))
    return (variance * span) ** -0.5, float((count / span).sum())


def _size(errors: np.ndarray, counted: np.ndarray) -> float:
    """Returns the root mean square, as a geometric mean over the signals."""
    squares = np.where(counted, errors**2, 0).sum((0, 1)) / counted.sum((0, 1))
    size = np.exp(np.log(squares[counted.any((0, 1))] + _LEAST_ERROR**2).mean() / 2)
    return float(size) if np.isfinite(size) else np.inf
