"""A class y among the latents (Kingma et al. 2014; Maaløe et al. 2016)."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from vae_zoo.config import ModelOptions
from vae_zoo.core.nn import networks
from vae_zoo.models.bounds import Draws
from vae_zoo.models.conditionals import joined, over_leading_axes

# Maps log q(y | a, x), `[sample, batch, class]`, to one-hot classes and the log q of each.
Choice = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]
_RULED_OUT = -1e4


class Classifier(keras.Layer):
    """q(y | a, x), where a may be empty; and features that know the class, for q(z | a, y, x)."""

    def __init__(self, options: ModelOptions, num_classes: int, rng: np.random.Generator) -> None:
        super().__init__(name="classifier")
        units, activation = options.auxiliary_units, options.activation
        self.trunk = networks.DenseStack(units, activation, rng, "class_trunk")
        self.logits = networks.linear(num_classes, "class_logits", rng)
        self.mixer = networks.DenseStack(units, activation, rng, "class_mixer")
        self.built = True

    def log_probabilities(self, auxiliary: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
        return tf.nn.log_softmax(
            self.logits(over_leading_axes(self.trunk, joined(auxiliary, features)))
        )

    def classed(self, label: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
        return over_leading_axes(self.mixer, joined(label, features))


def drawn(noise: tf.Tensor) -> Choice:
    """Draws by Gumbel's maximum, from standard normal noise. Zero noise gives the likeliest."""

    def choose(log_q: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        gumbel = -tf.math.log(-tfd.Normal(0.0, 1.0).log_cdf(noise))
        label = tf.one_hot(tf.argmax(log_q + gumbel, -1), log_q.shape[-1])
        return label, tf.reduce_sum(label * log_q, -1)

    return choose


def summed(
    draw: Callable[[tf.Tensor, Choice], Draws], noise: tf.Tensor, known: tf.Tensor, count: int
) -> Draws:
    """Returns each term's mean over the `count` likeliest classes, under q restricted to them.

    Any q gives a bound, and each class costs a pass of the decoder.

    Args:
        draw: Takes noise and a choice of classes.
        known: Each example's class, which is then the only one, or -1.
    """
    shares: list[Any] = []

    def choose(log_q: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        log_q, size = log_q[: noise.shape[0]], log_q.shape[-1]
        log_q = tf.where(known[:, None] < 0, log_q, tf.one_hot(known, size, 0.0, _RULED_OUT))
        labels = tf.one_hot(tf.transpose(tf.math.top_k(log_q, count).indices, [2, 0, 1]), size)
        log_shares = tf.nn.log_softmax(tf.reduce_sum(labels * log_q, -1), 0)
        shares.append(tf.exp(log_shares))
        return tf.concat(tf.unstack(labels), 0), tf.concat(tf.unstack(log_shares), 0)

    each = draw(tf.tile(noise, [count, 1, 1]), choose)
    terms = {
        name: tf.reduce_sum(shares[0] * tf.reshape(getattr(each, name), tf.shape(shares[0])), 0)
        for name in ("log_likelihood", "log_prior", "log_posterior")
    }
    return each._replace(**terms)
