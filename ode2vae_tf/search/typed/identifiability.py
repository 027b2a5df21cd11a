"""Names the parameters that the data do not determine, and holds enough of them to forecast."""

from collections.abc import Collection

import numpy as np

from ode2vae_tf.equations.expressions import ZERO, derivative
from ode2vae_tf.equations.law import Law
from ode2vae_tf.fitting import gauss_newton, smoothing
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.problem import Linearised, Problem
from ode2vae_tf.search.typed import sizes

# A deviation beyond this share of a parameter's size leaves it undetermined.
_LOOSE = 0.5
# Holding the others shrinks an undetermined parameter's variance by more than this.
_SHRINKAGE = 10.0
_NUM_RUNS, _LONGEST_RUN = 8, 150
_IDEAL_NOISE, _UNKNOWN_START = 3e-4, 1e3


def marked(fit: Fit) -> Law:
    """Returns the law of a finished fit. The covariance is that of the parameters left free.

    Draws along a curved ridge would leave it, which is why some are held.
    """
    law = fit.law
    assert law.covariance is not None
    typed = [name for name in law.free if law.parameters[name].named]
    law = _held(law, _ideal_covariance(fit), typed)
    assert law.covariance is not None
    return _held(law, law.covariance, [name for name in typed if _is_nonlinear(law, name)])


def _held(law: Law, covariance: np.ndarray, candidates: Collection[str]) -> Law:
    """Holds the loosest of the `candidates`, one by one, for as long as `covariance` has any."""
    assert law.covariance is not None
    free, before = law.free, covariance.diagonal()
    size = np.array([law.parameters[name].spread / sizes.PRIOR_WIDTH for name in free])
    kept, precision = np.ones(len(free), bool), gauss_newton.inverse(covariance)
    after = before.copy()
    while (looseness := np.isin(free, list(candidates)) * after / size**2).max(
        initial=0
    ) > _LOOSE**2:
        kept[looseness.argmax()], after[:] = False, 0
        after[kept] = gauss_newton.inverse(precision[np.ix_(kept, kept)]).diagonal()
    if kept.all():
        return law
    parameters = dict(law.parameters)
    for at, name in enumerate(free):
        if before[at] > max(_SHRINKAGE * after[at], (_LOOSE * size[at]) ** 2 / _SHRINKAGE):
            spread = parameters[name].spread if kept[at] else 0.0
            parameters[name] = parameters[name]._replace(spread=spread, determined=False)
    left = gauss_newton.inverse(gauss_newton.inverse(law.covariance)[np.ix_(kept, kept)])
    return law.replace(parameters=parameters, covariance=left)


@np.errstate(all="ignore")
def _ideal_covariance(fit: Fit) -> np.ndarray:
    """Returns the covariance that clean runs of the law would leave, from unknown starts.

    The fit's own would not do: its process noise and its priors fix a hidden state's scale.
    """
    law, series = fit.law, fit.series
    runs = [
        frames[start : start + _LONGEST_RUN]
        for frames in series.pieces(np.arange(len(series)))
        for start in range(0, len(frames) - 1, _LONGEST_RUN)
    ]
    runs = runs[:: 1 + len(runs) // _NUM_RUNS]
    ideal, first = series.windows(runs), fit.path[:, [run[0] for run in runs]]
    path = np.empty((len(law.states), len(ideal)))
    path[:, ideal.first] = first
    path[:, ~ideal.first] = smoothing.free_runs(
        law, series, fit.num_steps, first, [r[1:] for r in runs]
    )
    quiet = law.substituted(dict.fromkeys(law.noises, ZERO))
    problem = Problem(quiet.replace(parameters=law.parameters), ideal, fit.num_steps)
    values = problem.means(problem.flow.given(law.values, problem.end, 1.0), path).T
    problem.series = ideal.replace(values=np.where(np.isnan(ideal.values), np.nan, values))
    problem = problem.loosened(_IDEAL_NOISE)
    problem.scale = _UNKNOWN_START * problem.scale
    point = Linearised(problem, law.values, path, with_weights=True)
    if np.isfinite(point.loss) and np.isfinite(curvature := point.quadratic[1]).all():
        return gauss_newton.inverse(curvature)
    return np.asarray(law.covariance)


def _is_nonlinear(law: Law, name: str) -> bool:
    return any(derivative(one, name).symbols & set(law.free) for one in law.formulas)
