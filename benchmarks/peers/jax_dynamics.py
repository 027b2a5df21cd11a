"""Our fields and fixed steps in JAX. A state is [velocity, position, log-density]."""

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import diffrax
import jax
import numpy as np
from jax import Array
from jax import numpy as jnp

from benchmarks.peers import jax_common as common

Derivative = Callable[[Array, Any], Array]
_RAMPS_PER_UNIT = 8
_SHARPNESS = 10.0


def new_field(config: SimpleNamespace) -> dict[str, Any]:
    size, static, units = config.latent_dim, config.static_dim, config.field_units
    if config.dynamics == "potential":
        count = _RAMPS_PER_UNIT * size
        return {
            "layers": common.new_layers(size + static, *units, 1),
            "walls": common.new_layers(size, count),
            "log_gain": np.full(count, -1, np.float32),
            "by_static": np.zeros((static, 2 * count), np.float32),
        }
    field: dict[str, Any] = {"layers": common.new_layers(2 * size, *units, size)}
    if config.num_controls:
        field["gain"] = np.zeros((config.num_controls, size), np.float32)
        field["force"] = common.new_layers(size + config.num_controls, *units, size)
    return field


def dense_derivative(config: SimpleNamespace, drawn: Any) -> Derivative:
    """Has our closed-form trace."""
    size, name = config.latent_dim, config.field_activation
    first, second, third = drawn["layers"]
    factor = second[0] * (third[0] @ first[0][:size]).T

    def derivative(state: Array, controls: Any) -> Array:
        hidden, slopes = state[:, :-1], []
        for kernel, bias in (first, second):
            hidden = common.ACTIVATIONS[name](hidden @ kernel + bias)
            slopes.append(1.0 * (hidden > 0) if name == "relu" else 1 - hidden * hidden)
        trace = ((slopes[0] @ factor) * slopes[1]).sum(-1, keepdims=True)
        acceleration = hidden @ third[0] + third[1]
        if config.num_controls:
            inputs = jnp.concatenate([state[:, size:-1], controls], -1)
            acceleration += controls @ drawn["gain"] + common.network(drawn["force"], inputs, name)
        return jnp.concatenate([acceleration, state[:, :size], -trace], -1)

    return derivative


def potential_derivative(config: SimpleNamespace, drawn: Any, static: Array) -> Derivative:
    size = config.latent_dim
    shift, log_gain = jnp.split(static @ drawn["by_static"], 2, -1)
    steepness = _SHARPNESS * jnp.exp(drawn["log_gain"] + log_gain)

    def potential(position: Array) -> Array:
        inputs = jnp.concatenate([position, static], -1)
        depth = common.network(drawn["walls"], position, "") + shift
        walls = jnp.square(jax.nn.softplus(steepness * depth) / _SHARPNESS).sum() / 2
        return common.network(drawn["layers"], inputs, config.field_activation).sum() + walls

    def derivative(state: Array, controls: Any) -> Array:
        parts = -jax.grad(potential)(state[:, size:-1]), state[:, :size], 0 * state[:, -1:]
        return jnp.concatenate(parts, -1)

    return derivative


def take_step(config: SimpleNamespace, derivative: Derivative, state: Array, drive: Array) -> Array:
    """`drive` holds the controls at the step's start, middle and end."""
    step, size = config.time_per_frame / config.steps_per_frame, config.latent_dim
    if config.solver == "leapfrog":
        state = state.at[:, size:-1].add(step / 2 * state[:, :size])
        state = state.at[:, :size].add(step * derivative(state, drive[1])[:, :size])
        return state.at[:, size:-1].add(step / 2 * state[:, :size])
    first = derivative(state, drive[0])
    second = derivative(state + step / 2 * first, drive[1])
    third = derivative(state + step / 2 * second, drive[1])
    fourth = derivative(state + step * third, drive[2])
    return state + step / 6 * (first + 2 * (second + third) + fourth)


def solve(config: SimpleNamespace, derivative: Derivative, state: Array, controls: Array) -> Array:
    """Returns the state at each frame of `controls`, `[time, batch, control]`.

    The process's second argument picks the loop: a plain scan, a scan that repeats each step on
    the way back, or diffrax.
    """
    loop, steps = sys.argv[2], config.steps_per_frame
    count = (len(controls) - 1) * steps
    places = (np.arange(count)[:, None] + [0, 0.5, 1]) / steps
    rows = np.minimum(places.astype(int), len(controls) - 2)
    share = (places - rows).astype(np.float32)[..., None, None]
    drives = (1 - share) * controls[rows] + share * controls[rows + 1]

    def advance(state: Array, drive: Array) -> tuple[Array, Array]:
        after = take_step(config, derivative, state, drive)
        return after, after

    if loop != "diffrax":
        body = jax.checkpoint(advance, prevent_cse=False) if loop == "remat" else advance
        return jnp.concatenate([state[None], jax.lax.scan(body, state, drives)[1]])[::steps]

    # diffrax has no classical RK4, so this takes the scan's step. Its time counts the steps.
    class Stepper(diffrax.Euler):
        def step(self, terms: Any, start: Any, end: Any, before: Array, *_: Any) -> Any:
            after = advance(before, drives[jnp.round(start).astype(int)])[0]
            return after, None, {"y0": before, "y1": after}, None, diffrax.RESULTS.successful

    term = diffrax.ODETerm(lambda _, state, __: derivative(state, controls[0]))
    return diffrax.diffeqsolve(
        *(term, Stepper(), 0.0, float(count), 1.0, state),
        saveat=diffrax.SaveAt(t0=True, steps=True),
        max_steps=count,
        adjoint=diffrax.RecursiveCheckpointAdjoint(count),
    ).ys[::steps]
