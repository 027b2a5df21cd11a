"""Reads sequences and their times from a file of arrays, by one rule for every format."""

import dataclasses
import math
from pathlib import Path

import numpy as np

from ode2vae_tf.config import Config, DataOptions
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.data.streaming import StoredSequences
from ode2vae_tf.data.times import as_times
from vae_zoo.core.errors import InputError, located, notice
from vae_zoo.core.io import array_files, images
from vae_zoo.core.io.array_files import ArrayFile

# In order of preference. tout is Simulink's.
_TIME_KEYS = ("times", "time", "timestamps", "timestamp", "tout", "t")
# Longer sequences are read whole, since each batch would read several of them.
_LONGEST_STREAMED_BYTES = 2**25
_HOW_TO_STREAM = (
    f"Training streams .npy or HDF5 [sequence, time, *event] only if a sequence takes at most "
    f"{_LONGEST_STREAMED_BYTES // 2**20} MiB, and without controls or --split_by=time. Cut long "
    "recordings into such sequences."
)


def read(path: Path, options: DataOptions) -> Sequences | StoredSequences:
    """Returns all of the file's sequences. A large .npy or HDF5 array stays on the disk."""
    file = ArrayFile(path)
    others = (*_clocks(file, options), *_controls(file, options))
    names = file.part_names(options.data_key, others)
    if not names:
        return _open_all(file, [file.main_name(options.data_key, others)], options)[0]
    parts = [whole(part) for part in _open_all(file, names, options)]
    notice(f"{path}: read the sequences of {', '.join(names)}, in turn. --data_key picks one part.")
    times = [row for part in parts for row in part.times] if parts[0].timed else None
    controls = [row for part in parts if part.controls is not None for row in part.controls]
    values = [row for part in parts for row in part.observations]
    data = Sequences.of_unequal_length(values, times, controls or None)
    return data.labelled(dataclasses.replace(data.labels, dates=parts[0].labels.dates))


def read_parts(path: Path, options: DataOptions) -> Splits | None:
    """Returns the training, validation and test parts, if `path` is an array file with them."""
    if path.is_dir() or path.suffix.lower() not in array_files.SUFFIXES:
        return None
    file = ArrayFile(path)
    names = file.part_names(options.data_key, (*_clocks(file, options), *_controls(file, options)))
    if not names:
        return None
    parts = _open_all(file, names, options)
    train, validation, test = (
        part.sample() if isinstance(part, StoredSequences) else part for part in parts
    )
    return Splits(train, validation, test, stream=None if parts[0] is train else parts[0])


def whole(data: Sequences | StoredSequences) -> Sequences:
    if isinstance(data, Sequences):
        return data
    array = data.observations
    advice = "Only training streams from the disk. Give a file with fewer sequences."
    values = ArrayFile(array.path).read(array.key or "observations", advice)
    with located(array.path):
        return Sequences(values, data.times)


def _clocks(file: ArrayFile, options: DataOptions) -> tuple[str, ...]:
    """Returns the arrays whose names say that they are times, the likeliest first."""
    if options.time_column.strip("/") in file.headers:
        return (options.time_column.strip("/"),)
    leaves = {key: _leaf(array_files.split_part(key)[1]) for key in file.headers}
    return tuple(key for wanted in _TIME_KEYS for key, leaf in leaves.items() if leaf == wanted)


def _controls(file: ArrayFile, options: DataOptions) -> tuple[str, ...]:
    return tuple(
        key
        for key in file.headers
        if _leaf(array_files.split_part(key)[1]) == "controls" and key != options.data_key
    )


def _controls_of(file: ArrayFile, name: str, options: DataOptions) -> str:
    part = array_files.split_part(name)[0]
    found = [key for key in _controls(file, options) if array_files.split_part(key)[0] == part]
    if options.control_columns and not found:
        raise InputError(
            f"{file.path}: --control_columns is for tables. A file of arrays keeps its controls "
            "as 'controls', [sequence, time, control], and this one has none."
        )
    return "".join(found[:1])


def _leaf(key: str) -> str:
    return key.rpartition("/")[2].lower()


def _clock_of(file: ArrayFile, name: str, options: DataOptions) -> str:
    """Returns the array that holds the times of the array `name`, or "" if there is none."""
    clocks = _clocks(file, options)
    if options.time_column.lower() == "none":
        return ""
    if options.time_column.strip("/") in clocks:
        return clocks[0]
    frames = file.shape(name)[:2]

    def rank(key: str) -> tuple[bool, int, bool]:
        fits = math.prod(file.shape(key)) in (*frames, math.prod(frames))
        return fits, key.count("/"), bool(array_files.split_part(key)[0])

    beside = [
        key
        for key in clocks
        if key != name
        and name.startswith(key[: key.rfind("/") + 1])
        and array_files.split_part(key)[0] in ("", array_files.split_part(name)[0])
        # A saved workspace may hold a single number under such a name.
        and (math.prod(file.shape(key)) > 1 or math.prod(frames) == 1)
    ]
    return max(beside, key=rank, default="")


def _open_all(
    file: ArrayFile, names: list[str], options: DataOptions
) -> list[Sequences | StoredSequences]:
    clocks = [_clock_of(file, name, options) for name in names]
    if any(clocks) and not all(clocks):
        untimed = names[clocks.index("")]
        raise InputError(
            f"{file.path}: expected times for every part or for none, but '{untimed}' has none. "
            f"Add them as {untimed}_times, or give --time_column=none."
        )
    file.require_alike(names, first_axis=2)
    parts = [_open(file, name, clock, options) for name, clock in zip(names, clocks, strict=True)]
    file.report_unread([*names, *filter(None, clocks), *_controls(file, options)])
    return parts


def _open(
    file: ArrayFile, name: str, clock: str, options: DataOptions
) -> Sequences | StoredSequences:
    # MATLAB has no vectors, so one grid comes as a row or a column.
    times = np.atleast_1d(file.read(clock).squeeze()) if clock else None
    shape, dtype = file.headers[name]
    if math.prod(shape[2:]) > images.MAX_VALUES:
        raise InputError(
            f"{file.path}: a frame has {math.prod(shape[2:]):,} values, and the limit is "
            f"{images.MAX_VALUES:,}. Expected [sequence, time, *event], found {list(shape)}."
        )
    if times is not None and times.shape not in (shape[:1], shape[1:2], shape[:2]):
        raise InputError(
            f"{file.path}: the times '{clock}' must have the shape [time] or [sequence, time] of "
            f"'{name}', {list(shape)}, but they are {list(times.shape)}. Name another array with "
            "--time_column, or give --time_column=none."
        )
    short = math.prod(shape[1:]) * dtype.itemsize <= _LONGEST_STREAMED_BYTES
    driver = _controls_of(file, name, options)
    streams = len(shape) > 2 and short and options.split_by != "time" and not driver
    values = file.read_or_stream(name) if streams else file.read(name, _HOW_TO_STREAM)
    with located(file.path):
        if isinstance(values, np.ndarray):
            values, controls = _with_all_axes(values, times), file.read(driver) if driver else None
            if controls is not None and len(values) == 1 and len(controls) > 1:
                controls = controls[None]
            return Sequences(values, times, controls)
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
