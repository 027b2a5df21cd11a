"""Finds the laws that suit a series, and chooses among them."""

from ode2vae_tf.search.candidates import Candidate, Request, choose
from ode2vae_tf.search.finding import find, refitted

__all__ = ["Candidate", "Request", "choose", "find", "refitted"]
