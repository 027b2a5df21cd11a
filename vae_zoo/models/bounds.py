"""The bounds on log p(x), which all follow from one record of draws."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
from tensorflow_probability import math as tfp_math


class Latents(NamedTuple):
    """z and the auxiliary variable a, `[sample, batch, size]`. In most models, a is empty.

    Attributes:
        label: The class, one-hot, or () without labels.
        lower: The second stochastic layer's variable, or () without one.
    """

    latent: tf.Tensor
    auxiliary: tf.Tensor
    label: tf.Tensor | tuple[()] = ()
    lower: tf.Tensor | tuple[()] = ()


class Draws(NamedTuple):
    """Draws from the posterior, with their densities in nats, `[sample, batch]`.

    Attributes:
        log_likelihood: log p(x | latents), in the data's own units.
        log_prior: The rest of log p(x, latents).
    """

    latents: Latents
    log_likelihood: tf.Tensor
    log_prior: tf.Tensor
    log_posterior: tf.Tensor


def log_weights(draws: Draws, kl_weight: tf.Tensor | float = 1.0) -> tf.Tensor:
    """Returns log p(x, latents) - log q(latents | x), or its tempered form in the warm-up."""
    return draws.log_likelihood + kl_weight * (draws.log_prior - draws.log_posterior)


def bound(log_weights: tf.Tensor, importance_weighted: bool) -> tf.Tensor:
    """Reduces the first axis: its mean is the ELBO, and its log-mean-exp the IWAE bound."""
    if importance_weighted:
        return tfp_math.reduce_logmeanexp(log_weights, 0)
    return tf.reduce_mean(log_weights, 0)


def with_dreg(
    draw: Callable[[Callable[[tf.Tensor], tf.Tensor]], Draws], kl_weight: tf.Tensor | float = 1.0
) -> Draws:
    """Returns draws whose IWAE bound has doubly reparameterised gradients (Tucker et al. 2019).

    The posterior's score term is dropped. In exchange, the gradient that flows back through the
    kth z is multiplied by 1 - kl_weight (1 - w_k), where w is the normalised weights. That is
    unbiased during the warm-up too, and after it gives the paper's squared weights.

    Args:
        draw: Passes z through the function that it is given, and holds q's parameters constant
            in log q.
    """

    @tf.custom_gradient
    def reweighted(latent: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        return tf.identity(latent), lambda upstream: upstream * factor[..., None]

    draws = draw(reweighted)
    factor = 1 - kl_weight * (1 - tf.nn.softmax(log_weights(draws, kl_weight), 0))
    return draws
