"""Times encoding, decoding and updating, as D'Cruz (2017) does."""

import functools
import statistics
import time
from collections.abc import Callable

import tensorflow as tf

from vae_zoo.core import seeds
from vae_zoo.core.training.step import TrainingStep
from vae_zoo.data.examples import Splits
from vae_zoo.jobs.task import make_task
from vae_zoo.models.bounds import Latents
from vae_zoo.models.vae import VAE
from vae_zoo.scoring.metrics import Evaluator

_ROUNDS = 3
# A round spans one period of SOAP's refreshes, so that they count at their true share.
_CALLS_IN_ROUND = 40
_LONGEST_ROUND_SECONDS = 5


def measure(model: VAE, splits: Splits) -> dict[str, float]:
    """Returns milliseconds for one training batch. It changes `model`'s weights.

    Encoding draws from the posterior, with log q. Decoding gives log p(x, latents) of those draws.
    Updating is the whole training step.
    """
    config = model.config
    task = make_task(model, splits, Evaluator(model))
    batch = tf.nest.map_structure(tf.constant, task.batch_at(0))
    observations, noise = batch.observations, tf.transpose(batch.noise, [1, 0, 2])
    seed = tf.constant(seeds.stateless(config.seed, "timing"))
    compiled = tf.function(jit_compile=task.jit_compile, autograph=False)

    def decode(observations: tf.Tensor, latents: Latents, features: tf.Tensor) -> tf.Tensor:
        return model.log_likelihood(observations, latents) + model.prior(latents, features)

    latents, _, features = model.infer(observations, noise)
    step = TrainingStep(model, task.loss, config, task.jit_compile)
    calls = {
        "encode_ms": functools.partial(compiled(model.infer), observations, noise),
        "decode_ms": functools.partial(compiled(decode), observations, latents, features),
        "update_ms": functools.partial(step, batch, seed, 0.0),
    }
    return {name: _milliseconds(call) for name, call in calls.items()}


def _milliseconds(call: Callable[[], object]) -> float:
    """Returns the median, over rounds, of a round's mean."""
    call()  # Compiles.
    means = []
    for _ in range(_ROUNDS):
        tf.test.experimental.sync_devices()
        start, count = time.perf_counter(), 0
        while count < _CALLS_IN_ROUND and time.perf_counter() < start + _LONGEST_ROUND_SECONDS:
            call()
            count += 1
        tf.test.experimental.sync_devices()
        means.append((time.perf_counter() - start) / count)
    return 1000 * statistics.median(means)
