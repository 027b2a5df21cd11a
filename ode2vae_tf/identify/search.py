"""Builds up candidate laws on the training frames, and picks one on the held-out frames."""

from collections.abc import Iterator, Sequence

import numpy as np

from ode2vae_tf.data import spectrum
from ode2vae_tf.identify import fitting, judging, proposals, runner
from ode2vae_tf.identify.judging import Candidate
from ode2vae_tf.identify.law import Law, flat
from ode2vae_tf.identify.series import Series

MAX_MODES = 3
_NUM_REFITTED = 3
_RECENT, _LEAST_RECENT = 0.6, 200
_LEAST_GAIN = 1.0


def candidates(series: Series, time_per_frame: float, max_steps: int) -> list[Candidate]:
    """`max_steps` limits each fit."""
    laws = _laws(series[~series.held_out], time_per_frame, max_steps)
    return [judging.judged(law, series) for law in laws]


def continued(found: Sequence[Candidate], series: Series, max_steps: int) -> list[Candidate]:
    """Goes on fitting the best candidate, to a series that holds nothing out."""
    law = fitting.fit(judging.choose(found).law.copy(), series, max_steps)
    return _with_recent([judging.judged(law, series)], series, max_steps)


def refitted(found: Sequence[Candidate], series: Series, max_steps: int) -> list[Candidate]:
    """Goes on fitting the best few to a series that holds nothing out.

    More frames may support more than the training frames did, so the chosen law may grow.
    """
    chosen = judging.choose(found)
    others = sorted((one for one in found if one is not chosen), key=lambda one: one.error)
    near = [one for one in others[: _NUM_REFITTED - 1] if one.error < 3 * chosen.error]
    laws = [fitting.fit(one.law.copy(), series, max_steps) for one in (chosen, *near)]
    if chosen.law.dynamics == "modal" and chosen is found[-1]:
        laws += _grown(laws[0], series, max_steps)
    return _with_recent([judging.judged(law, series) for law in laws], series, max_steps)


def _with_recent(found: list[Candidate], series: Series, max_steps: int) -> list[Candidate]:
    """Adds the best law as fitted to the latest frames alone. It wins only by a clear lead.

    Where a law holds only roughly, the strong early motion of a decay would rule its fit.
    """
    recent = series[series.progress > _RECENT]
    if len(recent) < _LEAST_RECENT:
        return found
    law = fitting.fit(judging.choose(found).law.copy(), recent, max_steps)
    return [*found, Candidate(law, np.inf, judging.error(law, series))]


def _laws(train: Series, time_per_frame: float, max_steps: int) -> Iterator[Law]:
    best = _fitted(proposals.still(train, time_per_frame), train, max_steps)
    yield best
    for relative in (False, True)[: np.count_nonzero(train.turns)]:
        yield _fitted(proposals.linkage(train, time_per_frame, relative), train, max_steps)
    yield from _grown(best, train, max_steps)


def _grown(best: Law, train: Series, max_steps: int) -> Iterator[Law]:
    """Yields each addition to a modal law that earns its price, until none does."""

    def accepted(law: Law, searched: int = 0) -> Iterator[Law]:
        nonlocal best
        law = _fitted(law, train, max_steps)
        gain = fitting.criterion(best, train) - fitting.criterion(law, train)
        if gain > _LEAST_GAIN + searched * fitting.price(train):
            best = law
            yield law

    longest = max(map(len, train.pieces(train.times)))
    while True:
        if len(proposals.oscillations(best)):
            yield from accepted(proposals.with_nonlinearity(best))
            yield from accepted(proposals.with_wandering(best))
        before, frequency = best, _unexplained(best, train)
        if proposals.num_modes(best) < MAX_MODES and frequency * longest > 2 * np.pi:
            # The frequency was the best of many, which costs as much again as two values.
            yield from accepted(proposals.with_oscillation(best, train, frequency), searched=2)
        if best is before:
            break
    if proposals.may_drift(best):
        yield from accepted(proposals.with_drift(best, train), searched=1)


def _fitted(law: Law, series: Series, max_steps: int) -> Law:
    return fitting.pruned(fitting.fit(law, series, max_steps), series, max_steps)


def _unexplained(law: Law, train: Series) -> float:
    """Returns the frequency of the strongest oscillation that `law` lacks, in radians a frame."""
    if not proposals.num_modes(law) and (found := spectrum.peaks(proposals.on_grid(train))):
        return found[0].frequency
    mean, variance, _ = runner.run(law, flat(law.value)[None], train)
    errors = train.wrapped(train.values - mean[0]) / np.sqrt(variance[0])
    return spectrum.strongest(proposals.on_grid(train, errors.clip(-4, 4)))
