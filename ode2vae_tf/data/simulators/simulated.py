"""The simulated datasets of Koyuncu (2021). docs/datasets.md lists what we had to assume."""

import functools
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
_SEQUENCES_AT_ONCE = 32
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
    size = 4 * _count(options, part) * options.sequence_length * options.resolution**2
    if size > MAX_BYTES:
        raise InputError(
            f"These frames would take {size / 2**30:.0f} GiB, and the limit is "
            f"{MAX_BYTES // 2**30} GiB. Lower --num_sequences, --sequence_length or --resolution."
        )
    times, motion, kinds = move(options, part)
    return Simulation(Sequences(render(options, motion.positions, kinds), times), motion, kinds)


def move(options: DataOptions, part: str) -> tuple[np.ndarray, Motion, np.ndarray]:
    """Returns the times, the motion and the kinds of a part, without its frames."""
    simulator, rng = SIMULATORS[options.dataset], seeds.generator(options.data_seed, part)
    times = simulator.frame_gap * np.arange(options.sequence_length)
    kinds = np.arange(_count(options, part)) % len(simulator.kinds)
    motions = [
        kind.move(int(np.sum(kinds == index)), times, rng)
        for index, kind in enumerate(simulator.kinds)
    ]
    return times, _interleave(motions, kinds), kinds


def render(options: DataOptions, positions: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Draws `[sequence, time, object, 2]`."""
    frames = np.empty((*positions.shape[:2], options.resolution, options.resolution, 1), np.float32)
    for index, kind in enumerate(SIMULATORS[options.dataset].kinds):
        own = np.flatnonzero(kinds == index)
        for start in range(0, len(own), _SEQUENCES_AT_ONCE):
            rows = own[start : start + _SEQUENCES_AT_ONCE]
            centres = positions[rows, :, : kind.num_objects]
            frames[rows] = kind.look.draw(centres, options.resolution)
    return frames


def _count(options: DataOptions, part: str) -> int:
    count = options.num_sequences or SIMULATORS[options.dataset].num_sequences
    return count if part == "train" else max(1, count // _TRAIN_PER_HELD_OUT)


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
