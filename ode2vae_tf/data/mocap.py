"""The CMU walking data of Yildiz et al. (2019), from the original repository's files."""

from pathlib import Path

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data import readers
from ode2vae_tf.data.sequences import Splits
from vae_zoo.core import arrays


def load_many(options: DataOptions) -> Splits:
    path = Path(options.data_dir, "mocap35.mat")
    readers.require_published(path, "Xtr, Xval and Xtest, each [sequence, time, 50]")
    parts = arrays.read_mat(path, ("Xtr", "Xval", "Xtest"))
    return Splits(*(readers.on_original_grid(part, path) for part in parts.values()))
