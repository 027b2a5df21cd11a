"""The standard normal draws behind each sample of (W, position, velocity, content)."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf
import tensorflow_probability as tfp

from ode2vae_tf.fields.base import Field
from ode2vae_tf.solvers import packing


class Noise(NamedTuple):
    """Attributes:
    weights: Like the field's `noise_shapes`. A sample's weights serve the whole batch.
    initial: For [position, velocity, content, static], `[sample, batch, size]`.
    """

    weights: Any
    initial: tf.Tensor


def _fill(
    field: Field,
    size: int,
    num_samples: Any,
    batch_size: Any,
    make: Callable[[Sequence[Any]], tf.Tensor],
) -> Noise:
    weights = tf.nest.map_structure(lambda shape: make([num_samples, *shape]), field.noise_shapes())
    return Noise(weights, make([num_samples, batch_size, size]))


def sample(field: Field, size: int, num_samples: Any, batch_size: Any, seed: tf.Tensor) -> Noise:
    seeds = iter(tfp.random.split_seed(seed, n=len(tf.nest.flatten(field.noise_shapes())) + 1))
    normal = tfp.distributions.Normal(0.0, 1.0)

    def make(shape: Sequence[Any]) -> tf.Tensor:
        static = [side if isinstance(side, int) else None for side in shape]
        return tf.ensure_shape(normal.sample(shape, seed=next(seeds)), static)

    return _fill(field, size, num_samples, batch_size, make)


def sample_at_once(field: Field, size: int, batch_size: int, seed: tf.Tensor) -> Noise:
    """Cuts one sample from a single draw, since XLA compiles a generator anew for each."""
    shapes = _fill(field, size, 1, batch_size, tf.TensorShape)
    count = sum(shape.num_elements() for shape in tf.nest.flatten(shapes))
    # The seed is random already. XLA would repeat `stateless_normal`'s hash of it for each value.
    key, start = tf.bitcast(seed, tf.uint64)[None], tf.zeros([2], tf.uint64)
    draws = tf.raw_ops.StatelessRandomNormalV2(
        shape=[count], key=key, counter=start, alg=tf.random.Algorithm.PHILOX.value
    )
    return packing.unpacked(draws, shapes)


def zeros(field: Field, size: int, batch_size: Any) -> Noise:
    """The one sample that sits at every posterior's mean."""
    return _fill(field, size, 1, batch_size, tf.zeros)
