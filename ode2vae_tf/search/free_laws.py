"""The order in which laws are grown for a recording that has no controls."""

from collections.abc import Iterator

from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import starts
from ode2vae_tf.search.candidates import Request
from ode2vae_tf.search.growth import Grower
from ode2vae_tf.search.moves import noise, oscillator, slow_states, terms
from ode2vae_tf.search.selection import criterion

ADDITIONS = (
    noise.proportional,
    slow_states.per_sequence,
    oscillator.forced,
    oscillator.hidden,
    slow_states.levels,
    slow_states.wandering,
    noise.with_amplitude,
)
_FIRST_ROUNDS = 3
_MAX_ADDITIONS = 8
_NUM_GROWN = 2


def grown(train: Series, grower: Grower, request: Request) -> list[Fit]:
    """Returns the laws that are worth judging."""
    found, begun = [grower.fitted(starts.constant(train))], []
    for start in starts.forms(train):
        fit = grower.fitted(start)
        begun.append([fit, *grower.improved(fit, terms.changed, _FIRST_ROUNDS)][-1])
        request.progress(
            f"begun {criterion(begun[-1]):.1f} {list(begun[-1].law.states)} {begun[-1].law.free} {grower.budget:.3g}"
        )
    begun.sort(key=criterion)
    begun = [[fit, *grower.improved(fit, terms.changed)][-1] for fit in begun[:_NUM_GROWN]]
    begun.sort(key=criterion)
    found += begun
    for fit in _with_additions(begun[0], grower):
        request.progress(
            f"added {criterion(fit):.1f} {list(fit.law.states)} {fit.law.free} {grower.budget:.3g}"
        )
        found.append(fit)
    return found


def _with_additions(fit: Fit, grower: Grower) -> Iterator[Fit]:
    for _ in range(_MAX_ADDITIONS):
        if grower.budget <= 0 or (better := grower.best(fit, ADDITIONS)) is None:
            return
        fit = grower.best(better, [slow_states.stilled]) or better
        fit = [fit, *grower.improved(fit, terms.changed)][-1]
        yield fit
