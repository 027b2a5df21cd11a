"""What the JAX contenders share. Weights are plain trees, and a step is one compiled program."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import optax
from jax import Array
from jax import numpy as jnp

from benchmarks import contender

ACTIVATIONS = {"relu": jax.nn.relu, "silu": jax.nn.silu, "tanh": jnp.tanh}
Layer = tuple[Any, Any]
rng = np.random.default_rng(0)


def new_layer(*shape: int) -> Layer:
    kernel = rng.normal(0, math.prod(shape[:-1]) ** -0.5, shape)
    return kernel.astype(np.float32), np.zeros(shape[-1], np.float32)


def new_layers(*sizes: int) -> list[Layer]:
    return [new_layer(*pair) for pair in itertools.pairwise(sizes)]


def network(layers: Sequence[Layer], inputs: Array, activation: str) -> Array:
    """The last layer is linear."""
    for index, (kernel, bias) in enumerate(layers):
        inputs = (ACTIVATIONS[activation](inputs) if index else inputs) @ kernel + bias
    return inputs


def log_normal(value: Any, mean: Any = 0.0, log_variance: Any = 0.0) -> Array:
    square = (value - mean) ** 2 * jnp.exp(-log_variance)
    return -0.5 * (square + log_variance + math.log(2 * math.pi)).sum(-1)


def log_bernoulli(value: Array, logits: Array) -> Array:
    return (value * logits - jax.nn.softplus(logits)).sum(-1)


def serve(weights: Any, loss: Callable[..., Array], clip_norm: float, *batch: Any) -> None:
    """Takes Adam's steps on `loss(weights, *batch)`. The batch arrives from NumPy each time."""
    clip = optax.clip_by_global_norm(clip_norm) if clip_norm else optax.identity()
    optimizer = optax.chain(clip, optax.adam(1e-4))

    @functools.partial(jax.jit, donate_argnums=0)
    def descend(state: Any, *batch: Any) -> tuple[Any, Array]:
        value, gradients = jax.value_and_grad(loss)(state[0], *batch)
        updates, slots = optimizer.update(gradients, state[1])
        return (optax.apply_updates(state[0], updates), slots), value

    state = jax.tree.map(jnp.array, (weights, optimizer.init(weights)))

    def step() -> None:
        nonlocal state
        state, value = jax.block_until_ready(descend(state, *batch))
        assert math.isfinite(value)

    contender.serve(step, weights=sum(np.size(part) for part in jax.tree.leaves(weights)))
