"""The two inference graphs. The library runs them and the SavedModel holds them."""

import math
from typing import Any

import tensorflow as tf

from ode2vae_tf import dynamics, modes
from ode2vae_tf.data.batches import Batch
from ode2vae_tf.model import ODE2VAE
from ode2vae_tf.noise import Noise

Outputs = dict[str, tf.Tensor]


def signatures(model: ODE2VAE) -> dict[str, Any]:
    """Returns "serving_default" (the mean path) and "sample". See docs/saved_model.md."""
    length = model.config.context_length
    inputs = [
        tf.TensorSpec([None, length, *model.spec.event_shape], tf.float32, "context"),
        tf.TensorSpec([None, length], tf.float64, "context_times"),
        tf.TensorSpec([None, None], tf.float64, "times"),
    ]
    sampling = [tf.TensorSpec([], tf.int32, "num_samples"), tf.TensorSpec([2], tf.int32, "seed")]

    def mean_path(context: tf.Tensor, context_times: tf.Tensor, times: tf.Tensor) -> Outputs:
        outputs = predict(model, context, context_times, times, None)
        return {name: value[0] for name, value in outputs.items()}

    def sample(
        context: tf.Tensor,
        context_times: tf.Tensor,
        times: tf.Tensor,
        num_samples: tf.Tensor,
        seed: tf.Tensor,
    ) -> Outputs:
        noise = model.sample_noise(num_samples, tf.shape(context)[0], seed)
        return predict(model, context, context_times, times, noise)

    return {
        "serving_default": tf.function(mean_path, inputs, autograph=False),
        "sample": tf.function(sample, inputs + sampling, autograph=False),
    }


def predict(
    model: ODE2VAE,
    context: tf.Tensor,
    context_times: tf.Tensor,
    times: tf.Tensor,
    noise: Noise | None,
) -> Outputs:
    """Returns tensors `[sample, batch, time, ...]`, with rates in the data's unit of time."""
    mode = modes.for_inference(model.config)
    posterior = model.infer(Batch(context, context_times, ~tf.math.is_nan(context)), mode)
    draw = model.generate(posterior, tf.concat([context_times[:, :1], times], 1), noise, mode)
    rate = model.time_factor
    outputs = {
        "mean": model.scaler.to_data(draw.frames.mean()),
        "position": draw.path.position,
        "velocity": rate * draw.path.velocity,
        "acceleration": rate**2 * dynamics.acceleration_along(model.field, draw.field, draw.path),
    }
    if draw.path.log_density is not None:
        # The density of the position and of the velocity as it is reported.
        outputs["log_density"] = draw.path.log_density - model.config.latent_dim * math.log(rate)
    if noise is not None and model.spec.likelihood == "gaussian":
        outputs["noise_scale"] = draw.frames.stddev() * model.scaler.scale
    return {name: value[:, :, 1:] for name, value in outputs.items()}
