"""Sets TensorFlow up for a process that trains one small run. It does not load TensorFlow."""

import os
import sys

from ode2vae_tf.config import Config
from ode2vae_tf.data import catalog
from vae_zoo.core import compile_cache, environment

# XLA's older code generator needs two thirds of the time and half a gigabyte less. But each turn
# of a loop then copies all that it has stored: a step on 300 frames is 60 times as slow.
_QUICK_COMPILER = (
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=1 "
    "--xla_backend_optimization_level=1"
)
_MOST_FRAMES, _MOST_LATENTS, _MOST_UNITS, _MOST_SEQUENCES = 16, 16, 128, 20_000
_MOST_TRAINED_PIXELS = 3e8


def hasten(config: Config) -> None:
    """With dense networks on a few frames, compiling the adaptive solver is most of the wait."""
    if "tensorflow" in sys.modules or environment.expects_gpu() or not _is_small(config):
        return
    compile_cache.default_xla_flags(_QUICK_COMPILER)
    # Its operations are too small to repay sharing them between threads.
    for pool in ("TF_NUM_INTEROP_THREADS", "TF_NUM_INTRAOP_THREADS"):
        os.environ.setdefault(pool, "1")


def _is_small(config: Config) -> bool:
    frames = config.num_steps * config.batch_size * config.sequence_length
    units = (*config.encoder_units, *config.field_units, *config.decoder_units)
    return (
        catalog.is_simulated(config)
        and config.solver == "dopri5"
        and not config.network_kind.convolutional
        and config.sequence_length <= _MOST_FRAMES
        and config.latent_dim <= _MOST_LATENTS
        and max(units, default=0) <= _MOST_UNITS
        and (config.num_sequences or 0) <= _MOST_SEQUENCES
        and config.num_epochs is None
        and frames * config.resolution**2 <= _MOST_TRAINED_PIXELS
    )
