"""The second-order latent ODE, integrated together with its log-density.

d position / dt = velocity
d velocity / dt = f_W(position, velocity)
d log q / dt    = -Tr(df/dvelocity)
"""

from typing import Any, NamedTuple

import tensorflow as tf

from ode2vae_tf.fields.activations import ACTIVATIONS, CURVATURES
from ode2vae_tf.fields.base import Field, at_each_time
from ode2vae_tf.solvers import Solver
from ode2vae_tf.solvers.interface import Derivative
from ode2vae_tf.solvers.layered import Layered


class Path(NamedTuple):
    """States `[sample, batch, time, latent]`, and log q of each, `[sample, batch, time]`."""

    position: tf.Tensor
    velocity: tf.Tensor
    log_density: tf.Tensor  # None on a mean path.


def integrate(
    field: Field,
    draw: Any,
    solver: Solver,
    *,
    position: tf.Tensor,
    velocity: tf.Tensor,
    log_density: tf.Tensor | None,
    gaps: tf.Tensor,
) -> Path:
    """Returns the initial state followed by the state after each of `gaps`, `[batch, time]`.

    Args:
        position, velocity: `[sample, batch, latent]`.
        log_density: `[sample, batch]`, or None to skip the trace.
    """
    size = field.latent_dim

    def derivative(state: tf.Tensor, draw: Any) -> tf.Tensor:
        if log_density is None:
            return tf.concat([field.acceleration(draw, state), state[..., :size]], -1)
        acceleration, trace = field.acceleration_and_trace(draw, state[..., :-1])
        return tf.concat([acceleration, state[..., :size], -trace[..., None]], -1)

    rates: Derivative = derivative
    if log_density is not None and field.as_networks(draw) is not None:
        name = field.activation
        rates = Layered(derivative, field.as_networks, *ACTIVATIONS[name], CURVATURES[name])
    # The solver carries the density's change, so that its tolerance is not relative to log q(z0).
    change = [] if log_density is None else [tf.zeros_like(position[..., :1])]
    start = tf.concat([velocity, position, *change], -1)
    states = tf.concat([start[:, :, None], solver(rates, start, gaps, draw)], 2)
    return Path(
        position=states[..., size : 2 * size],
        velocity=states[..., :size],
        log_density=None if log_density is None else log_density[..., None] + states[..., -1],
    )


def acceleration_along(field: Field, draw: Any, path: Path) -> tf.Tensor:
    """Returns f_W at each state of `path`, `[sample, batch, time, latent]`."""
    return field.acceleration_over_time(draw, tf.concat([path.velocity, path.position], -1))


def energy_along(field: Field, draw: Any, path: Path) -> tf.Tensor:
    """Returns the energy of each state of `path`, `[sample, batch, time]`."""
    states = tf.concat([path.velocity, path.position], -1)
    return at_each_time(lambda state: field.energy(draw, state), states)
