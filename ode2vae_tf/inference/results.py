"""What a forecast returns, and its form as a table and as a figure."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.inference.rows import PredictedRows
from vae_zoo.core.io import files

if TYPE_CHECKING:
    import pandas as pd


class _Bands(NamedTuple):
    times: np.ndarray
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class Prediction(_Bands):
    """float64 `times`, `[sequence, time]`, and the mean path with its 90% interval.

    Attributes:
        source: The sequences that were continued or filled, one for each row. It is no item of
            the tuple.

    Examples:
        >>> times, mean, lower, upper = model.extend(data[:5], horizon=10)
    """

    source: Sequences | None = None

    def about(self, source: Sequences | None) -> Self:
        prediction = type(self)(*self)
        prediction.source = source
        return prediction

    def _replace(self, /, **changes: Any) -> Self:
        return super()._replace(**changes).about(self.source)

    def to_rows(self) -> PredictedRows:
        """Leaves out the times at which nothing is known, such as those of padding."""
        source = self.source or Sequences(np.full_like(self.mean[:, :1], np.nan, np.float32))
        mean, lower, upper = (np.reshape(part, (*self.times.shape, -1)) for part in self[1:])
        known = ~np.isnan(mean).all(-1)
        times, mean, lower, upper = (part[known] for part in (self.times, mean, lower, upper))
        return PredictedRows(source, np.nonzero(known)[0], times, mean, lower, upper)

    def to_frame(self) -> "pd.DataFrame":
        """Returns the rows and columns of the `forecast` command's CSV file."""
        return self.to_rows().to_frame()

    def plot(self, path: files.PathLike | None = None) -> Any:
        """Returns a matplotlib figure of the first four sequences, and saves it if given a path."""
        from ode2vae_tf.plots import forecasts  # matplotlib takes a second to load.

        target = None if path is None else Path(path)
        return forecasts.overview(target, self.source or self.to_rows().source, self)


@dataclasses.dataclass(frozen=True)
class Forecast:
    """Predictions in the data's own units.

    Attributes:
        times: float64 `[batch, time]`.
        mean: The mean path, which follows every posterior's mean: `[batch, time, *event]`.
        lower, upper: A 90% interval. It includes a Gaussian model's observation noise.
        samples: Decoded draws of the path, without that noise: `[sample, batch, time, *event]`.
        position, velocity, acceleration: The mean path's latents, `[batch, time, latent]`.
        energy: The mean path's, `[batch, time]`, if the field has one.
        static: The static units, `[batch, static]`, if the run has any.
        misfit: A law's one-step errors on each context, as a multiple of those in training.
        source: The contexts, under the run's labels.

    Examples:
        >>> forecast = model.forecast(data.observations[:5, :3], data.times[0, :3], [1.0, 9.5])
        >>> len(forecast.to_frame())
        10
    """

    times: np.ndarray
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    samples: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    energy: np.ndarray | None = None
    static: np.ndarray | None = None
    source: Sequences | None = dataclasses.field(default=None, repr=False, compare=False)
    misfit: np.ndarray | None = None

    def to_frame(self) -> "pd.DataFrame":
        """See `Prediction.to_frame`."""
        return self.to_prediction().to_frame()

    def plot(self, path: files.PathLike | None = None) -> Any:
        """See `Prediction.plot`."""
        return self.to_prediction().plot(path)

    def to_prediction(self) -> Prediction:
        return Prediction(self.times, self.mean, self.lower, self.upper).about(self.source)
