"""VAE, IWAE and IAF in JAX, with our networks. As in ours, the noise comes with the batch."""

import itertools
import math
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np
from jax import Array

from benchmarks import contender
from benchmarks.peers import jax_common as common


def flow(config: SimpleNamespace, weights: Any, latent: Array, features: Array) -> tuple[Any, Any]:
    size, log_det = config.latent_dim, 0.0
    context = common.network(weights["context"], features, "silu")
    hidden = [np.arange(count) * size // count for count in config.flow_units]
    for step, layers in enumerate(weights["flows"]):
        rank = np.arange(size)[:: (-1) ** step]
        degrees = itertools.pairwise([rank + 1, *hidden, np.tile(rank, 2)])
        masked = [
            (kernel * (before[:, None] <= after), bias)
            for (kernel, bias), (before, after) in zip(layers, degrees, strict=True)
        ]
        masked[0] = masked[0][0], masked[0][1] + context
        outputs = common.network(masked, latent, "silu")
        target, logit = outputs[..., :size], outputs[..., size:] + 2
        latent = target + jax.nn.sigmoid(logit) * (latent - target)
        log_det += jax.nn.log_sigmoid(logit).sum(-1)
    return latent, log_det


def main() -> None:
    config = SimpleNamespace(**contender.workload())
    count, pixels, size = config.shape[0], math.prod(config.shape[1:]), config.latent_dim
    units, activation = config.hidden_units, config.activation
    weights: dict[str, Any] = {
        "encoder": common.new_layers(pixels, *units),
        "head": common.new_layers(units[-1], 2 * size),
        "decoder": common.new_layers(size, *units[::-1], pixels),
    }
    if config.model == "iaf":
        sizes = size, *config.flow_units, 2 * size
        weights["flows"] = [common.new_layers(*sizes) for _ in range(config.num_flows)]
        weights["context"] = common.new_layers(units[-1], config.flow_units[0])

    def loss(weights: Any, images: Array, noise: Array) -> Array:
        features = common.network(weights["encoder"], images, activation)
        features = common.ACTIVATIONS[activation](features)
        mean, log_variance = jax.numpy.split(common.network(weights["head"], features, ""), 2, -1)
        latent = mean + jax.numpy.exp(0.5 * log_variance) * noise
        log_q = common.log_normal(latent, mean, log_variance)
        if config.model == "iaf":
            latent, log_det = flow(config, weights, latent, features)
            log_q -= log_det
        logits = common.network(weights["decoder"], latent.reshape(-1, size), activation)
        log_p = common.log_bernoulli(images, logits.reshape(-1, count, pixels))
        return -jax.nn.logsumexp(log_p + common.log_normal(latent) - log_q, 0).mean()

    images = common.rng.random((count, pixels), np.float32).round()
    noise = common.rng.standard_normal((config.num_samples, count, size), np.float32)
    common.serve(weights, loss, config.clip_norm, images, noise)


if __name__ == "__main__":
    main()
