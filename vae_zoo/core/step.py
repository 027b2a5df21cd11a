"""One gradient step, which leaves the model untouched if anything in it is not finite."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from vae_zoo.core.soap import Soap
from vae_zoo.core.training_options import TrainingOptions

Terms = dict[str, tf.Tensor]
LossFunction = Callable[[Any, tf.Tensor], Terms]


class TrainingStep:
    """Computes `loss(batch, seed)["loss"]` and its gradients, and applies them.

    Args:
        loss: Returns named scalars. All of them are logged.
        jit_compile: Whether the loss and its gradients form one XLA program.
    """

    def __init__(
        self, model: keras.Layer, loss: LossFunction, options: TrainingOptions, jit_compile: bool
    ) -> None:
        self._weights = list(model.trainable_variables)
        self._statistics = list(model.non_trainable_variables)
        self._loss = loss
        self._clip_norm = options.clip_norm
        self.optimizer = (
            Soap()
            if options.optimizer == "soap"
            else keras.optimizers.Adam(epsilon=1e-8, name="adam")
        )
        self.optimizer.build(self._weights)
        self._gradients = tf.function(self._compute, jit_compile=jit_compile, autograph=False)
        self._update = tf.function(self._apply, jit_compile=True, autograph=False)
        self._run = tf.function(self._step, autograph=False)

    def __call__(
        self, batch: Any, seed: Any, learning_rate: float
    ) -> tuple[bool, dict[str, float]]:
        """Returns whether the step was applied, and its terms with the gradient's norm."""
        applied, values = self._run(batch, seed, tf.constant(learning_rate, tf.float32))
        return bool(applied), dict(zip(self._names, values.numpy().tolist(), strict=True))

    def _step(
        self, batch: Any, seed: tf.Tensor, learning_rate: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        statistics = [tf.identity(variable.value) for variable in self._statistics]
        values, gradients = self._gradients(batch, seed)
        finite = tf.reduce_all(tf.math.is_finite(values))

        def update() -> None:
            self._update(gradients, learning_rate)
            if isinstance(self.optimizer, Soap):
                self.optimizer.refresh(gradients)

        tf.cond(finite, update, lambda: None)
        # The forward pass has already moved batch normalisation's statistics.
        for variable, before in zip(self._statistics, statistics, strict=True):
            variable.assign(tf.where(finite, variable.value, before))
        return finite, values

    def _compute(self, batch: Any, seed: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        with tf.GradientTape() as tape:
            terms = self._loss(batch, seed)
        gradients = tape.gradient(
            terms["loss"], [weight.value for weight in self._weights], unconnected_gradients="zero"
        )
        norm = tf.linalg.global_norm(gradients)
        if self._clip_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._clip_norm, use_norm=norm)
        self._names = [*terms, "gradient_norm"]
        return tf.stack([*terms.values(), norm]), gradients

    def _apply(self, gradients: list[tf.Tensor], learning_rate: tf.Tensor) -> None:
        self.optimizer.learning_rate = learning_rate
        self.optimizer.apply(gradients, self._weights)
