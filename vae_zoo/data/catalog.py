"""Finds the data that a configuration names."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from vae_zoo.config import DataOptions
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.io import mnist
from vae_zoo.core.io.array_files import ArrayFile
from vae_zoo.core.options import require_choice
from vae_zoo.data import examples, image_files, pose
from vae_zoo.data.examples import Examples, Splits

_MNIST_VALIDATION_SHARE = 1 / 6


def load_dataset(options: DataOptions) -> Splits:
    """Returns the three parts of `options.dataset` or of `options.data`."""
    if options.data:
        data = read_examples(Path(options.data), options)
        with located(options.data):
            return examples.split(data, options.data_seed)
    if not options.dataset:
        raise InputError("This configuration names no data. Give --data or --dataset.")
    require_choice("dataset", options.dataset, _LOADERS)
    return _LOADERS[options.dataset](options)


def read_examples(path: Path, options: DataOptions) -> Examples:
    if path.is_dir():
        return image_files.read_folder(path, options)
    file = ArrayFile(path)
    name = file.main_name(options.data_key)
    in_columns = options.examples_in_columns
    values = np.moveaxis(file.read(name), -1, 0) if in_columns else file.read_or_stream(name)
    with located(path):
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
    end = len(train[0])
    start = end - max(1, round(_MNIST_VALIDATION_SHARE * end))
    return Splits(data[:start], data[start:end], data[end:])


def _download_mnist() -> Path:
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
