"""Writes a prediction as arrays, a table, a fan chart or a GIF."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.times import as_dates
from ode2vae_tf.inference.contexts import Prediction
from vae_zoo.core.errors import InputError
from vae_zoo.core.io import arrays, files

_NUM_SHOWN = 4


def require_writable(path: Path, spec: DataSpec) -> None:
    """Refuses a kind of file that does not suit the data, before any work is done."""
    kinds = (".npz", ".gif", ".png") if spec.is_image else (".npz", ".csv", ".png", ".pdf", ".svg")
    if path.suffix.lower() not in kinds:
        raise InputError(
            f"{path}: a forecast of {'images' if spec.is_image else 'values that are not images'} "
            f"is written as {', '.join(kinds)}. Change the ending of --output."
        )


def write(path: Path, prediction: Prediction, data: Sequences, spec: DataSpec) -> None:
    """Writes what was predicted for `data`. A picture shows the first few sequences."""
    require_writable(path, spec)
    kind = path.suffix.lower()
    if kind == ".npz":
        names = {"columns": data.labels.columns, "sequences": data.names}
        labels = {key: np.array(value) for key, value in names.items() if value}
        arrays.write_npz(path, prediction._asdict() | labels)
    elif kind == ".csv":
        files.write_csv(path, _header(data), _rows(prediction, data))
    else:
        from ode2vae_tf.plots import forecasts as plots

        shown = Prediction(*(part[:_NUM_SHOWN] for part in prediction))
        if kind == ".gif":
            plots.animation(path, {"forecast": shown.mean}, spec.peak)
        elif spec.is_image:
            plots.frames(path, {"forecast": shown.mean}, 0, spec.peak)
        else:
            plots.fan_chart(path, data[:_NUM_SHOWN], shown)


def _names_sequences(data: Sequences) -> bool:
    return bool(data.labels.sequence_column) or len(data) > 1


def _header(data: Sequences) -> list[str]:
    labels, names = data.labels, data.feature_names
    return [
        *[labels.sequence_column or "sequence"] * _names_sequences(data),
        labels.time_column or "time",
        *names,
        *(f"{name}_{side}" for name in names for side in ("lower", "upper")),
    ]


def _rows(prediction: Prediction, data: Sequences) -> Iterator[list[object]]:
    times, *values = prediction
    mean, lower, upper = (part.reshape(*times.shape, -1) for part in values)
    bounds = np.stack([lower, upper], -1).reshape(*times.shape, -1)
    # Fifteen digits hide the rounding in 20.583 + 0.083.
    stamps = (
        np.datetime_as_string(as_dates(times)) if data.labels.dates else np.char.mod("%.15g", times)
    )
    for row, frame in np.argwhere(~np.isnan(mean).any(-1)):
        name = [data.name_of(row)] * _names_sequences(data)
        stamp = stamps[row, frame] if data.labels.dates else float(stamps[row, frame])
        yield [*name, stamp, *mean[row, frame], *bounds[row, frame]]
