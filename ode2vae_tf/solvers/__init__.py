"""ODE solvers behind one interface. None can hang: a failed solve returns NaN."""

from typing import TYPE_CHECKING

from ode2vae_tf.solvers.compiled import Compiled
from ode2vae_tf.solvers.interface import Solver
from ode2vae_tf.solvers.outwards import Outwards
from ode2vae_tf.solvers.runge_kutta import MAX_STEPS, GridRungeKutta4, RungeKutta4
from vae_zoo.core import lazy

if TYPE_CHECKING:
    from ode2vae_tf.solvers.dormand_prince import DormandPrince, DormandPrinceApart

# These load TFP, which a law does not need.
_ADAPTIVE = ("DormandPrince", "DormandPrinceApart")
__getattr__ = lazy.loader(__name__, dict.fromkeys(_ADAPTIVE, f"{__name__}.dormand_prince"))

__all__ = [
    "MAX_STEPS",
    "Compiled",
    "DormandPrince",
    "DormandPrinceApart",
    "GridRungeKutta4",
    "Outwards",
    "RungeKutta4",
    "Solver",
]
