"""A run's timelines, with the tracks of their objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ode2vae_tf.data.files.video import Footage
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.tracking.coordinates import Chart
from ode2vae_tf.tracking.tracks import Tracks, launch, placed, resized

_LATEST_LAUNCH = 0.7  # Of the training rows.


class Film(NamedTuple):
    """Places are in the user's unit, from the file's top left pixel.

    Attributes:
        clips: One for each of `timelines`.
        values: The chart's coordinates, for all the timelines end to end.
        corner, unit: Where a crop begins, and the user's unit, in the file's pixels.
    """

    timelines: Sequence[Timeline]
    clips: Sequence[Footage]
    tracks: Tracks
    chart: Chart
    values: np.ndarray
    corner: np.ndarray
    unit: float

    def rows_of(self, part: Timeline) -> np.ndarray:
        """Takes a part of one of its timelines."""
        same = [np.may_share_memory(one.frames, part.frames) for one in self.timelines]
        *earlier, own = self.timelines[: same.index(True) + 1]
        return sum(one.size for one in earlier) + np.searchsorted(own.times, part.times)

    def launched(self, part: Timeline) -> Timeline:
        """Leaves out the first frames, if a hand still holds or pushes the objects in them."""
        values = self.values[self.rows_of(part)]
        start = min(launch(values), int(_LATEST_LAUNCH * (part.validation_from or part.size)))
        validation, test = (max(0, edge - start) for edge in (part.validation_from, part.test_from))
        return Timeline(
            part.name,
            part.frames[start:],
            part.times[start:],
            validation,
            test,
            part.controls[start:],
        )

    def in_pixels(self, places: np.ndarray, size: Sequence[int]) -> np.ndarray:
        """Maps `[..., (x, y)]` to the pixels of a frame that has that width and height."""
        return resized(places * self.unit - self.corner, np.divide(size, self.tracks.size))

    def at_size(self, size: Sequence[int]) -> tuple[Chart, list[np.ndarray]]:
        """Returns the chart, and each object's shape in its own frame, in such pixels."""
        factors = self.unit * np.divide(size, self.tracks.size)
        matrix, shapes = self.chart.matrix * [*factors, 1], []
        matrix[0, :, :2] = self.in_pixels(self.chart.matrix[0, :, :2], size)
        turned = self.tracks.poses[..., 2] - self.chart.poses(self.values)[..., 2]
        for shape, angles in zip(self.tracks.shapes, turned.T, strict=True):
            # A rod looks the same either way round.
            axis = np.angle(np.nansum(np.exp(2j * angles))) / 2
            axis += np.pi * (np.nansum(np.cos(angles - axis)) < 0)
            shapes.append(placed(np.array([[0, 0, axis]]), shape)[0] * factors)
        pivots = tuple(length * factors[1] for length in self.chart.pivots)
        return self.chart._replace(matrix=matrix, pivots=pivots), shapes
