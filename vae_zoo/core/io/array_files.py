"""A user's own array file: .npz, .npy, .mat or HDF5. Large ones stay on the disk."""

import dataclasses
import math
import re
import zipfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy  # Its parts load on first use, which keeps --help quick.

from vae_zoo.core.errors import InputError
from vae_zoo.core.io import arrays

SUFFIXES = (".npz", ".npy", ".mat", ".h5", ".hdf5", ".hdf", ".hkl")
MAX_BYTES_IN_MEMORY = 8 * 2**30
STREAM_ABOVE_BYTES = 2**29
_MAPPED_ROWS_BYTES = 2**26
_EXPECTED = {".npz": "an .npz file of numeric arrays", ".npy": "a numeric .npy file"}
_MATLAB_NUMBERS = re.compile(r"double|single|u?int\d+")


@dataclasses.dataclass(frozen=True)
class StoredArray:
    """An array in an .npy or HDF5 file, of which only the rows asked for are read."""

    path: Path
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        with arrays.reading(self.path, "the array that it held when the run began"):
            result = np.empty((len(rows), *self.shape[1:]), self.dtype)
            if self.key:
                with h5py.File(self.path) as file:
                    dataset = file[self.key]
                    for place, row in enumerate(rows):
                        result[place] = dataset[row]
                return result
            # A mapping that stayed open would count every page read as this process's memory.
            at_once = max(1, min(256, _MAPPED_ROWS_BYTES // max(1, result[:1].nbytes)))
            for start in range(0, len(rows), at_once):
                part = slice(start, start + at_once)
                result[part] = np.load(self.path, mmap_mode="r")[rows[part]]
            return result


class ArrayFile:
    """Lists a file's arrays from their headers, so that nothing too large is ever loaded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._format = path.suffix.lower()
        self._is_hdf5 = self._format not in _EXPECTED and path.is_file() and h5py.is_hdf5(path)
        self._expected = _EXPECTED.get(self._format, "a MATLAB or HDF5 file")
        with arrays.reading(path, self._expected):
            self.headers = self._read_headers()

    def main_name(self, wanted: str = "", besides: tuple[str, ...] = ()) -> str:
        """Returns `wanted`, or else "observations", or else the only array of several axes."""
        names = [name for name in self.headers if name not in besides]
        tables = [name for name in names if np.count_nonzero(np.array(self.shape(name)) > 1) > 1]
        name = wanted or "observations"
        if not wanted and name not in names and len(tables or names) == 1:
            return (tables or names)[0]
        if name not in self.headers:
            raise InputError(
                f"{self.path}: expected an array named {name}, but it holds "
                f"{', '.join(self.headers) or 'none'}. Name the right one with --data_key."
            )
        return name

    def shape(self, name: str) -> tuple[int, ...]:
        return self.headers[name][0]

    def read(self, name: str) -> np.ndarray:
        self._require_numbers(name)
        if self._size(name) > MAX_BYTES_IN_MEMORY:
            raise InputError(
                f"{self.path}: the array {list(self.shape(name))} takes "
                f"{self._size(name) / 2**30:.1f} GiB, and the limit is "
                f"{MAX_BYTES_IN_MEMORY // 2**30} GiB. Training streams any size from .npy or HDF5."
            )
        with arrays.reading(self.path, self._expected):
            if self._is_hdf5:
                values = arrays.read_hdf5(self.path, [name])
                return values.T if self._format == ".mat" else values
            if self._format == ".npy":
                return np.asarray(np.load(self.path))
            read = arrays.read_npz if self._format == ".npz" else arrays.read_mat
            return read(self.path, [name])[name]

    def read_or_stream(self, name: str) -> np.ndarray | StoredArray:
        if self._format in (".npz", ".mat") or self._size(name) <= STREAM_ABOVE_BYTES:
            return self.read(name)
        self._require_numbers(name)
        return StoredArray(self.path, name if self._is_hdf5 else "", *self.headers[name])

    def _size(self, name: str) -> int:
        shape, dtype = self.headers[name]
        return math.prod(shape) * dtype.itemsize

    def _require_numbers(self, name: str) -> None:
        dtype = self.headers[name][1]
        if dtype.hasobject:
            raise InputError(
                f"{self.path}: '{name}' holds pickled objects, cells or text, which are never "
                "loaded (allow_pickle=False). Save one numeric array, with NaN for missing values."
            )

    def _read_headers(self) -> dict[str, tuple[tuple[int, ...], np.dtype[Any]]]:
        if self._format == ".npy":
            with self.path.open("rb") as file:
                return {"observations": _npy_header(file)}
        if self._format == ".npz":
            with zipfile.ZipFile(self.path) as archive:
                names = [name for name in archive.namelist() if name.endswith(".npy")]
                return {name[:-4]: _npy_header(archive.open(name)) for name in names}
        if not self._is_hdf5:
            return {
                name: (
                    shape,
                    np.dtype(
                        kind
                        if _MATLAB_NUMBERS.fullmatch(kind)
                        else bool
                        if kind == "logical"
                        else object
                    ),
                )
                for name, shape, kind in scipy.io.whosmat(self.path)
                if not name.startswith("__")
            }
        headers = {}

        def note(name: str, item: object) -> None:
            if isinstance(item, h5py.Dataset) and item.shape and not name.startswith("#"):
                # MATLAB 7.3 files are HDF5, with the axes in reverse order.
                headers[name] = (item.shape[:: -1 if self._format == ".mat" else 1], item.dtype)

        with h5py.File(self.path) as file:
            file.visititems(note)
        return headers


def _npy_header(file: Any) -> tuple[tuple[int, ...], np.dtype[Any]]:
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def evenly_within(count: int, row_bytes: int, budget_bytes: int) -> np.ndarray:
    """Returns as many evenly spread indices below `count` as fit in the budget, at least one."""
    kept = min(count, max(1, budget_bytes // row_bytes))
    return np.arange(kept) * count // kept
