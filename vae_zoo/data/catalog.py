"""Finds the data that a configuration names."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vae_zoo.config import DataOptions
from vae_zoo.core import environment
from vae_zoo.core.errors import InputError, located, notice
from vae_zoo.core.io import array_files, files, images, mnist
from vae_zoo.core.io.array_files import ArrayFile
from vae_zoo.core.options import require_choice
from vae_zoo.core.training import fingerprints
from vae_zoo.data import examples, image_files, pose
from vae_zoo.data.examples import Examples, Splits
from vae_zoo.data.spec import DataSpec

_MNIST_VALIDATION_SHARE = 1 / 6
TEXT_TABLES = (".csv", ".tsv", ".txt", ".dat", ".data")
_TABLES = (*TEXT_TABLES, ".xlsx", ".xlsm", ".jsonl", *files.PARQUET)


def load_dataset(options: DataOptions) -> Splits:
    """Returns the three parts of `options.dataset` or of `options.data`.

    Examples:
        >>> np.save("rows.npy", data)
        >>> len(vae_zoo.load_dataset(vae_zoo.Config(data="rows.npy")).train)
        400
    """
    if options.data:
        return load_file(options)
    if not options.dataset:
        raise InputError("This configuration names no data. Give --data or --dataset.")
    require_choice("dataset", options.dataset, _LOADERS)
    return _LOADERS[options.dataset](options)


def load_file(
    options: DataOptions, like: DataSpec | None = None, split: Mapping[str, Any] | None = None
) -> Splits:
    """For a run's own file, `like` says how it was read, and `split` where it was split."""
    if parts := _read_parts(Path(options.data), options):
        return parts
    data = read_examples(Path(options.data), options, like)
    if rows := fingerprints.rows_of_parts(split or {}, len(data)):
        return Splits(*(data[part] for part in rows))
    with located(options.data):
        return examples.split(data, options.data_seed)


def is_table(path: Path) -> bool:
    if path.is_dir():
        # Beside images, a Parquet file only describes them.
        return bool(files.parquet_parts(path)) and not images.find(path, required=False)
    return path.is_file() and path.suffix.lower() in _TABLES


def read_examples(path: Path, options: DataOptions, like: DataSpec | None = None) -> Examples:
    """`like` is a trained run's. A table's columns are then matched to it, and labels optional."""
    if path.is_dir() and not is_table(path):
        data = image_files.read_folder(path, options)
        folders = [name.rpartition("/")[0] for name in data.names]
        return data.with_labels(folders) if options.wants_labels else data
    if is_table(path):
        from vae_zoo.data import tables  # It loads pandas.

        return tables.read(path, options, *((like.columns, like.levels) if like else ()))
    file = _open(path)
    if names := file.part_names(options.data_key):
        notice(f"{path}: read only '{names[-1]}' of the parts {', '.join(names)}.")
        return _read_array(file, names[-1], options)
    name = file.main_name(options.data_key)
    data = _read_array(file, name, options)
    if options.label_column and (like is None or options.label_column in file.headers):
        with located(path):
            data = data.with_labels(file.read(file.main_name(options.label_column)).squeeze())
    file.report_unread([name, *[options.label_column] * bool(options.label_column)])
    return data


def _read_parts(path: Path, options: DataOptions) -> Splits | None:
    if path.is_dir() or is_table(path):
        return None
    file = _open(path)
    names = file.part_names(options.data_key)
    if not names:
        return None
    if not options.examples_in_columns:
        file.require_alike(names, first_axis=1)
    train, validation, test = (_read_array(file, name, options) for name in names)
    file.report_unread(names)
    return Splits(train, validation, test)


def _open(path: Path) -> ArrayFile:
    try:
        return ArrayFile(path)
    except InputError as error:
        if path.suffix.lower() in array_files.SUFFIXES or not path.is_file():
            raise
        raise InputError(
            f"{path}: expected a table ({', '.join(_TABLES)}), arrays in .npz, .npy, .mat, HDF5 "
            "or netCDF, or a folder of images."
        ) from error


def _read_array(file: ArrayFile, name: str, options: DataOptions) -> Examples:
    values: np.ndarray | array_files.StoredArray
    if options.examples_in_columns:
        advice = "Save it as [example, *event] in .npy or HDF5, from which training streams."
        values = np.moveaxis(file.read(name, advice), -1, 0)
    else:
        values = file.read_or_stream(name)
    with located(file.path):
        return Examples(values, options.event_shape)


def _load_mnist(options: DataOptions) -> Splits:
    """Pixels are scaled to [0, 1]. The last sixth of the training file is for validation."""
    directory = Path(options.data_dir) if options.data_dir else _download_mnist()
    train, test = mnist.read_training_set(directory), mnist.read_test_set(directory)
    if train is None or test is None:
        raise InputError(
            f"{directory}: no MNIST. Expected {{train,t10k}}-images-idx3-ubyte and their labels "
            "(gzipped or not), or mnist.npz.\nPoint --data_dir at their folder, or leave it out to "
            "download them."
        )
    if train[0].shape[1:] != test[0].shape[1:]:
        raise InputError(f"{directory}: the training and the test images differ in size.")
    data = Examples(np.concatenate([train[0], test[0]])[..., None] / np.float32(255))
    if options.wants_labels:
        data = data.with_labels(np.concatenate([train[1], test[1]]))
    end = len(train[0])
    start = end - max(1, round(_MNIST_VALIDATION_SHARE * end))
    return Splits(data[:start], data[start:end], data[end:])


def _download_mnist() -> Path:
    with environment.keras_on_tensorflow():
        import keras

    try:
        keras.datasets.mnist.load_data()
    except Exception as error:  # Keras reports a failed download as a bare Exception.
        raise InputError(
            f"MNIST cannot be downloaded ({error}).\nPoint --data_dir at its idx files."
        ) from error
    return Path(keras.utils.get_file("mnist.npz", origin="mnist.npz")).parent


_LOADERS: dict[str, Callable[[DataOptions], Splits]] = {
    "mnist": _load_mnist,
    "pose": pose.load,
    "celeba": image_files.load_celeba,
}
