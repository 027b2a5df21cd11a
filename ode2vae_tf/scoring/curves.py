"""What a careful person would fit to a recording: an autoregression, an analogue or an oscillation.

Each forecast takes the past on an even grid, `[step, signal]`, and steps after its last row.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from ode2vae_tf.data import spectrum

ORDERS, ANALOGUE_ORDERS, _JOINT_ORDERS = (3, 10, 30, 100), (8, 24), (2, 6, 20)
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
        pace, damping = rates / span
        return Oscillation(pace, damping, np.linalg.lstsq(_basis(pace, damping, times), values)[0])

    def errors(rates: np.ndarray) -> np.ndarray:
        return np.asarray((fitted(rates).at(times) - values).ravel())

    starts = [np.array([max(frequency * span + shift, 0.1), 0.0]) for shift in (-2, -1, 0, 1, 2)]
    start = min(starts, key=lambda rates: np.square(errors(rates)).sum())
    bounds = [0, -5], [np.inf, 50]
    return fitted(scipy.optimize.least_squares(errors, start, bounds=bounds, xtol=1e-10).x)


def damped_oscillation(past: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Continues one oscillation, fitted to the last six periods."""
    found = spectrum.peaks([past])
    frequency = found[0].frequency if found else spectrum.strongest([past])
    recent = past[-max(8, round(_PERIODS_FITTED * 2 * np.pi / frequency)) :]
    size = -(-len(recent) // _MAX_FITTED_ROWS)
    recent = recent[len(recent) % size :].reshape(-1, size, past.shape[1]).mean(1)
    times = -size * np.arange(len(recent))[::-1] - (size - 1) / 2
    curve = fit_oscillation(times, recent, frequency)
    return curve._replace(damping=max(curve.damping, -1 / max(steps.max(), 1))).at(steps)


class Autoregression(NamedTuple):
    """next = [the last `order` rows, flat, then 1] @ weights"""

    order: int
    weights: np.ndarray

    def forecast(self, past: np.ndarray, steps: np.ndarray) -> np.ndarray:
        count, limit = int(np.ceil(steps.max())), 3 * np.abs(past).max() + 3
        rows = np.pad(
            past[-self.order :], [(max(0, self.order - len(past)), count), (0, 0)], "edge"
        )
        for at in range(count):
            row = rows[at : at + self.order].ravel() @ self.weights[:-1] + self.weights[-1]
            rows[at + self.order] = row.clip(-limit, limit)
        return _at(steps, rows[self.order - 1 :])


class Analogue:
    """Copies what followed the earlier stretch that is nearest to the last `order` rows."""

    def __init__(self, pieces: Sequence[np.ndarray], order: int) -> None:
        self._order = order
        self._pieces = [one[-_MAX_EQUATIONS:] for one in pieces if len(one) >= 2 * order]
        windows = [
            np.lib.stride_tricks.sliding_window_view(one[:-order], order, 0).swapaxes(1, 2)
            for one in self._pieces
        ]
        self._places = [(at, row) for at, one in enumerate(windows) for row in range(len(one))]
        self._windows = np.concatenate(windows).reshape(len(self._places), -1)
        self._sizes = np.square(self._windows).sum(1) / 2

    def forecast(self, past: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Where the copy runs out, its own end is matched again."""
        order = self._order
        parts = [np.pad(past, [(order, 0), (0, 0)], "edge")[-order:]]
        while sum(map(len, parts)) < order + steps.max():
            distances = self._sizes - self._windows @ parts[-1][-order:].ravel()
            piece, row = self._places[distances.argmin()]
            parts.append(self._pieces[piece][row + order :])
        return _at(steps, np.concatenate(parts)[order - 1 :])


def joint_orders(pieces: Sequence[np.ndarray], longest: int) -> list[int]:
    """Returns the orders of vector autoregression that there are enough rows for."""
    count, rows = pieces[0].shape[1], sum(map(len, pieces))
    return [one for one in _JOINT_ORDERS if count > 1 and one <= min(longest, rows / count / 3)]


def fit_autoregression(
    pieces: Sequence[np.ndarray], order: int, jointly: bool = False
) -> Autoregression:
    """By least squares. Unless `jointly`, each signal depends on its own past alone."""
    count = pieces[0].shape[1]
    order = max(1, min(order, sum(map(len, pieces)) // 3))
    lags = np.concatenate(
        [
            np.lib.stride_tricks.sliding_window_view(one, order + 1, 0)
            for one in pieces
            if len(one) > order
        ]
    )[-_MAX_EQUATIONS:].swapaxes(1, 2)
    inputs = np.pad(lags[:, :-1].reshape(len(lags), -1), [(0, 0), (0, 1)], constant_values=1)
    weights = np.zeros((inputs.shape[1], count))
    for signal in range(count):
        used = [*(range(order * count) if jointly else range(signal, order * count, count)), -1]
        gram = inputs[:, used].T @ inputs[:, used]
        gram += 1e-12 * np.trace(gram) * np.eye(len(gram))
        weights[used, signal] = np.linalg.solve(gram, inputs[:, used].T @ lags[:, -1, signal])
    return Autoregression(order, weights)


def _at(steps: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(steps, np.arange(len(rows)), column) for column in rows.T], -1)


def _basis(frequency: float, damping: float, times: np.ndarray) -> np.ndarray:
    wave = np.exp((1j * frequency - damping) * times)
    return np.stack([wave.real, wave.imag, np.ones_like(times, float)], -1)
