"""MATLAB files. A struct's field is an array called STRUCT/FIELD, and a cell array is one array."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy

from vae_zoo.core.io import arrays, hdf5
from vae_zoo.core.io.arrays import Header

CELL_AXIS = "cell"
_NUMBERS = re.compile(r"double|single|u?int\d+")
_SIMULINK_VALUES = "signals/values"
_UNREADABLE = Header((), np.dtype(object))
# The numeric arrays of a cell array, or of one field of a struct array.
Cells = list[np.ndarray]


class MatFile:
    """Plain arrays are read on demand. Structs and cells must be read to be listed."""

    def __init__(self, path: Path) -> None:
        self._path, self._is_hdf5 = path, h5py.is_hdf5(path)
        self.headers: dict[str, Header] = {}
        self._loaded: dict[str, np.ndarray | Cells] = {}
        for name, content in self._list_hdf5() if self._is_hdf5 else self._list():
            if name.endswith(_SIMULINK_VALUES) and not isinstance(content, Header):
                content = _simulink_signals(content if isinstance(content, list) else [content])
            if isinstance(content, list):
                content = _with_varying_axis_first(content)
            self.headers[name] = _header(content)
            if not isinstance(content, Header):
                self._loaded[name] = content

    def is_nested(self, name: str) -> bool:
        return "/" in name or name in self._loaded

    def read(self, name: str) -> np.ndarray:
        header, content = self.headers[name], self._loaded.get(name)
        if isinstance(content, list):
            stacked = np.empty(header.shape, header.dtype)
            for row, cell in zip(stacked, content, strict=True):
                row[: len(cell)] = cell
                if len(cell) < len(row):
                    row[len(cell) :] = np.nan
            return stacked
        if content is not None:
            return content
        if self._is_hdf5:
            return hdf5.read(self._path, name).T
        values = arrays.read_mat(self._path, [name])[name]
        # MATLAB stores whole doubles as integers. SciPy's mat_dtype would also make a complex
        # array real.
        return values.astype(np.result_type(values, header.dtype), copy=False)

    def _list(self) -> Iterator[tuple[str, Header | np.ndarray | Cells]]:
        for name, shape, kind in arrays.list_mat(self._path):
            if kind in ("struct", "cell"):
                yield from self._contents(name)
            elif not name.startswith("__"):
                yield name, Header(shape, _dtype(kind))

    def _contents(self, name: str) -> Iterator[tuple[str, Header | np.ndarray | Cells]]:
        def leaves(mat_dtype: bool) -> dict[str, Any]:
            # simplify_cells would drop the axis of a single sequence, or of a single value.
            options = {"variable_names": [name], "struct_as_record": False, "mat_dtype": mat_dtype}
            return dict(_leaves(name, scipy.io.loadmat(self._path, **options)[name]))

        with warnings.catch_warnings(action="ignore", category=np.exceptions.ComplexWarning):
            stored, typed = leaves(mat_dtype=False), leaves(mat_dtype=True)
        for key, content in stored.items():
            parts = content if isinstance(content, list) else [content]
            yield key, content if any(part.dtype.kind == "c" for part in parts) else typed[key]

    def _list_hdf5(self) -> Iterator[tuple[str, Header | np.ndarray | Cells]]:
        """Version 7.3 is HDF5, with the axes in reverse order, and with references for cells."""
        with h5py.File(self._path) as file:
            for name, dataset in hdf5.datasets(file).items():
                if h5py.check_dtype(ref=dataset.dtype) or name.endswith(_SIMULINK_VALUES):
                    yield from _leaves(name, _dereferenced(dataset))
                else:
                    dtype = dataset.dtype if _holds_numbers(dataset) else np.dtype(object)
                    yield name, Header(dataset.shape[::-1], dtype)


def _dereferenced(item: Any) -> Any:
    if isinstance(item, h5py.Group):
        return {name: _dereferenced(field) for name, field in item.items()}
    if h5py.check_dtype(ref=item.dtype):
        return [_dereferenced(item.file[reference]) for reference in item[()].T.ravel()]
    if "MATLAB_empty" in item.attrs:
        return np.zeros(0)
    return item[()].T if _holds_numbers(item) else None


def _holds_numbers(dataset: h5py.Dataset) -> bool:
    kind = np.asarray(dataset.attrs.get("MATLAB_class", "double")).astype(str).item()
    return not _dtype(kind).hasobject and "MATLAB_empty" not in dataset.attrs


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Header | np.ndarray | Cells]]:
    if isinstance(value, scipy.io.matlab.mat_struct):
        value = {field: getattr(value, field) for field in value._fieldnames}
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.ravel("F"))
    if isinstance(value, list) and len(value) == 1:
        yield from _leaves(name, value[0])
    elif isinstance(value, dict):
        for field, inner in value.items():
            yield from _leaves(f"{name}/{field}", inner)
    elif isinstance(value, list):
        cells: dict[str, list[Any]] = {}
        for cell in value:
            for key, content in _leaves(name, cell):
                cells.setdefault(key, []).append(content)
        for key, found in cells.items():
            numeric = all(isinstance(cell, np.ndarray) for cell in found)
            filled = [cell for cell in found if numeric and cell.size]
            yield key, filled or _UNREADABLE
    else:
        yield name, np.asarray(value) if np.asarray(value).dtype.kind in "buifc" else _UNREADABLE


def _simulink_signals(signals: Cells) -> np.ndarray | Header:
    """They share their times, which run along the first axis, or the last of a matrix signal."""
    columns = [each if each.ndim == 2 else each.reshape(-1, each.shape[-1]).T for each in signals]
    return np.hstack(columns) if len({len(each) for each in columns}) == 1 else _UNREADABLE


def _with_varying_axis_first(cells: Cells) -> Cells | Header:
    """Trials of unequal length differ along one axis, which is their time."""
    cells = [np.atleast_1d(cell.squeeze()) for cell in cells]
    if len({cell.ndim for cell in cells}) > 1:
        return _UNREADABLE
    varying = np.flatnonzero(np.ptp([cell.shape for cell in cells], axis=0))
    if len(varying) > 1:
        return _UNREADABLE
    return [np.moveaxis(cell, varying[0], 0) for cell in cells] if len(varying) else cells


def _header(content: Header | np.ndarray | Cells) -> Header:
    if isinstance(content, Header):
        return content
    if isinstance(content, np.ndarray):
        return Header(content.shape, content.dtype)
    shapes, dtypes = {cell.shape for cell in content}, {cell.dtype for cell in content}
    if len(shapes) > 1:  # NaN pads the short ones.
        dtypes.add(np.dtype(np.float32))
    return Header((len(content), *max(shapes)), np.result_type(*dtypes), (CELL_AXIS,))


def _dtype(kind: str) -> np.dtype[Any]:
    if kind == "logical":
        return np.dtype(bool)
    return np.dtype(kind if _NUMBERS.fullmatch(kind) else object)
