"""The search's two stages for a law that the user gave. It has no rival but its own fits."""

import math
from collections.abc import Sequence

from ode2vae_tf.fitting import smoothing
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import parts
from ode2vae_tf.search.candidates import Candidate, Request, choose
from ode2vae_tf.search.finishing import judged
from ode2vae_tf.search.judging import Judge
from ode2vae_tf.search.typed import fitting

_TITLE = "your own equations"
_JUDGED_FRAMES = 3000
_RECENT, _LEAST_RECENT = 0.4, 200


def find(series: Series, request: Request) -> list[Candidate]:
    series = series.filled()[0]
    fit = fitting.fitted(series[~series.held_out], request)
    return [_judged(fit, series, request)]


def refitted(found: Sequence[Candidate], series: Series, request: Request) -> list[Candidate]:
    chosen, series = choose(found), series.filled()[0]
    path = smoothing.found_path(chosen.law, series, chosen.num_steps)
    fit = fitting.refitted(Fit(chosen.law, series, path, chosen.num_steps), request)
    whole, recent = _judged(fit, series, request), series.progress > 1 - _RECENT
    if not fit.process_freedom or series.first.sum() > 1 or recent.sum() < _LEAST_RECENT:
        return [whole]
    # Where a law holds only roughly, the strong early motion of a decay would rule its fit.
    late = fitting.refitted(
        Fit(fit.law, series[recent], fit.path[:, recent], fit.num_steps), request
    )
    if _undetermined(late) > _undetermined(fit):
        return [whole]
    # Its criterion is of other frames, so it wins only by a clear lead.
    title = f"{_TITLE}, on the latest rows"
    return [whole, _judged(late, series, request)._replace(title=title, criterion=math.inf)]


def _judged(fit: Fit, series: Series, request: Request) -> Candidate:
    judge = Judge(parts.latest(series, _JUDGED_FRAMES), request.components)
    return judged(fit, judge)._replace(title=_TITLE)


def _undetermined(fit: Fit) -> int:
    return sum(not one.determined for one in fit.law.parameters.values())
