"""The inference graphs. Values are less the spec's origin, and contexts are taken on trust."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow_probability import distributions as tfd

from ode2vae_tf.data.batches import Batch
from ode2vae_tf.fields.path import acceleration_along, energy_along
from ode2vae_tf.models import intervals, modes
from ode2vae_tf.models.base import LatentModel
from ode2vae_tf.models.noise import Noise
from ode2vae_tf.models.ode2vae import ODE2VAE, Draw, Mode, Posterior, log_densities_apart
from ode2vae_tf.solvers.drive import Along, Drive

# Long enough for float32 to resolve a second difference, and short against a period.
_DIFFERENCE = 0.1
Outputs = dict[str, tf.Tensor]
SAMPLING = [tf.TensorSpec([], tf.int32, "num_samples"), tf.TensorSpec([2], tf.int32, "seed")]


class Graphs(NamedTuple):
    """Functions that are traced on first use.

    Attributes:
        mean_path, sample: As the SavedModel's signatures.
        swap: The mean path, with the content code of one more input.
        mean_latents, sampled_latents: The same paths before they are decoded.
        decode: Takes the times, then a span of those latents, to "mean" and any "noise_scale".
        rates: The mean path's "mean", and its "velocity" and "acceleration" in the data's units.
    """

    mean_path: Any
    sample: Any
    swap: Any
    mean_latents: Any
    sampled_latents: Any
    decode: Any
    rates: Any


def build(model: ODE2VAE) -> Graphs:
    def latest(rows: tf.Tensor) -> tf.Tensor:
        length = model.config.context_length
        return tf.ensure_shape(rows[:, -length:], [None, length, *rows.shape[2:]])

    def begin(context: tf.Tensor, given: tf.Tensor, rest: Any) -> tuple[Any, ...]:
        """Returns the posterior, the times of its context, any drive and any noise."""
        pair, sampling = parted(model, rest)
        drive = model.drive(*pair) if pair else None
        noise = None
        if sampling:
            noise = model.sample_noise(sampling[0], tf.shape(context)[0], sampling[1])
        return _infer(model, latest(context), latest(given), drive), latest(given), drive, noise

    def predict(context: tf.Tensor, given: tf.Tensor, times: tf.Tensor, *rest: Any) -> Outputs:
        return _predict(model, times, *begin(context, given, rest))

    def swap(context: tf.Tensor, given: tf.Tensor, times: tf.Tensor, *rest: Any) -> Outputs:
        posterior, *others = begin(context, given, rest[:-1])
        content = begin(rest[-1], given, rest[:-1])[0].content
        return _predict(model, times, posterior._replace(content=content), *others)

    def latents(context: tf.Tensor, given: tf.Tensor, times: tf.Tensor, *rest: Any) -> Outputs:
        posterior, used, drive, noise_draw = begin(context, given, rest)
        draw = _generate(model, times, posterior, used, drive, noise_draw, density=False)
        return {"position": draw.path.position[:, :, 1:], "content": draw.content}

    def decode(
        given: tf.Tensor, times: tf.Tensor, position: tf.Tensor, content: tf.Tensor
    ) -> Outputs:
        frames = model.decode(position, content, modes.for_inference(model.config))
        return {
            "mean": model.scaler.to_data(frames.mean()),
            **_noise(model, frames, latest(given), times),
        }

    def rates(context: tf.Tensor, given: tf.Tensor, times: tf.Tensor, *rest: Any) -> Outputs:
        draw = _generate(model, times, *begin(context, given, rest))
        path, mode = draw.path, modes.for_inference(model.config)
        acceleration = acceleration_along(model.field, draw.field, path)

        def frames_after(time: float) -> tf.Tensor:
            position = path.position + time * (path.velocity + time / 2 * acceleration)
            return model.scaler.to_data(model.decode(position[:, :, 1:], draw.content, mode).mean())

        return rates_of(model, frames_after)

    plain, config = inputs(model), model.config
    return Graphs(
        mean_path=graph(*plain)(predict),
        sample=graph(*plain, *SAMPLING)(predict),
        swap=graph(*plain, tf.TensorSpec(plain[0].shape))(swap),
        mean_latents=graph(*plain)(latents),
        sampled_latents=graph(*plain, *SAMPLING)(latents),
        decode=graph(
            *plain[1:3],
            tf.TensorSpec([None, None, None, config.latent_dim]),
            tf.TensorSpec([None, None, config.content_size + config.static_dim]),
        )(decode),
        rates=graph(*plain)(rates),
    )


def graph(*signature: tf.TensorSpec) -> Callable[[Any], Any]:
    return lambda function: tf.function(function, signature, autograph=False)


def inputs(model: LatentModel) -> list[tf.TensorSpec]:
    count = len(model.spec.controls)
    drive = [
        tf.TensorSpec([None, None, count], tf.float32, "controls"),
        tf.TensorSpec([None, None], tf.float64, "control_times"),
    ]
    return [
        tf.TensorSpec([None, None, *model.spec.event_shape], tf.float32, "context"),
        tf.TensorSpec([None, None], tf.float64, "context_times"),
        tf.TensorSpec([None, None], tf.float64, "times"),
        *(drive if count else []),
    ]


def parted(model: LatentModel, rest: Any) -> tuple[Any, Any]:
    """Splits the inputs after "times" into the controls with their times, and the others."""
    count = 2 * bool(model.spec.controls)
    return rest[:count], rest[count:]


def rates_of(model: LatentModel, frames_after: Callable[[float], tf.Tensor]) -> Outputs:
    """Takes central differences of one sample's frames, a short model time either way."""
    before, now, after = (frames_after(time)[0] for time in (-_DIFFERENCE, 0.0, _DIFFERENCE))
    step = _DIFFERENCE / model.time_factor
    return {
        "mean": now,
        "velocity": (after - before) / (2 * step),
        "acceleration": ((after - now) - (now - before)) / step**2,
    }


def _infer(
    model: ODE2VAE, context: tf.Tensor, context_times: tf.Tensor, drive: Drive | None
) -> Posterior:
    if not model.spec.has_missing:
        context = _filled(context, model.gaps(context_times))
    batch = Batch(context, context_times, ~tf.math.is_nan(context))
    if drive:
        mean, spread = np.array(model.spec.controls).T[:2]
        batch = batch._replace(controls=drive.at(context_times) * spread + mean)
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


def _noise(
    model: ODE2VAE, frames: tfd.Distribution, context_times: tf.Tensor, times: tf.Tensor
) -> Outputs:
    """Returns a Gaussian's calibrated "noise_scale", `[sample, batch, time, *event]`."""
    if model.spec.likelihood != "gaussian":
        return {}
    distance = tf.maximum(times - context_times[:, -1:], context_times[:, :1] - times)
    ahead = tf.cast(tf.nn.relu(distance) / model.spec.frame_gap, tf.float32)
    factor, growth = model.calibration
    widening = tf.sqrt(factor**2 + tf.square(growth * ahead))
    widening, learned = widening[(..., *[None] * len(model.spec.event_shape))], frames.stddev()
    scale = tf.minimum(learned * widening, tf.maximum(learned, intervals.WIDEST_NOISE))
    return {"noise_scale": scale * model.scaler.scale}


def _generate(
    model: ODE2VAE,
    times: tf.Tensor,
    posterior: Posterior,
    context_times: tf.Tensor,
    drive: Drive | None,
    noise: Noise | None,
    density: bool = True,
) -> Draw:
    """The draw's first time is the context's. Its field holds the controls at each time."""
    start, config = context_times[:, :1], model.config
    if drive:
        mode = Mode(Along(modes.for_pieces(config).solver, drive, start, times, model.time_factor))
    else:
        mode = modes.for_any_times(config, (times - start) * model.time_factor)
    times = tf.concat([start, times], 1)
    draw = model.generate(posterior, times, noise, mode, density=density)
    return draw._replace(field=draw.field | {"controls": drive.at(times)}) if drive else draw


def _predict(
    model: ODE2VAE,
    times: tf.Tensor,
    posterior: Posterior,
    context_times: tf.Tensor,
    drive: Drive | None,
    noise: Noise | None,
) -> Outputs:
    """Rates are in the data's unit of time. Without noise, there is no leading sample axis."""
    draw = _generate(model, times, posterior, context_times, drive, noise)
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
        from_start = tf.concat([context_times[:, :1], times], 1)
        outputs |= _noise(model, draw.frames, context_times, from_start)
    outputs = {name: value[:, :, 1:] for name, value in outputs.items()}
    outputs |= {"static": static} if model.config.static_dim else {}
    return outputs if noise is not None else {name: value[0] for name, value in outputs.items()}
