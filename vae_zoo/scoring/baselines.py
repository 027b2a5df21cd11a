"""Models with no latent variable, to set beside a run's bound."""

import math

import numpy as np

from vae_zoo.config import Config
from vae_zoo.data import batches, moments
from vae_zoo.data.examples import Examples
from vae_zoo.data.spec import MAX_COVARIANCE_SIZE, UNSEEN_LEVEL, UNSEEN_LOG_PROBABILITY, DataSpec

_VALUES_AT_ONCE = 2**22
_RAREST_PIXEL = 1e-5


def mean_log_likelihoods(
    train: Examples, test: Examples, config: Config, spec: DataSpec
) -> dict[str, float]:
    """Returns nats for each test example, under the best fit to `train`."""
    if spec.likelihood != "bernoulli" and spec.size > MAX_COVARIANCE_SIZE:
        return {}
    fitted = train.representative().reshape(-1, spec.size)
    models: list[_Pixels | _Rows] = []
    if spec.likelihood == "bernoulli":
        models += [_Pixels(fitted / spec.peak)]
    else:
        models += [_Rows("full_covariance_gaussian", fitted, spec, math.inf)]
    if spec.likelihood == "student":
        models += [_Rows("one_student_t", fitted, spec, moments.HEAVY_TAILS)]
    step = max(1, _VALUES_AT_ONCE // spec.size)
    totals = dict.fromkeys((model.name for model in models), 0.0)
    for start in range(0, len(test), step):
        values = batches.for_scoring(test[start : start + step], config, spec)
        for model in models:
            totals[model.name] += model.total(
                values.reshape(-1, spec.size).astype(float) / spec.peak
            )
    return {name: total / len(test) for name, total in totals.items()}


class _Pixels:
    name = "independent_pixels"

    def __init__(self, values: np.ndarray) -> None:
        self._mean = values.mean(0, np.float64).clip(_RAREST_PIXEL, 1 - _RAREST_PIXEL)

    def total(self, values: np.ndarray) -> float:
        return float((values @ np.log(self._mean) + (1 - values) @ np.log1p(-self._mean)).sum())


class _Rows:
    """One Gaussian or Student-t for the real columns, and each category by its frequency."""

    def __init__(self, name: str, values: np.ndarray, spec: DataSpec, freedom: float) -> None:
        self.name, self._real = name, spec.real
        self._ellipse = moments.fit(values[:, spec.real], freedom)
        self._log_shares = {}
        for index, count in zip(spec.categorical, spec.level_counts, strict=True):
            counts = 0.5 + (values[:, index, None] == np.arange(count)).sum(0)
            self._log_shares[index] = np.log(counts / counts.sum())

    def total(self, values: np.ndarray) -> float:
        total = self._ellipse.log_densities(values[:, self._real]).sum()
        for index, log_shares in self._log_shares.items():
            total += (values[:, index, None] == np.arange(len(log_shares))).sum(0) @ log_shares
            total += (values[:, index] == UNSEEN_LEVEL).sum() * UNSEEN_LOG_PROBABILITY
        return float(total)
