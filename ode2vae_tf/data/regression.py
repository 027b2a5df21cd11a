"""A linear fit that a few wild rows do not sway."""

import numpy as np


def least_absolute(inputs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns the weights with about the least sum of absolute errors, by reweighting."""
    shares = np.ones(len(values))
    for _ in range(20):
        weights = np.linalg.lstsq(inputs * shares[:, None], values * shares)[0]
        shares = (np.abs(values - inputs @ weights) + 1e-3 * values.std() + 1e-150) ** -0.5
    return np.asarray(weights)
