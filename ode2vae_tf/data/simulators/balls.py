"""Balls of equal mass that bounce in a box without gravity (Koyuncu 2021, section 5.1.1)."""

import itertools

import numpy as np

from ode2vae_tf.data.simulators.motion import Motion
from ode2vae_tf.data.simulators.rendering import BOX

FRAME_GAP = 1.0
RADIUS = 1.2
SPEED = 0.5
_STEPS_PER_FRAME = 2
_LOWEST_START = 2.0


def simulate(
    count: int,
    times: np.ndarray,
    rng: np.random.Generator,
    num_balls: int = 1,
    radius: float = RADIUS,
) -> Motion:
    velocities = rng.standard_normal((count, num_balls, 2))
    velocities *= SPEED / np.linalg.norm(velocities, axis=(1, 2), keepdims=True)
    positions = np.empty_like(velocities)
    unplaced = np.ones(count, bool)
    while unplaced.any():
        positions[unplaced] = rng.uniform(_LOWEST_START, BOX, (unplaced.sum(), num_balls, 2))
        unplaced[:] = ((positions < radius) | (positions > BOX - radius)).any((1, 2))
        for first, second in itertools.combinations(range(num_balls), 2):
            apart = np.linalg.norm(positions[:, first] - positions[:, second], axis=-1)
            unplaced |= apart < 2 * radius
    return bounce(positions, velocities, radius, len(times))


def bounce(positions: np.ndarray, velocities: np.ndarray, radius: float, length: int) -> Motion:
    """Follows initial states `[sequence, ball, 2]`. A collision marks the first frame after it."""
    frames = []
    collided = np.zeros(len(positions), bool)
    for _ in range(length):
        frames.append((positions, velocities, collided))
        collided = np.zeros_like(collided)
        for _ in range(_STEPS_PER_FRAME):
            positions = positions + velocities * FRAME_GAP / _STEPS_PER_FRAME
            before, velocities = velocities, _collide(positions, velocities, radius)
            collided |= (velocities != before).any((1, 2))
    positions, velocities, events = (np.stack(part, 1) for part in zip(*frames, strict=True))
    return Motion(positions, velocities, events)


def _collide(positions: np.ndarray, velocities: np.ndarray, radius: float) -> np.ndarray:
    velocities = np.where(positions < radius, np.abs(velocities), velocities)
    velocities = np.where(positions > BOX - radius, -np.abs(velocities), velocities)
    for first, second in itertools.combinations(range(positions.shape[1]), 2):
        offset = positions[:, second] - positions[:, first]
        distance = np.linalg.norm(offset, axis=-1, keepdims=True)
        normal = offset / distance
        approach = ((velocities[:, first] - velocities[:, second]) * normal).sum(-1, keepdims=True)
        exchange = np.where((distance < 2 * radius) & (approach > 0), approach * normal, 0)
        velocities[:, first] -= exchange
        velocities[:, second] += exchange
    return velocities
