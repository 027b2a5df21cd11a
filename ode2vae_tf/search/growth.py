"""Grows laws by moves, for as long as the criterion falls and the budget lasts."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from ode2vae_tf.fitting import gauss_newton
from ode2vae_tf.fitting.flow import Flow, Span
from ode2vae_tf.fitting.gauss_newton import Fit
from ode2vae_tf.search import titles
from ode2vae_tf.search.selection import charge, criterion

Move = Callable[[Fit], Iterable[Fit]]
_LEAST_GAIN = 0.5
_ENOUGH_NATS = 0.4
_MAX_ROUNDS = 12
_MAX_SOLVER_STEPS = 8
_TERMS_SCORED = 150
_LEAST_FREEDOM = 0.03


class Grower:
    """It counts work and not time, so that a slow machine finds the same law.

    Attributes:
        budget: What is left, in the units of `Fit.work`.
        tolerance: The solver's error, as a share of what the search can afford.
    """

    def __init__(
        self,
        budget: float,
        max_steps: int,
        progress: Callable[[str], None] = lambda text: None,
        tolerance: float = 1.0,
    ) -> None:
        self.budget, self._max_steps = budget, max_steps
        self.progress, self.tolerance = progress, tolerance

    def fitted(self, start: Fit, enough: float = _ENOUGH_NATS, to_beat: float = np.inf) -> Fit:
        """`to_beat` is a criterion, short of which the fit need not be finished."""
        # A wrong law is often stiff, and not worth many steps.
        most = 2 if self.tolerance >= 1 else _MAX_SOLVER_STEPS
        num_steps = min(needed_steps(start, self.tolerance), start.num_steps + most)
        start = _reawakened(start).replace(num_steps=num_steps)
        fit = gauss_newton.fit(
            start, self._max_steps, enough, to_beat - charge(start, strict=False)
        )
        self.budget -= fit.work or gauss_newton.work_of(start)
        return fit

    def best(self, fit: Fit, moves: Sequence[Move]) -> Fit | None:
        """Returns the best of what the moves propose, if it is better than `fit`."""
        best = fit
        for start in (start for move in moves for start in move(fit) if self.budget > 0):
            best = min(best, self.fitted(start, to_beat=criterion(best)), key=criterion)
        return best if criterion(best) < criterion(fit) - _LEAST_GAIN else None

    def improved(self, fit: Fit, move: Move, max_rounds: int = _MAX_ROUNDS) -> Iterator[Fit]:
        """Repeats one move. Of each round's proposals, the first that is better is taken."""
        for _ in range(max_rounds):
            self.budget -= gauss_newton.work_of(fit, _TERMS_SCORED)
            starts = (start for start in move(fit) if self.budget > 0)
            fits = (self.fitted(start, to_beat=criterion(fit)) for start in starts)
            better = (one for one in fits if criterion(one) < criterion(fit) - _LEAST_GAIN)
            if (found := next(better, None)) is None:
                return
            self.progress(titles.progress(found.law))
            yield (fit := found)


def _reawakened(start: Fit) -> Fit:
    """Under a wrong law, process noise takes all. A sensor's noise would never grow back from 0."""
    least, noises = _LEAST_FREEDOM * len(start.series), dict(start.law.noises)
    for name in (f"noise of {signal}" for signal in start.law.signals):
        if start.loss == np.inf and f"relative {name}" not in noises and name in start.freedom:
            noises[name] *= float(np.clip(least / (start.freedom[name] + 1e-9), 1, 1e4) ** 0.5)
    return start.replace(law=start.law.replace(noises=noises))


@np.errstate(all="ignore")
def needed_steps(fit: Fit, tolerance: float = 1.0) -> int:
    """Returns the steps of RK4 whose error in a frame is small beside the signals' noise."""
    law, series = fit.law, fit.series
    rows = np.arange(len(series))[:: 1 + len(series) // 100]
    flow = Flow(law, 1)
    given = flow.given(law.values, Span.before_each(series).at(rows), 1.0)
    jacobians = np.zeros((len(rows), len(law.states), len(law.states)))
    for row, column, slope in flow.rates.slopes(given, fit.path[:, rows], False)[0]:
        jacobians[:, row, column] += np.nan_to_num(slope, posinf=0, neginf=0)
    pace = np.quantile(np.abs(np.linalg.eigvals(jacobians)).max(1), 0.98) * series.gap
    noise = min(
        np.hypot(law.values.get(f"noise of {name}", 0), 1e-4 * spread) / spread
        + law.noises.get(f"relative noise of {name}", 0)
        for name, spread in zip(series.names, series.spread, strict=True)
    )
    longest = np.clip(1.1 * (tolerance * noise) ** 0.25, 0.1, 0.7)
    return int(np.clip(np.ceil(pace / longest), 1, _MAX_SOLVER_STEPS))
