"""The devices and workers that share a run, through `tf.distribute`."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from vae_zoo.core.errors import InputError


class Team:
    """One device, unless it is given a strategy. Only the chief worker touches the disk."""

    def __init__(self, strategy: tf.distribute.Strategy | None = None) -> None:
        self.strategy = strategy
        self.size: int = strategy.num_replicas_in_sync if strategy else 1
        self.is_networked = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
        self.is_chief = strategy.extended.should_checkpoint if strategy else True
        self._sum = tf.function(self._sum_over_replicas, autograph=False)

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        """Variables must be created within this."""
        return self.strategy.scope() if self.strategy else contextlib.nullcontext()

    def scatter(self, batch: Any) -> Any:
        """Gives each replica its rows of every array in `batch`, and its share of all rows."""
        assert self.strategy
        count = max(len(array) for array in tf.nest.flatten(batch) if np.ndim(array))
        if count < self.size:
            raise InputError(
                f"A batch of {count} cannot be split over {self.size} replicas. Raise --batch_size."
            )

        def part(context: tf.distribute.experimental.ValueContext) -> Any:
            rows = np.array_split(np.arange(count), self.size)[context.replica_id_in_sync_group]
            own = tf.nest.map_structure(
                lambda array: tf.convert_to_tensor(
                    array[rows[0] : rows[-1] + 1] if np.ndim(array) else array
                ),
                batch,
            )
            return own, tf.constant(len(rows) / count)

        return self.strategy.experimental_distribute_values_from_function(part)

    def average(self, function: Callable[[Any], Any], scattered: Any) -> Any:
        """Returns the mean of `function`'s outputs on each part, weighted by the parts' sizes."""
        assert self.strategy

        def weighted(part: Any, share: tf.Tensor) -> Any:
            return tf.nest.map_structure(lambda value: share * value, function(part))

        return self._reduce(self.strategy.run(weighted, scattered))

    def from_chief(self, value: float) -> float:
        """Returns the chief's `value` on every worker, once all have asked."""
        return float(self._from_chief(np.float64(value))) if self.is_networked else value

    def largest(self, value: int) -> int:
        """Returns the largest of the workers' values, each below 64."""
        if not self.is_networked:
            return value
        return int(np.flatnonzero(self._sum(np.eye(64)[int(value)]))[-1])

    def copy_from_chief(self, variables: Iterable[keras.Variable]) -> None:
        if self.is_networked:
            variables = list(variables)
            flat = np.concatenate([variable.numpy().ravel() for variable in variables], dtype=float)
            ends = np.cumsum([np.prod(variable.shape, dtype=int) for variable in variables])
            for variable, value in zip(
                variables, np.split(self._from_chief(flat), ends[:-1]), strict=True
            ):
                variable.assign(value.reshape(variable.shape).astype(variable.dtype))

    def _from_chief(self, values: np.ndarray | np.float64) -> np.ndarray:
        # The last entry counts the chief's replicas.
        padded = np.append(values, 1.0)
        total = self._sum(padded if self.is_chief else np.zeros_like(padded)).numpy()
        return np.reshape(total[:-1] / total[-1], np.shape(values))

    def _sum_over_replicas(self, values: tf.Tensor) -> tf.Tensor:
        assert self.strategy
        return self._reduce(self.strategy.run(tf.identity, (values,)))

    def _reduce(self, outputs: Any) -> Any:
        assert self.strategy
        # `strategy.reduce` would sum on the CPU. This is one all-reduce, through NCCL on GPUs.
        pairs = [(value, value) for value in tf.nest.flatten(outputs)]
        sums = self.strategy.extended.batch_reduce_to("SUM", pairs)
        copies = [self.strategy.experimental_local_results(total) for total in sums]
        # An all-reduce hangs if one device's part is pruned for being unused.
        with tf.control_dependencies(tf.nest.flatten(copies)):
            return tf.nest.pack_sequence_as(outputs, [tf.identity(each[0]) for each in copies])


def assemble(strategy: str) -> Team:
    """Returns the team for `--strategy`. For multi_worker, this must precede any other TF call."""
    if strategy == "mirrored":
        return Team(_local_devices())
    return Team(_workers()) if strategy == "multi_worker" else Team()


@functools.cache
def _local_devices() -> tf.distribute.Strategy:
    """A process has one, since a second would give its all-reduces the keys of the first's."""
    found = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy(found)


@functools.cache
def _workers() -> tf.distribute.Strategy:
    example = (
        '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
    )
    if not os.environ.get("TF_CONFIG"):
        raise InputError(f"--strategy=multi_worker needs the variable TF_CONFIG, as in\n{example}")
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"TF_CONFIG cannot be used ({error}). Expected\n{example}") from error
