"""One gradient step, which leaves the model untouched if anything in it is not finite."""

import functools
import math
from collections.abc import Callable, Hashable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from vae_zoo.core.training.checkpoints import KeyedSlots
from vae_zoo.core.training.options import TrainingOptions
from vae_zoo.core.training.soap import Soap
from vae_zoo.core.training.team import Team

Terms = dict[str, tf.Tensor]
LossFunction = Callable[[Any, tf.Tensor], Terms]
_Result = tuple[tf.Tensor, list[tf.Tensor]]
_ALIGNMENT = 64  # TensorFlow's kernels need it, and DLPack does not check.


class _Adam(KeyedSlots, keras.optimizers.Adam):
    pass


class TrainingStep:
    """Computes `loss(batch, seed)["loss"]` and its gradients, and applies them.

    Args:
        loss: Returns named scalars, each a mean over the batch. All of them are logged.
        jit_compile: Whether the loss, its gradients and, on one device, the update form one XLA
            program.
        team: Shares out the batch. `model` must have been built in its scope.
    """

    def __init__(
        self,
        model: keras.Layer,
        loss: LossFunction,
        options: TrainingOptions,
        jit_compile: bool,
        team: Team | None = None,
    ) -> None:
        self._weights = list(model.trainable_variables)
        self._statistics = list(model.non_trainable_weights)
        self._loss = loss
        self._clip_norm = options.clip_norm
        self._team = team or Team()
        with self._team.scope():
            self.optimizer = (
                Soap() if options.optimizer == "soap" else _Adam(epsilon=1e-8, name="adam")
            )
            self.optimizer.build(self._weights)
        # A team's variables span several devices, so XLA can take only each one's gradients.
        alone = self._team.strategy is None
        compiled = functools.partial(tf.function, autograph=False)
        self._gradients = compiled(self._compute, jit_compile=jit_compile)
        self._update = compiled(self._apply, jit_compile=alone and options.compile != "none")
        self._descent = compiled(self._descend, jit_compile=alone and jit_compile)
        # A graph of its own, or TensorFlow would optimise all of XLA's program to no purpose.
        self._refresh = compiled(lambda *gradients: self.optimizer.refresh(list(gradients)))
        self._traces: dict[Hashable, tuple[Any, list[tf.Tensor]]] = {}

    def __call__(
        self, batch: Any, seed: Any, learning_rate: float
    ) -> tuple[bool, dict[str, float]]:
        """Returns whether the step was applied, and its terms with the gradient's norm."""
        rate = np.float32(learning_rate)
        if self._team.strategy:
            result = self._descent(self._team.scatter(batch), seed, tf.constant(rate))
        else:
            result = self._call_trace(self._descent, batch, seed, rate)
        values = result[0].numpy().tolist()
        applied = all(map(math.isfinite, values))
        if applied and isinstance(self.optimizer, Soap) and self.optimizer.is_due():
            self._call_trace(self._refresh, *result[1])
        return applied, dict(zip(self._names, values, strict=True))

    def _call_trace(self, function: Any, *arguments: Any) -> _Result:
        """Skips the function's lookup and binding, which take a fifth of a small dense step."""
        tensors = [_as_tensor(array) for array in tf.nest.flatten(arguments)]
        key = function, *((*tensor.shape, tensor.dtype) for tensor in tensors)
        if key not in self._traces:
            trace = function.get_concrete_function(*tf.nest.pack_sequence_as(arguments, tensors))
            self._traces[key] = trace.inference_fn, trace.captured_inputs
        graph, captures = self._traces[key]
        return graph.call_preflattened(tensors + captures)

    def _descend(self, batch: Any, seed: tf.Tensor, learning_rate: tf.Tensor) -> _Result:
        """Returns the terms, and the clipped gradients if the optimiser has a use for them."""
        before = self._read_statistics()
        if self._team.strategy:
            result, changes = self._team.average(lambda part: self._replica(part, seed), batch)
            values, gradients = result
            after = tf.nest.map_structure(tf.add, before, changes)
        else:
            values, gradients = self._gradients(batch, seed)
            after = self._read_statistics()
        norm = tf.linalg.global_norm(gradients)
        values = tf.concat([values, [norm]], 0)
        finite = tf.reduce_all(tf.math.is_finite(values))
        tf.cond(finite, lambda: self._update(gradients, norm, learning_rate), lambda: None)
        # The forward pass has already moved batch normalisation's statistics.
        for variable, new, old in zip(self._statistics, after, before, strict=True):
            variable.assign(tf.where(finite, new, old))
        return values, self._clip(gradients, norm) if isinstance(self.optimizer, Soap) else []

    def _replica(self, batch: Any, seed: tf.Tensor) -> tuple[_Result, list[tf.Tensor]]:
        """Also returns how the statistics moved: a mean of equal values might not round to them."""
        before = self._read_statistics()
        result = self._gradients(batch, seed)
        return result, tf.nest.map_structure(tf.subtract, self._read_statistics(), before)

    def _read_statistics(self) -> list[tf.Tensor]:
        return [tf.identity(variable.value) for variable in self._statistics]

    def _compute(self, batch: Any, seed: tf.Tensor) -> _Result:
        with tf.GradientTape() as tape:
            terms = self._loss(batch, seed)
        gradients = tape.gradient(
            terms["loss"], [weight.value for weight in self._weights], unconnected_gradients="zero"
        )
        self._names = [*terms, "gradient_norm"]
        return tf.stack(list(terms.values())), [tf.convert_to_tensor(part) for part in gradients]

    def _clip(self, gradients: list[tf.Tensor], norm: tf.Tensor) -> list[tf.Tensor]:
        if not self._clip_norm:
            return gradients
        return tf.clip_by_global_norm(gradients, self._clip_norm, use_norm=norm)[0]

    def _apply(self, gradients: list[tf.Tensor], norm: tf.Tensor, learning_rate: tf.Tensor) -> None:
        # Not `optimizer.apply`, which under a strategy would sum the gradients a second time.
        self.optimizer.learning_rate = learning_rate
        for gradient, weight in zip(self._clip(gradients, norm), self._weights, strict=True):
            self.optimizer.update_step(gradient, weight, learning_rate)
        self.optimizer.iterations.assign_add(1)


def _as_tensor(array: Any) -> tf.Tensor:
    """`tf.convert_to_tensor` runs an op for each array, which adds 5% to a small dense step."""
    if not isinstance(array, np.ndarray | np.generic) or not array.size:
        return tf.convert_to_tensor(array)
    room = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
    aligned = np.ndarray(array.shape, array.dtype, room, -room.ctypes.data % _ALIGNMENT)
    aligned[...] = array
    return tf.experimental.dlpack.from_dlpack(aligned.__dlpack__())
