"""The whole search: grow laws on the training frames, and judge them on the held-out ones."""

from collections.abc import Sequence

import numpy as np

from ode2vae_tf.equations.law import Law
from ode2vae_tf.fitting import smoothing
from ode2vae_tf.fitting.gauss_newton import ENOUGH_NATS, Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import autoregression, free_laws, growth, selection, starts
from ode2vae_tf.search.candidates import Candidate, Request, choose
from ode2vae_tf.search.judging import Judge
from ode2vae_tf.search.moves import noise, terms

# Terms are sought on so many frames. The winner is then fitted to all.
_SEARCHED_FRAMES = 3000
_BUDGET = 2.5e9


def find(series: Series, request: Request) -> list[Candidate]:
    series, _ = series.filled()
    grower, train = growth.Grower(_BUDGET, request.max_steps), series[~series.held_out]
    part = _part(series, _SEARCHED_FRAMES)
    judge = Judge(part, request.components)
    fits = free_laws.grown(part[~part.held_out], grower, request)
    found = [_judged(_polished(fit, grower), judge) for fit in fits]
    price = selection.price(fits[0])
    linear = autoregression.candidate(part[~part.held_out], judge, request.components, price)
    return [*found, linear] if linear else found


def refitted(found: Sequence[Candidate], series: Series, request: Request) -> list[Candidate]:
    return [choose(found)]


def _part(series: Series, count: int) -> Series:
    """Keeps about `count` training frames: the latest of each stretch, in an even spread of them."""
    kept = []
    stretches = series.pieces(np.arange(len(series)))
    for is_judge in (False, True):
        group = [one for one in stretches if series.held_out[one].all() == is_judge]
        room = count // 2 if is_judge else count
        total = sum(min(len(one), room // min(len(group), 4)) for one in group)
        places = np.linspace(
            len(group) - 1, 0, min(len(group), int(np.ceil(len(group) * room / max(total, 1))))
        )
        chosen = [group[at] for at in np.unique(places.round().astype(int))]
        for one in chosen:
            limit = max(room // len(chosen), room // 4)
            end = len(one) if is_judge else int((~series.held_out[one]).sum())
            kept.append(one[max(0, end - limit) : end + limit // 3])
    return series.windows(kept)


def _polished(fit: Fit, grower: growth.Grower) -> Fit:
    fit = starts.rescaled(fit)
    best = grower.fitted(fit.replace(num_steps=growth.needed_steps(fit, 0.1)), ENOUGH_NATS)
    for move in (noise.quietened, terms.pruned):
        for start in move(best):
            trial = grower.fitted(start, ENOUGH_NATS)
            best = trial if selection.criterion(trial) < selection.criterion(best) + 1 else best
    return best if np.isfinite(best.loss) else fit


def _judged(fit: Fit, judge: Judge) -> Candidate:
    path = smoothing.found_path(fit.law, judge.series, fit.num_steps)
    error = judge.error(fit.replace(series=judge.series, path=path))
    return Candidate(_title(fit.law), (fit.law,), fit.num_steps, selection.criterion(fit), error)


def _title(law: Law) -> str:
    return " ".join(law.states) + f" [{len(law.free)}]"
