"""What a search is asked for, what it returns, and which of its candidates wins."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.equations.law import Law
from ode2vae_tf.fitting.gauss_newton import MAX_STEPS

# Sixteen overlapping forecasts are few, so only a clear lead overrules the likelihood.
CLEARLY_WORSE = 1.3


@dataclasses.dataclass(frozen=True, kw_only=True)
class Request:
    """Attributes:
    equations, per_sequence, max_order, num_members, seed: As the options.
    field: Takes a number of positions to a user's `FieldCall` without its inputs, and the
        starting values of its weights.
    components: Whether the signals are principal components, of which the last may be left out.
    painted: Whether frames will be painted from the state, which an autoregression's many modes
        do not suit.
    bodies: If the signals are the coordinates of tracked objects, the names of each one's.
    max_steps: Of each fit.
    keep, resume: Stores the candidates so far; and those that a stopped search had stored.
    """

    equations: str = ""
    per_sequence: tuple[str, ...] = ()
    field: Callable[[int], Any] | None = None
    components: bool = False
    painted: bool = False
    bodies: tuple[tuple[str, ...], ...] = ()
    max_steps: int = MAX_STEPS
    max_order: int = 8
    num_members: int = 8
    seed: int = 0
    progress: Callable[[str], None] = lambda text: None
    keep: Callable[[Sequence["Candidate"]], None] = lambda found: None
    resume: tuple["Candidate", ...] = ()


class Candidate(NamedTuple):
    """Attributes:
    members: Laws of one form, whose forecasts are mixed.
    num_steps: Of RK4, in the median gap.
    criterion: The BIC, in nats: on the frames that were fitted, or with controls of its free runs.
    error: Of its forecasts, as a share of the signals' variance: see `judging`.
    order: Of an autoregression, or 0 for a formula.
    averaged: Whether its forecast is the mean of many paths that noise moves.
    training: What a network needs to train on.
    """

    title: str
    members: tuple[Law, ...]
    num_steps: int
    criterion: float
    error: float
    order: int = 0
    averaged: bool = False
    training: tuple[np.ndarray, ...] = ()

    @property
    def law(self) -> Law:
        return self.members[0]


def choose(found: Sequence[Candidate]) -> Candidate:
    """Returns the likeliest of those whose error is not clearly worse than the least."""
    least = min(one.error for one in found)
    close = [one for one in found if one.error <= CLEARLY_WORSE * least]
    return min(close, key=lambda one: (one.criterion, one.error))
