"""What an HDF5 file says about its arrays: their other names, and how their values are packed."""

from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

# The attributes of netCDF's conventions.
_MISSING = ("_FillValue", "missing_value")
_LINEAR = ("scale_factor", "add_offset")


def datasets(group: h5py.Group) -> dict[str, h5py.Dataset]:
    """Returns each array below `group` once, without MATLAB's own bookkeeping."""
    names: list[str] = []
    group.visit(names.append)
    items = {name: group[name] for name in names if not name.startswith("#")}
    return {name: item for name, item in items.items() if _is_array(item)}


def links(file: h5py.File) -> Iterator[tuple[str, h5py.Dataset]]:
    """Yields the arrays under every name that leads to them. Other files are left closed."""
    names: list[str] = []
    file.visit_links(names.append)
    for name in names:
        link = file.get(name, getlink=True)
        try:
            item = None if isinstance(link, h5py.ExternalLink) else file.get(name)
        except RuntimeError:  # Links that go round in a circle.
            continue
        if _is_array(item):
            yield name, item
        elif isinstance(item, h5py.Group) and isinstance(link, h5py.SoftLink):
            yield from ((f"{name}/{inner}", array) for inner, array in datasets(item).items())


def unpacked_dtype(dataset: h5py.Dataset) -> np.dtype[Any]:
    if dataset.dtype.kind in "uif" and any(name in dataset.attrs for name in _LINEAR):
        return np.dtype(np.float64)
    if dataset.dtype.kind in "uif" and any(name in dataset.attrs for name in _MISSING):
        return np.result_type(dataset.dtype, np.float32)
    return np.dtype(dataset.dtype)


def unpacked(dataset: h5py.Dataset, stored: np.ndarray) -> np.ndarray:
    """Returns what values `stored` in `dataset` stand for, with NaN for the missing ones."""
    attributes = dataset.attrs
    if stored.dtype.kind not in "uif" or not any(name in attributes for name in _MISSING + _LINEAR):
        return stored
    values = stored.astype(unpacked_dtype(dataset))
    for name in _MISSING:
        # A float32 array may have its mark in float64.
        marks = np.asarray(attributes.get(name, ()))
        values[np.isin(stored, marks.astype(stored.dtype))] = np.nan
    values *= np.ravel(attributes.get("scale_factor", 1))[0]
    values += np.ravel(attributes.get("add_offset", 0))[0]
    return values


def _is_array(item: object) -> bool:
    return isinstance(item, h5py.Dataset) and bool(item.shape)
