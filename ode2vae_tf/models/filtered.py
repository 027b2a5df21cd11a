"""ODE2VAE for a long recording: a filter in place of the encoder, so that all history can count."""

import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.config import Config
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.fields import choice
from ode2vae_tf.models import filtering, noise
from ode2vae_tf.models.base import LatentModel
from ode2vae_tf.models.binning import binned
from ode2vae_tf.networks.sensor import Painter, Sensor

# Some 25 to 40 periods. Older frames would change the state by less than its error.
HISTORY_FRAMES = 1024


class History(NamedTuple):
    """Attributes:
    times: Of the context's thinned frames, float64 `[batch, frame]`.
    means: The state [velocity, position, static] after each of them, `[batch, frame, unit]`.
    factor: The Cholesky factor of the last one's covariance.
    """

    times: tf.Tensor
    means: tf.Tensor
    factor: tf.Tensor


class FilteredODE2VAE(LatentModel):
    """`identify` finds its shape and its weights. The last static units are the signals' levels."""

    def __init__(self, config: Config, spec: DataSpec) -> None:
        super().__init__(config, spec)
        self.field: Any = choice.build(config, "", np.random.default_rng(0))
        count = config.static_dim - self.field.rates_per_unit * config.latent_dim
        self.turns = signal_turns(spec, count)
        size, features = math.prod(spec.event_shape), self.field.num_features
        self.encoder = Sensor(size, count, features, self.latent_size)
        self.decoder = Painter(size, features + count, config.decoder_units[0])
        self.built = True

    def infer(self, context: tf.Tensor, times: tf.Tensor) -> History:
        """Takes any number of rows, at any times."""
        config, count = self.config, tf.shape(times)
        scaled = (context - self.scaler.mean) / self.scaler.scale
        signals = self.encoder.signals(
            tf.reshape(scaled, [count[0], count[1], math.prod(self.spec.event_shape)])
        )
        bins = binned(
            signals, times, self.spec.frame_gap, config.stride, self.turns, HISTORY_FRAMES
        )
        gaps = tf.pad(bins.times[:, 1:] - bins.times[:, :-1], [[0, 0], [1, 0]]) * self.time_factor
        parts = self.mean_draw() | self.encoder.filter_weights()
        weights = {name: tf.cast(part, tf.float64) for name, part in parts.items()}

        def advance(index: tf.Tensor, belief: filtering.Belief, means: Any) -> tuple[Any, ...]:
            frame = filtering.Frame(
                *(tf.gather(part, index, axis=1) for part in (*bins[:2], gaps[..., None]))
            )
            after, _ = filtering.step(
                self.field, weights, belief, frame, self.turns, config.steps_per_frame
            )
            after = tf.nest.map_structure(
                lambda new, old: tf.ensure_shape(new, old.shape), after, belief
            )
            return index + 1, after, means.write(index, after.mean[0])

        length = tf.shape(gaps)[1]
        loop = 0, filtering.prior(weights, count[0]), tf.TensorArray(tf.float64, length)
        _, last, kept = tf.while_loop(lambda index, *_: index < length, advance, loop)
        means = tf.ensure_shape(
            tf.transpose(kept.stack(), [1, 0, 2]), [None, None, self.latent_size]
        )
        means += self._whole_turns(signals, means[:, -1], weights)[:, None]
        factor = tf.cast(filtering.cholesky(last.covariance[0]), tf.float32)
        return History(bins.times, tf.cast(means, tf.float32), factor)

    def mean_draw(self) -> dict[str, tf.Tensor]:
        """Returns the field's mean weights, without the static units."""
        draw = self.field.draw(noise.zeros(self.field, 0, 0).weights, None, with_trace=False)
        return {name: value for name, value in draw.items() if name != "content"}

    def decode(self, states: tf.Tensor, rows_ahead: Any = 0.0) -> tf.Tensor:
        """Maps `[sample, batch, time, unit]` to frames in the data's units."""
        rows = tf.reshape(states, [1, -1, self.latent_size])
        inputs = decoder_inputs(self.field, self.mean_draw(), rows, len(self.turns))[0]
        ahead = tf.reshape(rows_ahead + tf.zeros_like(states[..., 0]), [-1, 1])
        shape = tf.concat([tf.shape(states)[:3], self.spec.event_shape], 0)
        scaled = tf.reshape(self.decoder.paint(inputs, self.config.latent_dim, ahead), shape)
        frames = self.scaler.mean + self.scaler.scale * scaled
        frames = tf.ensure_shape(frames, [None, None, None, *self.spec.event_shape])
        if self.spec.likelihood == "bernoulli":
            return tf.clip_by_value(frames, 0, self.spec.peak)
        return frames

    def _whole_turns(self, signals: tf.Tensor, last: tf.Tensor, weights: Any) -> tf.Tensor:
        """Returns what to add to the state, for each angle to go on from its last given value."""
        if not any(self.turns):
            return tf.zeros_like(last)
        count, turns = len(self.turns), np.array(self.turns)
        rows = tf.range(tf.shape(signals)[1])[:, None]
        latest = tf.reduce_max(tf.where(tf.math.is_nan(signals), 0, rows), 1)
        given = tf.gather(tf.transpose(signals, [0, 2, 1]), latest, batch_dims=2)
        inputs = decoder_inputs(self.field, weights, last[None], count)[0]
        known = inputs[:, :-count] @ weights["observation"][0] + inputs[:, -count:]
        whole = turns * tf.round((given - known) / np.where(turns, turns, 1))
        whole = tf.where(tf.math.is_nan(whole), tf.zeros_like(whole), whole)
        return tf.pad(whole, [[0, 0], [self.latent_size - count, 0]])


def signal_turns(spec: DataSpec, count: int) -> tuple[float, ...]:
    """Angles are the first signals, in radians."""
    return tuple(2 * math.pi * (index < len(spec.angles)) for index in range(count))


def decoder_inputs(field: Any, draw: Any, states: tf.Tensor, num_signals: int) -> tf.Tensor:
    """Maps `[sample, row, unit]` to the field's features, then the levels."""
    state, static = states[..., : 2 * field.latent_dim], states[..., 2 * field.latent_dim :]
    features = field.features({**draw, "content": static}, state)
    return tf.concat([features, static[..., -num_signals:]], -1)
