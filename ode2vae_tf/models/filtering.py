"""An extended Kalman filter: the posterior of the latest state, given any amount of history.

The state is [velocity, position, static units], and the last static units are the signals' levels:

signals = features(state) @ observation + levels + noise

Between frames, each unit also takes a random walk. Its speed sets how much history counts.
All is float64, with the leading axes `[sample, batch]`. `weights` holds a field's draw, and:

    observation          `[sample, feature, signal]`
    log_noise            of each signal
    log_start, log_walk  each unit's deviation at first, and its growth in unit time
    log_swing            how the walk and the noise grow with the first mode's amplitude
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.solvers import rules

Weights = Mapping[str, tf.Tensor]
_NUDGE = 1e-6
# While the state is still vague, a linearisation errs by about this much of its variance.
_CURVATURE = 0.3
# An error beyond so many deviations moves the state no further: it may be a tracker's glitch.
_OUTLIER = 4.0
# But a run of such errors means that the motion was disturbed, and the filter starts to forget.
_MEMORY, _MOST_SURPRISE, _LOST_SURPRISE, _FORGETTING = 0.8, 25.0, 8.0, 0.2


class Belief(NamedTuple):
    """`surprise` is a running mean of squared errors, in deviations."""

    mean: tf.Tensor
    covariance: tf.Tensor
    surprise: tf.Tensor


class Frame(NamedTuple):
    """One step of a filter's input.

    Attributes:
        values: `[..., signal]`, NaN where missing.
        weight: Like `values`: each one's rows, as a share of those in a whole frame.
        gap: Model time since the frame before, `[..., 1]`.
    """

    values: Any
    weight: Any
    gap: Any


class Innovation(NamedTuple):
    """Each signal's prediction and its variance, given the past and the signals before it."""

    mean: tf.Tensor
    variance: tf.Tensor


def prior(weights: Weights, batch_size: Any) -> Belief:
    start = tf.repeat(tf.exp(weights["log_start"]), batch_size, 1)
    return Belief(0 * start, tf.linalg.diag(start * start), 0 * start[..., 0])


def step(
    field: Any, weights: Weights, belief: Belief, frame: Frame, turns: Any, num_steps: Any
) -> tuple[Belief, Innovation]:
    """Moves `belief` on by `num_steps` of RK4, and takes in `frame`.

    Args:
        turns: For each signal, the period of an angle, or 0.
    """
    size, count = belief.mean.shape[-1], len(turns)
    start = tf.exp(weights["log_start"])
    moving = tf.cast(tf.range(size) < 2 * field.latent_dim, tf.float64)
    vagueness = tf.linalg.diag_part(belief.covariance)[..., :1] / tf.square(start[..., :1])
    curvature = tf.square(_CURVATURE * vagueness)
    amplitude = sum(
        tf.square(belief.mean / start)[..., unit, None] for unit in (0, field.latent_dim)
    )
    swing = 1 + tf.exp(2 * weights["log_swing"]) * tf.minimum(amplitude, 4)
    walk = tf.exp(2 * weights["log_walk"]) * (1 + moving * (swing[..., :1] - 1)) * frame.gap
    lost = _FORGETTING * tf.nn.relu(belief.surprise - _LOST_SURPRISE)[..., None]
    walk += lost * tf.minimum(tf.linalg.diag_part(belief.covariance), start * start / 4)

    joint, jacobian = _linearised(field, weights, belief.mean, frame.gap, count, num_steps)
    covariance = _sandwich(jacobian, belief.covariance + tf.linalg.diag(walk))
    noise = tf.exp(2 * weights["log_noise"]) * swing[..., 1:] / tf.maximum(frame.weight, 1e-3)
    noise += curvature
    means, variances, surprises = [], [], []
    for index, turn in enumerate(turns):
        column = covariance[..., size + index]
        means.append(joint[..., size + index])
        variances.append(column[..., size + index] + noise[..., index])
        error = frame.values[..., index] - means[-1]
        seen = ~tf.math.is_nan(error)
        error = tf.where(seen, error - turn * tf.round(error / turn) if turn else error, 0)
        surprises.append(error * error / variances[-1])
        widened = variances[-1] * tf.maximum(tf.sqrt(surprises[-1]) / _OUTLIER, 1)
        gain = tf.where(seen, 1 / widened, 0)[..., None] * column
        joint += gain * error[..., None]
        covariance -= gain[..., None] * column[..., None, :]
    surprise = tf.minimum(tf.add_n(surprises) / count, _MOST_SURPRISE)
    covariance = covariance[..., :size, :size]
    after = Belief(
        joint[..., :size],
        (covariance + tf.linalg.matrix_transpose(covariance)) / 2,
        _MEMORY * belief.surprise + (1 - _MEMORY) * surprise,
    )
    return after, Innovation(tf.stack(means, -1), tf.stack(variances, -1))


def _linearised(
    field: Any, weights: Weights, mean: tf.Tensor, gap: tf.Tensor, count: int, num_steps: Any
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the next [state, signals], and its derivatives `[..., unit before, unit after]`."""
    size, latent = mean.shape[-1], field.latent_dim
    nudges = _NUDGE * tf.eye(size + 1, dtype=tf.float64)[:, 1:]
    points = tf.reshape(mean[..., None, :] + nudges, [tf.shape(mean)[0], -1, size])
    state, static = tf.split(points, [2 * latent, size - 2 * latent], -1)
    draw = {**weights, "content": static}
    length = tf.repeat(gap + 0 * mean[..., :1], size + 1, 1) / tf.cast(num_steps, tf.float64)

    def derivative(state: tf.Tensor, draw: Any) -> tf.Tensor:
        return tf.concat([field.acceleration(draw, state), state[..., :latent]], -1)

    _, state = tf.while_loop(
        lambda index, state: index < num_steps,
        lambda index, state: (index + 1, rules.rk4(derivative, state, length, draw)),
        (0, state),
    )
    signals = field.features(draw, state) @ weights["observation"] + static[..., -count:]
    after = tf.reshape(
        tf.concat([state, static, signals], -1), [tf.shape(mean)[0], -1, size + 1, size + count]
    )
    return after[:, :, 0], (after[:, :, 1:] - after[:, :, :1]) / _NUDGE


def _sandwich(jacobian: tf.Tensor, covariance: tf.Tensor) -> tf.Tensor:
    return tf.matmul(jacobian, covariance @ jacobian, transpose_a=True)


def cholesky(covariance: tf.Tensor) -> tf.Tensor:
    """Units that are known exactly make it singular, and `tf.linalg.cholesky` would raise."""
    size, columns = covariance.shape[-1], []
    least = 1e-10 * tf.abs(tf.linalg.diag_part(covariance)) + 1e-40
    for index in range(size):
        pivot = covariance[:, index, index, None]
        column = covariance[..., index] * tf.math.rsqrt(tf.abs(pivot)) * (np.arange(size) >= index)
        floor = least[:, index, None]
        columns.append(tf.where(pivot > floor, column, tf.sqrt(floor) * np.eye(size)[index]))
        covariance -= columns[-1][:, :, None] * columns[-1][:, None]
    return tf.stack(columns, -1)
