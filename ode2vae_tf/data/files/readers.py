"""Turns files into sequences."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ode2vae_tf.config import Config, DataOptions
from ode2vae_tf.data import spec as specs
from ode2vae_tf.data.files import video
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.streaming import StoredSequences
from ode2vae_tf.data.times import as_times
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.io import array_files, files, images

ORIGINAL_FRAME_GAP = 0.1
ORIGINAL_URL = "https://github.com/cagatayyildiz/ODE2VAE"
_TIME_KEYS = ("times", "time", "t")
# Longer sequences are read whole, since each batch would read several of them.
_LONGEST_STREAMED_BYTES = 2**25
_NOT_TABLES = (".xls", ".xlsx", ".ods", ".parquet", ".json", ".pkl", ".pickle", *images.SUFFIXES)


def read_sequences(path: files.PathLike, **options: Any) -> Sequences:
    """Reads arrays, a table, a GIF, a video or a folder. `options` are the flags for reading."""
    return _whole(open_sequences(Path(path), DataOptions.from_dict(options)))


def open_sequences(
    path: Path, options: DataOptions, channels: int | None = None
) -> Sequences | StoredSequences:
    """The file's ending tells its kind. A large .npy or HDF5 array stays on the disk."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in video.SUFFIXES:
        return video.read(path, options, channels)
    if suffix in array_files.SUFFIXES:
        return _open_arrays(path, options)
    if suffix in _NOT_TABLES:
        raise InputError(
            f"{path}: {suffix} files are not read. Give a table as CSV, arrays as .npz, .npy, .mat "
            "or HDF5, or frames as a GIF, a video or a folder."
        )
    from ode2vae_tf.data.files import tables  # pandas takes a second to load.

    return tables.read(path, options)


def read_like(
    path: Path, config: Config, spec: DataSpec, changes: Mapping[str, Any] | None = None
) -> Sequences:
    """Reads a file as a run read its own, and checks that it fits the run's model."""
    options = config.replace(**changes or {})
    if not options.columns and spec.labels.columns:  # By name, they may come in any order.
        options = options.replace(columns=spec.labels.columns)
    data = _whole(open_sequences(path, options, spec.event_shape[-1] if spec.is_image else None))
    data = data.with_default_gap(spec.frame_gap)
    specs.require_fit(data.frames[None], spec, str(path))
    specs.require_same_gap(data, spec, str(path))
    if not data.labels.columns:
        labels = dataclasses.replace(data.labels, columns=spec.labels.columns)
        data = data.labelled(labels, data.names)
    return data


def parse_times(cells: Sequence[str], options: DataOptions, dates: bool) -> np.ndarray:
    from ode2vae_tf.data.files import table_cells

    column = table_cells.Column(cells, range(1, len(cells) + 1), name="--times", dtype=str)
    iso = column.str.match(r"\d{4}-\d\d").all()
    times, are_dates = table_cells.times(column, "point", "" if iso else options.date_format)
    if are_dates != dates:
        kind = "dates, such as 2024-01-31" if dates else "numbers"
        raise InputError(f"--times must be {kind}, as the data's times are.")
    return times


def _whole(data: Sequences | StoredSequences) -> Sequences:
    if isinstance(data, Sequences):
        return data
    array = data.observations
    values = array_files.ArrayFile(array.path).read(array.key or "observations")
    with located(array.path):
        return Sequences(values, data.times)


def _open_arrays(path: Path, options: DataOptions) -> Sequences | StoredSequences:
    file = array_files.ArrayFile(path)
    # Our own format has fixed names, and may hold other arrays beside them.
    is_npz = path.suffix.lower() == ".npz"
    clocks = [key for key in file.headers if key.rpartition("/")[2].lower() in _TIME_KEYS]
    name = file.main_name(options.data_key or "observations" * is_npz, besides=tuple(clocks))
    beside = [key for key in clocks if key.rpartition("/")[0] in ("", name.rpartition("/")[0])]
    time_key = "times" if is_npz else max(beside, key=len, default="")
    # MATLAB has no vectors, so one grid comes as a row or a column.
    times = file.read(time_key).squeeze() if time_key in file.headers else None
    shape, dtype = file.headers[name]
    if math.prod(shape[2:]) > images.MAX_VALUES:
        raise InputError(
            f"{path}: a frame has {math.prod(shape[2:]):,} values, and the limit is "
            f"{images.MAX_VALUES:,}. Expected [sequence, time, *event], found {list(shape)}."
        )
    short = math.prod(shape[1:]) * dtype.itemsize <= _LONGEST_STREAMED_BYTES
    streams = len(shape) > 2 and short and options.split_by != "time"
    values = file.read_or_stream(name) if streams else file.read(name)
    with located(path):
        if isinstance(values, np.ndarray):
            return Sequences(_with_all_axes(values, times), times)
        if times is not None and times.shape != shape[:2]:
            as_times(times, "times", 1, shape[1])
        return StoredSequences(values, times, np.arange(len(values)))


def _with_all_axes(values: np.ndarray, times: np.ndarray | None) -> np.ndarray:
    """Adds the axis of one sequence, or of one feature, where only one reading is possible."""
    if values.ndim == 1:
        return values[None, :, None]
    if values.ndim != 2 or values.shape[0] == values.shape[1]:
        return values
    if times is None:  # So few columns cannot be the frames of a sequence.
        return values[None] if values.shape[1] <= Config.context_length else values
    return values[None] if times.shape == values.shape[:1] else values[..., None]


def on_original_grid(observations: np.ndarray, path: Path) -> Sequences:
    """The original's files hold no times. It puts their frames 0.1 apart."""
    with located(path):
        return Sequences(observations).with_default_gap(ORIGINAL_FRAME_GAP)


def require_published(path: Path, layout: str) -> None:
    if not path.is_file():
        raise InputError(
            f"{path}: no such file. It should hold {layout}.\nIt is published through the README "
            f"of {ORIGINAL_URL}. Point --data_dir at its folder."
        )
