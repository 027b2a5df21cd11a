"""The CMU walking data of Yildiz et al. (2019), from the original repository's files."""

from pathlib import Path

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.files import readers
from ode2vae_tf.data.splits import Splits
from vae_zoo.core.errors import InputError
from vae_zoo.core.io import arrays


def load_many(options: DataOptions) -> Splits:
    path = Path(options.data_dir, "mocap35.mat")
    readers.require_published(path, "Xtr, Xval and Xtest, each [sequence, time, 50]")
    parts = arrays.read_mat(path, ("Xtr", "Xval", "Xtest"))
    train, validation, test = (readers.on_original_grid(part, path) for part in parts.values())
    return Splits(train, validation, test)


def load_single(options: DataOptions) -> Splits:
    """Trains on the first 4/5 of one walk's observed part, and tests on the whole walk."""
    path = Path(options.data_dir, "mocap43.mat")
    readers.require_published(path, "the cell arrays Ys and Yobss, with a [time, 50] walk a cell")
    walks = []
    for name, cells in arrays.read_mat(path, ("Yobss", "Ys")).items():
        if cells.dtype != object:
            raise InputError(f"{path}: {name} must be a cell array, but it holds {cells.dtype}.")
        if options.subject_id >= cells.size:
            raise InputError(
                f"{path} holds {cells.size} subjects, so --subject_id must be below that, "
                f"but it is {options.subject_id}."
            )
        walks.append(readers.on_original_grid(cells.flat[options.subject_id][None], path))
    observed, whole = walks
    return Splits(observed[:, : max(1, 4 * observed.length // 5)], observed, whole)
