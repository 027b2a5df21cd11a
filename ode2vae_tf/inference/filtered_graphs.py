"""The inference graphs of a model with a filter. Its paths start at the end of the context.

A time within the context gets the filter's estimate of that moment, from the rows up to it.
"""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.fields.path import integrate
from ode2vae_tf.inference.graphs import SAMPLING, Graphs, Outputs, graph, inputs, rates_of
from ode2vae_tf.models import modes, noise, objective
from ode2vae_tf.models.filtered import FilteredODE2VAE
from ode2vae_tf.solvers import rules
from ode2vae_tf.solvers.runge_kutta import even_steps

_ONE_SAMPLE = np.int32(1), np.zeros(2, np.int32)
_SAMPLES_ONLY = ("log_density", "noise_scale")


def build(model: FilteredODE2VAE) -> Graphs:
    """Only two parts are graphs, and the rest joins them. Each takes seconds to trace."""
    size, rate = model.config.latent_dim, model.time_factor
    plain, states_spec = inputs(model), tf.TensorSpec([None, None, None, model.latent_size])

    @graph(*plain, *SAMPLING, tf.TensorSpec([]))
    def paths(
        context: tf.Tensor,
        given: tf.Tensor,
        times: tf.Tensor,
        num_samples: tf.Tensor,
        seed: tf.Tensor,
        spread: tf.Tensor,
    ) -> Outputs:
        drawn = model.sample_noise(num_samples, tf.shape(times)[0], seed)
        drawn = tf.nest.map_structure(lambda part: spread * part, drawn)
        return _paths(model, model.infer(context, given), times, drawn)

    @graph(*plain[1:], states_spec, tf.TensorSpec(None))
    def decode(given: tf.Tensor, times: tf.Tensor, states: tf.Tensor, content: Any) -> Outputs:
        ahead = tf.cast((times - given[:, -1:]) / model.spec.frame_gap, tf.float32)
        outputs = {"mean": model.decode(states, ahead)}
        if model.spec.likelihood == "gaussian":
            scale = tf.reshape(model.decoder.noise(ahead), tf.shape(outputs["mean"])[1:])
            outputs["noise_scale"] = scale * model.scaler.scale + 0 * outputs["mean"]
        return outputs

    def follow(context: Any, given: Any, times: Any, *sampling: Any) -> Outputs:
        return dict(paths(context, given, times, *(sampling or _ONE_SAMPLE), float(bool(sampling))))

    def predict(context: Any, given: Any, times: Any, *sampling: Any) -> Outputs:
        outputs = follow(context, given, times, *sampling)
        states = outputs.pop("state")
        outputs |= decode(given, times, states, 0.0)
        outputs |= {"position": states[..., size : 2 * size], "velocity": rate * states[..., :size]}
        if sampling:
            return outputs
        return {name: value[0] for name, value in outputs.items() if name not in _SAMPLES_ONLY}

    def latents(context: Any, given: Any, times: Any, *sampling: Any) -> Outputs:
        outputs = follow(context, given, times, *sampling)
        return {"position": outputs["state"], "content": outputs["static"]}

    def rates(context: Any, given: Any, times: Any) -> Outputs:
        states, draw = follow(context, given, times)["state"], model.mean_draw()
        return rates_of(model, lambda time: model.decode(_moved(model, draw, states, time)))

    return Graphs(predict, predict, None, latents, latents, decode, rates)


def _paths(model: FilteredODE2VAE, history: Any, times: tf.Tensor, drawn: noise.Noise) -> Outputs:
    """Returns "state", `[sample, batch, time, unit]`, and the outputs that need the draw."""
    field, size, rate = model.field, model.config.latent_dim, model.time_factor
    factor = model.decoder.tempering * history.factor
    offset = tf.reduce_sum(factor * drawn.initial[:, :, None], -1)
    velocity, position, static = tf.split(
        history.means[:, -1] + offset, [size, size, model.config.static_dim], -1
    )
    # The factor is triangular, so the moving units' own density needs only their noise.
    log_density = objective.log_standard_normal(drawn.initial[..., : 2 * size])
    scales = tf.linalg.diag_part(factor)[:, : 2 * size]
    log_density -= tf.reduce_sum(tf.math.log(scales), -1) + size * math.log(rate)
    draw = field.draw(
        {name: model.decoder.tempering * part for name, part in drawn.weights.items()},
        static,
        with_trace=True,
    )

    # Each time takes a short step from the frame before it: one of the solver's, or the filter's.
    step = model.config.time_per_frame * model.config.stride / model.config.steps_per_frame
    ahead = (times - history.times[:, -1:]) * rate
    reachable = tf.abs(ahead) <= modes.REACH * model.config.time_per_frame
    index = tf.cast(tf.where(reachable & (ahead > 0), ahead / step, tf.zeros_like(ahead)), tf.int32)
    start = {"position": position, "velocity": velocity, "log_density": log_density}
    solver = even_steps(step, tf.maximum(1, tf.reduce_max(index)))
    path = integrate(field, draw, solver, gaps=None, **start)
    held = static[:, :, None] + tf.zeros_like(path.position[..., :1])
    grid = tf.concat([path.velocity, path.position, held, path.log_density[..., None]], -1)
    later = tf.transpose(
        tf.gather(tf.transpose(grid, [1, 2, 0, 3]), index, batch_dims=1), [2, 0, 1, 3]
    )
    frame = tf.nn.relu(tf.searchsorted(history.times, times, "right") - 1)
    earlier = tf.gather(history.means, frame, batch_dims=1) + offset[:, :, None]
    since = (times - tf.gather(history.times, frame, batch_dims=1)) * rate
    since = tf.where(ahead < 0, since, ahead - step * tf.cast(index, tf.float64))
    longest = 2 * step * model.config.steps_per_frame
    since = tf.where(
        reachable, tf.cast(tf.clip_by_value(since, -longest, longest), tf.float32), np.nan
    )
    states = tf.where((ahead < 0)[..., None], earlier, later[..., :-1])
    states = _moved(
        model,
        draw,
        tf.ensure_shape(states, [None, None, None, model.latent_size]),
        since[..., None],
    )

    state, own = _as_rows(model, draw, states)
    shape = tf.shape(states)[:3]
    acceleration, trace = field.acceleration_and_trace(own, state)
    acceleration = tf.reshape(acceleration, [shape[0], shape[1], shape[2], size])
    outputs = {"state": states, "static": static, "acceleration": rate**2 * acceleration}
    if field.has_energy:
        outputs["energy"] = rate**2 * tf.reshape(field.energy(own, state), shape)
    return outputs | {
        "log_density": later[..., -1] - tf.reshape(trace, shape) * tf.where(ahead < 0, 0.0, since)
    }


def _moved(model: FilteredODE2VAE, draw: Any, states: tf.Tensor, time: Any) -> tf.Tensor:
    """Takes each of `[sample, batch, time, unit]` on by a short model time."""
    count, size = model.config.steps_per_frame, model.config.latent_dim
    state, own = _as_rows(model, draw, states)
    length = tf.reshape(time + tf.zeros_like(states[..., :1]), [tf.shape(states)[0], -1, 1]) / count

    def derivative(state: tf.Tensor, draw: Any) -> tf.Tensor:
        return tf.concat([model.field.acceleration(draw, state), state[..., :size]], -1)

    for _ in range(count):
        state = rules.rk4(derivative, state, length, own)
    moved = tf.reshape(tf.concat([state, own["content"]], -1), tf.shape(states))
    return tf.ensure_shape(moved, states.shape)


def _as_rows(model: FilteredODE2VAE, draw: Any, states: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """Joins the batch and time axes, and gives the draw each row's own static units."""
    rows = tf.reshape(states, [tf.shape(states)[0], -1, model.latent_size])
    size = 2 * model.config.latent_dim
    return rows[..., :size], {**draw, "content": rows[..., size:]}
