"""A user's own array file: .npz, .npy, .mat, HDF5 or netCDF. Large ones stay on the disk."""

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
from vae_zoo.core.io import arrays, hdf5, matlab, netcdf
from vae_zoo.core.io.arrays import Header

SUFFIXES = (".npz", ".npy", ".mat", ".h5", ".hdf5", ".hdf", ".hkl", *netcdf.SUFFIXES)
MAX_BYTES_IN_MEMORY = 8 * 2**30
STREAM_ABOVE_BYTES = 2**29
_MAPPED_ROWS_BYTES = 2**26
_EXPECTED = {".npz": "an .npz file of numeric arrays", ".npy": "a numeric .npy file"}
_PART = re.compile(
    r"(?:^|[_/])(?:(?P<train>train(?:ing)?)|(?P<validation>val(?:id(?:ation)?)?)|(?P<test>test))"
    r"(?:$|[_/])",
    re.IGNORECASE,
)
_MOST_NAMES_SHOWN = 8


@dataclasses.dataclass(frozen=True)
class StoredArray:
    """An array in an .npy, HDF5 or netCDF file, of which only the rows asked for are read."""

    path: Path
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        with arrays.reading(self.path, "the array that it held when the run began"):
            if self.key:
                read = netcdf.read if netcdf.is_netcdf(self.path) else hdf5.read
                return read(self.path, self.key, rows).astype(self.dtype, copy=False)
            result = np.empty((len(rows), *self.shape[1:]), self.dtype)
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
        self._mat: matlab.MatFile | None = None
        self._expected = _EXPECTED.get(self._format, "a MATLAB, HDF5 or netCDF file")
        with arrays.reading(path, self._expected):
            self.headers = self._read_headers()

    def spelled(self, name: str) -> str:
        """Returns the file's own name for /GROUP/NAME, or for STRUCT.FIELD."""
        spellings = (name, name.strip("/"), name.replace(".", "/"))
        return next((each for each in spellings if each in self.headers), name.strip("/"))

    def main_name(self, wanted: str = "", besides: tuple[str, ...] = ()) -> str:
        """Returns `wanted`, or else "observations", or else the only array of several axes."""
        name = self.spelled(wanted or "observations")
        if name in self.headers:
            return name
        candidates = self.candidates(besides, wanted) or self.candidates((), wanted)
        if len(candidates) != 1:
            raise InputError(
                f"{self.path}: expected an array named {name}, but it holds "
                f"{', '.join(self.headers) or 'none'}. Name the right one with --data_key."
            )
        return candidates[0]

    def candidates(self, besides: Collection[str], group: str = "") -> list[str]:
        """Returns the arrays that may be the data: numbers before text, tables before vectors."""
        excluded = {*self._links, *(self._links.get(name, name) for name in besides)}
        names = [
            name
            for name, header in self.headers.items()
            if name not in excluded
            and not header.is_coordinate
            and (not group or name.startswith(f"{group.strip('/')}/"))
        ]
        names = [name for name in names if self.headers[name].dtype.kind in "buifc"] or names
        if self._mat and names:  # Either the structs and cells hold the data, or its settings.
            nested = self._mat.is_nested(max(names, key=self._size))
            names = [name for name in names if self._mat.is_nested(name) == nested]
        long_axes = {name: sum(size > 1 for size in self.shape(name)) for name in names}
        most = min(2, max(long_axes.values(), default=0))
        return [name for name in names if long_axes[name] >= most]

    def part_names(self, wanted: str = "", besides: tuple[str, ...] = ()) -> list[str]:
        """Returns the training, validation and test arrays, unless the file has one main array."""
        candidates = self.candidates(besides)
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
        if len({(each.shape[first_axis:], each.dtype == np.uint8) for each in headers}) > 1:
            found = ", ".join(
                f"'{name}' is {header.dtype} {list(header.shape)}"
                for name, header in zip(names, headers, strict=True)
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
        return self.headers[name].shape

    def read(self, name: str, advice: str = "") -> np.ndarray:
        """`advice` is for an array that is too large."""
        self.require_numbers(name)
        if self._size(name) > MAX_BYTES_IN_MEMORY:
            raise InputError(
                f"{self.path}: the array {list(self.shape(name))} takes "
                f"{self._size(name) / 2**30:.1f} GiB, and the limit is "
                f"{MAX_BYTES_IN_MEMORY // 2**30} GiB. "
                + (advice or "Training streams any size from .npy or HDF5.")
            )
        with arrays.reading(self.path, self._expected):
            if self._mat:
                return self._mat.read(name)
            if self._format == ".npy":
                return np.asarray(np.load(self.path))
            if self._format == ".npz":
                return arrays.read_npz(self.path, [name])[name]
            return (netcdf.read if netcdf.is_netcdf(self.path) else hdf5.read)(self.path, name)

    def read_or_stream(self, name: str) -> np.ndarray | StoredArray:
        if self._mat or self._format == ".npz" or self._size(name) <= STREAM_ABOVE_BYTES:
            return self.read(name)
        self.require_numbers(name)
        key = "" if self._format == ".npy" else name
        return StoredArray(self.path, key, self.shape(name), self.headers[name].dtype)

    def _size(self, name: str) -> int:
        return math.prod(self.shape(name)) * self.headers[name].dtype.itemsize

    def require_numbers(self, name: str) -> None:
        if self.headers[name].dtype.hasobject:
            found = "pickled objects or text, which are never loaded (allow_pickle=False)"
            if self._mat:
                found = "text, unlike cells, or an object such as a table or a timeseries"
            raise InputError(
                f"{self.path}: '{name}' holds {found}. Save its numbers as one array, with NaN "
                "for missing values."
            )

    def _read_headers(self) -> dict[str, Header]:
        if self._format == ".npy":
            with self.path.open("rb") as file:
                return {"observations": _npy_header(file)}
        if self._format == ".npz":
            with zipfile.ZipFile(self.path) as archive:
                names = [name for name in archive.namelist() if name.endswith(".npy")]
                return {name[:-4]: _npy_header(archive.open(name)) for name in names}
        if netcdf.is_netcdf(self.path):
            return netcdf.headers(self.path)
        if self._format == ".mat" or not h5py.is_hdf5(self.path):
            self._mat = matlab.MatFile(self.path)
            return self._mat.headers
        headers, self._links = hdf5.headers(self.path)
        return headers


def split_part(name: str) -> tuple[str, str]:
    """Returns the part that a name mentions, if any, and the rest: x_val is validation and x."""
    match = _PART.search(name)
    if not match:
        return "", name
    return str(match.lastgroup), f"{name[: match.start()]}/{name[match.end() :]}".strip("/")


def _npy_header(file: Any) -> Header:
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return Header(shape, dtype)


def evenly_within(count: int, row_bytes: int, budget_bytes: int) -> np.ndarray:
    """Returns as many evenly spread indices below `count` as fit in the budget, at least one."""
    kept = min(count, max(1, budget_bytes // row_bytes))
    return np.arange(kept) * count // kept
