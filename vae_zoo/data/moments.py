"""One Gaussian or Student-t for rows of which any values may be NaN, fitted by EM."""

import math
from typing import NamedTuple

import numpy as np
import scipy.special

# Of each feature's variance. It keeps a constant or a copied column from a singular covariance.
_RIDGE = 1e-6
HEAVY_TAILS = 4.0
_ROWS_FOR_A_COLUMN = 5
_NUM_ITERATIONS = 15
_MATRIX_VALUES = 2**22


class Ellipse(NamedTuple):
    """A Gaussian, if `freedom` is infinite."""

    mean: np.ndarray
    scatter: np.ndarray
    freedom: float

    def log_densities(self, values: np.ndarray) -> np.ndarray:
        """Returns that of each row's values that are there."""
        parts = np.array_split(values, 1 + _cost(values) // _MATRIX_VALUES)
        found = [self._given(part)[1:3] for part in parts]
        square, log_det = (np.concatenate(part) for part in zip(*found, strict=True))
        count, freedom = (~np.isnan(values)).sum(1), self.freedom
        if math.isinf(freedom):
            return np.asarray(-(square + log_det + count * math.log(2 * math.pi)) / 2)
        power = (freedom + count) / 2
        return np.asarray(
            scipy.special.gammaln(power)
            - math.lgamma(freedom / 2)
            - (log_det + count * math.log(freedom * math.pi)) / 2
            - power * np.log1p(square / freedom)
        )

    def filled(self, values: np.ndarray) -> np.ndarray:
        """Puts each NaN at its conditional mean."""
        return np.asarray(self.mean + self._given(values)[0])

    def _given(self, values: np.ndarray) -> tuple[np.ndarray, ...]:
        """Returns the filled residuals, their squared distances, the log-determinant of what each
        row shows, and the sum of the conditional covariances of what they hide."""
        hidden, precision = np.isnan(values), np.linalg.inv(self.scatter)
        residual, rows = np.where(hidden, 0, values - self.mean), hidden.any(1)
        log_det = np.full(len(values), np.linalg.slogdet(self.scatter)[1])
        both = hidden[rows, :, None] & hidden[rows, None]
        among = np.where(both, precision, np.eye(len(precision)))
        spread = np.linalg.inv(among) * both
        residual[rows] -= np.einsum("nij,nj->ni", spread, residual[rows] @ precision)
        log_det[rows] += np.linalg.slogdet(among)[1]
        return residual, (residual @ precision * residual).sum(1), log_det, spread.sum(0)


def fit(values: np.ndarray, freedom: float = math.inf) -> Ellipse:
    """Where values are missing, it takes as many evenly spread rows as a second allows."""
    if np.isnan(values).any():
        values = values[:: 1 + _cost(values) // (4 * _MATRIX_VALUES)]
    masked = np.ma.masked_invalid(values.astype(float))
    variance = masked.var(0).filled(0)
    ridge = np.diag(_RIDGE * np.where(variance > 0, variance, 1.0))
    found = Ellipse(masked.mean(0).filled(0), np.diag(variance) + ridge, freedom)
    is_exact = math.isinf(freedom) and not masked.mask.any()
    for _ in range(1 if is_exact else _NUM_ITERATIONS):
        residual, square, _, spread = found._given(values)
        weights = 1 + (masked.count(1) - square) / (freedom + square)
        shift = weights @ residual / weights.sum()
        residual -= shift
        # Dividing by the weights, not the count, reaches the same fixed point sooner.
        scatter = (residual.T * weights @ residual + spread) / weights.sum()
        found = Ellipse(found.mean + shift, scatter + ridge, freedom)
    return found


def shrunk(scaled: np.ndarray, freedom: float = math.inf) -> Ellipse:
    """As `fit`, but drawn towards the identity as far as the rows are too few."""
    share, found = (
        min(0.5, (_ROWS_FOR_A_COLUMN * scaled.shape[1] / len(scaled)) ** 2),
        fit(scaled, freedom),
    )
    return found._replace(scatter=(1 - share) * found.scatter + share * np.eye(scaled.shape[1]))


def _cost(values: np.ndarray) -> int:
    return int(np.isnan(values).any(1).sum()) * values.shape[1] ** 2
