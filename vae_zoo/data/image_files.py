"""Image files as one uint8 array, which is cached on the disk and streamed if it is large."""

import concurrent.futures
import hashlib
import math
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vae_zoo.config import DataOptions
from vae_zoo.core.errors import InputError
from vae_zoo.core.io import array_files, files, images
from vae_zoo.data import examples
from vae_zoo.data.examples import Examples, Splits

_CELEBA = "img_align_celeba"
_CELEBA_COUNT = 200_000
_CELEBA_SIDE = 64
_IMAGES_AT_ONCE = 256


def read_folder(folder: Path, options: DataOptions) -> Examples:
    found = images.find(folder)
    layout = images.common_layout(found, options.image_size, options.grey)
    names = [path.relative_to(folder).as_posix() for path in found]
    return Examples(_decoded(found, found, layout, options), options.event_shape, names)


def load_celeba(options: DataOptions) -> Splits:
    """The first 200,000 faces, split 2:1:1 in order."""
    directory = Path(options.data_dir or "data")
    size = images.sides(options.image_size, _CELEBA_SIDE, _CELEBA_SIDE)
    layout = images.Layout((*size, 1 if options.grey else 3), crop=True)
    for folder in (directory / _CELEBA / _CELEBA, directory / _CELEBA, directory):
        if found := sorted(folder.glob("[0-9]*.jpg"))[:_CELEBA_COUNT]:
            return _split_celeba(found, found, layout, options)
    path = directory if directory.is_file() else directory / f"{_CELEBA}.zip"
    if not zipfile.is_zipfile(path):
        raise InputError(
            f"{directory}: no CelebA. Expected {_CELEBA}/000001.jpg and so on, or a whole "
            f"{_CELEBA}.zip.\nIt is at https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html. "
            "Point --data_dir at its folder."
        )
    with zipfile.ZipFile(path) as archive:
        names = sorted(filter(images.is_image_name, archive.namelist()))[:_CELEBA_COUNT]
        root = zipfile.Path(archive)
        return _split_celeba([root / name for name in names], [path], layout, options)


def _split_celeba(
    found: Sequence[images.File],
    sources: Sequence[Path],
    layout: images.Layout,
    options: DataOptions,
) -> Splits:
    data = Examples(_decoded(found, sources, layout, options), names=[file.name for file in found])
    return examples.split(data, None, held_out=0.25)


def _decoded(
    found: Sequence[images.File],
    sources: Sequence[Path],
    layout: images.Layout,
    options: DataOptions,
) -> np.ndarray | array_files.StoredArray:
    """`sources` are the files on the disk whose change would outdate the cache."""
    shape = (len(found), *layout.shape)
    if math.prod(shape) <= array_files.STREAM_ABOVE_BYTES:
        return np.array([layout.read(file) for file in found], np.uint8).reshape(shape)
    key = hashlib.sha256(repr(layout).encode())
    for path in sources:
        status = path.stat()
        key.update(os.fsencode(f"{path.absolute()} {status.st_size} {status.st_mtime_ns}"))
    cache = Path(options.cache_dir or Path.home() / ".cache" / "vae_zoo")
    path = cache / f"images_{key.hexdigest()[:16]}.npy"
    if not path.is_file():
        with files.replacing(path) as file, concurrent.futures.ThreadPoolExecutor() as pool:
            header = {"descr": "|u1", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for start in range(0, len(found), _IMAGES_AT_ONCE):
                chunk = pool.map(layout.read, found[start : start + _IMAGES_AT_ONCE])
                file.writelines(image.tobytes() for image in chunk)
    return array_files.StoredArray(path, "", shape, np.dtype(np.uint8))
