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
from vae_zoo.core.io import array_files, images, matlab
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
        others += _settings(file, options)
        joined = _join_columns(file, others, options)
        return joined or _open_all(file, [file.main_name(options.data_key, others)], options)[0]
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
    if (named := file.spelled(options.time_column)) in file.headers:
        return (named,)
    # Beside t, a T is something else, such as a temperature.
    keys = [
        key
        for key in file.headers
        if (lower := key[: key.rfind("/") + 1] + _leaf(key)) == key or lower not in file.headers
    ]
    leaves = {key: _leaf(array_files.split_part(key)[1]) for key in keys}
    by_name = [key for wanted in _TIME_KEYS for key, leaf in leaves.items() if leaf == wanted]
    dated = {key: header for key, header in file.headers.items() if header.dtype.kind == "M"}
    return (*by_name, *(key for key, header in dated.items() if header.is_coordinate))


def _settings(file: ArrayFile, options: DataOptions) -> tuple[str, ...]:
    """Returns the arrays with fewer values than there are times, such as an initial state."""
    least = min((math.prod(file.shape(key)) for key in _clocks(file, options)), default=0)
    return tuple(key for key in file.headers if math.prod(file.shape(key)) < least)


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


def _read_controls(file: ArrayFile, name: str, num_sequences: int) -> np.ndarray | None:
    if not name:
        return None
    controls = file.read(name)
    return controls[None] if num_sequences == 1 and len(controls) > 1 else controls


def _leaf(key: str) -> str:
    return key.rpartition("/")[2].lower()


def _clock_of(file: ArrayFile, name: str, options: DataOptions) -> str:
    """Returns the array that holds the times of the array `name`, or "" if there is none."""
    clocks = _clocks(file, options)
    if options.time_column.lower() == "none":
        return ""
    if file.spelled(options.time_column) in clocks:
        return clocks[0]
    if along := [key for key in clocks if key != name and key in file.headers[name].axes]:
        return along[0]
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


def _join_columns(
    file: ArrayFile, others: tuple[str, ...], options: DataOptions
) -> Sequences | None:
    """Several arrays with one value for each of their times, such as x and y, are columns."""
    names = sorted(file.candidates(others))
    if options.data_key or "observations" in file.headers or len(names) < 2:
        return None
    clock, *further = {_clock_of(file, name, options) for name in names}
    shapes = {tuple(n for n in file.shape(name) if n > 1) for name in (*names, clock) if name}
    if not clock or further or len(shapes) > 1:
        return None
    driver = _controls_of(file, names[0], options)
    notice(f"{file.path}: read {', '.join(names)} as columns. --data_key picks one of them.")
    file.report_unread([*names, clock, *_controls(file, options)])
    times, *columns = (np.atleast_2d(file.read(name).squeeze()) for name in (clock, *names))
    with located(file.path):
        return Sequences(np.stack(columns, -1), times, _read_controls(file, driver, len(times)))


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
    shape, dtype = file.shape(name), file.headers[name].dtype
    file.require_numbers(name)
    if math.prod(shape[2:]) > images.MAX_VALUES:
        raise InputError(
            f"{file.path}: a frame has {math.prod(shape[2:]):,} values, and the limit is "
            f"{images.MAX_VALUES:,}. Expected [sequence, time, *event], found {list(shape)}."
        )
    sequence_axis, time_axis = _axes(file, name, clock, times)
    is_plain = len(shape) > 2 and (sequence_axis, time_axis) == (0, 1)
    short = math.prod(shape[1:]) * dtype.itemsize <= _LONGEST_STREAMED_BYTES
    driver = _controls_of(file, name, options)
    streams = is_plain and short and options.split_by != "time" and not driver
    values = file.read_or_stream(name) if streams else file.read(name, _HOW_TO_STREAM)
    with located(file.path):
        if isinstance(values, np.ndarray):
            values = _with_all_axes(values, sequence_axis, time_axis)
            return Sequences(values, times, _read_controls(file, driver, len(values)))
        if times is not None and times.shape != shape[:2]:
            as_times(times, "times", 1, shape[1])
        return StoredSequences(values, times, np.arange(len(values)))


def _axes(
    file: ArrayFile, name: str, clock: str, times: np.ndarray | None
) -> tuple[int | None, int]:
    """Returns the axis of the sequences, or None for a single one, and the axis of the time."""
    shape, named = file.shape(name), file.headers[name].axes
    in_cells = named == (matlab.CELL_AXIS,)
    if times is None:
        if in_cells or len(shape) > 2:
            return 0, 1
        # So few columns cannot be the frames of a sequence.
        is_table = len(shape) == 2 and shape[0] != shape[1] <= Config.context_length
        if len(shape) == 1 or is_table:
            return None, 0
        raise InputError(
            f"{file.path}: '{name}' must have the shape [sequence, time, *event], but it is "
            f"{list(shape)}. Use x[None] for one sequence and x[..., None] for one feature."
        )
    fitting = [axis for axis, size in enumerate(shape) if size == times.shape[-1]]
    if in_cells:
        fitting = [axis for axis in fitting if axis > 0][:1]
    elif named and file.headers[clock].axes[-1] in named:
        fitting = [named.index(file.headers[clock].axes[-1])]
    elif len(shape) > 2 or times.ndim > 1:
        fitting = [axis for axis in fitting if axis == 1]
    if len(fitting) != 1 or times.shape[:-1] not in ((), shape[:1]):
        raise InputError(
            f"{file.path}: the times '{clock}' must have the shape [time] or [sequence, time] of "
            f"'{name}', {list(shape)}, but they are {list(times.shape)}. Save '{name}' as "
            "[sequence, time, *event], name other times with --time_column, or give "
            "--time_column=none."
        )
    (axis,) = fitting
    says_sequences = name == "observations" or array_files.split_part(name)[0] or times.ndim > 1
    if axis and (len(shape) > 2 or in_cells or says_sequences):
        return 0, axis
    if len(shape) > 2 or (axis and shape[0] > 1):
        notice(
            f"{file.path}: read '{name}', {list(shape)}, as one sequence of {shape[axis]} frames "
            f"with {math.prod(shape) // shape[axis]} values each. If it holds several sequences, "
            "save it as [sequence, time, value], even for one value."
        )
    return None, axis


def _with_all_axes(values: np.ndarray, sequence_axis: int | None, time_axis: int) -> np.ndarray:
    """Returns `[sequence, time, *event]`."""
    if sequence_axis is None:
        values = np.moveaxis(values, time_axis, 0)[None]
    else:
        values = np.moveaxis(values, time_axis, 1)
    return values[..., None] if values.ndim == 2 else values
