"""SOAP (Vyas et al. 2024): Adam, run in the eigenbasis of each matrix's gradient covariance."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from vae_zoo.core.training import checkpoints

_MOMENTUM = 0.9
_MEMORY = 0.99
_EPSILON = 1e-8
_OBSERVE_EVERY = 4
_COVARIANCE_MEMORY = 0.98
_REBASE_EVERY = 10 * _OBSERVE_EVERY
# A longer side keeps its own axes: rotating it would cost more than the step it saves.
_MAX_SIDE = 256
_MAX_ELEMENTS = 2**19


class _Side(NamedTuple):
    axis: int
    covariance: keras.Variable
    basis: keras.Variable


class _Slots(NamedTuple):
    """Adam's two moments, in the rotated coordinates, and the rotations."""

    mean: keras.Variable
    square: keras.Variable
    sides: list[_Side]


class Soap(checkpoints.KeyedSlots):
    """A Keras optimiser like any other. Weights that are not matrices get plain Adam."""

    def __init__(self, name: str = "soap", learning_rate: Any = 1e-3, **settings: Any) -> None:
        super().__init__(learning_rate=learning_rate, name=name, **settings)
        self._refreshes_itself = False

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self._slots = [self._add_slots(variable) for variable in variables]

    def apply(self, grads: Sequence[tf.Tensor | None], trainable_variables: Any = None) -> None:
        weights = None if trainable_variables is None else list(trainable_variables)
        super().apply(grads, weights)
        places = range(len(grads)) if weights is None else map(self._get_variable_index, weights)
        given = dict(zip(places, grads, strict=True))
        self._refreshes_itself = True
        self._refresh([given.get(place) for place in range(len(self._slots))])

    def update_step(
        self, gradient: tf.Tensor, variable: keras.Variable, learning_rate: tf.Tensor
    ) -> None:
        mean, square, sides = self._slots[self._get_variable_index(variable)]
        rotated = gradient
        for axis, _, basis in sides:
            rotated = _along(axis, basis, rotated)
        mean.assign(_MOMENTUM * mean + (1 - _MOMENTUM) * rotated)
        square.assign(_MEMORY * square + (1 - _MEMORY) * tf.square(rotated))
        count = tf.cast(self.iterations + 1, tf.float32)
        spread = tf.sqrt(square / (1 - _MEMORY**count)) + _EPSILON
        update = mean / (1 - _MOMENTUM**count) / spread
        for axis, _, basis in sides:
            update = _along(axis, tf.transpose(basis), update)
        self.assign_sub(variable, learning_rate * update)

    def refresh(self, gradients: list[tf.Tensor]) -> None:
        """Now and then updates the eigenbases, as `apply` does by itself.

        It is for a loop that calls `update_step` under XLA, and keeps the slow `eigh` outside.
        """
        if not self._refreshes_itself:
            self._refresh(gradients)

    def is_due(self) -> bool:
        """Whether `refresh` would do anything now."""
        return int(self.iterations.value.numpy()) % _OBSERVE_EVERY == 0

    def _refresh(self, gradients: list[tf.Tensor]) -> None:
        tf.cond(
            self.iterations % _OBSERVE_EVERY == 0, lambda: self._observe(gradients), lambda: None
        )
        tf.cond(self.iterations % _REBASE_EVERY == 0, self._rebase, lambda: None)

    def _observe(self, gradients: list[tf.Tensor]) -> None:
        for gradient, slots in zip(gradients, self._slots, strict=True):
            for axis, covariance, _ in slots.sides if gradient is not None else ():
                product = tf.matmul(
                    gradient, gradient, transpose_a=axis == 1, transpose_b=axis == 0
                )
                covariance.assign(_COVARIANCE_MEMORY * covariance + product)

    def _rebase(self) -> None:
        for mean, square, sides in self._slots:
            for axis, covariance, basis in sides:
                # In float32 the decomposition can fail on the tiny covariances of dead units.
                eigenvectors = tf.linalg.eigh(tf.cast(covariance, tf.float64))[1]
                new_basis = tf.cast(eigenvectors, tf.float32)
                change = tf.matmul(basis, new_basis, transpose_a=True)
                mean.assign(_along(axis, change, mean))
                square.assign(_along(axis, tf.square(change), square))
                basis.assign(new_basis)

    def _add_slots(self, variable: keras.Variable) -> _Slots:
        prefix = checkpoints.key_of(variable).replace("/", "_")
        rotatable = (
            len(variable.shape) == 2 and variable.shape[0] * variable.shape[1] <= _MAX_ELEMENTS
        )
        sides = [
            _Side(
                axis,
                self.add_variable((size, size), name=f"{prefix}_covariance_{axis}"),
                self.add_variable((size, size), "identity", name=f"{prefix}_basis_{axis}"),
            )
            for axis, size in enumerate(variable.shape)
            if rotatable and size <= _MAX_SIDE
        ]
        moments = (self.add_variable_from_reference(variable, name) for name in ("mean", "square"))
        mean, square = moments
        return _Slots(mean, square, sides)


def _along(axis: int, basis: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """Expresses one axis of `matrix` in the columns of `basis`."""
    if axis == 0:
        return tf.matmul(basis, matrix, transpose_a=True)
    return tf.matmul(matrix, basis)
