"""Small models and data, and NumPy oracles that share no code with the product."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import tensorflow as tf

from ode2vae_tf import Config, Sequences
from ode2vae_tf.data.batches import make_batch
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.models.ode2vae import ODE2VAE

ROOT = Path(__file__).absolute().parents[1]
PARITY = ROOT / "tests" / "parity"
SMALL = {
    "latent_dim": 2,
    "encoder_units": (8,),
    "decoder_units": (8,),
    "field_units": (6, 5),
    "encoder_filters": 2,
    "decoder_filters": 2,
    "solver": "rk4",
}


def small_config(**changes):
    training = {"num_steps": 6, "num_validations": 2, "batch_size": 8}
    return Config(**SMALL | training | changes).settled()


def small_model(event_shape=(3,), likelihood="gaussian", spec=None, **changes):
    """A model whose weights are far enough from their start for every term to matter."""
    changes = {"initialization": "glorot", "initial_weight_variance": 1e-2} | changes
    return ODE2VAE(small_config(**changes), DataSpec(event_shape, 1.0, likelihood, **spec or {}))


def oscillators(count=20, length=8, seed=0):
    rng = np.random.default_rng(seed)
    times = 0.25 * np.arange(length)
    angle = 2 * times + rng.uniform(0, 2 * np.pi, (count, 1))
    return Sequences(np.stack([np.cos(angle), 50 + 10 * np.sin(angle)], -1), times)


def random_batch(event_shape=(3,), count=4, length=6, seed=0):
    values = np.random.default_rng(seed).random((count, length, *event_shape))
    return as_tensors(make_batch(values, np.tile(np.arange(length, dtype=float), (count, 1))))


def as_tensors(structure):
    return tf.nest.map_structure(tf.constant, structure)


def noise_for(model, num_samples, batch_size, seed=0):
    return model.sample_noise(num_samples, batch_size, tf.constant([seed, 1]))


def flags_for(options):
    def text(value):
        return ",".join(map(str, value)) if isinstance(value, tuple) else value

    return [f"--{name}={text(value)}" for name, value in options.items()]


def run_python(*arguments, cwd=None, prefix=(), **variables):
    """Runs a new interpreter, without the tests' own silencing of TensorFlow."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TF_")}
    environment |= {"PYTHONPATH": str(ROOT), "TF_XLA_FLAGS": os.environ["TF_XLA_FLAGS"]} | variables
    command = [*prefix, sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=cwd)


def log_normal(value, mean=0.0, scale=1.0):
    """Sums the Gaussian log-density over the last axis."""
    return np.sum(-0.5 * ((value - mean) / scale) ** 2 - np.log(scale * np.sqrt(2 * np.pi)), -1)


def normal_kl(mean, scale, other_mean=0.0, other_scale=1.0):
    ratio = (scale**2 + (mean - other_mean) ** 2) / other_scale**2
    return np.sum(np.log(other_scale / scale) + ratio / 2 - 0.5, -1)


def moments(distribution):
    return distribution.mean().numpy().astype(float), distribution.stddev().numpy().astype(float)


@contextlib.contextmanager
def without_xla():
    """Runs the same graphs uncompiled and unoptimised, which saves most of a small test's time."""
    function = tf.function
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        with mock.patch.object(tf, "function", lambda *a, jit_compile=None, **k: function(*a, **k)):
            yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
