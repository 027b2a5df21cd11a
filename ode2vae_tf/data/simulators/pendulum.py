"""A pendulum in the small-angle approximation (Koyuncu 2021, section 5.1.2)."""

import numpy as np

from ode2vae_tf.data.simulators.motion import Motion

FRAME_GAP = 0.4
GRAVITY = 9.91  # As the thesis prints it.
RADIUS = 1.0
PIVOT = (5.0, 10.0)


def simulate(count: int, times: np.ndarray, rng: np.random.Generator) -> Motion:
    length, amplitude = rng.uniform([3, np.pi / 36], [6, np.pi / 9], size=(count, 2)).T
    return swing(length, amplitude, times)


def swing(length: np.ndarray, amplitude: np.ndarray, times: np.ndarray) -> Motion:
    """Releases bobs from rest on the right. The frame nearest each turning point is an event."""
    length, amplitude = length[:, None], amplitude[:, None]
    frequency = np.sqrt(GRAVITY / length)
    angle = amplitude * np.cos(frequency * times)
    speed = -length * amplitude * frequency * np.sin(frequency * times)
    positions = PIVOT + length[..., None] * np.stack([np.sin(angle), -np.cos(angle)], -1)
    velocities = speed[..., None] * np.stack([np.cos(angle), np.sin(angle)], -1)
    half_period = np.pi / frequency
    events = np.abs(times - half_period * np.round(times / half_period)) <= FRAME_GAP / 2
    return Motion(positions[:, :, None], velocities[:, :, None], events)


def rod_length(motion: Motion) -> np.ndarray:
    return np.asarray(np.linalg.norm(motion.positions[:, 0] - PIVOT, axis=-1))
