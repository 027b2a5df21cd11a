"""From fits to candidates: each is judged, and a winner is polished."""

import math
from collections.abc import Sequence

from ode2vae_tf.equations.law import Law
from ode2vae_tf.fitting import smoothing
from ode2vae_tf.fitting.gauss_newton import ENOUGH_NATS, Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import selection, starts, titles
from ode2vae_tf.search.candidates import Candidate, Request, choose
from ode2vae_tf.search.growth import Grower
from ode2vae_tf.search.judging import Judge
from ode2vae_tf.search.moves import noise, slow_states, terms

_FINAL_TOLERANCE = 0.03
_RUNAWAY_FACTOR = 10.0
# Of the frames: process noise with more degrees of freedom drives the motion.
ROUGH = 0.3
_WORTH_AVERAGING = 0.97


def candidates(fits: Sequence[Fit], judge: Judge, request: Request) -> list[Candidate]:
    """Only a winner is polished, and tried for running away, since both are dear."""
    fits = [starts.rescaled(fit) for fit in fits]
    found = [judged(fit, judge) for fit in fits] if fits[1:] else []
    untried = set(range(len(fits)))
    while (at := found.index(choose(found)) if found else 0) in untried:
        untried.remove(at)
        fit = polished(fits[at], request)
        if fit.process_freedom > ROUGH * len(fit.series):
            fit = next((polished(start, request) for start in noise.restrained(fit)), fit)
        one = judged(fit, judge)
        factor = _RUNAWAY_FACTOR if fits[1:] and judge.runs_away(fit) else 1
        found[at : at + 1] = [one._replace(error=factor * one.error)]
    return found


def polished(fit: Fit, request: Request) -> Fit:
    """Finishes a fit with finer steps, and drops the noise and the terms that it does not need."""
    grower = Grower(math.inf, request.max_steps, tolerance=_FINAL_TOLERANCE)
    best = grower.fitted(starts.rescaled(fit), ENOUGH_NATS)
    for start in slow_states.fixed_levels(best) if math.isfinite(best.loss) else ():
        best = grower.fitted(start, ENOUGH_NATS)
    for move in (noise.quietened, terms.pruned):
        for start in move(best) if math.isfinite(best.loss) else ():
            to_beat = selection.criterion(best) + 1
            trial = grower.fitted(start, ENOUGH_NATS, to_beat)
            best = trial if selection.criterion(trial) < to_beat else best
    return slow_states.recentred(best if math.isfinite(best.loss) else fit)


def judged(fit: Fit, judge: Judge) -> Candidate:
    criterion = selection.criterion(fit)
    candidate = Candidate(titles.of(fit.law), (fit.law,), fit.num_steps, criterion, math.inf)
    is_same = (
        len(fit.series) == len(judge.series) and (fit.series.times == judge.series.times).all()
    )
    whole = fit if is_same else moved(candidate, judge.series)
    candidate = candidate._replace(error=judge.error(whole))
    # Noise may carry a state into another well, which the path without noise never reaches.
    is_rough = fit.process_freedom > ROUGH * len(fit.series)
    if is_rough and is_nonlinear(fit.law) and judge.pasts and not any(fit.series.turns):
        error = judge.error_of(judge.forecasts(whole, averaged=True))
        if error < _WORTH_AVERAGING * candidate.error:
            return candidate._replace(error=error, averaged=True)
    return candidate


def is_nonlinear(law: Law) -> bool:
    return bool(law.walls) or any(law.parameters[name].complexity for name in law.free)


def moved(candidate: Candidate, series: Series) -> Fit:
    """Returns a start for its law on another series."""
    path = smoothing.found_path(candidate.law, series, candidate.num_steps)
    return Fit(candidate.law, series, path, candidate.num_steps)
