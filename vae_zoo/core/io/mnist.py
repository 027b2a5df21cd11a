"""Reads MNIST's images from its idx files or from Keras's mnist.npz."""

import gzip
import math
import struct
from pathlib import Path

import numpy as np

from vae_zoo.core.errors import InputError
from vae_zoo.core.io import arrays

_UNSIGNED_BYTES = b"\x00\x00\x08"
FILES = "train-images-idx3-ubyte and train-labels-idx1-ubyte (gzipped or not), or mnist.npz"
URL = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/mnist.npz"


def read_training_set(directory: Path) -> tuple[np.ndarray, np.ndarray] | None:
    """Returns uint8 images `[example, 28, 28]` and their labels, or None if there are no files."""
    return _read_set(directory, "train", "train")


def read_test_set(directory: Path) -> tuple[np.ndarray, np.ndarray] | None:
    return _read_set(directory, "t10k", "test")


def _read_set(directory: Path, prefix: str, key: str) -> tuple[np.ndarray, np.ndarray] | None:
    images, labels = (
        next((path for path in sorted(directory.glob(pattern)) if path.is_file()), None)
        for pattern in (f"{prefix}-images?idx3-ubyte*", f"{prefix}-labels?idx1-ubyte*")
    )
    if images and labels:
        pixels, digits = read_idx(images), read_idx(labels)
    elif (directory / "mnist.npz").is_file():
        names = [f"x_{key}", f"y_{key}"]
        pixels, digits = arrays.read_npz(directory / "mnist.npz", names).values()
    else:
        return None
    if pixels.ndim != 3 or digits.shape != pixels.shape[:1]:
        raise InputError(
            f"{directory}: expected images [example, height, width] with one label each, "
            f"but the shapes are {list(pixels.shape)} and {list(digits.shape)}."
        )
    return pixels, digits


def read_idx(path: Path) -> np.ndarray:
    with arrays.reading(path, "an idx file of unsigned bytes"):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if content[:3] != _UNSIGNED_BYTES:
            raise ValueError("it does not start with the format's magic number")
        shape = struct.unpack_from(f">{content[3]}I", content, 4)
        values = np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape))
        if len(values) != math.prod(shape):
            raise ValueError(
                f"it is truncated or damaged: its header promises {math.prod(shape)} bytes, "
                f"and {len(values)} follow"
            )
        return values.reshape(shape)
