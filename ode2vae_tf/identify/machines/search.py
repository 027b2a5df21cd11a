"""Grows a machine by modes, terms and networks, for as long as held-out frames improve."""

from collections.abc import Callable, Sequence

import numpy as np

from ode2vae_tf.identify.machines import fitting, proposals
from ode2vae_tf.identify.machines.machine import Machine
from ode2vae_tf.identify.machines.windows import Windows

# Twice the weights must lower the error by a tenth, and a mode by a twentieth.
_PRICE, _MODE_PRICE = 0.15, 1.05
_NUM_PRUNINGS = 3
_NETWORK_SIZES = (3, 6)
_FIRST_FITS = 2
# A network that is this near the best after its first seeds gets more.
_CONTENDER = 1.25

# One law, with a fit for each fold.
Trial = list[Machine]


class Search:
    """Attributes:
    found: Every law so far. The trials of one network, from different seeds, share a list.
    """

    def __init__(self, folds: Sequence[Windows], max_steps: int, seed: int) -> None:
        self._folds, self._max_steps = folds, max_steps
        self._rng = np.random.default_rng(seed)
        self.found: list[list[Trial]] = []

    def run(self, blank: Machine, max_size: int, num_members: int, may_hold: bool) -> list[Trial]:
        """Returns the chosen law's trials, the best first.

        Args:
            may_hold: Whether to try the controls both held and in straight lines.
        """
        linear = self._tried([blank] * len(self._folds), proposals.with_mode)
        linear = self._kept(self._held(linear, may_hold))
        best, last, bases, patience = linear, linear, [linear], 1
        while patience >= 0 and (options := self._grown(last, max_size)):
            bases += [one for one in options if one[0].size == 2 and not _is_bent(one)]
            last = min(options, key=_cost)
            patience = 1 if _cost(last) < _cost(best) else patience - 1
            best = min(best, last, key=_cost)
            # A mode that brought nothing may yet serve with another, but needless terms never do.
            if last is not best and _is_bent(last) and not _is_bent(best):
                last = min((one for one in options if not _is_bent(one)), key=_cost, default=last)
        if (other := self._held(best, may_hold)) is not best:
            best = self._kept(other)
        if all(best is not one for one in bases):
            # Folds keep different terms, and the members of a mixture need one shape.
            bases.append([best[0].trimmed()] if len(best) == 1 else best)
        return self._networks(bases, best, num_members)

    def _grown(self, trial: Trial, max_size: int) -> list[Trial]:
        grow = [proposals.with_mode] * (trial[0].size < max_size)
        grow += [proposals.with_terms] * (not _is_bent(trial))
        proposed = (self._tried(trial, proposal) for proposal in grow if np.isfinite(_cost(trial)))
        return [self._kept(self._pruned(one)) for one in proposed]

    def _pruned(self, trial: Trial) -> Trial:
        for _ in range(_NUM_PRUNINGS if _is_bent(trial) and np.isfinite(_cost(trial)) else 0):
            fewer = list(map(fitting.pruned, trial))
            if _size(fewer) == _size(trial) or _cost(self._fit(fewer)) >= _cost(trial):
                break
            trial = fewer
        return trial

    def _networks(self, bases: list[Trial], best: Trial, num_members: int) -> list[Trial]:
        def seeded(base: Trial, size: int, count: int) -> list[Trial]:
            def proposal(machine: Machine, fold: Windows) -> Machine:
                return proposals.with_network(machine, fold, size, self._rng)

            return [self._tried(base, proposal) for _ in range(count)]

        def group_cost(group: list[Trial]) -> float:
            return float(np.mean(sorted(map(_cost, group))[: -(-len(group) // 2)]))

        first, enough = (-(-fits // len(self._folds)) for fits in (_FIRST_FITS, 2 * num_members))
        usable = [base for base in bases if np.isfinite(_cost(base))]
        groups = [(one, _NETWORK_SIZES[0], seeded(one, _NETWORK_SIZES[0], first)) for one in usable]
        close = [one for one in groups if group_cost(one[2]) < _CONTENDER * _cost(best)]
        if close:
            base = min(close, key=lambda one: group_cost(one[2]))[0]
            groups += [(base, size, seeded(base, size, first)) for size in _NETWORK_SIZES[1:]]
            for base, size, group in sorted(groups, key=lambda one: group_cost(one[2]))[:2]:
                group += seeded(base, size, enough - len(group))
        ranked = [sorted(group, key=_cost) for _, _, group in groups]
        self.found += ranked
        return min([[best], *(group for group in ranked if len(group) >= enough)], key=group_cost)

    def _held(self, trial: Trial, may_hold: bool) -> Trial:
        if not may_hold:
            return trial
        other = [one.copy() for one in trial]
        for one in other:
            one.held = not one.held
        return other if 1.02 * risk_of(self._fit(other)) < risk_of(trial) else trial

    def _tried(self, trial: Trial, proposal: Callable[[Machine, Windows], Machine]) -> Trial:
        return self._fit(list(map(proposal, trial, self._folds)))

    def _fit(self, trial: Trial) -> Trial:
        for machine, fold in zip(trial, self._folds, strict=True):
            fitting.fit(machine, fold, self._max_steps)
        return trial

    def _kept(self, trial: Trial) -> Trial:
        self.found.append([trial])
        return trial


def error_of(trial: Trial) -> float:
    return _over_folds([one.error for one in trial])


def risk_of(trial: Trial) -> float:
    return _over_folds([one.risk for one in trial])


def _over_folds(errors: list[float]) -> float:
    """A geometric mean, since one fold may hold out what no law could have foreseen."""
    return float(np.exp(np.mean(np.log(errors))))


def _cost(trial: Trial) -> float:
    error = risk_of(trial)
    if len(trial) > 1:  # A law that is too simple also shows it on the frames that it fitted.
        error = np.hypot(error, np.mean([one.fitted_error for one in trial]))
    return float(error * _size(trial) ** _PRICE * _MODE_PRICE ** trial[0].size)


def _size(trial: Trial) -> float:
    return float(np.mean([one.is_free.sum() for one in trial]))


def _is_bent(trial: Trial) -> bool:
    return any(trial[0].units)
