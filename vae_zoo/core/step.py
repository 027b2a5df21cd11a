"""One gradient step, which leaves the model untouched if anything in it is not finite."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from vae_zoo.core.soap import Soap
from vae_zoo.core.team import Team
from vae_zoo.core.training_options import TrainingOptions

Terms = dict[str, tf.Tensor]
LossFunction = Callable[[Any, tf.Tensor], Terms]
_Result = tuple[tf.Tensor, list[tf.Tensor]]


class TrainingStep:
    """Computes `loss(batch, seed)["loss"]` and its gradients, and applies them.

    Args:
        loss: Returns named scalars, each a mean over the batch. All of them are logged.
        jit_compile: Whether the loss and its gradients form one XLA program.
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
                Soap()
                if options.optimizer == "soap"
                else keras.optimizers.Adam(epsilon=1e-8, name="adam")
            )
            self.optimizer.build(self._weights)
        # A team can clip only the sum of its gradients, and its variables span several devices.
        alone = self._team.strategy is None
        local = self._clipped_gradients if alone else self._compute
        self._gradients = tf.function(local, jit_compile=jit_compile, autograph=False)
        self._update = tf.function(self._apply, jit_compile=alone, autograph=False)
        self._run = tf.function(self._step, autograph=False)

    def __call__(
        self, batch: Any, seed: Any, learning_rate: float
    ) -> tuple[bool, dict[str, float]]:
        """Returns whether the step was applied, and its terms with the gradient's norm."""
        if self._team.strategy:
            batch = self._team.scatter(batch)
        applied, values = self._run(batch, seed, tf.constant(learning_rate, tf.float32))
        return bool(applied), dict(zip(self._names, values.numpy().tolist(), strict=True))

    def _step(
        self, batch: Any, seed: tf.Tensor, learning_rate: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        before = self._read_statistics()
        if self._team.strategy:
            result, changes = self._team.average(lambda part: self._replica(part, seed), batch)
            values, gradients = self._clip(*result)
            after = tf.nest.map_structure(tf.add, before, changes)
        else:
            values, gradients = self._gradients(batch, seed)
            after = self._read_statistics()
        finite = tf.reduce_all(tf.math.is_finite(values))

        def update() -> None:
            self._update(gradients, learning_rate)
            if isinstance(self.optimizer, Soap):
                self.optimizer.refresh(gradients)

        tf.cond(finite, update, lambda: None)
        # The forward pass has already moved batch normalisation's statistics.
        for variable, new, old in zip(self._statistics, after, before, strict=True):
            variable.assign(tf.where(finite, new, old))
        return finite, values

    def _replica(self, batch: Any, seed: tf.Tensor) -> tuple[_Result, list[tf.Tensor]]:
        """Also returns how the statistics moved: a mean of equal values might not round to them."""
        before = self._read_statistics()
        result = self._gradients(batch, seed)
        return result, tf.nest.map_structure(tf.subtract, self._read_statistics(), before)

    def _read_statistics(self) -> list[tf.Tensor]:
        return [tf.identity(variable.value) for variable in self._statistics]

    def _clipped_gradients(self, batch: Any, seed: tf.Tensor) -> _Result:
        return self._clip(*self._compute(batch, seed))

    def _compute(self, batch: Any, seed: tf.Tensor) -> _Result:
        with tf.GradientTape() as tape:
            terms = self._loss(batch, seed)
        gradients = tape.gradient(
            terms["loss"], [weight.value for weight in self._weights], unconnected_gradients="zero"
        )
        self._names = [*terms, "gradient_norm"]
        return tf.stack(list(terms.values())), [tf.convert_to_tensor(part) for part in gradients]

    def _clip(self, values: tf.Tensor, gradients: list[tf.Tensor]) -> _Result:
        norm = tf.linalg.global_norm(gradients)
        if self._clip_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._clip_norm, use_norm=norm)
        return tf.concat([values, [norm]], 0), gradients

    def _apply(self, gradients: list[tf.Tensor], learning_rate: tf.Tensor) -> None:
        # Not `optimizer.apply`, which under a strategy would sum the gradients a second time.
        self.optimizer.learning_rate = learning_rate
        for gradient, weight in zip(gradients, self._weights, strict=True):
            self.optimizer.update_step(gradient, weight, learning_rate)
        self.optimizer.iterations.assign_add(1)
