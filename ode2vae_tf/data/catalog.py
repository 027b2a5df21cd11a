"""Finds the data that a configuration names."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data import splitting
from ode2vae_tf.data.files import readers
from ode2vae_tf.data.files.arrays import read_parts
from ode2vae_tf.data.files.video import TRAINING_SIDE
from ode2vae_tf.data.published import bballs, mocap, rotating_mnist
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.simulators import simulated
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.data.streaming import StoredSequences
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.io import arrays
from vae_zoo.core.options import require_choice

LOADERS: dict[str, Callable[[DataOptions], Splits]] = {
    **dict.fromkeys(simulated.SIMULATORS, simulated.load),
    "mocap_many": mocap.load_many,
    "mocap_single": mocap.load_single,
    "bballs": bballs.load,
    "rotating_mnist": rotating_mnist.load,
    "rotating_mnist_gaps": rotating_mnist.load_with_gaps,
}


def load_dataset(options: DataOptions) -> Splits:
    """Returns the three parts of `options.dataset` or of the file `options.data`.

    Examples:
        >>> config = ode2vae_tf.preset("pendulum", num_sequences=20)
        >>> ode2vae_tf.load_dataset(config).train.observations.shape
        (20, 10, 32, 32, 1)
    """
    if options.data:
        path = Path(options.data)
        return load_file(
            options, lambda: readers.open_sequences(path, options, longest=TRAINING_SIDE)
        )
    if not options.dataset:
        raise InputError("This configuration names no data. Give --data or --dataset.")
    require_choice("dataset", options.dataset, LOADERS)
    return LOADERS[options.dataset](options)


def load_file(
    options: DataOptions,
    read: Callable[[], Sequences | StoredSequences],
    split: Mapping[str, Any] | None = None,
) -> Splits:
    """Returns the file's own three parts, or else splits what `read` gives, as `split` says."""
    if parts := read_parts(Path(options.data), options):
        if options.crop:
            raise InputError("--crop does not apply to a file of three parts. Crop its arrays.")
        return parts
    data = read()
    with located(options.data):
        return splitting.split(data, options, split)


def is_simulated(options: DataOptions) -> bool:
    return options.dataset in simulated.SIMULATORS


def write_part(options: DataOptions, part: str, path: Path) -> Sequences:
    """Saves the "train", "validation" or "test" part, with its true states if it has them."""
    if path.suffix.lower() != ".npz":
        raise InputError(f"{path}: the output's name must end in .npz.")
    states: dict[str, np.ndarray] = {}
    if is_simulated(options):
        data, motion, kinds = simulated.simulate(options, part)
        states = {**motion._asdict(), "kinds": kinds}
    else:
        data = getattr(load_dataset(options), part)
    arrays.write_npz(path, {"observations": data.observations, "times": data.times, **states})
    return data
