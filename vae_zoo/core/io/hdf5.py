"""The arrays of an HDF5 file, under each of their names."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from vae_zoo.core.io import netcdf
from vae_zoo.core.io.arrays import Header


def headers(path: Path) -> tuple[dict[str, Header], dict[str, str]]:
    """Also returns the array that each link leads to."""
    with h5py.File(path) as file:
        found, targets = datasets(file), {}
        homes = {dataset: name for name, dataset in found.items()}
        for name, dataset in _links(file):
            if name not in found and dataset in homes:
                found[name], targets[name] = dataset, homes[dataset]
        return {
            name: Header(dataset.shape, netcdf.decoded_dtype(dataset.dtype, dataset.attrs))
            for name, dataset in found.items()
        }, targets


def read(path: Path, name: str, rows: np.ndarray | None = None) -> np.ndarray:
    with h5py.File(path) as file:
        dataset = file[name]
        stored = np.asarray(dataset) if rows is None else np.stack([dataset[row] for row in rows])
        return netcdf.decoded(stored, dataset.attrs)


def datasets(group: h5py.Group) -> dict[str, h5py.Dataset]:
    """Returns each array below `group` once, without MATLAB's own bookkeeping."""
    names: list[str] = []
    group.visit(names.append)
    items = {name: group[name] for name in names if not name.startswith("#")}
    return {name: item for name, item in items.items() if _is_array(item)}


def _links(file: h5py.File) -> Iterator[tuple[str, h5py.Dataset]]:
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


def _is_array(item: object) -> bool:
    return isinstance(item, h5py.Dataset) and bool(item.shape)
