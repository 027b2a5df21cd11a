"""Chooses the solver and the compiled path for training and for inference."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from ode2vae_tf import solvers
from ode2vae_tf.config import Config
from ode2vae_tf.models.base import REACH
from ode2vae_tf.solvers import rules
from vae_zoo.core import devices
from vae_zoo.core.errors import InputError

if TYPE_CHECKING:
    from ode2vae_tf.models.ode2vae import ODE2VAE

_INFERENCE_TOLERANCE = 1e-6
_INFERENCE_STEPS = 10_000
_RULES = {"rk4": rules.rk4, "leapfrog": rules.leapfrog}


@dataclasses.dataclass(frozen=True)
class Mode:
    """How to run the model.

    Attributes:
        training: Whether batch normalisation uses, and learns, the batch's statistics.
        skip_padding: Whether the networks leave masked frames out. XLA cannot compile that.
    """

    solver: solvers.Solver
    training: bool = False
    skip_padding: bool = False


def compiles_whole_step(config: Config) -> bool:
    if config.compile == "auto":
        return not config.network_kind.convolutional or devices.has_gpu()
    return config.compile == "step"


def for_inference(config: Config) -> Mode:
    if config.solver in _RULES:
        # The field has learned to suit its step size, so inference keeps that size.
        max_steps = REACH * config.steps_per_frame
        return Mode(solvers.GridRungeKutta4(_rk4_step(config), _RULES[config.solver], max_steps))
    return Mode(solvers.DormandPrinceApart(_INFERENCE_TOLERANCE, _INFERENCE_STEPS))


def for_any_times(config: Config, offsets: tf.Tensor) -> Mode:
    """Returns the mode for outputs at these float64 model times from the initial state."""
    solver = for_inference(config).solver
    return Mode(solvers.Outwards(solver, offsets, REACH * config.time_per_frame))


def for_pieces(config: Config) -> Mode:
    """Returns the mode for inference with controls, whose solver crosses one gap at a time."""
    if config.solver in _RULES:
        return Mode(solvers.RungeKutta4(_rk4_step(config), adjoint=False))
    return for_inference(config)


def for_training(model: "ODE2VAE", times: np.ndarray, length: int) -> Mode:
    """Returns the mode for batches of `length` frames, cut from sequences with these `times`."""
    config = model.config
    solver: solvers.Solver = solvers.DormandPrince(config.tolerance, config.max_solver_steps)
    if model.spec.controls:
        length = 2
        if config.solver == "leapfrog":
            raise InputError("--solver=leapfrog takes no controls. Use --solver=rk4.")
    if config.solver in _RULES:
        solver = solvers.RungeKutta4(
            _rk4_step(config),
            _rk4_capacity(model, times, length),
            _RULES[config.solver],
            config.max_gradient_growth,
        )
    if compiles_whole_step(config):
        return Mode(solver, training=True)
    if config.compile != "none":
        solver = solvers.Compiled(solver)
    return Mode(solver, training=True, skip_padding=True)


def _rk4_step(config: Config) -> float:
    return config.time_per_frame / config.steps_per_frame


def _rk4_capacity(model: "ODE2VAE", times: np.ndarray, length: int) -> int:
    counts = solvers.RungeKutta4(_rk4_step(model.config)).count_steps(
        model.gaps(tf.constant(times))
    )
    totals = np.pad(counts.numpy().cumsum(1), [(0, 0), (1, 0)])
    capacity = int((totals[:, length - 1 :] - totals[:, : 1 - length]).max())
    if capacity > solvers.MAX_STEPS:
        raise InputError(
            f"A sequence needs more than {solvers.MAX_STEPS} steps of rk4. Set --window_length, "
            "lower --steps_per_frame, or cut the sequences at their longest gaps."
        )
    return capacity
