"""The inference graphs of a driven table's model. Its paths start at the end of the context.

A time within the context gets the filter's estimate. The mean path averages the middle half of the
members' values, so that one which runs away does no harm. Its latents are the first member's.
"""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.inference.graphs import SAMPLING, Graphs, Outputs, graph, inputs
from ode2vae_tf.models import filtering, noise, objective
from ode2vae_tf.models.machine import DrivenODE2VAE
from ode2vae_tf.solvers.drive import Drive, nearest_knots

# Of a row: the step of the differences behind a value's velocity and acceleration.
_DIFFERENCE = 0.25


def build(model: DrivenODE2VAE) -> Graphs:
    size, signals = model.latent_size, math.prod(model.spec.event_shape)
    plain, rate = inputs(model), model.time_factor

    @graph(*plain)
    def filtered(context: Any, given: Any, times: Any, *drive: Any) -> Any:
        return _filtered(model, context, given, times, model.drive(*drive))

    def follow(arguments: Any, density: bool = False) -> tuple[tf.Tensor, Any]:
        """Returns [state, values, any log q], `[sample, batch, time, size]`, and the weights."""
        _, given, times, *pair = arguments[:5]
        if arguments[5:]:
            drawn = model.sample_noise(arguments[5], tf.shape(times)[0], arguments[6])
        else:
            drawn = noise.zeros(model.field, size, tf.shape(times)[0])
            drawn = tf.nest.map_structure(
                lambda a: tf.repeat(a, model.config.num_members, 0), drawn
            )
        weights = model.weights_for(drawn.weights)
        belief = filtered(*arguments[:5])
        drive, start = model.drive(*pair), given[:, -1:]
        return _paths(model, belief, weights, drawn.initial, drive, start, times, density), weights

    def values_of(joint: tf.Tensor, sampled: bool) -> tf.Tensor:
        low, high = tf.unstack(tf.cast(model.limits, tf.float64))
        values = joint[..., size : size + signals]
        values = tf.where(values < low, low, tf.where(values > high, high, values))
        if sampled:
            return values
        trimmed = (model.config.num_members + 1) // 4
        middle = tf.sort(values, 0)[trimmed : model.config.num_members - trimmed]
        return tf.reduce_mean(middle, 0, keepdims=True)

    def shaped(flat: tf.Tensor) -> tf.Tensor:
        shape = tf.concat([tf.shape(flat)[:3], model.spec.event_shape], 0)
        frames = tf.reshape(tf.cast(flat, tf.float32), shape) * model.scaler.scale
        return tf.ensure_shape(frames, [None, None, None, *model.spec.event_shape])

    def decode(given: Any, times: Any, values: Any, _: Any = None) -> Outputs:
        ahead = tf.cast((times - given[:, -1:]) / model.spec.frame_gap, tf.float32)
        scale = model.noise(ahead) + tf.zeros_like(values, tf.float32)
        return {"mean": model.scaler.mean + shaped(values), "noise_scale": shaped(scale)}

    def latents(*arguments: Any) -> Outputs:
        values = tf.cast(values_of(follow(arguments)[0], bool(arguments[5:])), tf.float32)
        return {"position": values, "content": tf.zeros([0])}

    def predict(*arguments: Any) -> Outputs:
        given, times, sampled = *arguments[1:3], bool(arguments[5:])
        joint, weights = follow(arguments, sampled)
        states = tf.ensure_shape(joint[..., :size], [None, None, None, size])
        controls = tf.cast(model.drive(*arguments[3:5]).at(times), tf.float64)
        own = weights | {"controls": tf.reshape(controls, [-1, controls.shape[-1]])}
        flat = model.field.acceleration(own, tf.reshape(states, [tf.shape(states)[0], -1, size]))
        velocity, position = tf.split(states, 2, -1)
        outputs = {
            "position": position,
            "velocity": rate * velocity,
            "acceleration": rate**2 * tf.reshape(flat, tf.shape(position)),
        } | ({"log_density": joint[..., -1]} if sampled else {})
        outputs = {name: tf.cast(value, tf.float32) for name, value in outputs.items()}
        outputs |= decode(given, times, values_of(joint, sampled))
        if sampled:
            return outputs
        return {name: value[0] for name, value in outputs.items() if name != "noise_scale"}

    def rates(context: Any, given: Any, times: Any, *pair: Any) -> Outputs:
        step = _DIFFERENCE * model.spec.frame_gap
        # They look back, since the controls may end with the times.
        around = tf.concat([times - 2 * step, times - step, times], 1)
        first, second, now = tf.split(
            values_of(follow((context, given, around, *pair))[0], False), 3, 2
        )
        return {
            "mean": model.scaler.mean + shaped(now)[0],
            "velocity": shaped((3 * now - 4 * second + first) / (2 * step))[0],
            "acceleration": shaped((now - 2 * second + first) / step**2)[0],
        }

    def both(function: Any) -> list[Any]:
        return [graph(*plain)(function), graph(*plain, *SAMPLING)(function)]

    mean_path, sample = both(predict)
    mean_latents, sampled_latents = both(latents)
    return Graphs(
        mean_path, sample, None, mean_latents, sampled_latents, decode, graph(*plain)(rates)
    )


def _filtered(
    model: DrivenODE2VAE, context: tf.Tensor, given: tf.Tensor, times: tf.Tensor, drive: Drive
) -> tuple[tf.Tensor, ...]:
    """Returns each member's last mean and Cholesky factor, and its [state, values] at `times`."""
    size, count, end = model.latent_size, model.config.num_members, given[:, -1:]
    scaled = (context - model.scaler.mean) / model.scaler.scale
    shape = [*tf.unstack(tf.shape(given)), math.prod(model.spec.event_shape)]
    scaled = tf.reshape(tf.cast(scaled, tf.float64), shape)
    seen = ~tf.reduce_all(tf.math.is_nan(scaled), -1)
    knots = drive.knots(tf.reduce_min(tf.where(seen, given, end), 1, True), end, given, times)
    rows = nearest_knots(given, knots)
    new = tf.pad(knots[:, 1:] > knots[:, :-1], [[0, 0], [1, 0]], constant_values=True)
    measured = new & (tf.gather(given, rows, batch_dims=1) == knots)
    values = tf.where(measured[..., None], tf.gather(scaled, rows, batch_dims=1), np.nan)
    zeros = tf.nest.map_structure(
        lambda shape: tf.zeros([count, *shape]), model.field.noise_shapes()
    )
    (mean, covariance), joint = model.infer(
        model.weights_for(zeros), model.pieces(drive, knots), tf.transpose(values, [1, 0, 2])
    )
    factor = filtering.cholesky(tf.reshape(covariance, [-1, size, size]))
    within = tf.gather(joint, nearest_knots(knots, times), batch_dims=1)
    within = tf.where((times >= given[:, :1] - drive.slack)[..., None, None], within, np.nan)
    return mean, tf.reshape(factor, [count, -1, size, size]), tf.transpose(within, [2, 0, 1, 3])


def _paths(
    model: DrivenODE2VAE,
    belief: tuple[tf.Tensor, ...],
    weights: Any,
    standard: tf.Tensor,
    drive: Drive,
    start: tf.Tensor,
    times: tf.Tensor,
    density: bool,
) -> tf.Tensor:
    members, size = model.field.members_of(tf.shape(standard)[0]), model.latent_size
    mean, factor, within = (tf.gather(part, members) for part in belief)
    state = mean + tf.linalg.matvec(factor, tf.cast(standard, tf.float64))
    later = tf.math.is_finite(times) & (times >= start)
    end = tf.reduce_max(tf.concat([start, tf.where(later, times, start)], 1), 1, keepdims=True)
    knots = drive.knots(start, end, times)
    state = tf.ensure_shape(state, [None, None, size])
    joint = model.run(weights, model.pieces(drive, knots), state, density)
    joint = tf.transpose(tf.gather(joint, nearest_knots(knots, times), batch_dims=1), [2, 0, 1, 3])
    if density:
        first = tf.cast(objective.log_standard_normal(standard), tf.float64)
        first -= tf.reduce_sum(tf.math.log(tf.linalg.diag_part(factor)), -1)
        first = first[..., None, None] - size / 2 * math.log(model.time_factor)
        joint = tf.concat([joint[..., :-1], joint[..., -1:] + first], -1)
        within = tf.concat([within, first + tf.zeros_like(within[..., :1])], -1)
    return tf.where(later[..., None], joint, tf.where((times < start)[..., None], within, np.nan))
