"""The original's loss, with each of its four faults on a switch (`Config.faults`).

loss = - log_likelihood + sum_log_q - sum_log_p + beta_w weight_kl
       + gamma (sum_log_q - sum_log_q_enc)
"""

import tensorflow as tf

from ode2vae_tf.data.batches import Batch
from ode2vae_tf.models import objective
from ode2vae_tf.models.noise import Noise
from ode2vae_tf.models.objective import Terms, over_time
from ode2vae_tf.models.ode2vae import ODE2VAE, Draw, Mode, observed_frames

_BERNOULLI_EPSILON = 1e-5


def training_terms(
    model: ODE2VAE, batch: Batch, noise: Noise, mode: Mode, warmup: tf.Tensor, num_sequences: int
) -> Terms:
    """It has no warm-up. The true bound is logged beside its own terms."""
    draw = model.draw(batch, noise, mode)
    corrected = objective.terms(model, batch, draw, mode, consistency=False)
    bound = objective.elbo(corrected, num_sequences)
    return objective.logged(draw, terms(model, batch, draw, mode), bound)


def terms(model: ODE2VAE, batch: Batch, draw: Draw, mode: Mode) -> Terms:
    """Returns the original's terms and its "loss" for each sequence, `[batch]`."""
    config, observed = model.config, observed_frames(batch)
    log_q = log_density(model, draw)
    log_p = objective.log_standard_normal(draw.path.position)
    log_p += objective.log_standard_normal(draw.path.velocity)
    result = {
        "log_likelihood": over_time(_log_likelihood(model, batch, draw), observed),
        "sum_log_q": over_time(log_q, observed),
        "sum_log_p": over_time(log_p, observed),
        "weight_kl": model.field.kl_divergence(),
    }
    loss = result["sum_log_q"] - result["sum_log_p"] - result["log_likelihood"]
    loss += weight_kl_factor(model) * result["weight_kl"]
    if config.gamma:
        # The fault: the last full window is left out, and log q still runs over every frame.
        faulty = "window" in config.faults
        windows = objective.encode_windows(model, batch, mode, config.context_length + faulty)
        log_q_enc = objective.log_encoder_density(draw, windows)
        result["sum_log_q_enc"] = over_time(log_q_enc, windows.valid)
        matched = over_time(log_q[..., : windows.valid.shape[1]], windows.valid)
        loss += config.gamma * (
            (result["sum_log_q"] if faulty else matched) - result["sum_log_q_enc"]
        )
    return result | {"loss": loss}


def log_density(model: ODE2VAE, draw: Draw) -> tf.Tensor:
    """The fault: log q(z0) is the density of the noise, so nothing rewards a posterior's width."""
    if "density" not in model.config.faults:
        return draw.path.log_density
    scales = tf.concat([draw.posterior.position.stddev(), draw.posterior.velocity.stddev()], -1)
    return draw.path.log_density + tf.reduce_sum(tf.math.log(scales), -1, keepdims=True)


def weight_kl_factor(model: ODE2VAE) -> float:
    """The fault: beta_w counts one hidden-to-hidden layer too many."""
    config = model.config
    if config.weight_kl is not None:
        return config.weight_kl
    width = max(config.field_units, default=0) if "weight_count" in config.faults else 0
    return config.latent_dim / (model.field.num_weights + width * (width + 1))


def _log_likelihood(model: ODE2VAE, batch: Batch, draw: Draw) -> tf.Tensor:
    """The fault: an epsilon inside the logarithms caps the cost of a confidently wrong pixel."""
    if model.spec.likelihood != "bernoulli" or "likelihood" not in model.config.faults:
        return model.log_likelihood(batch, draw.frames)
    pixels, on = model.scaler.to_model(batch.observations, batch.mask), draw.frames.mean()
    elementwise = pixels * tf.math.log(_BERNOULLI_EPSILON + on)
    elementwise += (1 - pixels) * tf.math.log(_BERNOULLI_EPSILON + 1 - on)
    return model.sum_over_event(tf.where(batch.mask, elementwise, 0.0))
