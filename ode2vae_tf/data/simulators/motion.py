"""The record that every simulator returns."""

from typing import NamedTuple

import numpy as np


class Motion(NamedTuple):
    """The true states behind simulated frames. The model never sees them.

    Attributes:
        positions: Centres in metres, `[sequence, time, object, 2]`, as (x, y).
        velocities: In metres a second, with the same shape.
        events: bool `[sequence, time]`: collisions or turning points.
    """

    positions: np.ndarray
    velocities: np.ndarray
    events: np.ndarray
