"""ODE2VAE in JAX, with our networks. Its noise is one draw, which is JAX's fastest way."""

import itertools
import math
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np
from jax import Array
from jax import numpy as jnp
from jax.flatten_util import ravel_pytree

from benchmarks import contender
from benchmarks.peers import jax_common as common
from benchmarks.peers import jax_dynamics as dynamics

_AXES = ("NHWC", "HWIO", "NHWC")
_SEED_CHANNELS = 8


def new_blocks(kernel: int, *widths: int) -> list[Any]:
    """Each has a convolution's kernel and bias, and batch normalisation's gain and shift."""
    return [
        (*common.new_layer(kernel, kernel, a, b), np.ones(b, np.float32), np.zeros(b, np.float32))
        for a, b in itertools.pairwise(widths)
    ]


def through_blocks(blocks: list[Any], images: Array, convolve: Any) -> Array:
    for kernel, bias, gain, shift in blocks:
        images = convolve(images, kernel, (2, 2), "SAME", dimension_numbers=_AXES) + bias
        images = jax.nn.relu(gain * jax.nn.standardize(images, (0, 1, 2)) + shift)
    return images


def new_encoder(config: SimpleNamespace, num_frames: int, size: int) -> Any:
    values = math.prod(config.shape[2:])
    if config.network != "conv":
        inputs = num_frames * (values + config.num_controls)
        return [], common.new_layers(inputs, *config.encoder_units, 2 * size)
    widths = [num_frames, *(config.encoder_filters * 2**index for index in range(4))]
    head = common.new_layers(widths[-1] * values // 256, 2 * size)
    return new_blocks(config.encoder_kernel, *widths), head


def encode(config: SimpleNamespace, weights: Any, windows: Array) -> Array:
    """Maps `[row, frame, value]` to the mean and the log-variance, `[row, 2, size]`."""
    blocks, layers = weights
    if blocks:
        images = windows.transpose(0, 2, 1).reshape(len(windows), *config.shape[2:4], -1)
        windows = through_blocks(blocks, images, jax.lax.conv_general_dilated)
    outputs = common.network(layers, windows.reshape(len(windows), -1), config.activation)
    return outputs.reshape(len(outputs), 2, -1)


def new_decoder(config: SimpleNamespace) -> Any:
    """Its last output, with decoded noise, is the log-variance."""
    size, values = config.latent_dim + config.static_dim, math.prod(config.shape[2:])
    if config.network != "conv":
        outputs = values + (config.noise == "decoded")
        return common.new_layers(size, *config.decoder_units, outputs), [], ()
    kernel, widths = config.decoder_kernel, [config.decoder_filters * k for k in (4, 2, 1)]
    return (
        common.new_layers(size, _SEED_CHANNELS * values // 64),
        new_blocks(kernel, _SEED_CHANNELS, *widths),
        common.new_layer(kernel, kernel, widths[-1], 1),
    )


def log_likelihood(config: SimpleNamespace, weights: Any, latents: Array, frames: Array) -> Array:
    layers, blocks, last = weights
    outputs = common.network(layers, latents, config.activation)
    if blocks:
        images = outputs.reshape(len(outputs), config.shape[2] // 8, -1, _SEED_CHANNELS)
        images = through_blocks(blocks, images, jax.lax.conv_transpose)
        images = jax.lax.conv_transpose(images, last[0], (1, 1), "SAME") + last[1]
        outputs = images.reshape(frames.shape)
    if config.noise == "decoded":
        return common.log_normal(frames, outputs[:, :-1], jax.nn.sigmoid(outputs[:, -1:]))
    if config.noise == "fixed":
        return common.log_normal(frames, outputs, 2 * math.log(config.noise_scale))
    return common.log_bernoulli(frames, outputs)


def main() -> None:
    config = SimpleNamespace(**contender.workload())
    (count, length, *_), size, context = config.shape, config.latent_dim, config.context_length
    parts = [(context, 2 * size + config.static_dim)]
    if config.encoder != "joint":
        parts = [(context, size), (1, size)]
    means, unravel = ravel_pytree(dynamics.new_field(config))
    start = math.log(config.initial_weight_variance)
    weights = {
        "encoders": [new_encoder(config, *part) for part in parts],
        "decoder": new_decoder(config),
        "field": (means, np.full(1 if config.field == "tied" else len(means), start, np.float32)),
    }

    def loss(weights: Any, frames: Array, controls: Array, seed: Array) -> Array:
        # One pass encodes the context and, for the gamma term, every later window.
        rows = np.arange(length - context + 1 if config.gamma else 1)[:, None] + np.arange(context)
        windows = jnp.concatenate([frames[:, rows], controls[:, rows]], -1)
        windows = windows.reshape(count * len(rows), context, -1)
        encoded = [
            encode(config, encoder, windows[:, :num_frames])
            for encoder, (num_frames, _) in zip(weights["encoders"], parts, strict=True)
        ]
        joined = jnp.concatenate(encoded, -1).reshape(count, len(rows), 2, -1)
        mean, log_variance = joined.transpose(2, 1, 0, 3)
        centre, log_spread = weights["field"]
        noise = jax.random.normal(jax.random.key(seed), [len(centre) + mean[0].size])
        drawn = unravel(centre + jnp.exp(0.5 * log_spread) * noise[: len(centre)])
        first = mean[0] + jnp.exp(0.5 * log_variance[0]) * noise[len(centre) :].reshape(count, -1)
        log_q = common.log_normal(first, mean[0], log_variance[0])
        state, static = first[:, : 2 * size], first[:, 2 * size :]
        if config.dynamics == "potential":
            derivative = dynamics.potential_derivative(config, drawn, static)
        else:
            derivative = dynamics.dense_derivative(config, drawn)
        state = jnp.concatenate([state, log_q[:, None]], -1)
        path = dynamics.solve(config, derivative, state, controls.transpose(1, 0, 2))
        states, log_q = path[..., :-1], path[..., -1]

        repeated = jnp.broadcast_to(static, (length, *static.shape))
        latents = jnp.concatenate([states[..., size:], repeated], -1).transpose(1, 0, 2)
        flat = (part.reshape(count * length, -1) for part in (latents, frames))
        kl = log_q - common.log_normal(states)
        total = kl[0].sum() - common.log_normal(static).sum() + config.trajectory_kl * kl[1:].sum()
        total -= log_likelihood(config, weights["decoder"], *flat).sum()
        if config.gamma:
            seen = common.log_normal(states[: len(rows)], mean, log_variance)
            total += config.gamma * (log_q[: len(rows)] - seen).sum()
        weight_kl = 0.5 * (centre**2 + jnp.exp(log_spread) - 1 - log_spread).mean()
        return total / count + size * weight_kl

    frames = common.rng.random(config.shape, np.float32).reshape(count, length, -1)
    controls = common.rng.random((count, length, config.num_controls), np.float32)
    common.serve(weights, loss, config.clip_norm, frames, controls, np.uint32(0))


if __name__ == "__main__":
    main()
