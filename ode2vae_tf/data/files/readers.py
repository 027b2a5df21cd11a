"""Turns files into sequences."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ode2vae_tf.config import Config, DataOptions
from ode2vae_tf.data import spec as specs
from ode2vae_tf.data.files import arrays, video
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.streaming import StoredSequences
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.io import array_files, files, images

ORIGINAL_FRAME_GAP = 0.1
ORIGINAL_URL = "https://github.com/cagatayyildiz/ODE2VAE"
_NOT_TABLES = (".xls", ".xlsx", ".ods", ".parquet", ".json", ".pkl", ".pickle", *images.SUFFIXES)


def read_sequences(path: files.PathLike, **options: Any) -> Sequences:
    """Reads arrays, a table, a GIF, a video or a folder. `options` are the flags for reading."""
    return arrays.whole(open_sequences(Path(path), DataOptions.from_dict(options)))


def open_sequences(
    path: Path, options: DataOptions, channels: int | None = None
) -> Sequences | StoredSequences:
    """The file's ending tells its kind. A large .npy or HDF5 array stays on the disk."""
    suffix = path.suffix.lower()
    if path.is_dir() or video.is_clip(path):
        return video.read(path, options, channels)
    if suffix in array_files.SUFFIXES:
        return arrays.read(path, options)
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
    channels = spec.event_shape[-1] if spec.is_image else None
    data = arrays.whole(open_sequences(path, options, channels))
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
