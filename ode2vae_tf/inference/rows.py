"""A prediction as a table, which both the CSV file and the DataFrame are."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ode2vae_tf.data import zones
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.times import as_dates, as_text, as_written
from vae_zoo.core.io import files

if TYPE_CHECKING:
    import pandas as pd


class PredictedRows(NamedTuple):
    """A row for each predicted frame, with no padding.

    Attributes:
        sequences: Each row's index in `source`.
        mean, lower, upper: `[row, feature]`.
        suffixes: Name the last two, which may be the mean's velocity and acceleration instead.
    """

    source: Sequences
    sequences: np.ndarray
    times: np.ndarray
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    suffixes: tuple[str, str] = ("lower", "upper")

    def where(self, kept: np.ndarray) -> "PredictedRows":
        names = ("sequences", "times", "mean", "lower", "upper")
        return self._replace(**{name: getattr(self, name)[kept] for name in names})

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd  # It takes a second to load.

        labels = self.source.labels

        def stamps(times: np.ndarray) -> Any:
            if not labels.dates:
                return as_written(times)
            dates = pd.DatetimeIndex(as_dates(times).astype("datetime64[us]"))
            if not labels.time_zone:
                return dates
            return dates.tz_localize("UTC").tz_convert(zones.find(labels.time_zone))

        header, columns = zip(*self._columns(stamps), strict=True)
        return pd.DataFrame(dict(enumerate(columns))).set_axis(list(header), axis=1)

    def write_csv(self, path: Path) -> None:
        labels = self.source.labels

        def stamps(times: np.ndarray) -> np.ndarray:
            return as_text(times, True, labels.time_zone) if labels.dates else as_written(times)

        header, columns = zip(*self._columns(stamps), strict=True)
        files.write_csv(path, header, zip(*columns, strict=True))

    def _columns(self, stamps: Callable[[np.ndarray], Any]) -> list[tuple[str, Any]]:
        data, labels = self.source, self.source.labels
        columns = [(labels.time_column or "time", stamps(self.times))]
        if labels.sequence_column or len(data) > 1:
            names = np.array(data.names, object)[self.sequences] if data.names else self.sequences
            columns.insert(0, (labels.sequence_column or "sequence", names))
        columns += zip(data.feature_names, self.mean.T, strict=True)
        for name, lower, upper in zip(data.feature_names, self.lower.T, self.upper.T, strict=True):
            columns += [
                (f"{name}_{self.suffixes[0]}", lower),
                (f"{name}_{self.suffixes[1]}", upper),
            ]
        return columns
