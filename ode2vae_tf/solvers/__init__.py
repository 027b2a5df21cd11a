"""ODE solvers behind one interface. None can hang: a failed solve returns NaN."""

from ode2vae_tf.solvers.compiled import Compiled
from ode2vae_tf.solvers.dormand_prince import DormandPrince, DormandPrinceApart
from ode2vae_tf.solvers.interface import Solver
from ode2vae_tf.solvers.outwards import Outwards
from ode2vae_tf.solvers.runge_kutta import MAX_STEPS, GridRungeKutta4, RungeKutta4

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
