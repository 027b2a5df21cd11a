"""Carries a state along many knots in time."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

# XLA compiles anew for each shape, so it is given the knots in chunks of one length.
_CHUNK = 512
_ROWS_AT_ONCE = 2**14


def traced_once(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a part that graphs use many times. Tracing takes far longer than most forecasts."""
    traces = tf.function(function, autograph=False)

    def call(*arguments: Any) -> Any:
        if tf.executing_eagerly():
            return function(*arguments)
        return traces.get_concrete_function(*arguments)(*arguments)

    return call


def subdivided(times: tf.Tensor, gap: float) -> tf.Tensor:
    """Returns sorted `[batch, time]` with each time once, and long gaps cut to about `gap`.

    A sequence with fewer than the others repeats its last.
    """
    gaps = times - tf.concat([times[:, :1], times[:, :-1]], 1)
    counts = tf.where(gaps > 0, tf.maximum(tf.round(gaps / gap), 1), 0)
    reached = tf.cumsum(counts, 1)
    places = tf.minimum(tf.range(tf.reduce_max(reached) + 1), reached[:, -1:])
    following = tf.searchsorted(reached, places)
    end, step, place = (
        tf.gather(part, following, batch_dims=1)
        for part in (times, tf.math.divide_no_nan(gaps, counts), reached)
    )
    return end - (place - places) * step


def scan(
    step: Callable[[Any, Any, Any], tuple[Any, tf.Tensor]],
    first: Any,
    inputs: Any,
    constants: Any,
    compiled: bool = False,
) -> tuple[Any, tf.Tensor]:
    """Returns the last that `step` carries, and its outputs along the first axis of `inputs`.

    Args:
        step: Takes what it carries, a knot's inputs and `constants`.
        compiled: By XLA. Inputs of zero must then leave what is carried as it is.
    """

    def run(carried: Any, inputs: Any, constants: Any) -> tuple[Any, tf.Tensor]:
        count = tf.shape(tf.nest.flatten(inputs)[0])[0]

        def body(index: tf.Tensor, carried: Any, kept: Any) -> tuple[Any, ...]:
            knot = tf.nest.map_structure(lambda part: tf.gather(part, index), inputs)
            after, output = step(carried, knot, constants)
            after = tf.nest.map_structure(lambda a, b: tf.ensure_shape(a, b.shape), after, carried)
            return index + 1, after, kept.write(index, output)

        loop = 0, carried, tf.TensorArray(tf.float64, count)
        _, last, kept = tf.while_loop(lambda index, *_: index < count, body, loop)
        return last, kept.stack()

    if not compiled:
        return run(first, inputs, constants)
    count = tf.shape(tf.nest.flatten(inputs)[0])[0]
    spare = -count % _CHUNK

    def in_chunks(part: tf.Tensor) -> tf.Tensor:
        padded = tf.pad(part, [[0, spare], *[[0, 0]] * (part.shape.rank - 1)])
        shape = tf.concat([[(count + spare) // _CHUNK, _CHUNK], tf.shape(part)[1:]], 0)
        return tf.ensure_shape(tf.reshape(padded, shape), [None, _CHUNK, *part.shape[1:]])

    chunk = tf.function(run, jit_compile=True, autograph=False)
    last, kept = scan(chunk, first, tf.nest.map_structure(in_chunks, inputs), constants)
    return last, tf.reshape(kept, tf.concat([[-1], tf.shape(kept)[2:]], 0))[:count]


def by_rows(function: Callable[..., tf.Tensor], *tensors: Any) -> tf.Tensor:
    """Applies `function` to a few rows at a time, to spare memory. Rows are the last axis but one.

    The first tensor and the result are `[sample, row, size]`.
    """
    num_samples, count, _ = tf.unstack(tf.shape(tensors[0]))
    step, sizes = tf.maximum(1, _ROWS_AT_ONCE // num_samples), []

    def body(index: tf.Tensor, kept: Any) -> tuple[Any, ...]:
        rows = slice(index * step, (index + 1) * step)
        found = function(*tf.nest.map_structure(lambda part: part[..., rows, :], tensors))
        sizes.append(found.shape[-1])
        return index + 1, kept.write(index, tf.transpose(found, [1, 0, 2]))

    loop = 0, tf.TensorArray(tf.float64, (count + step - 1) // step, infer_shape=False)
    kept = tf.while_loop(lambda index, _: index * step < count, body, loop, parallel_iterations=1)[
        1
    ]
    return tf.transpose(tf.ensure_shape(kept.concat(), [None, None, sizes[0]]), [1, 0, 2])
