"""Handwritten threes that make one turn in 16 frames: from the original's files, or from MNIST."""

from pathlib import Path

import numpy as np
import scipy

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.files import readers
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits
from vae_zoo.core import seeds
from vae_zoo.core.errors import InputError
from vae_zoo.core.io import arrays, mnist

NUM_ANGLES = 16
HELD_OUT_FRAME = 3
_SIDE = 28
_NUM_THREES = 5000
_NUM_GAPPED = 360
_NUM_RANDOM_GAPS = 4


def load(options: DataOptions) -> Splits:
    """The test is to forecast unseen digits."""
    path = Path(options.data_dir, "rot_mnist", "rot-mnist.mat")
    data = _read(path) if path.is_file() else _build(path, 0, _NUM_THREES)
    held = len(data) // 10
    if not held:
        raise InputError(f"{options.data_dir}: expected at least 10 threes, found {len(data)}.")
    return Splits(data[: -2 * held], data[-2 * held : -held], data[-held:])


def load_with_gaps(options: DataOptions) -> Splits:
    """The test is to impute a frame that every training sequence lacks."""
    path = Path(options.data_dir, "rot_mnist", "rot-mnist-3s.mat")
    count = options.num_sequences or _NUM_GAPPED
    needed = count + max(1, count // 10)
    if path.is_file():
        data = _read(path)
        data = Sequences(data.observations[:, ::-1], data.times)
    else:
        # Another data seed takes other threes, so settings can be tuned away from the test frames.
        data = _build(path, options.data_seed * needed, needed)
    if len(data) < needed:
        raise InputError(f"{options.data_dir}: expected {needed} threes, found {len(data)}.")
    whole = data[:count]
    rng = seeds.generator(options.data_seed, "gaps")
    optional = np.setdiff1d(np.arange(1, NUM_ANGLES), [HELD_OUT_FRAME])
    kept = rng.permuted(np.tile(optional, (count, 1)), axis=1)[:, _NUM_RANDOM_GAPS:]
    frames = np.pad(np.sort(kept), [(0, 0), (1, 0)])
    train = whole[np.arange(count)[:, None], frames]
    return Splits(train, data[count:needed], whole, imputed_frame=HELD_OUT_FRAME)


def rotate(images: np.ndarray) -> np.ndarray:
    """Turns `[image, height, width]` in [0, 1] anticlockwise: `[image, angle, height, width]`."""
    turns = [
        scipy.ndimage.rotate(images, 360 * index / NUM_ANGLES, (1, 2), reshape=False, order=1)
        for index in range(NUM_ANGLES)
    ]
    return np.stack(turns, 1).clip(0, 1)


def _read(path: Path) -> Sequences:
    frames = arrays.read_mat(path, ["X"])["X"]
    if frames.ndim not in (3, 4) or frames.shape[-2:] != (NUM_ANGLES, _SIDE**2):
        raise InputError(
            f"{path}: X must have the shape [1, sequence, {NUM_ANGLES}, {_SIDE**2}], "
            f"but it is {list(frames.shape)}."
        )
    return readers.on_original_grid(frames.reshape(-1, NUM_ANGLES, _SIDE, _SIDE, 1), path)


def _build(missing: Path, start: int, count: int) -> Sequences:
    directory = missing.parent.parent
    found = mnist.read_training_set(directory)
    if found is None:
        raise InputError(
            f"{directory} holds neither {missing.relative_to(directory)} (X, 1 x N x 16 x 784, "
            f"from {readers.ORIGINAL_URL}) nor MNIST to build it from: {mnist.FILES} "
            f"(from {mnist.URL}). Point --data_dir at either."
        )
    images, labels = found
    threes = np.roll(images[labels == 3], -start, 0)[:count].astype(np.float32) / 255
    return readers.on_original_grid(rotate(threes)[..., None], directory)
