"""The inference graphs. The library runs them and the SavedModel holds them."""

import math
from typing import Any

import tensorflow as tf

from ode2vae_tf.data.batches import Batch
from ode2vae_tf.fields.path import acceleration_along, energy_along
from ode2vae_tf.models import intervals, modes
from ode2vae_tf.models.noise import Noise
from ode2vae_tf.models.ode2vae import ODE2VAE, Posterior, log_densities_apart

Outputs = dict[str, tf.Tensor]


def signatures(model: ODE2VAE) -> dict[str, Any]:
    """Returns "serving_default" (the mean path) and "sample". See docs/library.md."""
    sampling = [tf.TensorSpec([], tf.int32, "num_samples"), tf.TensorSpec([2], tf.int32, "seed")]

    def mean_path(context: tf.Tensor, context_times: tf.Tensor, times: tf.Tensor) -> Outputs:
        posterior = _infer(model, context, context_times)
        return _mean_path(model, posterior, context_times, times)

    def sample(
        context: tf.Tensor,
        context_times: tf.Tensor,
        times: tf.Tensor,
        num_samples: tf.Tensor,
        seed: tf.Tensor,
    ) -> Outputs:
        noise = model.sample_noise(num_samples, tf.shape(context)[0], seed)
        return _predict(model, _infer(model, context, context_times), context_times, times, noise)

    return {
        "serving_default": tf.function(mean_path, _inputs(model), autograph=False),
        "sample": tf.function(sample, _inputs(model) + sampling, autograph=False),
    }


def content_swap(model: ODE2VAE) -> Any:
    """Returns the mean path as a function that takes its content code from a fourth input."""

    def swap(
        context: tf.Tensor, context_times: tf.Tensor, times: tf.Tensor, donors: tf.Tensor
    ) -> Outputs:
        content = _infer(model, donors, context_times).content
        posterior = _infer(model, context, context_times)._replace(content=content)
        return _mean_path(model, posterior, context_times, times)

    inputs = _inputs(model)
    return tf.function(swap, [*inputs, tf.TensorSpec(inputs[0].shape)], autograph=False)


def _inputs(model: ODE2VAE) -> list[tf.TensorSpec]:
    length = model.config.context_length
    return [
        tf.TensorSpec([None, length, *model.spec.event_shape], tf.float32, "context"),
        tf.TensorSpec([None, length], tf.float64, "context_times"),
        tf.TensorSpec([None, None], tf.float64, "times"),
    ]


def _infer(model: ODE2VAE, context: tf.Tensor, context_times: tf.Tensor) -> Posterior:
    if not model.spec.has_missing:
        context = _filled(context, model.gaps(context_times))
    batch = Batch(context, context_times, ~tf.math.is_nan(context))
    return model.infer(batch, modes.for_inference(model.config))


def _filled(context: tf.Tensor, gaps: tf.Tensor) -> tf.Tensor:
    """For an encoder that never saw a NaN, puts each on the line through its feature's values."""
    times = tf.cumsum(tf.pad(gaps, [[0, 0], [1, 0]]), 1)
    times = tf.reshape(times, [-1, context.shape[1], *[1] * (context.shape.rank - 2)])
    seen = ~tf.math.is_nan(context)

    def mean(values: tf.Tensor) -> tf.Tensor:
        count = tf.reduce_sum(tf.cast(seen, tf.float32), 1, keepdims=True)
        return tf.reduce_sum(tf.where(seen, values, 0.0), 1, keepdims=True) / count

    times, level = times - mean(times), mean(context)
    slope = tf.math.divide_no_nan(mean(times * (context - level)), mean(tf.square(times)))
    return tf.where(seen, context, level + slope * times)


def _noise_scale(
    model: ODE2VAE, learned: tf.Tensor, context_times: tf.Tensor, times: tf.Tensor
) -> tf.Tensor:
    """Applies the model's calibration to the scaled noise, `[sample, batch, time, *event]`."""
    distance = tf.maximum(times - context_times[:, -1:], context_times[:, :1] - times)
    frames = tf.cast(tf.nn.relu(distance) / model.spec.frame_gap, tf.float32)
    factor, growth = model.calibration
    widening = tf.sqrt(factor**2 + tf.square(growth * frames))
    widening = widening[(..., *[None] * len(model.spec.event_shape))]
    return tf.minimum(learned * widening, tf.maximum(learned, intervals.WIDEST_NOISE))


def _mean_path(
    model: ODE2VAE, posterior: Posterior, context_times: tf.Tensor, times: tf.Tensor
) -> Outputs:
    outputs = _predict(model, posterior, context_times, times, None)
    return {name: value[0] for name, value in outputs.items()}


def _predict(
    model: ODE2VAE,
    posterior: Posterior,
    context_times: tf.Tensor,
    times: tf.Tensor,
    noise: Noise | None,
) -> Outputs:
    """Returns tensors `[sample, batch, time, ...]`, with rates in the data's unit of time."""
    from_start = tf.concat([context_times[:, :1], times], 1)
    draw = model.generate(posterior, from_start, noise, modes.for_inference(model.config))
    rate = model.time_factor
    outputs = {
        "mean": model.scaler.to_data(draw.frames.mean()),
        "position": draw.path.position,
        "velocity": rate * draw.path.velocity,
        "acceleration": rate**2 * acceleration_along(model.field, draw.field, draw.path),
    }
    if model.field.has_energy:
        outputs["energy"] = rate**2 * energy_along(model.field, draw.field, draw.path)
    static = draw.content[..., model.config.content_size :]
    if noise is not None:
        # Densities are those of the velocity as it is reported.
        rescaling = model.config.latent_dim * math.log(rate)
        outputs["log_density"] = draw.path.log_density - rescaling
        if model.config.model == "beta":
            position, velocity = log_densities_apart(draw)
            outputs["log_density_position"] = position
            outputs["log_density_velocity"] = velocity - rescaling
        if model.spec.likelihood == "gaussian":
            scale = _noise_scale(model, draw.frames.stddev(), context_times, from_start)
            outputs["noise_scale"] = scale * model.scaler.scale
    outputs = {name: value[:, :, 1:] for name, value in outputs.items()}
    return outputs | ({"static": static} if model.config.static_dim else {})
