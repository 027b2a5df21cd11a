"""Writes a prediction as arrays, a table, a fan chart or a GIF."""

from pathlib import Path

import numpy as np

from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.inference.results import Prediction
from vae_zoo.core.errors import InputError
from vae_zoo.core.io import arrays

NUM_SHOWN = 4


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
    kind, data = path.suffix.lower(), prediction.source or data
    if kind == ".npz":
        names = {"columns": data.labels.columns, "sequences": data.names}
        labels = {key: np.array(value) for key, value in names.items() if value}
        arrays.write_npz(path, prediction._asdict() | labels)
    elif kind == ".csv":
        prediction.about(data).to_rows().write_csv(path)
    else:
        from ode2vae_tf.plots import forecasts as plots

        shown = Prediction(*(part[:NUM_SHOWN] for part in prediction))
        if kind == ".gif":
            plots.animation(path, {"forecast": shown.mean}, spec.peak)
        elif spec.is_image:
            plots.frames(path, {"forecast": shown.mean}, 0, spec.peak)
        else:
            plots.fan_chart(path, data[:NUM_SHOWN], shown)
