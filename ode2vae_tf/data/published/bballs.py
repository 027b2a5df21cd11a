"""The original repository's bouncing balls. Its .hkl files are plain HDF5."""

from pathlib import Path

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.files import readers
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits
from vae_zoo.core.errors import InputError
from vae_zoo.core.io import arrays

_SIDE = 32
_LAYOUT = f"[sequence, time, {_SIDE**2}]"


def load(options: DataOptions) -> Splits:
    directory = Path(options.data_dir, "bouncing_ball_data")
    train, validation, test = (
        _read(directory / f"{name}.hkl") for name in ("training", "val", "test")
    )
    return Splits(train, validation, test)


def _read(path: Path) -> Sequences:
    readers.require_published(path, f"one array, {_LAYOUT}")
    frames = arrays.read_hdf5(path, any_of=("data_0", "data"))
    if frames.ndim != 3 or frames.shape[-1] != _SIDE**2:
        raise InputError(f"{path}: expected the shape {_LAYOUT}, but it is {list(frames.shape)}.")
    return readers.on_original_grid(frames.reshape(*frames.shape[:2], _SIDE, _SIDE, 1), path)
