"""Sets TensorFlow up for a process that trains one small run. It does not load TensorFlow."""

import os
import sys

from ode2vae_tf.config import Config
from ode2vae_tf.data import catalog
from vae_zoo.core import environment

_QUICK = {
    # XLA's older code generator needs two thirds of the time and half a gigabyte less. But each
    # turn of a loop then copies all that it has stored: a step on 300 frames is 60 times as slow.
    "XLA_FLAGS": "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=1 "
    "--xla_backend_optimization_level=1",
    # Its operations are too small to repay sharing them between threads.
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
}
_MOST_FRAMES = 16
# In all its batches. Beyond this, more threads would save more than they cost.
_MOST_VALUES = 3e8


def hasten(config: Config) -> None:
    """With dense networks on a few frames, compiling the adaptive solver is most of the wait."""
    if "tensorflow" in sys.modules or environment.expects_gpu():
        return
    is_short = catalog.is_simulated(config) and config.sequence_length <= _MOST_FRAMES
    is_light = config.solver == "dopri5" and not config.network_kind.convolutional
    values = config.num_steps * config.batch_size * config.sequence_length * config.resolution**2
    if is_short and is_light and values <= _MOST_VALUES and config.num_epochs is None:
        for name, value in _QUICK.items():
            os.environ.setdefault(name, value)
