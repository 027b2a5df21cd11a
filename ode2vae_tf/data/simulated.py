"""The simulated datasets of Koyuncu (2021)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data import projectile, rendering
from ode2vae_tf.data.motion import Motion
from ode2vae_tf.data.sequences import Sequences, Splits
from vae_zoo.core import seeds
from vae_zoo.core.errors import InputError

MAX_BYTES = 8 * 2**30
_TRAIN_PER_HELD_OUT = 20


class Simulator(NamedTuple):
    move: Callable[[int, np.ndarray, np.random.Generator], Motion]
    frame_gap: float
    num_sequences: int = 10_000


SIMULATORS = {"projectile": Simulator(projectile.simulate, projectile.FRAME_GAP)}


def simulate(options: DataOptions, part: str) -> tuple[Sequences, Motion]:
    """Returns the "train", "validation" or "test" part, each from its own random stream."""
    simulator = SIMULATORS[options.dataset]
    count = options.num_sequences or simulator.num_sequences
    size = 4 * count * options.sequence_length * options.resolution**2
    if size > MAX_BYTES:
        raise InputError(
            f"These frames would take {size / 2**30:.0f} GiB, and the limit is "
            f"{MAX_BYTES // 2**30} GiB. Lower --num_sequences, --sequence_length or --resolution."
        )
    if part != "train":
        count = max(1, count // _TRAIN_PER_HELD_OUT)
    times = simulator.frame_gap * np.arange(options.sequence_length)
    motion = simulator.move(count, times, seeds.generator(options.data_seed, part))
    frames = rendering.draw_balls(motion.positions, motion.radii, options.resolution)
    return Sequences(frames, times), motion


def load(options: DataOptions) -> Splits:
    return Splits(*(simulate(options, part)[0] for part in ("train", "validation", "test")))
