"""MSRC-12 (Fothergill et al. 2012): skeletons of 20 joints, in metres."""

import itertools
import re
import warnings
from pathlib import Path

import numpy as np

from vae_zoo.config import DataOptions
from vae_zoo.core import seeds
from vae_zoo.core.errors import InputError, located, notice
from vae_zoo.core.io import arrays
from vae_zoo.data import examples
from vae_zoo.data.examples import Examples, Splits

NUM_JOINTS = 20
_LIMBS = (
    (0, 1, 2, 3),
    (2, 4, 5, 6, 7),
    (2, 8, 9, 10, 11),
    (0, 12, 13, 14, 15),
    (0, 16, 17, 18, 19),
)
BONES = tuple(bone for limb in _LIMBS for bone in itertools.pairwise(limb))
_NUM_COLUMNS = 1 + 4 * NUM_JOINTS
_HELD_OUT = 0.25


def load(options: DataOptions) -> Splits:
    directory = Path(options.data_dir or "data")
    paths = sorted(directory.rglob("[Pp]*_[Pp]*.[Cc][Ss][Vv]"))
    if not paths and options.split_by != "person" and (directory / "pose_training.mat").is_file():
        if options.split_by == "auto":
            notice(f"{directory}: pose_*.mat name no people, so their own split is kept.")
        return _load_prepared(directory)
    if not paths:
        raise InputError(
            f"{directory}: no MSRC-12 files. Expected P1_1_1_p19.csv and the like, or "
            "pose_training.mat and pose_validation.mat.\nMicrosoft Research publishes them as the "
            "Kinect Gesture Data Set. Point --data_dir at their folder."
        )
    recordings = [read_recording(path) for path in paths]
    with located(directory):
        data = Examples(np.concatenate(recordings))
        if options.split_by == "frame":
            return examples.split(data, options.data_seed, _HELD_OUT)
        people = np.repeat([_person(path) for path in paths], [len(part) for part in recordings])
        return _split_by_person(data, people, options.data_seed)


def read_recording(path: Path) -> np.ndarray:
    """Returns `[frame, 60]`, without the frames of zeros in which nobody was tracked."""
    expected = f"an MSRC-12 recording: {_NUM_COLUMNS} numbers a line, separated by spaces"
    with arrays.reading(path, expected), warnings.catch_warnings(action="ignore"):
        table = np.loadtxt(path, np.float32, ndmin=2, encoding="utf-8-sig")
        if table.size and table.shape[1] != _NUM_COLUMNS:
            raise ValueError(f"its lines have {table.shape[1]}")
    joints = table.reshape(-1, _NUM_COLUMNS)[:, 1:].reshape(-1, NUM_JOINTS, 4)[..., :3]
    return joints[joints.any((1, 2))].reshape(-1, 3 * NUM_JOINTS)


def _person(path: Path) -> int:
    found = re.search(r"_p(\d+)", path.stem, re.IGNORECASE)
    if not found:
        raise InputError(f"{path.name} names no person, as _p19 would. Add --split_by=frame.")
    return int(found[1])


def _split_by_person(data: Examples, people: np.ndarray, seed: int) -> Splits:
    order = seeds.generator(seed, "split").permutation(np.unique(people))
    if len(order) < 3:
        raise InputError(
            f"a split by person needs at least 3 people, but there are {len(order)}. "
            "Add --split_by=frame."
        )
    held = max(1, int(_HELD_OUT * len(order)))
    groups = np.split(order, [-2 * held, -held])
    train, validation, test = (data[np.isin(people, group)] for group in groups)
    return Splits(train, validation, test)


def _load_prepared(directory: Path) -> Splits:
    """D'Cruz's files have no test part, so the second half of the validation file serves."""
    parts = []
    for name in ("training", "validation"):
        path = directory / f"pose_{name}.mat"
        values = arrays.read_mat(path, ["X"])["X"]
        if values.ndim != 2 or 3 * NUM_JOINTS not in values.shape:
            raise InputError(f"{path}: X must be [frame, 60], but it is {list(values.shape)}.")
        with located(path):
            parts.append(Examples(values if values.shape[1] == 3 * NUM_JOINTS else values.T))
    train, held = parts
    return Splits(train, held[: len(held) // 2], held[len(held) // 2 :])
