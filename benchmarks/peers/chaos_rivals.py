"""Simple forecasters of one standardised signal, each with the settings that it may choose from.

A forecaster takes `[start, CONTEXT]` to `[start, HORIZON]`.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

CONTEXT, HORIZON = 100, 400
_NUM_BUMPS, _RESERVOIR = 1000, 500
Forecaster = Callable[[np.ndarray], np.ndarray]


def _iterated(step: Callable[[np.ndarray], np.ndarray]) -> Forecaster:
    def forecast(contexts: np.ndarray) -> np.ndarray:
        for _ in range(HORIZON):
            contexts = np.c_[contexts, step(contexts).clip(-9, 9)]
        return contexts[:, -HORIZON:]

    return forecast


def _ridge(design: np.ndarray, targets: np.ndarray, ridge: float) -> np.ndarray:
    gram = design.T @ design + ridge * np.eye(design.shape[1])
    return np.asarray(scipy.linalg.solve(gram, design.T @ targets, assume_a="pos"))


def autoregression(train: np.ndarray, order: int) -> Forecaster:
    rows = sliding_window_view(train, order + 1)
    weights = np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]
    return _iterated(lambda past: past[:, -order:] @ weights)


def analogue(train: np.ndarray, order: int) -> Forecaster:
    """Copies what followed the nearest earlier stretch."""
    rows = sliding_window_view(train, order + HORIZON)
    tree = scipy.spatial.KDTree(rows[:, :order])
    return lambda contexts: rows[tree.query(contexts[:, -order:])[1], order:]


def kernel_ridge(train: np.ndarray, order: int, width: float, ridge: float) -> Forecaster:
    """Regresses the next change on the last `order` values, with Gaussian bumps."""
    rows = sliding_window_view(train, order + 1)
    centres = rows[np.random.default_rng(0).permutation(len(rows))[:_NUM_BUMPS], :-1]

    def features(past: np.ndarray) -> np.ndarray:
        distances = scipy.spatial.distance.cdist(past[:, -order:], centres, "sqeuclidean")
        return np.asarray(np.c_[past[:, -order:], np.exp(-distances / (order * width**2))])

    weights = _ridge(features(rows[:, :-1]), rows[:, -1] - rows[:, -2], ridge)
    return _iterated(lambda past: past[:, -1] + features(past) @ weights)


def echo_state(train: np.ndarray, radius: float, gain: float, ridge: float) -> Forecaster:
    """A fixed random recurrent network, whose read-out is a ridge regression (Jaeger 2004)."""
    rng = np.random.default_rng(0)
    links = rng.normal(size=(_RESERVOIR, _RESERVOIR)) * (rng.random((_RESERVOIR,) * 2) < 0.02)
    links = scipy.sparse.csr_array(links * radius / np.abs(np.linalg.eigvals(links)).max())
    inlet, bias = rng.uniform(-1, 1, (2, _RESERVOIR, 1))

    def driven(values: np.ndarray, state: np.ndarray) -> list[np.ndarray]:
        return [state := np.tanh(links @ state + gain * inlet * row + bias) for row in values]

    states = np.hstack(driven(train[:-1], 0 * bias)).T
    weights = _ridge(states[CONTEXT:], train[CONTEXT + 1 :], ridge)

    def forecast(contexts: np.ndarray) -> np.ndarray:
        state, rows = driven(contexts.T, 0 * bias)[-1], []
        for _ in range(HORIZON):
            rows.append((weights @ state).clip(-9, 9))
            (state,) = driven(rows[-1][None], state)
        return np.stack(rows, 1)

    return forecast


SETTINGS: dict[Callable[..., Forecaster], list[tuple[Any, ...]]] = {
    autoregression: [(3,), (10,), (30,), (100,)],
    analogue: [(4,), (8,), (16,), (32,)],
    kernel_ridge: list(itertools.product((6, 14, 32), (0.6, 1.5), (1e-5, 1e-2))),
    echo_state: list(itertools.product((0.6, 0.9, 1.2), (0.3, 1.0), (1e-6, 1e-4, 1e-2))),
}
