"""Presents ODE2VAE to the shared training loop."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf import modes, objective
from ode2vae_tf.data.batches import Batch, TrainingBatches
from ode2vae_tf.data.sequences import Splits
from ode2vae_tf.metrics import Evaluator
from ode2vae_tf.model import ODE2VAE
from vae_zoo.core.loop import Task
from vae_zoo.core.training_options import kl_weight_at


def make_task(model: ODE2VAE, splits: Splits, evaluate: Evaluator) -> Task:
    config = model.config
    batches = TrainingBatches(splits.train, config)
    mode = modes.for_training(model, splits.train.times, batches.length)

    def batch_at(step: int) -> tuple[Batch, np.ndarray]:
        return batches(step), np.array(kl_weight_at(step, config), np.float32)

    def loss(inputs: tuple[Batch, tf.Tensor], seed: tf.Tensor) -> objective.Terms:
        batch, warmup = inputs
        draw = model.draw(batch, model.sample_noise(1, batches.size, seed), mode)
        terms = objective.terms(model, batch, draw, mode, consistency=config.gamma > 0)
        logged = {
            # First, so that a failed solve is named before the terms that it spoils.
            "latent_path": tf.abs(draw.path.position),
            **terms,
            "loss": objective.loss(model, terms, warmup),
            "elbo": objective.elbo(terms, len(splits.train)),
        }
        return {name: tf.reduce_mean(value) for name, value in logged.items()}

    return Task(
        model=model,
        batch_at=batch_at,
        loss=loss,
        validate=_validator(evaluate, splits),
        score="mse_mean_path",
        jit_compile=modes.compiles_whole_step(config),
    )


def _validator(evaluate: Evaluator, splits: Splits) -> Callable[[], dict[str, Any]]:
    def validate() -> dict[str, Any]:
        figures = evaluate(splits.validation, num_samples=1)
        names = ("mse", "psnr", "mse_mean_path", "nll_mean_path")
        return {name: figures[name] for name in names} | figures["terms"]

    return validate
