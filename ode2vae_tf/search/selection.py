"""What a law costs, and which terms are worth it by the quadratic model of its loss."""

import copy
import math

import numpy as np

from ode2vae_tf.fitting.gauss_newton import Fit, inverse

_NOISE_PRICE = 1.5
_FREEDOM_PER_NAT, _MOST_FREEDOM = 80, 3000
_MAX_CHANGES, _PROHIBITIVE = 60, 1e12
# Of a term's own curvature. What the others leave of it below this is rounding error.
_COLLINEAR = 1e-10


def price(fit: Fit) -> float:
    """Returns the nats that a parameter must earn: the BIC's, and one for having been sought."""
    return math.log(max(len(fit.series), 8)) / 2 + 1


def suspicion(fit: Fit) -> float:
    """Returns the nats that a unit of complexity costs.

    Where process noise stands in for what a law lacks, any odd term would earn its BIC by
    mimicking a part of that.
    """
    return 1 + min(fit.process_freedom, _MOST_FREEDOM) / _FREEDOM_PER_NAT


def charge(fit: Fit, strict: bool = True) -> float:
    """Returns the price of all its parameters, or if not `strict` the least that it could be."""
    complexity = sum(fit.law.parameters[name].complexity for name in fit.law.free)
    # A hidden state's start is fitted too. The loss charges for that, but less than the BIC.
    count = len(fit.law.free) + len(fit.law.states.keys() - fit.law.signals) / 2
    return price(fit) * count + complexity * (suspicion(fit) if strict else 1)


def criterion(fit: Fit) -> float:
    return fit.loss + charge(fit) + _NOISE_PRICE * sum(min(one, 1) for one in fit.freedom.values())


class Quadratic:
    """A loss near the weights `now`. A subset is a mask of the weights that are not zero.

    Args:
        prices: Of each weight. NaN marks one that must stay.
    """

    def __init__(
        self, now: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, prices: np.ndarray
    ) -> None:
        self._unit = np.abs(np.diag(curvature)) ** -0.5
        self._now, self._gradient = now / self._unit, gradient * self._unit
        self._curvature = curvature * np.outer(self._unit, self._unit)
        self._curvature += _COLLINEAR * np.eye(len(now))
        self._optional, self._prices = ~np.isnan(prices), np.nan_to_num(prices)

    def weights(self, subset: np.ndarray) -> np.ndarray:
        return np.asarray((self._now + self._solved(subset)[0]) * self._unit)

    def dearer(self, nats: float) -> "Quadratic":
        """Raises every price by so much, and more for what was dear already."""
        other = copy.copy(self)
        cheapest = self._prices[self._optional].min(initial=np.inf)
        other._prices = self._prices * (1 + max(nats, 0) / cheapest)
        return other

    def barring(self, barred: np.ndarray) -> "Quadratic":
        other = copy.copy(self)
        other._prices = np.where(barred, _PROHIBITIVE, self._prices)
        return other

    def cost(self, subset: np.ndarray) -> float:
        move = self._solved(subset)[0]
        return float(move @ (self._gradient + self._curvature @ move / 2) + self._prices @ subset)

    def improved(self, subset: np.ndarray) -> np.ndarray:
        """Removes, swaps and adds single weights for as long as that lowers the cost."""
        for _ in range(_MAX_CHANGES):
            gain, changed = self.changes(subset, 1)[0]
            if gain < 1e-3:
                break
            subset = changed
        return subset

    def pruned(self, subset: np.ndarray) -> np.ndarray:
        """Removes, one by one, the weights that do not earn their price."""
        move, covariance = self._solved(subset)
        inside, subset = np.flatnonzero(subset), subset.copy()
        weights, optional = (self._now + move)[inside], self._optional[inside]
        while optional.any():
            gains = self._prices[inside] - weights**2 / np.diag(covariance).clip(1e-300) / 2
            least = np.where(optional, gains, -np.inf).argmax()
            if gains[least] < 0:
                break
            # The others take up what they can, as a Gaussian does when it is conditioned.
            share = covariance[:, least] / covariance[least, least]
            weights -= share * weights[least]
            covariance = covariance - np.outer(share, covariance[least])
            optional[least] = subset[inside[least]] = False
        return subset

    def changes(self, subset: np.ndarray, count: int) -> list[tuple[float, np.ndarray]]:
        """Returns the best few subsets that are one change away, each with the nats it gains."""
        move, covariance = self._solved(subset)
        inside, outside = np.flatnonzero(subset), np.flatnonzero(~subset)
        weights, variance = (self._now + move)[inside], np.diag(covariance)
        slope = (self._gradient + self._curvature @ move)[outside]
        coupling = self._curvature[np.ix_(inside, outside)]
        taken = covariance @ coupling
        left = (np.diag(self._curvature)[outside] - (coupling * taken).sum(0)).clip(_COLLINEAR)
        # Rows remove a weight and columns add one. The last of each does neither.
        gains = np.zeros((len(inside) + 1, len(outside) + 1))
        gains[-1, :-1] = slope**2 / left / 2
        freed = slope - taken * (weights / variance)[:, None]
        gains[:-1, :-1] = freed**2 / (left + taken**2 / variance[:, None]) / 2
        gains[:, :-1] -= self._prices[outside]
        removal = self._prices[inside] - weights**2 / variance / 2
        gains[:-1] += np.where(self._optional[inside], removal, -np.inf)[:, None]
        found = []
        for place in np.argsort(-np.nan_to_num(gains, nan=-np.inf), None)[:count]:
            row, column = divmod(place, len(outside) + 1)
            changed = subset.copy()
            changed[inside[row : row + 1]], changed[outside[column : column + 1]] = False, True
            found.append((float(gains[row, column]), changed))
        return found

    def _solved(self, subset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the best move that zeroes the other weights, and the subset's covariance."""
        move = np.where(subset, 0, -self._now)
        covariance = inverse(self._curvature[np.ix_(subset, subset)])
        move[subset] = -covariance @ (self._gradient + self._curvature @ move)[subset]
        return move, covariance
