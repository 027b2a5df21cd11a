"""Chooses XLA's settings for a process that trains one run. Loads no TensorFlow."""

import os

from ode2vae_tf.config import Config
from ode2vae_tf.data import catalog
from vae_zoo.core import environment

# XLA's older code generator needs two thirds of the time and half a gigabyte less. But its loops
# copy all that they have stored at each turn, which makes a step on 300 frames 60 times as slow.
_QUICK = (
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=1 "
    "--xla_backend_optimization_level=1"
)
_MOST_FRAMES = 16


def hasten(config: Config) -> None:
    """The adaptive solver takes longer to compile than to train. This must precede TensorFlow."""
    is_short = catalog.is_simulated(config) and config.sequence_length <= _MOST_FRAMES
    if is_short and config.solver == "dopri5" and not environment.expects_gpu():
        os.environ.setdefault("XLA_FLAGS", _QUICK)
