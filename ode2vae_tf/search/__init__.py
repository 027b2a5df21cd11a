"""Finds the laws that suit a series, and chooses among them."""

from collections.abc import Sequence

from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import finding
from ode2vae_tf.search.candidates import Candidate, Request, choose
from ode2vae_tf.search.driven import finding as driven

__all__ = ["Candidate", "Request", "choose", "find", "refitted"]


def find(series: Series, request: Request) -> list[Candidate]:
    """Fits the frames that are not held out, and judges on the others."""
    return (driven if _is_driven(series, request) else finding).find(series, request)


def refitted(found: Sequence[Candidate], series: Series, request: Request) -> list[Candidate]:
    """Fits a series that holds nothing out."""
    return (driven if _is_driven(series, request) else finding).refitted(found, series, request)


def _is_driven(series: Series, request: Request) -> bool:
    return bool(series.control_names and not request.equations and not request.field)
