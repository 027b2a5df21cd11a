"""Models with no latent variable, to set beside a run's bound."""

import numpy as np
import scipy.linalg

from vae_zoo.config import Config
from vae_zoo.data import batches
from vae_zoo.data.examples import Examples
from vae_zoo.data.spec import MAX_COVARIANCE_SIZE, DataSpec

_VALUES_AT_ONCE = 2**22
# Of each feature's variance. It keeps a constant or a copied column from a singular covariance.
_RIDGE = 1e-6
_RAREST_PIXEL = 1e-5


def mean_log_likelihoods(
    train: Examples, test: Examples, config: Config, spec: DataSpec
) -> dict[str, float]:
    """Returns nats for each test example, under the best fit to `train`."""
    if spec.likelihood == "gaussian" and spec.size > MAX_COVARIANCE_SIZE:
        return {}
    fitted = train.representative().reshape(-1, spec.size)
    model = _Pixels(fitted / spec.peak) if spec.likelihood == "bernoulli" else _Gaussian(fitted)
    step = max(1, _VALUES_AT_ONCE // spec.size)
    total = 0.0
    for start in range(0, len(test), step):
        values = batches.for_scoring(test[start : start + step], config, spec)
        total += model.total(values.reshape(-1, spec.size).astype(float) / spec.peak)
    return {model.name: total / len(test)}


class _Pixels:
    name = "independent_pixels"

    def __init__(self, values: np.ndarray) -> None:
        self._mean = values.mean(0, np.float64).clip(_RAREST_PIXEL, 1 - _RAREST_PIXEL)

    def total(self, values: np.ndarray) -> float:
        return float((values @ np.log(self._mean) + (1 - values) @ np.log1p(-self._mean)).sum())


class _Gaussian:
    name = "full_covariance_gaussian"

    def __init__(self, values: np.ndarray) -> None:
        self._mean = values.mean(0, np.float64)
        covariance = np.atleast_2d(np.cov(values.T, bias=True))
        ridge = _RIDGE * np.where(covariance.diagonal() > 0, covariance.diagonal(), 1.0)
        self._factor = np.linalg.cholesky(covariance + np.diag(ridge))

    def total(self, values: np.ndarray) -> float:
        white = scipy.linalg.solve_triangular(self._factor, (values - self._mean).T, lower=True)
        log_normaliser = np.log(self._factor.diagonal() * np.sqrt(2 * np.pi)).sum()
        return float(-0.5 * np.square(white).sum() - len(values) * log_normaliser)
