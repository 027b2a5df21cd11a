"""The simulated datasets of Koyuncu (2021). docs/datasets.md lists what we had to assume."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.simulators import balls, pendulum, projectile, rendering, sprites
from ode2vae_tf.data.simulators.motion import Motion
from ode2vae_tf.data.splits import Splits
from vae_zoo.core import seeds
from vae_zoo.core.errors import InputError

MAX_BYTES = 8 * 2**30
_TRAIN_PER_HELD_OUT = 20
_SEQUENCES_AT_ONCE = 256
_CONSTANTS: dict[object, Callable[[Motion], np.ndarray]] = {pendulum.simulate: pendulum.rod_length}


class Look(NamedTuple):
    """How an object is drawn: as a ball of this radius, or as a sprite."""

    radius: float = balls.RADIUS
    sprite: str | None = None

    def draw(self, centres: np.ndarray, resolution: int) -> np.ndarray:
        """Maps `[sequence, time, object, 2]` to `[sequence, time, resolution, resolution, 1]`."""
        if self.sprite:
            return sprites.draw(centres[:, :, 0], resolution, self.sprite)
        return rendering.draw_balls(centres, self.radius, resolution)


class Kind(NamedTuple):
    """One value of a dataset's static feature."""

    move: Callable[[int, np.ndarray, np.random.Generator], Motion]
    look: Look
    num_objects: int = 1


class Simulator(NamedTuple):
    """Attributes:
    kinds: Sequence i is of kind i modulo their number.
    event: What `Motion.events` marks.
    event_window: How many frames, centred on an event, the analysis counts as part of it.
    """

    kinds: tuple[Kind, ...]
    frame_gap: float
    event: str = "collision"
    event_window: int = 1
    num_sequences: int = 10_000

    @property
    def constant(self) -> Callable[[Motion], np.ndarray] | None:
        """Gives what sets one sequence's law apart from another's, `[sequence, 1]`, if anything."""
        return _CONSTANTS.get(self.kinds[0].move)


class Simulation(NamedTuple):
    """`kinds` holds the index of each sequence's `Kind`. Absent objects have NaN states."""

    sequences: Sequences
    motion: Motion
    kinds: np.ndarray


def _bouncing(count: int = 1, radius: float = balls.RADIUS, sprite: str | None = None) -> Kind:
    move = functools.partial(balls.simulate, num_balls=count, radius=radius)
    return Kind(move, Look(radius, sprite), count)


def _in_box(*kinds: Kind) -> Simulator:
    return Simulator(kinds, balls.FRAME_GAP, event_window=3)


SIMULATORS = {
    "projectile": Simulator(
        (Kind(projectile.simulate, Look(projectile.RADIUS)),), projectile.FRAME_GAP
    ),
    "pendulum": Simulator(
        (Kind(pendulum.simulate, Look(pendulum.RADIUS)),), pendulum.FRAME_GAP, "turning point"
    ),
    "balls1": _in_box(_bouncing(1)),
    "balls2": _in_box(_bouncing(2)),
    "balls3": _in_box(_bouncing(3)),
    "balls_mixed": _in_box(_bouncing(1), _bouncing(2), _bouncing(3))._replace(num_sequences=9900),
    "balls_radii": _in_box(_bouncing(radius=0.9), _bouncing(radius=1.5)),
    "dsprites": _in_box(_bouncing(sprite="square"), _bouncing(sprite="heart")),
}


def simulate(options: DataOptions, part: str) -> Simulation:
    """Returns the "train", "validation" or "test" part, each from its own random stream."""
    simulator = SIMULATORS[options.dataset]
    count = options.num_sequences or simulator.num_sequences
    if part != "train":
        count = max(1, count // _TRAIN_PER_HELD_OUT)
    shape = (count, options.sequence_length, options.resolution, options.resolution, 1)
    size = 4 * math.prod(shape)
    if size > MAX_BYTES:
        raise InputError(
            f"These frames would take {size / 2**30:.0f} GiB, and the limit is "
            f"{MAX_BYTES // 2**30} GiB. Lower --num_sequences, --sequence_length or --resolution."
        )
    times = simulator.frame_gap * np.arange(options.sequence_length)
    rng = seeds.generator(options.data_seed, part)
    kinds = np.arange(count) % len(simulator.kinds)
    frames = np.empty(shape, np.float32)
    motions = []
    for index, kind in enumerate(simulator.kinds):
        motions.append(kind.move(int(np.sum(kinds == index)), times, rng))
        own = frames[index :: len(simulator.kinds)]
        for start in range(0, len(own), _SEQUENCES_AT_ONCE):
            rows = slice(start, start + _SEQUENCES_AT_ONCE)
            own[rows] = kind.look.draw(motions[-1].positions[rows], options.resolution)
    return Simulation(Sequences(frames, times), _interleave(motions, kinds), kinds)


def load(options: DataOptions) -> Splits:
    train, validation, test = (simulate(options, part) for part in ("train", "validation", "test"))
    return Splits(train.sequences, validation.sequences, test.sequences)


def _interleave(motions: list[Motion], kinds: np.ndarray) -> Motion:
    num_objects = max(motion.positions.shape[2] for motion in motions)

    def padded(motion: Motion) -> Motion:
        widths = [(0, 0), (0, 0), (0, num_objects - motion.positions.shape[2]), (0, 0)]
        positions, velocities = (np.pad(a, widths, constant_values=np.nan) for a in motion[:2])
        return motion._replace(positions=positions, velocities=velocities)

    order = np.argsort(np.argsort(kinds, kind="stable"))
    return Motion(*(np.concatenate(p)[order] for p in zip(*map(padded, motions), strict=True)))
