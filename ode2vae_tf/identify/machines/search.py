"""Grows a machine by modes, terms and networks, for as long as held-out frames improve."""

import numpy as np

from ode2vae_tf.identify.machines import fitting, proposals
from ode2vae_tf.identify.machines.machine import Machine
from ode2vae_tf.identify.machines.windows import Windows

# Twice the weights must lower the error by a tenth.
_PRICE = 0.15
_NETWORK_SIZES = (3, 6)
_FIRST_SEEDS = 2
# A network that is this near the best after its first seeds gets more.
_CONTENDER = 1.25


class Search:
    """Attributes:
    found: Every fit so far. Those of one network, from different seeds, share a list.
    """

    def __init__(self, windows: Windows, max_steps: int, seed: int, is_short: bool) -> None:
        # In a short record, one event among the held-out frames can decide their error.
        self._fitted_share = 0.5 * is_short
        self._windows, self._max_steps = windows, max_steps
        self._rng = np.random.default_rng(seed)
        self.found: list[list[Machine]] = []

    def run(self, blank: Machine, max_size: int, num_members: int, may_hold: bool) -> list[Machine]:
        """Returns the chosen law's best fits.

        Args:
            may_hold: Whether to try the controls both held and in straight lines.
        """
        linear = self._kept(
            self._held(self._fit(proposals.with_mode(blank, self._windows)), may_hold)
        )
        best, last, bases, patience = linear, linear, [linear], 1
        while patience >= 0 and (options := self._grown(last, max_size)):
            bases += [one for one in options if one.size == 2 and not any(one.units)]
            last = min(options, key=self._cost)
            patience = 1 if self._cost(last) < self._cost(best) else patience - 1
            best = min(best, last, key=self._cost)
            # A mode that brought nothing may yet serve with another, but needless terms never do.
            if last is not best and any(last.units) and not any(best.units):
                last = min(
                    (one for one in options if not any(one.units)), key=self._cost, default=last
                )
        if (other := self._held(best, may_hold)) is not best:
            best = self._kept(other)
        bases += [best.trimmed()] * all(best is not one for one in bases)
        return self._networks(bases, best, num_members)

    def _cost(self, machine: Machine) -> float:
        error = machine.error ** (1 - self._fitted_share) * machine.fitted_error**self._fitted_share
        return float(error * machine.is_free.sum() ** _PRICE)

    def _grown(self, machine: Machine, max_size: int) -> list[Machine]:
        grow = [proposals.with_mode] * (machine.size < max_size)
        grow += [proposals.with_terms] * (not any(machine.units))
        options = []
        for proposal in grow if np.isfinite(machine.error) else ():
            grown = self._fit(proposal(machine, self._windows))
            if any(grown.units) and np.isfinite(grown.error):
                grown = min(grown, self._fit(fitting.pruned(grown)), key=self._cost)
            options.append(self._kept(grown))
        return options

    def _networks(self, bases: list[Machine], best: Machine, num_members: int) -> list[Machine]:
        def seeded(base: Machine, size: int, count: int) -> list[Machine]:
            starts = (
                proposals.with_network(base, self._windows, size, self._rng) for _ in range(count)
            )
            return [self._fit(start) for start in starts]

        def group_cost(group: list[Machine]) -> float:
            return float(np.mean(sorted(map(self._cost, group))[: -(-len(group) // 2)]))

        usable = [base for base in bases if np.isfinite(base.error)]
        groups = [
            (one, _NETWORK_SIZES[0], seeded(one, _NETWORK_SIZES[0], _FIRST_SEEDS)) for one in usable
        ]
        close = [one for one in groups if group_cost(one[2]) < _CONTENDER * self._cost(best)]
        if close:
            base = min(close, key=lambda one: group_cost(one[2]))[0]
            groups += [
                (base, size, seeded(base, size, _FIRST_SEEDS)) for size in _NETWORK_SIZES[1:]
            ]
            for base, size, group in sorted(groups, key=lambda one: group_cost(one[2]))[:2]:
                group += seeded(base, size, 2 * num_members - len(group))
        self.found += [sorted(group, key=self._cost) for _, _, group in groups]
        full = [group for _, _, group in groups if len(group) >= 2 * num_members]
        return sorted(min([[best], *full], key=group_cost), key=self._cost)[:num_members]

    def _held(self, machine: Machine, may_hold: bool) -> Machine:
        if not may_hold:
            return machine
        other = machine.copy()
        other.held = not machine.held
        return min(
            machine, self._fit(other), key=lambda one: one.error * (1.02 if one is other else 1)
        )

    def _fit(self, machine: Machine) -> Machine:
        return fitting.fit(machine, self._windows, self._max_steps)

    def _kept(self, machine: Machine) -> Machine:
        self.found.append([machine])
        return machine
