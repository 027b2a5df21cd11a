"""Turns files into sequences."""

import dataclasses
import math
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ode2vae_tf.config import Config, DataOptions
from ode2vae_tf.data import spec as specs
from ode2vae_tf.data.files import video
from ode2vae_tf.data.sequences import Labels, Sequences
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.streaming import StoredSequences
from ode2vae_tf.data.times import as_times
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.io import array_files, files, images

if TYPE_CHECKING:
    import pandas as pd

SequencesOrFrame: TypeAlias = "Sequences | pd.DataFrame"

ORIGINAL_FRAME_GAP = 0.1
ORIGINAL_URL = "https://github.com/cagatayyildiz/ODE2VAE"
_TIME_KEYS = ("times", "time", "t")
# Longer sequences are read whole, since each batch would read several of them.
_LONGEST_STREAMED_BYTES = 2**25
_NOT_TABLES = (".xls", ".ods", ".json", ".pkl", ".pickle", *images.SUFFIXES)


def read_sequences(path: "files.PathLike | pd.DataFrame", **options: Any) -> Sequences:
    """Reads a file, a folder or a DataFrame. `options` are the flags for reading."""
    if not is_frame(path) and not isinstance(path, str | os.PathLike):
        raise InputError(
            f"Expected a path or a DataFrame, but found {type(path).__name__}. Wrap arrays as "
            "Sequences(observations, times), and call to_frame() on a Series."
        )
    source = path if is_frame(path) else Path(path)
    return _whole(open_sequences(source, DataOptions.from_dict(options)))


def is_frame(data: object) -> bool:
    pandas = sys.modules.get("pandas")  # Whoever has a DataFrame has loaded it.
    return pandas is not None and isinstance(data, pandas.DataFrame)


def open_sequences(
    path: "Path | pd.DataFrame",
    options: DataOptions,
    channels: int | None = None,
    like: Labels | None = None,
) -> Sequences | StoredSequences:
    """The file's ending tells its kind. A large .npy or HDF5 array stays on the disk."""
    if is_frame(path):
        return _read_table(path, options, like)
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in video.SUFFIXES:
        return video.read(path, options, channels)
    if suffix in array_files.SUFFIXES:
        return _open_arrays(path, options)
    if suffix in _NOT_TABLES:
        raise InputError(
            f"{path}: {suffix} files are not read. Give a table as CSV, .xlsx or Parquet, arrays "
            "as .npz, .npy, .mat or HDF5, or frames as a GIF, a video or a folder."
        )
    return _read_table(path, options, like)


def _read_table(
    path: "Path | pd.DataFrame", options: DataOptions, like: Labels | None
) -> Sequences:
    from ode2vae_tf.data.files import tables  # pandas takes a second to load.

    return tables.read(path, options, like)


def as_sequences(data: SequencesOrFrame, config: Config, spec: DataSpec) -> Sequences:
    """Reads a DataFrame as a run read its own table, and lets sequences pass."""
    return read_like(data, config, spec) if is_frame(data) else data


def read_like(
    path: "Path | pd.DataFrame",
    config: Config,
    spec: DataSpec,
    changes: Mapping[str, Any] | None = None,
) -> Sequences:
    """Reads a file or a DataFrame as a run read its own, and checks that it fits the model."""
    where = "the DataFrame" if is_frame(path) else str(path)
    if is_frame(path) and spec.labels.columns:  # The run's labels replace flags for its file.
        config = config.replace(columns=(), drop_columns=(), time_column="")
        config = config.replace(sequence_column="") if spec.labels.sequence_column else config
    options = config.replace(**changes or {})
    if not options.columns and spec.labels.columns:  # By name, they may come in any order.
        options = options.replace(columns=spec.labels.columns)
    channels = spec.event_shape[-1] if spec.is_image else None
    data = _whole(open_sequences(path, options, channels, spec.labels))
    data = data.with_default_gap(spec.frame_gap)
    specs.require_fit(data.observations, spec, where)
    specs.require_same_gap(data, spec, where)
    if not data.labels.columns:
        labels = dataclasses.replace(data.labels, columns=spec.labels.columns)
        data = data.labelled(labels, data.names)
    return data


def parse_times(cells: Sequence[str], options: DataOptions, dates: bool) -> np.ndarray:
    from vae_zoo.core.io.tables import numbers, stamps, table

    column = table.Column(cells, range(1, len(cells) + 1), name="--times", dtype=table.TEXT)
    if not dates and not options.date_format and numbers.is_number(column, "point").all():
        return numbers.parse(column, "point")
    iso = column.str.match(r"\d{4}-\d\d").all()
    spelling = "" if iso else options.date_format
    times, are_dates, *_ = stamps.parse(column, "point", spelling, options.reader_version == 1)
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
