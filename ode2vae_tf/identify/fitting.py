"""Fits a law's free values to a series, and drops those that the data does not support.

The loss is the negative log of the prior, and of a Student-t for each of the filter's one-step
errors. Levenberg-Marquardt minimises it, with Fisher's information as its curvature.
"""

import numpy as np

from ode2vae_tf.identify import runner
from ode2vae_tf.identify.law import OFF, Law, flat
from ode2vae_tf.identify.series import Series

_DEGREES = 6.0
_NUDGE = 1e-5
_LONGEST_MOVE = 1.5
_DAMPINGS = np.array([0, *np.geomspace(1e-4, 100, 7)])
_ENOUGH_NATS = 0.2
# Of the data's spread. Exact data would otherwise pull the noise below rounding errors.
_LEAST_LOG_NOISE = np.log(1e-4)
# Less than a term's: a needless walk costs a forecast little, and a missing one much.
_WALK_PRICE = 1.0
_TERMS = ("correction", "observation")
_DEVIATIONS = ("log_walk", "log_swing")


def fit(law: Law, series: Series, max_steps: int) -> Law:
    """Moves `law` to the nearest optimum, and returns it."""
    free, setting = law.is_free, flat(law.value)
    law.fitted = np.flatnonzero(free)
    centre, spread = flat(law.centre)[free], flat(law.spread)[free]
    lowest = flat(
        {
            k: np.full_like(v, _LEAST_LOG_NOISE if k == "log_noise" else -np.inf)
            for k, v in law.value.items()
        }
    )
    for step in range(max_steps + 1):
        nudged = setting + _NUDGE * np.eye(len(free) + 1)[[0, *(1 + np.flatnonzero(free))], 1:]
        errors, variance = _errors(law, nudged, series)
        law.loss = float(_loss(law, nudged[:1], errors[:1], variance[:1])[0])
        gradient, law.precision = _scores(errors, variance)
        gradient += (setting[free] - centre) / spread**2
        law.precision += np.diag(spread**-2.0)
        if step == max_steps or not np.isfinite(law.precision).all():
            break
        diagonal = np.diag(np.diag(law.precision))
        moves = np.stack(
            [np.linalg.solve(law.precision + d * diagonal, -gradient) for d in _DAMPINGS]
        )
        if -moves[0] @ gradient / 2 < _ENOUGH_NATS / 2:
            break
        moves = np.concatenate([moves, 2 * moves[:4], 0.4 * moves[:4]])
        trials = np.tile(setting, (len(moves), 1))
        trials[:, free] += moves.clip(-_LONGEST_MOVE, _LONGEST_MOVE)
        trials = np.maximum(trials, lowest)
        found = losses(law, trials, series)
        gain = law.loss - found.min()
        if gain > 0:
            setting, law.loss = trials[found.argmin()], float(found.min())
        if not gain > _ENOUGH_NATS:
            break
    law.value = law.shaped(setting)
    return law


def losses(law: Law, settings: np.ndarray, series: Series) -> np.ndarray:
    return _loss(law, settings, *_errors(law, settings, series))


def price(series: Series) -> float:
    """Returns the nats that a free value must earn: Schwarz's (1978) criterion."""
    return float(np.log(max(len(series), 8)) / 2)


def criterion(law: Law, series: Series) -> float:
    return law.loss + price(series) * int(law.is_free.sum())


def pruned(law: Law, series: Series, max_steps: int) -> Law:
    """Fixes at zero, one by one, each term and each random walk that does not earn its price."""
    if not np.isfinite(law.loss) or not np.isfinite(law.precision).all():
        return law
    law.drop_idle(_TERMS, price(series), _LONGEST_MOVE)
    setting, spread = flat(law.value), flat(law.spread)
    walks = list(np.flatnonzero(law.is_free & np.isin(law.names, _DEVIATIONS)))
    while walks:
        trials = np.tile(setting, (len(walks) + 1, 1))
        trials[np.arange(len(walks)), walks] = OFF
        law.spread = law.shaped(spread)
        *without, whole = _loss(law, trials, *_errors(law, trials, series), with_prior=False)
        costs = np.array(without) - whole
        if not costs.min() < _WALK_PRICE:
            break
        # Those that do nothing at all go together.
        for index in np.flatnonzero((costs < 0.05) | (costs == costs.min()))[::-1]:
            setting[walks[index]], spread[walks.pop(index)] = OFF, 0
    law.value, law.spread = law.shaped(setting), law.shaped(spread)
    return fit(law, series, max_steps)


def _errors(law: Law, settings: np.ndarray, series: Series) -> tuple[np.ndarray, np.ndarray]:
    """Returns each observed value's error and its variance, `[setting, value]`."""
    mean, variance, _ = runner.run(law, settings, series)
    seen = ~np.isnan(series.values)
    return series.wrapped(series.values - mean)[:, seen], variance[:, seen]


@np.errstate(all="ignore")
def _loss(
    law: Law,
    settings: np.ndarray,
    errors: np.ndarray,
    variance: np.ndarray,
    with_prior: bool = True,
) -> np.ndarray:
    free = law.is_free
    misfit = (_DEGREES + 1) * np.log1p(errors**2 / variance / _DEGREES) + np.log(variance)
    prior = np.square((settings - flat(law.centre))[:, free] / flat(law.spread)[free])
    return np.nan_to_num((misfit.sum(1) + with_prior * prior.sum(1)) / 2, nan=np.inf)


@np.errstate(all="ignore")
def _scores(errors: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the gradient and Fisher's information, from a setting and then its nudges."""
    deviation = np.sqrt(variance[0])
    ratio = errors[0] / deviation
    by_error = (errors[1:] - errors[0]) / deviation / _NUDGE
    by_variance = np.log(variance[1:] / variance[0]) / _NUDGE
    weight = (_DEGREES + 1) / (_DEGREES + ratio**2)
    gradient = by_error @ (weight * ratio) + by_variance @ (1 - weight * ratio**2) / 2
    information = (by_error * weight) @ by_error.T
    return gradient, information + by_variance @ by_variance.T * _DEGREES / (_DEGREES + 3) / 2
