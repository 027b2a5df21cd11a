"""What a careful person would fit to a recording: an autoregression, or a damped oscillation.

Each forecast takes the past on an even grid, `[step, signal]`, and steps after its last row.
"""

from typing import NamedTuple

import numpy as np
import scipy

ORDERS = (3, 10, 30, 100)
_PERIODS_FITTED = 6
_MAX_EQUATIONS = 20_000
_MAX_FITTED_ROWS = 4000


class Oscillation(NamedTuple):
    """level + exp(-damping t) (a cos(frequency t) + b sin(frequency t)), with `[a, b, level]`."""

    frequency: float
    damping: float
    coefficients: np.ndarray

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.asarray(_basis(self.frequency, self.damping, times) @ self.coefficients)


def fit_oscillation(times: np.ndarray, values: np.ndarray, frequency: float) -> Oscillation:
    """Fits `[row, signal]` by least squares from a guess of the frequency, in radians."""
    span = float(np.ptp(times)) or 1.0

    def fitted(rates: np.ndarray) -> Oscillation:
        basis = _basis(*rates / span, times)
        return Oscillation(*rates / span, np.linalg.lstsq(basis, values)[0])

    def errors(rates: np.ndarray) -> np.ndarray:
        return np.asarray((fitted(rates).at(times) - values).ravel())

    starts = [np.array([max(frequency * span + shift, 0.1), 0.0]) for shift in (-2, -1, 0, 1, 2)]
    start = min(starts, key=lambda rates: np.square(errors(rates)).sum())
    bounds = [0, -5], [np.inf, 50]
    return fitted(scipy.optimize.least_squares(errors, start, bounds=bounds, xtol=1e-10).x)


def damped_oscillation(past: np.ndarray, steps: np.ndarray, frequency: float) -> np.ndarray:
    """Continues one oscillation, fitted to the last six periods."""
    recent = past[-max(8, round(_PERIODS_FITTED * 2 * np.pi / frequency)) :]
    size = -(-len(recent) // _MAX_FITTED_ROWS)
    recent = recent[len(recent) % size :].reshape(-1, size, past.shape[1]).mean(1)
    times = -size * np.arange(len(recent))[::-1] - (size - 1) / 2
    found = fit_oscillation(times, recent, frequency)
    return found._replace(damping=max(found.damping, -1 / max(steps.max(), 1))).at(steps)


def autoregression(past: np.ndarray, steps: np.ndarray, order: int) -> np.ndarray:
    """Continues each signal by its own least-squares recursion, with a constant."""
    order = max(1, min(order, (len(past) - 2) // 3))
    count, columns = int(np.ceil(steps.max())), []
    for column in past[-_MAX_EQUATIONS:].T:
        mean, limit = column.mean(), 3 * np.ptp(column)
        lags = np.lib.stride_tricks.sliding_window_view(column - mean, order + 1)
        inputs = np.pad(lags[:, :-1], [(0, 0), (0, 1)], constant_values=1)
        gram = inputs.T @ inputs
        ridge = (1e-12 * np.trace(gram[:-1, :-1]) / order + 1e-300) * np.eye(order + 1)
        *weights, constant = np.linalg.solve(gram + ridge, inputs.T @ lags[:, -1])
        poles = np.array([1, *-np.array(weights)[::-1]])
        state = scipy.signal.lfiltic([1], poles, lags[-1, :0:-1])
        future = scipy.signal.lfilter([1], poles, np.full(count, constant), zi=state)[0]
        future = mean + np.nan_to_num(future).clip(-limit, limit)
        columns.append(np.interp(steps, np.arange(count + 1), [column[-1], *future]))
    return np.stack(columns, -1)


def _basis(frequency: float, damping: float, times: np.ndarray) -> np.ndarray:
    wave = np.exp((1j * frequency - damping) * times)
    return np.stack([wave.real, wave.imag, np.ones_like(times, float)], -1)
