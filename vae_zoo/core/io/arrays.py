"""Reads and writes files of named arrays. Nothing is ever unpickled."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import scipy  # Its parts load on first use, which keeps --help quick.

from vae_zoo.core.errors import InputError
from vae_zoo.core.io import files

Arrays = dict[str, np.ndarray]


class Header(NamedTuple):
    """What a file says of an array before it is read.

    Attributes:
        axes: The names of its first axes, if the format has any.
        is_coordinate: Whether it labels an axis of other arrays, as a latitude does.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: tuple[str, ...] = ()
    is_coordinate: bool = False


def read_npz(path: Path, required: Sequence[str], optional: Iterable[str] | None = ()) -> Arrays:
    """Reads the named arrays, or all of them if `optional` is None."""
    with (
        reading(path, "an .npz file of numeric arrays"),
        path.open("rb") as file,
        np.lib.npyio.NpzFile(file) as archive,
    ):
        require_keys(path, archive.files, required)
        names = archive.files if optional is None else (*required, *optional)
        return {name: archive[name] for name in names if name in archive.files}


def write_npz(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    with files.replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_mat(path: Path, required: Sequence[str]) -> Arrays:
    with reading(path, "a MATLAB file of version 7.2 or earlier"):
        require_keys(path, [name for name, *_ in list_mat(path)], required)
        content = scipy.io.loadmat(path, variable_names=required)
        return {name: content[name] for name in required}


def list_mat(path: Path) -> list[tuple[str, tuple[int, ...], str]]:
    """Returns the name, the shape and the class of each variable."""
    with contextlib.suppress(TypeError):
        return list(scipy.io.whosmat(path))
    # SciPy fails at an object, such as a string or a table, so the variables go one by one.
    listed = []
    with path.open("rb") as file:
        for name, variable in scipy.io.matlab.varmats_from_mat(file):
            try:
                listed += scipy.io.whosmat(variable)
            except TypeError:
                listed.append(("a MATLAB object" if name == "None" else name, (), "object"))
    return listed


def read_hdf5(path: Path, any_of: Sequence[str]) -> np.ndarray:
    """Reads the first of the datasets `any_of` that the file has."""
    with reading(path, "an HDF5 file"), h5py.File(path) as file:
        for name in any_of:
            if isinstance(file.get(name), h5py.Dataset):
                return np.asarray(file[name])
        found = [key if isinstance(file[key], h5py.Dataset) else f"the group {key}" for key in file]
        raise InputError(
            f"{path}: expected an array named {' or '.join(any_of)}, "
            f"but it holds {', '.join(found) or 'none'}."
        )


def require_keys(path: Path, found: Collection[str], required: Sequence[str]) -> None:
    if any(name not in found for name in required):
        raise InputError(
            f"{path}: expected the arrays {', '.join(required)}, "
            f"but it holds {', '.join(found) or 'none'}."
        )


@contextlib.contextmanager
def reading(path: Path, expected: str) -> Iterator[None]:
    """Reports a missing or unreadable file as an `InputError`."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Expected {expected}.")
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # A damaged file makes the parsers raise almost any type.
        raise InputError(f"{path}: cannot be read as {expected} ({error}).") from error
