"""Runs the filter over a series for many settings of a law at once, compiled by XLA."""

import functools
import pkgutil
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf import kinds
from ode2vae_tf.identify.law import Law
from ode2vae_tf.identify.series import Series
from ode2vae_tf.models import filtering

ROWS = 16
_LEAST_CAPACITY = 1024


class Run(NamedTuple):
    """For each setting and frame: the signals' prediction and its variance, and the state after."""

    mean: np.ndarray
    variance: np.ndarray
    state: np.ndarray


def run(law: Law, settings: np.ndarray, series: Series, hidden: np.ndarray | None = None) -> Run:
    """Takes flat `settings`, `[setting, value]`.

    Args:
        hidden: The frames that each setting must forecast without seeing, `[setting, frame]`.
    """
    count, length = len(settings), len(series)
    # Few shapes, since each one takes seconds to compile.
    capacity = _LEAST_CAPACITY * 4 ** int(np.ceil(np.log2(max(1, length / _LEAST_CAPACITY)) / 2))
    hidden = np.zeros((count, length), bool) if hidden is None else hidden

    def padded(array: np.ndarray) -> tf.Tensor:
        return tf.constant(np.pad(array, [(0, capacity - length), *[(0, 0)] * (array.ndim - 1)]))

    gaps = law.time_per_frame * series.gaps[:, None]
    frames = filtering.Frame(*map(padded, (series.values, series.weight, gaps)))
    sizes = tf.constant(length), tf.constant(law.num_steps)
    function, parts = _compiled(law.dynamics, law.size, series.turns), []
    for start in range(0, count, ROWS):
        rows = np.minimum(start + np.arange(ROWS), count - 1)
        weights = {
            name: tf.constant(array if array.ndim == 3 else array[:, None])
            for name, array in law.shaped(settings[rows]).items()
        }
        outputs = function(weights, frames, padded(series.first), padded(hidden[rows].T), *sizes)
        parts.append([part.numpy()[:length, :, 0].swapaxes(0, 1) for part in outputs])
    return Run(*(np.concatenate(part)[:count] for part in zip(*parts, strict=True)))


@functools.cache
def blank_field(dynamics: str, size: int) -> Any:
    """Returns a field whose own weights go unused: the filter is handed its draws."""
    return pkgutil.resolve_name(kinds.DYNAMICS[dynamics].field)(
        latent_dim=size,
        content_dim=0,
        units=(),
        activation="tanh",
        kind="deterministic",
        initial_variance=1.0,
        output_gain=1.0,
        rng=np.random.default_rng(0),
    )


@functools.cache
def _compiled(dynamics: str, size: int, turns: tuple[float, ...]) -> Any:
    field = blank_field(dynamics, size)

    def follow(
        weights: filtering.Weights,
        frames: filtering.Frame,
        first: tf.Tensor,
        hidden: tf.Tensor,
        length: tf.Tensor,
        num_steps: tf.Tensor,
    ) -> list[tf.Tensor]:
        start = filtering.prior(weights, 1)

        def advance(index: tf.Tensor, belief: filtering.Belief, kept: Any) -> tuple[Any, ...]:
            fresh = tf.gather(first, index)
            belief = tf.nest.map_structure(lambda a, b: tf.where(fresh, a, b), start, belief)
            values, weight, gap = (tf.gather(part, index) for part in frames)
            values = tf.where(tf.gather(hidden, index)[:, None, None], np.float64("nan"), values)
            frame = filtering.Frame(values, weight, gap)
            belief, innovation = filtering.step(field, weights, belief, frame, turns, num_steps)
            outputs = (*innovation, belief.mean)
            return (
                index + 1,
                belief,
                [a.write(index, b) for a, b in zip(kept, outputs, strict=True)],
            )

        kept = [
            tf.TensorArray(tf.float64, first.shape[0], element_shape=[ROWS, 1, width])
            for width in (len(turns), len(turns), start.mean.shape[-1])
        ]
        *_, kept = tf.while_loop(lambda index, *_: index < length, advance, (0, start, kept))
        return [array.stack() for array in kept]

    return tf.function(follow, jit_compile=True, autograph=False)
