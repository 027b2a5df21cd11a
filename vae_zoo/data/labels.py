"""Which labels a run trains with."""

import numpy as np

from vae_zoo.config import Config
from vae_zoo.core import seeds
from vae_zoo.core.errors import InputError, notice
from vae_zoo.data import categories
from vae_zoo.data.examples import Examples, Splits

MAX_CLASSES = 1000


def classes_of(train: Examples, config: Config) -> tuple[str, ...]:
    classes = categories.levels_of(train.labels)
    if (classes or config.wants_labels) and not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"The training labels must name 2 to {MAX_CLASSES} classes, but they name "
            f"{len(classes)}. --label_column says where they are."
        )
    # In scikit-learn it marks an unknown label, though never beside the one class 1.
    if classes[:1] == ("-1",) and classes != ("-1", "1"):
        notice("Took the label -1 for a class. Mark an unknown label with NaN or an empty cell.")
    return classes


def thinned(splits: Splits, config: Config) -> Splits:
    """Keeps `num_labels` of the training labels, class by class in turn, and none to validate."""
    if not config.num_labels:
        return splits
    labels = splits.train.labels
    places = categories.indices(labels, classes := classes_of(splits.train, config))
    if not len(classes) <= config.num_labels <= (places >= 0).sum():
        raise InputError(
            f"--num_labels must lie between the {len(classes)} classes and the "
            f"{(places >= 0).sum()} labels of the training part."
        )
    order = seeds.generator(config.seed, "labels", config.data_seed).permutation(len(labels))
    turns = np.full(len(labels), len(labels))
    for place in range(len(classes)):
        members = order[places[order] == place]
        turns[members] = np.arange(len(members))
    kept = np.isin(np.arange(len(labels)), np.argsort(turns, kind="stable")[: config.num_labels])
    return Splits(
        splits.train.with_labels(np.where(kept, labels, "")),
        splits.validation.with_labels(np.full(len(splits.validation), "")),
        splits.test,
    )
