"""A thrown ball that bounces on the floor (Koyuncu 2021, section 5.1.3), in closed form."""

import numpy as np

from ode2vae_tf.data.simulators.motion import Motion

FRAME_GAP = 0.1
GRAVITY = 9.81
RADIUS = 1.0
RESTITUTION = 0.8
CONTACT_TIME = 0.1


def simulate(count: int, times: np.ndarray, rng: np.random.Generator) -> Motion:
    forward, upward, height = rng.uniform([1, 0, 1], [4, 1, 3], size=(count, 3)).T
    return throw(forward, upward, height, times)


def throw(forward: np.ndarray, upward: np.ndarray, height: np.ndarray, times: np.ndarray) -> Motion:
    """Follows balls from their initial speeds and heights, each `[sequence]`, over `times`."""
    forward, upward, height = forward[:, None], upward[:, None], height[:, None]
    shape = (len(forward), len(times))
    x, y, rise = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    resting = np.zeros(shape, bool)
    launch_time, launch_x = np.zeros_like(height), np.zeros_like(height)
    # Each pass writes one flight and its rest over all later frames.
    while (launch_time <= times[-1]).any():
        impact_speed = np.sqrt(upward**2 + 2 * GRAVITY * height)
        flight = (upward + impact_speed) / GRAVITY
        launched = times >= launch_time
        elapsed = np.minimum(times - launch_time, flight)
        x = np.where(launched, launch_x + forward * elapsed, x)
        y = np.where(launched, height + upward * elapsed - GRAVITY * elapsed**2 / 2, y)
        rise = np.where(launched, upward - GRAVITY * elapsed, rise)
        resting = np.where(launched, times - launch_time >= flight, resting)
        launch_time, launch_x = launch_time + flight + CONTACT_TIME, launch_x + forward * flight
        upward, height = RESTITUTION * impact_speed, np.zeros_like(height)
    positions = np.stack([x, y], -1) + RADIUS
    velocities = np.stack([np.broadcast_to(forward, shape), rise], -1) * ~resting[..., None]
    return Motion(positions[:, :, None], velocities[:, :, None], resting)
