"""The inference graphs. The library runs them and the SavedModel holds them."""

from typing import Any

import tensorflow as tf

from vae_zoo.models import bounds
from vae_zoo.models.vae import VAE

Outputs = dict[str, tf.Tensor]


def signatures(model: VAE) -> dict[str, Any]:
    """Returns "serving_default", "log_weights", "sample" and "decode". See docs/zoo.md."""
    size = model.config.latent_dim

    def reconstruct(observations: tf.Tensor) -> Outputs:
        latents = model.centre(observations)
        return {"latent": latents.latent, "reconstruction": model.decode_mean(latents)}

    def log_weights(observations: tf.Tensor, num_samples: tf.Tensor, seed: tf.Tensor) -> Outputs:
        noise = model.sample_noise(num_samples, tf.shape(observations)[0], seed)
        return {"log_weights": bounds.log_weights(model.draw(observations, noise))}

    def sample(num_samples: tf.Tensor, seed: tf.Tensor) -> Outputs:
        return {"mean": model.decode_mean(model.prior.sample(num_samples, size, seed))}

    def decode(latent: tf.Tensor) -> Outputs:
        return {"mean": model.decode_mean(model.prior.complete(latent, tf.zeros_like(latent)))}

    examples = [tf.TensorSpec([None, *model.spec.event_shape], tf.float32, "observations")]
    sampling = [tf.TensorSpec([], tf.int32, "num_samples"), tf.TensorSpec([2], tf.int32, "seed")]
    functions = {
        "serving_default": (reconstruct, examples),
        "log_weights": (log_weights, examples + sampling),
        "sample": (sample, sampling),
        "decode": (decode, [tf.TensorSpec([None, size], tf.float32, "latent")]),
    }
    return {name: tf.function(*parts, autograph=False) for name, parts in functions.items()}
