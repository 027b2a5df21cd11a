"""A candidate law: a kind of field, and the values and priors of all that a filter needs."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from vae_zoo.core.io.arrays import Arrays

# The logarithm of a deviation that is switched off.
OFF = -30.0


@dataclasses.dataclass
class Law:
    """Attributes:
    dynamics, size: A row of `kinds.DYNAMICS`, and its number of positions.
    time_per_frame, num_steps: Model time, and steps of RK4, in a frame.
    value: The arrays that `models.filtering` calls weights, without their leading axes.
    centre, spread: Each value's Gaussian prior. A spread of 0 keeps the value fixed.
    loss: -log p(frames, values) up to a constant, once fitted.
    fitted, precision: The flat indices of the values that were free, and its curvature in them.
    """

    dynamics: str
    size: int
    time_per_frame: float
    num_steps: int = 1
    value: Arrays = dataclasses.field(default_factory=dict)
    centre: Arrays = dataclasses.field(default_factory=dict)
    spread: Arrays = dataclasses.field(default_factory=dict)
    loss: float = np.inf
    fitted: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, int))
    precision: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros((0, 0)))

    def add(self, name: str, shape: Any, value: Any = 0.0) -> None:
        """Adds an array, all of it fixed."""
        self.value[name] = np.full(shape, value, float)
        self.centre[name], self.spread[name] = self.value[name].copy(), np.zeros(shape)

    def put(self, name: str, where: Any, value: Any = None, spread: Any = 0.0) -> None:
        """Centres the prior of some values, by default where they are, and starts them there."""
        if value is not None:
            self.value[name][where] = value
        self.centre[name][where], self.spread[name][where] = self.value[name][where], spread

    def free(self, name: str, where: Any, value: float, spread: Any) -> None:
        """As `put`, for those of the values that are fixed."""
        chosen = np.zeros(self.value[name].shape, bool)
        chosen[where] = True
        self.put(name, chosen & (self.spread[name] == 0), value, spread)

    def drop_idle(self, names: Sequence[str], price: float, longest_move: float = np.inf) -> None:
        """Fixes at zero, one by one, each fitted value of these arrays that earns too few nats."""
        free, setting, spread = np.flatnonzero(self.is_free), flat(self.value), flat(self.spread)
        optional = np.isin(self.names[free], names) & (flat(self.centre)[free] == 0)
        covariance = np.linalg.inv(self.precision)
        while optional.any():
            costs = setting[free] ** 2 / np.diag(covariance).clip(1e-300) / 2
            least = np.where(optional, costs, np.inf).argmin()
            if costs[least] > price:
                break
            # The others take up what they can, as a Gaussian does when it is conditioned.
            share = covariance[:, least] / covariance[least, least]
            setting[free] -= (share * setting[free[least]]).clip(-longest_move, longest_move)
            covariance -= np.outer(share, covariance[least])
            optional[least], spread[free[least]], setting[free[least]] = False, 0, 0
        self.value, self.spread = self.shaped(setting), self.shaped(spread)

    def log_variances(self) -> Arrays:
        """For a quadratic loss, the best mean-field variances are one over its curvatures."""
        found = np.full_like(flat(self.value), 2 * OFF)
        curvature = np.nan_to_num(np.diag(self.precision), nan=np.inf).clip(1e-6)
        found[self.fitted] = np.maximum(-np.log(curvature), 2 * OFF)
        return self.shaped(found)

    def assign_to(self, field: Any) -> None:
        for name, weight in field.named_weights.items():
            weight.mean.assign(self.value[name])
            weight.log_variance.assign(self.log_variances()[name])

    @property
    def names(self) -> np.ndarray:
        """Of the array that each flat value belongs to."""
        return np.repeat(list(self.value), [array.size for array in self.value.values()])

    def copy(self) -> Self:
        return copy.deepcopy(self)

    @property
    def is_free(self) -> np.ndarray:
        return flat(self.spread) > 0

    def shaped(self, vectors: np.ndarray) -> Arrays:
        """Undoes `flat`, along the last axis."""
        ends = np.cumsum([array.size for array in self.value.values()])
        return {
            name: part.reshape(*vectors.shape[:-1], *array.shape)
            for (name, array), part in zip(
                self.value.items(), np.split(vectors, ends[:-1], -1), strict=True
            )
        }


def flat(arrays: Arrays) -> np.ndarray:
    return np.concatenate([array.ravel() for array in arrays.values()])
