"""Presents a model to the shared training loop."""

import functools

import numpy as np
import tensorflow as tf

from vae_zoo.core import seeds
from vae_zoo.core.io import array_files
from vae_zoo.core.training.loop import Task
from vae_zoo.core.training.options import kl_weight_at
from vae_zoo.data import batches, categories
from vae_zoo.data.examples import Splits
from vae_zoo.models import bounds, classes
from vae_zoo.models.vae import VAE
from vae_zoo.scoring.metrics import Evaluator, compiles

_MAX_VALIDATION_EXAMPLES = 10_000
_MAX_CANDIDATES = 3


def make_task(model: VAE, splits: Splits, evaluator: Evaluator) -> Task:
    config = model.config
    batch_size = min(config.batch_size, len(splits.train))
    validation = splits.validation
    validation = validation[array_files.evenly_within(len(validation), 1, _MAX_VALIDATION_EXAMPLES)]

    known, answers = (
        categories.indices(part.labels, model.spec.classes) for part in (splits.train, validation)
    )
    labelled = np.flatnonzero(known >= 0)
    num_candidates = min(len(model.spec.classes), _MAX_CANDIDATES if (known < 0).any() else 1)

    def batch_at(step: int) -> batches.Batch:
        rows = seeds.shuffled_indices(config.seed, step, batch_size, len(splits.train))
        if len(labelled):
            more = seeds.generator(config.seed, "labelled", step).choice(labelled, batch_size)
            rows = np.append(rows, more)
        values = batches.of_rows(splits.train[rows], step, config, model.spec)
        # As part of the batch, noise is shared out among replicas. XLA also draws it far slower.
        shape = batch_size, config.bound_samples, model.noise_size
        noise = seeds.generator(config.seed, "noise", step).standard_normal(shape, np.float32)
        kl_weight = np.array(kl_weight_at(step, config), np.float32)
        batch = batches.Batch(values[:batch_size], noise, kl_weight)
        if not len(labelled):
            return batch
        own, given = np.split(known[rows], 2)
        return batch._replace(known=own, labelled=values[batch_size:], answers=given)

    def loss(batch: batches.Batch, seed: tf.Tensor) -> dict[str, tf.Tensor]:
        noise, kl_weight = tf.transpose(batch.noise, [1, 0, 2]), batch.kl_weight
        draw = functools.partial(model.draw, batch.observations, noise, True)
        if len(labelled):
            draws = classes.summed(
                lambda noise, choose: model.draw(batch.observations, noise, True, None, choose),
                noise,
                batch.known,
                num_candidates,
            )
        else:
            draws = bounds.with_dreg(draw, kl_weight) if config.uses_dreg else draw()
        weighted = config.is_importance_weighted
        terms = {
            "reconstruction": -draws.log_likelihood,
            "kl": draws.log_posterior - draws.log_prior,
            "bound": bounds.bound(bounds.log_weights(draws), weighted),
            "loss": -bounds.bound(bounds.log_weights(draws, kl_weight), weighted),
        }
        if len(labelled):
            terms["cross_entropy"] = _cross_entropy(model, batch)
            terms["loss"] += config.label_weight * terms["cross_entropy"]
        return {name: tf.reduce_mean(value) for name, value in terms.items()}

    def validate() -> dict[str, float]:
        figures = evaluator(validation, config.bound_samples).summary()
        kept = {name: figures[name] for name in ("elbo", "bound", "active_units")}
        if (answers < 0).all():
            return kept | {"loss": -figures["bound"]}
        kept |= evaluator.classification(validation)
        return kept | {"loss": config.label_weight * kept["cross_entropy"] - figures["bound"]}

    # XLA's batched factorisations are slow.
    jit_compile = compiles(config) and (config.compile == "step" or not model.spec.has_missing)
    # Without labels to validate on, the bound says little about the classifier.
    keep_last = bool(len(labelled) and (answers < 0).all())
    return Task(
        model, batch_at, loss, validate, "loss", keep_last, jit_compile, splits.train.streams
    )


def _cross_entropy(model: VAE, batch: batches.Batch) -> tf.Tensor:
    features = model.features(batch.labelled, training=True)
    log_q = model.class_log_probabilities(features, batch.noise[:, 0])
    return -tf.reduce_sum(tf.one_hot(batch.answers, log_q.shape[-1]) * log_q, -1)
