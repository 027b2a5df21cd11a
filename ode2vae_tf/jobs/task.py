"""Presents ODE2VAE to the shared training loop."""

import pkgutil

import numpy as np
import tensorflow as tf

from ode2vae_tf.config import Config
from ode2vae_tf.data import spec
from ode2vae_tf.data.batches import Batch, TrainingBatches
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.models import modes, objective
from ode2vae_tf.models.noise import sample_at_once
from ode2vae_tf.models.ode2vae import ODE2VAE
from ode2vae_tf.original import curriculum as original_curriculum
from ode2vae_tf.scoring.evaluator import Evaluator
from vae_zoo.core.training.loop import Task
from vae_zoo.core.training.options import kl_weight_at, ramp, steps_per_epoch


def make_task(
    model: ODE2VAE, splits: Splits, evaluate: Evaluator, schedule: Config | None = None
) -> Task:
    """`schedule` takes the place of the model's own options for training."""
    config, stream = schedule or model.config, splits.stream
    batches = TrainingBatches(splits.train, config, stream, model.spec.centred)
    num_sequences, times = batches.count, _solver_times(splits.train)
    if stream is not None and np.ndim(stream.times) == 2:
        times = np.fmax.accumulate(stream.times, 1, float)  # Padding may be NaN.
    mode = modes.for_training(model, times, batches.length)
    training_terms = pkgutil.resolve_name(config.objective_kind.terms)

    def batch_at(step: int) -> tuple[Batch, np.ndarray, np.ndarray]:
        batch = batches(step, horizon_at(step, config, batches.length, num_sequences))
        if stream is not None:
            spec.require_fit(batch.observations, model.spec, "training data")
        return batch, np.arange(batches.size), np.array(kl_weight_at(step, config), np.float32)

    def loss(inputs: tuple[Batch, tf.Tensor, tf.Tensor], seed: tf.Tensor) -> objective.Terms:
        batch, rows, warmup = inputs
        noise = sample_at_once(model.field, model.latent_size, batches.size, seed)
        # A replica takes its own rows of the whole batch's noise.
        noise = noise._replace(initial=tf.gather(noise.initial, rows, axis=1))
        logged = training_terms(model, batch, noise, mode, warmup, num_sequences)
        return {name: tf.reduce_mean(value) for name, value in logged.items()}

    def validate() -> dict[str, float]:
        figures = evaluate(splits.validation, num_samples=1)
        names = ("mse", "psnr", "mse_mean_path", "nll_mean_path")
        return {name: figures[name] for name in names} | figures["terms"]

    return Task(
        model=model,
        batch_at=batch_at,
        loss=loss,
        validate=validate,
        score="nll_mean_path" if config.selection == "likelihood" else "mse_mean_path",
        keep_last=config.selection == "last",
        jit_compile=modes.compiles_whole_step(config),
        streams=stream is not None,
    )


def _solver_times(train: Sequences) -> np.ndarray:
    """Returns times whose windows take at least as many steps as any in `train`, unpadded."""
    if not train.is_ragged:
        return train.times
    # Widened a little, so that rounding in the sum cannot lose a step.
    return np.cumsum(np.append(0, (1 + 1e-6) * train.gaps))[None]


def horizon_at(step: int, config: Config, length: int, num_sequences: int) -> int:
    """Returns how many of a batch's `length` frames count at `step`."""
    if not config.curriculum:
        return length
    if config.curriculum_kind == "original":
        epoch = step // steps_per_epoch(config, num_sequences)
        return original_curriculum.horizon(epoch, length, config.context_length)
    shortest = config.context_length + 1
    growth = ramp(step, config.curriculum_share * config.num_steps)
    return shortest + int(growth * (length - shortest))


def with_epochs_as_steps(config: Config, num_sequences: int) -> Config:
    if config.num_epochs is None:
        return config
    return config.replace(num_steps=config.num_epochs * steps_per_epoch(config, num_sequences))
