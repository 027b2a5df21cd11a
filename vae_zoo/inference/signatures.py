"""The inference graphs. The library runs them and the SavedModel holds them."""

from typing import Any

import tensorflow as tf

from vae_zoo.models.vae import VAE

Outputs = dict[str, tf.Tensor]


def signatures(model: VAE) -> dict[str, Any]:
    """docs/zoo.md lists them."""
    size = model.config.latent_dim

    def reconstruct(observations: tf.Tensor) -> Outputs:
        latents = model.centre(observations)
        return {"latent": latents.latent, "reconstruction": model.decode_mean(latents)}

    def log_weights(observations: tf.Tensor, num_samples: tf.Tensor, seed: tf.Tensor) -> Outputs:
        noise = model.sample_noise(num_samples, tf.shape(observations)[0], seed)
        return {"log_weights": model.log_weights(observations, noise)}

    def sample(num_samples: tf.Tensor, seed: tf.Tensor) -> Outputs:
        return {"mean": model.decode_mean(model.prior.sample(num_samples, size, seed))}

    def sample_class(label: tf.Tensor, seed: tf.Tensor) -> Outputs:
        return {
            "mean": model.decode_mean(model.prior.sample(tf.shape(label)[0], size, seed, label))
        }

    def decode(latent: tf.Tensor, *label: tf.Tensor) -> Outputs:
        latents = model.prior.complete(latent, tf.zeros_like(latent), *label)
        return {"mean": model.decode_mean(latents)}

    def classify(observations: tf.Tensor) -> Outputs:
        found = model.class_log_probabilities(model.features(observations))
        label = tf.argmax(found, -1, tf.int32)
        name = tf.gather(model.spec.classes, label)
        return {"label": label, "name": name, "probabilities": tf.exp(found)}

    def impute(observations: tf.Tensor, num_samples: tf.Tensor, seed: tf.Tensor) -> Outputs:
        noise = model.sample_noise(num_samples, tf.shape(observations)[0], seed)
        return {"filled": model.impute(observations, noise)}

    examples = [tf.TensorSpec([None, *model.spec.event_shape], tf.float32, "observations")]
    sampling = [tf.TensorSpec([], tf.int32, "num_samples"), tf.TensorSpec([2], tf.int32, "seed")]
    label = [tf.TensorSpec([None], tf.int32, "label")] * bool(model.spec.classes)
    functions: dict[str, Any] = {
        "serving_default": (reconstruct, examples),
        "log_weights": (log_weights, examples + sampling),
        "sample": (sample, sampling),
        "decode": (decode, [tf.TensorSpec([None, size], tf.float32, "latent"), *label]),
    }
    if label:
        functions |= {
            "classify": (classify, examples),
            "sample_class": (sample_class, label + sampling[1:]),
        }
    if model.spec.is_table:
        functions["impute"] = impute, examples + sampling
    return {name: tf.function(*parts, autograph=False) for name, parts in functions.items()}
