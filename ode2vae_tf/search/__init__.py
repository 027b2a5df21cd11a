"""Finds the laws that suit a series, and chooses among them."""

from collections.abc import Sequence
from typing import Any

from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import finding, mechanics
from ode2vae_tf.search.candidates import Candidate, Request, choose
from ode2vae_tf.search.driven import finding as driven
from ode2vae_tf.search.typed import finding as typed

__all__ = ["Candidate", "Request", "choose", "find", "refitted"]


def find(series: Series, request: Request) -> list[Candidate]:
    """Fits the frames that are not held out, and judges on the others."""
    return _search(series, request).find(series, request)


def refitted(found: Sequence[Candidate], series: Series, request: Request) -> list[Candidate]:
    """Fits a series that holds nothing out."""
    return _search(series, request).refitted(found, series, request)


def _search(series: Series, request: Request) -> Any:
    if request.equations or request.field:
        return typed
    if request.bodies:
        return mechanics
    return driven if series.control_names else finding
