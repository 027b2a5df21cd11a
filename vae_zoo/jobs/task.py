"""Presents a model to the shared training loop."""

import functools

import numpy as np
import tensorflow as tf

from vae_zoo.core import seeds
from vae_zoo.core.io import array_files
from vae_zoo.core.training.loop import Task
from vae_zoo.core.training.options import kl_weight_at
from vae_zoo.data import batches
from vae_zoo.data.examples import Splits
from vae_zoo.models import bounds
from vae_zoo.models.vae import VAE
from vae_zoo.scoring.metrics import Evaluator, compiles

_MAX_VALIDATION_EXAMPLES = 10_000


def make_task(model: VAE, splits: Splits, evaluator: Evaluator) -> Task:
    config = model.config
    batch_size = min(config.batch_size, len(splits.train))
    validation = splits.validation
    validation = validation[array_files.evenly_within(len(validation), 1, _MAX_VALIDATION_EXAMPLES)]

    def batch_at(step: int) -> batches.Batch:
        observations = batches.for_training(splits.train, step, config, model.spec)
        # As part of the batch, noise is shared out among replicas. XLA also draws it far slower.
        shape = batch_size, config.bound_samples, model.posterior.noise_size
        noise = seeds.generator(config.seed, "noise", step).standard_normal(shape, np.float32)
        return batches.Batch(observations, noise, np.array(kl_weight_at(step, config), np.float32))

    def loss(batch: batches.Batch, seed: tf.Tensor) -> dict[str, tf.Tensor]:
        noise, kl_weight = tf.transpose(batch.noise, [1, 0, 2]), batch.kl_weight
        draw = functools.partial(model.draw, batch.observations, noise, True)
        draws = bounds.with_dreg(draw, kl_weight) if config.uses_dreg else draw()
        weighted = config.is_importance_weighted
        terms = {
            "reconstruction": -draws.log_likelihood,
            "kl": draws.log_posterior - draws.log_prior,
            "bound": bounds.bound(bounds.log_weights(draws), weighted),
            "loss": -bounds.bound(bounds.log_weights(draws, kl_weight), weighted),
        }
        return {name: tf.reduce_mean(value) for name, value in terms.items()}

    def validate() -> dict[str, float]:
        figures = evaluator(validation, config.bound_samples).summary()
        kept = {name: figures[name] for name in ("elbo", "bound", "active_units")}
        return kept | {"loss": -figures["bound"]}

    return Task(
        model, batch_at, loss, validate, "loss", False, compiles(config), splits.train.streams
    )
