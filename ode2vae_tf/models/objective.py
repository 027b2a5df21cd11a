"""The terms of the objective, and their weighted sum. docs/model.md explains each."""

from typing import NamedTuple

import tensorflow as tf
from tensorflow_probability import distributions as tfd

from ode2vae_tf.data.batches import Batch
from ode2vae_tf.models.draws import log_densities_apart
from ode2vae_tf.models.noise import Noise
from ode2vae_tf.models.ode2vae import (
    ODE2VAE,
    Draw,
    Mode,
    Posterior,
    observed_frames,
)
from vae_zoo.core.nn.likelihoods import standard_normal_like

Terms = dict[str, tf.Tensor]
# Reported only. Their sum is in the loss.
_PARTS_OF_TRAJECTORY_KL = ("position_trajectory_kl", "velocity_trajectory_kl")


class Windows(NamedTuple):
    """The encoder's view of each frame t that has a whole context from t on: `[batch, window]`."""

    posterior: Posterior
    valid: tf.Tensor


def training_terms(
    model: ODE2VAE, batch: Batch, noise: Noise, mode: Mode, warmup: tf.Tensor, num_sequences: int
) -> Terms:
    """Returns all that a training step logs, the "loss" among it."""
    draw = model.draw(batch, noise, mode)
    values = terms(model, batch, draw, mode, consistency=model.config.gamma > 0)
    bound = elbo(values, num_sequences)
    return logged(draw, values | {"loss": loss(model, values, warmup)}, bound)


def logged(draw: Draw, values: Terms, bound: tf.Tensor) -> Terms:
    # The path goes first, so that a failed solve is named before the terms that it spoils.
    return {"latent_path": tf.abs(draw.path.position), **values, "elbo": bound}


def terms(model: ODE2VAE, batch: Batch, draw: Draw, mode: Mode, *, consistency: bool) -> Terms:
    """Returns each unweighted term, in nats, for each sequence: `[batch]`.

    Args:
        consistency: Whether to include the terms that gamma weighs, which encode every frame.
    """
    path, observed = draw.path, observed_frames(batch)
    log_prior = log_standard_normal(path.position) + log_standard_normal(path.velocity)
    result = {
        "reconstruction": -over_time(model.log_likelihood(batch, draw.frames), observed),
        "position_kl": _kl_to_prior(draw.posterior.position),
        "velocity_kl": _kl_to_prior(draw.posterior.velocity),
        "trajectory_kl": over_time((path.log_density - log_prior)[..., 1:], observed[:, 1:]),
    }
    if model.config.model == "beta":
        pairs = zip(log_densities_apart(draw), (path.position, path.velocity), strict=True)
        for name, (log_q, values) in zip(_PARTS_OF_TRAJECTORY_KL, pairs, strict=True):
            result[name] = over_time(
                (log_q - log_standard_normal(values))[..., 1:], observed[:, 1:]
            )
    if model.content_encoder is not None:
        result["content_kl"] = _kl_to_prior(draw.posterior.content)
    if model.config.static_dim:
        result["static_kl"] = _kl_to_prior(draw.posterior.factors()[-1])
    if consistency:
        windows = encode_windows(model, batch, mode, model.config.context_length)
        log_q = path.log_density[..., : windows.valid.shape[1]]
        mismatch = log_q - log_encoder_density(draw, windows)
        result["encoder_consistency"] = over_time(mismatch, windows.valid)
    if consistency and model.content_encoder is not None:
        result["content_consistency"] = _content_consistency(model, batch, draw, mode)
    result["weight_kl"] = model.field.kl_divergence() + tf.zeros_like(result["reconstruction"])
    return result


def weights(model: ODE2VAE, warmup: tf.Tensor | float = 1.0) -> dict[str, tf.Tensor | float]:
    """Returns the factor of each term in the loss. `warmup` fades the latent terms in."""
    config = model.config
    per_weight = config.latent_dim / max(1, model.field.num_weights)
    return {
        "reconstruction": 1.0,
        "position_kl": warmup * config.beta_position,
        "velocity_kl": warmup * config.beta_velocity,
        "content_kl": warmup,
        "static_kl": warmup,
        "trajectory_kl": warmup * config.trajectory_kl,
        "encoder_consistency": warmup * config.gamma,
        "content_consistency": warmup * config.gamma,
        "weight_kl": per_weight if config.weight_kl is None else config.weight_kl,
    }


def loss(model: ODE2VAE, values: Terms, warmup: tf.Tensor | float = 1.0) -> tf.Tensor:
    factors = weights(model, warmup)
    return tf.add_n(
        [
            factors[name] * value
            for name, value in values.items()
            if name not in _PARTS_OF_TRAJECTORY_KL
        ]
    )


def elbo(values: Terms, num_sequences: int) -> tf.Tensor:
    """Returns a sequence's share of the true bound on log p(all `num_sequences` sequences)."""
    latent = values["position_kl"] + values["velocity_kl"] + values.get("content_kl", 0.0)
    latent += values.get("static_kl", 0.0)
    return -(values["reconstruction"] + latent + values["weight_kl"] / num_sequences)


def log_importance_weights(model: ODE2VAE, batch: Batch, draw: Draw) -> tf.Tensor:
    """Returns log p(x | z0, c, W) + log p(z0, c) - log q(z0, c | x), `[sample, batch]`."""
    factors = draw.posterior.factors()
    constant = tf.split(draw.content, [q.distribution.loc.shape[-1] for q in factors[2:]], -1)
    latents = (draw.path.position[:, :, 0], draw.path.velocity[:, :, 0], *constant)
    log_ratios = [
        log_standard_normal(value) - q.log_prob(value)
        for q, value in zip(factors, latents, strict=True)
    ]
    return tf.reduce_sum(model.log_likelihood(batch, draw.frames), -1) + tf.add_n(log_ratios)


def encode_windows(model: ODE2VAE, batch: Batch, mode: Mode, frames_needed: int) -> Windows:
    """Encodes the context at each frame that starts a run of `frames_needed` observed frames."""
    starts = tf.range(batch.times.shape[1] - frames_needed + 1)[:, None]
    needed = tf.gather(observed_frames(batch), starts + tf.range(frames_needed), axis=1)
    valid = tf.reduce_all(needed, -1)
    frames = starts + tf.range(model.config.context_length)
    contexts = batch.map(lambda part: tf.gather(part, frames, axis=1))
    return Windows(model.encode(contexts, valid, mode), valid)


def log_encoder_density(draw: Draw, windows: Windows) -> tf.Tensor:
    """Returns log q_enc(z_t | frames from t on), `[sample, batch, window]`."""
    count = windows.valid.shape[1]
    position = windows.posterior.position.log_prob(draw.path.position[:, :, :count])
    return position + windows.posterior.velocity.log_prob(draw.path.velocity[:, :, :count])


def log_standard_normal(values: tf.Tensor) -> tf.Tensor:
    return standard_normal_like(values).log_prob(values)


def over_time(values: tf.Tensor, valid: tf.Tensor) -> tf.Tensor:
    """Sums `[sample, batch, time]` over the valid frames, and averages over samples."""
    return tf.reduce_mean(tf.reduce_sum(tf.where(valid, values, 0.0), -1), 0)


def _kl_to_prior(posterior: tfd.Distribution) -> tf.Tensor:
    return tfd.kl_divergence(posterior, standard_normal_like(posterior.distribution.loc))


def _content_consistency(model: ODE2VAE, batch: Batch, draw: Draw, mode: Mode) -> tf.Tensor:
    valid = observed_frames(batch)[:, 1:]
    later = model.encode_content(batch.map(lambda part: part[:, 1:, None]), valid, mode)
    return over_time(tfd.kl_divergence(draw.posterior.content[:, None], later)[None], valid)
