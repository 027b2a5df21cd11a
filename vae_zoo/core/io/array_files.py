"""A user's own array file: .npz, .npy, .mat or HDF5. Large ones stay on the disk."""

import dataclasses
import math
import re
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io import arrays, hdf5

SUFFIXES = (".npz", ".npy", ".mat", ".h5", ".hdf5", ".hdf", ".hkl")
MAX_BYTES_IN_MEMORY = 8 * 2**30
STREAM_ABOVE_BYTES = 2**29
_MAPPED_ROWS_BYTES = 2**26
_EXPECTED = {".npz": "an .npz file of numeric arrays", ".npy": "a numeric .npy file"}
_MATLAB_NUMBERS = re.compile(r"double|single|u?int\d+")
_PART = re.compile(
    r"(?:^|[_/])(?:(?P<train>train(?:ing)?)|(?P<validation>val(?:id(?:ation)?)?)|(?P<test>test))"
    r"(?:$|[_/])",
    re.IGNORECASE,
)
_MOST_NAMES_SHOWN = 8

Header = tuple[tuple[int, ...], np.dtype[Any]]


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
            shape = (len(rows), *self.shape[1:])
            if self.key:
                with h5py.File(self.path) as file:
                    dataset = file[self.key]
                    stored = np.empty(shape, dataset.dtype)
                    for place, row in enumerate(rows):
                        stored[place] = dataset[row]
                    return hdf5.unpacked(dataset, stored)
            result = np.empty(shape, self.dtype)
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
        self._links: dict[str, str] = {}
        self._format = path.suffix.lower()
        self._is_hdf5 = self._format not in _EXPECTED and path.is_file() and h5py.is_hdf5(path)
        self._expected = _EXPECTED.get(self._format, "a MATLAB or HDF5 file")
        with arrays.reading(path, self._expected):
            self.headers = self._read_headers()

    def main_name(self, wanted: str = "", besides: tuple[str, ...] = ()) -> str:
        """Returns `wanted`, or else "observations", or else the only array of several axes."""
        candidates = self._candidates(besides) or self._candidates(())
        name = wanted or "observations"
        name = name if name in self.headers else name.strip("/")
        if not wanted and name not in self.headers and len(candidates) == 1:
            return candidates[0]
        if name not in self.headers:
            raise InputError(
                f"{self.path}: expected an array named {name}, but it holds "
                f"{', '.join(self.headers) or 'none'}. Name the right one with --data_key."
            )
        return name

    def part_names(self, wanted: str = "", besides: tuple[str, ...] = ()) -> list[str]:
        """Returns the training, validation and test arrays, unless the file has one main array."""
        candidates = self._candidates(besides)
        parts = [
            [name for name in candidates if split_part(name)[0] == part]
            for part in _PART.groupindex
        ]
        if wanted or "observations" in self.headers or any(len(names) != 1 for names in parts):
            return []
        return [names[0] for names in parts]

    def require_alike(self, names: Sequence[str], first_axis: int) -> None:
        """Refuses parts whose shapes differ from `first_axis` on, or whose types would."""
        headers = [self.headers[name] for name in names]
        if len({(shape[first_axis:], dtype == np.uint8) for shape, dtype in headers}) > 1:
            found = ", ".join(
                f"'{name}' is {dtype} {list(shape)}"
                for name, (shape, dtype) in zip(names, headers, strict=True)
            )
            raise InputError(
                f"{self.path}: expected parts with one kind of observation, but {found}. "
                "Save them alike, or pick one with --data_key."
            )

    def report_unread(self, read: Sequence[str]) -> None:
        known = {*self._links, *(self._links.get(name, name) for name in read)}
        if unread := [name for name in self.headers if name not in known]:
            more = len(unread) - _MOST_NAMES_SHOWN
            notice(
                f"{self.path}: read {', '.join(dict.fromkeys(read))}, and left out "
                f"{', '.join(unread[:_MOST_NAMES_SHOWN])}{f' and {more} more' * (more > 0)}."
            )

    def shape(self, name: str) -> tuple[int, ...]:
        return self.headers[name][0]

    def read(self, name: str, advice: str = "") -> np.ndarray:
        """`advice` is for an array that is too large."""
        self._require_numbers(name)
        if self._size(name) > MAX_BYTES_IN_MEMORY:
            raise InputError(
                f"{self.path}: the array {list(self.shape(name))} takes "
                f"{self._size(name) / 2**30:.1f} GiB, and the limit is "
                f"{MAX_BYTES_IN_MEMORY // 2**30} GiB. "
                + (advice or "Training streams any size from .npy or HDF5.")
            )
        with arrays.reading(self.path, self._expected):
            if self._is_hdf5:
                with h5py.File(self.path) as file:
                    values = hdf5.unpacked(file[name], np.asarray(file[name]))
                return values.T if self._format == ".mat" else values
            if self._format == ".npy":
                return np.asarray(np.load(self.path))
            if self._format == ".npz":
                return arrays.read_npz(self.path, [name])[name]
            values = arrays.read_mat(self.path, [name])[name]
            # MATLAB stores whole doubles as integers. SciPy's mat_dtype would also make a complex
            # array real.
            return values.astype(np.result_type(values, self.headers[name][1]), copy=False)

    def read_or_stream(self, name: str) -> np.ndarray | StoredArray:
        if self._format in (".npz", ".mat") or self._size(name) <= STREAM_ABOVE_BYTES:
            return self.read(name)
        self._require_numbers(name)
        return StoredArray(self.path, name if self._is_hdf5 else "", *self.headers[name])

    def _candidates(self, besides: Collection[str]) -> list[str]:
        """Returns the arrays that may be the data: numbers before text, tables before vectors."""
        excluded = {*self._links, *(self._links.get(name, name) for name in besides)}
        names = [name for name in self.headers if name not in excluded]
        names = [name for name in names if self.headers[name][1].kind in "buifc"] or names
        long_axes = {name: sum(size > 1 for size in self.shape(name)) for name in names}
        most = min(2, max(long_axes.values(), default=0))
        return [name for name in names if long_axes[name] >= most]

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

    def _read_headers(self) -> dict[str, Header]:
        if self._format == ".npy":
            with self.path.open("rb") as file:
                return {"observations": _npy_header(file)}
        if self._format == ".npz":
            with zipfile.ZipFile(self.path) as archive:
                names = [name for name in archive.namelist() if name.endswith(".npy")]
                return {name[:-4]: _npy_header(archive.open(name)) for name in names}
        if not self._is_hdf5:
            return {
                name: (shape, _matlab_dtype(kind))
                for name, shape, kind in arrays.list_mat(self.path)
                if not name.startswith("__")
            }
        with h5py.File(self.path) as file:
            found = hdf5.datasets(file)
            homes = {dataset: name for name, dataset in found.items()}
            for name, dataset in hdf5.links(file):
                if name not in found and dataset in homes:
                    found[name], self._links[name] = dataset, homes[dataset]
            return {name: self._hdf5_header(dataset) for name, dataset in found.items()}

    def _hdf5_header(self, dataset: h5py.Dataset) -> Header:
        dtype = hdf5.unpacked_dtype(dataset)
        if self._format != ".mat":
            return dataset.shape, dtype
        # MATLAB 7.3 files are HDF5, with the axes in reverse order, and with integers for objects.
        kind = np.asarray(dataset.attrs.get("MATLAB_class", "double")).astype(str).item()
        return dataset.shape[::-1], np.dtype(object) if _matlab_dtype(kind).hasobject else dtype


def split_part(name: str) -> tuple[str, str]:
    """Returns the part that a name mentions, if any, and the rest: x_val is validation and x."""
    match = _PART.search(name)
    if not match:
        return "", name
    return str(match.lastgroup), f"{name[: match.start()]}/{name[match.end() :]}".strip("/")


def _matlab_dtype(kind: str) -> np.dtype[Any]:
    if kind == "logical":
        return np.dtype(bool)
    return np.dtype(kind if _MATLAB_NUMBERS.fullmatch(kind) else object)


def _npy_header(file: Any) -> Header:
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def evenly_within(count: int, row_bytes: int, budget_bytes: int) -> np.ndarray:
    """Returns as many evenly spread indices below `count` as fit in the budget, at least one."""
    kept = min(count, max(1, budget_bytes // row_bytes))
    return np.arange(kept) * count // kept
