"""Turns files into sequences."""

import copy
import dataclasses
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ode2vae_tf.config import Config, DataOptions
from ode2vae_tf.data import spec as specs
from ode2vae_tf.data.files import arrays, video
from ode2vae_tf.data.sequences import Labels, Sequences
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.streaming import StoredSequences
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.io import array_files, files, images

if TYPE_CHECKING:
    import pandas as pd

SequencesOrFrame: TypeAlias = "Sequences | pd.DataFrame"

ORIGINAL_FRAME_GAP = 0.1
ORIGINAL_URL = "https://github.com/cagatayyildiz/ODE2VAE"
_NOT_TABLES = (".xls", ".ods", ".pkl", ".pickle", *images.SUFFIXES)


def read_sequences(path: "files.PathLike | pd.DataFrame", **options: Any) -> Sequences:
    """Reads a file, a folder or a DataFrame. `options` are the flags for reading.

    Examples:
        >>> import pandas as pd
        >>> ode2vae_tf.read_sequences(pd.DataFrame({"time": [0, 2], "x": [5, 6]})).times
        array([[0., 2.]])
    """
    if not is_frame(path) and not isinstance(path, str | os.PathLike):
        raise InputError(
            f"Expected a path or a DataFrame, but found {type(path).__name__}. Wrap arrays as "
            "Sequences(observations, times), and call to_frame() on a Series."
        )
    source = path if is_frame(path) else Path(path)
    return arrays.whole(open_sequences(source, DataOptions.from_dict(options)))


def is_frame(data: object) -> bool:
    pandas = sys.modules.get("pandas")  # Whoever has a DataFrame has loaded it.
    return pandas is not None and isinstance(data, pandas.DataFrame)


def open_sequences(
    path: "Path | pd.DataFrame",
    options: DataOptions,
    channels: int | None = None,
    like: Labels | None = None,
    longest: int = 0,
) -> Sequences | StoredSequences:
    """The file's ending tells its kind. A large .npy or HDF5 array stays on the disk."""
    if is_frame(path) or (path.is_dir() and files.parquet_parts(path)):
        return _read_table(path, options, like)
    suffix = path.suffix.lower()
    if path.is_dir() or video.is_clip(path):
        if options.control_columns:
            raise InputError(
                f"{path}: a video holds no controls. Save its frames as 'observations' in an .npz "
                "file, beside 'controls', [sequence, time, control]."
            )
        return video.read(path, options, channels, longest)
    if suffix in array_files.SUFFIXES:
        return _cropped(arrays.read(path, options), options.crop)
    if suffix in _NOT_TABLES:
        raise InputError(
            f"{path}: {suffix} files are not read. Give a table as CSV, .xlsx or Parquet, arrays "
            "as .npz, .npy, .mat, HDF5 or netCDF, or frames as a GIF, a video or a folder."
        )
    return _read_table(path, options, like)


def _cropped(data: Sequences | StoredSequences, box: Sequence[int]) -> Sequences | StoredSequences:
    if not box:
        return data
    data = arrays.whole(data)
    if not specs.is_image(data.event_shape):
        raise InputError(f"--crop needs images, but these frames are {list(data.event_shape)}.")
    cropped = copy.copy(data)
    cropped.observations = data.observations[:, :, *images.box_within(box, *data.event_shape[:2])]
    return cropped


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
    if spec.labels.control_columns and "control_columns" not in (changes or {}):
        options = options.replace(control_columns=spec.labels.control_columns)
    channels = spec.event_shape[-1] if spec.is_image else None
    longest = max(spec.event_shape[:2]) if spec.is_image else 0
    return for_model(open_sequences(path, options, channels, spec.labels, longest), spec, where)


def for_model(found: Sequences | StoredSequences, spec: DataSpec, where: str) -> Sequences:
    data = arrays.whole(found).with_default_gap(spec.frame_gap)
    specs.require_fit(data.frames[None], spec, where)
    specs.require_same_gap(data, spec, where)
    specs.require_controls(data, spec, where)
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
    times, are_dates, *_ = stamps.parse(column, "point", spelling)
    if are_dates != dates:
        kind = "dates, such as 2024-01-31" if dates else "numbers"
        raise InputError(f"--times must be {kind}, as the data's times are.")
    return times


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
