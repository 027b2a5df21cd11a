"""Where a model's weights come from: a run's checkpoint, another run's, or a fresh start."""

import dataclasses

import numpy as np

from vae_zoo.config import Config, ModelOptions
from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.training import checkpoints
from vae_zoo.core.training.run_dir import RunDirectory
from vae_zoo.data import categories, labels, spec
from vae_zoo.data.examples import Examples
from vae_zoo.models.vae import VAE
from vae_zoo.store import runs

# These leave the meaning of the weights alone.
_FREE_TO_CHANGE = ("binarization", "encoder_limit", "noise_scale")


def best_of(run: RunDirectory, config: Config | None = None) -> VAE:
    """Returns the run's best weights, under its own configuration or a compatible one."""
    record = runs.read(run)
    config = config or record.config
    names = [name for name in ModelOptions.names() if name not in _FREE_TO_CHANGE]
    if record.config.kind.shares_weights_with(config.kind):
        names.remove("model")
    run.require_weights_fit(record.config, config, names)
    network = VAE(config, record.spec)
    return checkpoints.with_best_weights(network, run)


def initial(train: Examples, config: Config, run: RunDirectory) -> VAE:
    """Returns the model from which `run` starts."""
    if run.can_resume():
        return VAE(config, runs.read(run).spec)
    if not config.init_from:
        return _fresh(train, config, run)
    parent = runs.at(config.init_from)
    network = best_of(parent, config)
    known = network.spec
    has_classes = set(categories.levels_of(train.labels)) <= set(known.classes)
    is_alike = has_classes and set(train.columns) == set(known.columns)
    if is_alike and known.levels and train.levels:
        own = dict(zip(train.columns, train.levels, strict=True))
        is_alike = known.levels == tuple(own[name] for name in known.columns)
    if not is_alike and known.columns and parent.was_trained_on(config.data):
        return _with_what_fits(_fresh(train, config, run), network)
    if not has_classes:
        raise InputError(f"These labels name classes that {config.init_from} does not have.")
    return network


def _fresh(train: Examples, config: Config, run: RunDirectory) -> VAE:
    values = train.representative()
    if run.exists():
        described = runs.read(run).spec
    else:
        described = dataclasses.replace(
            spec.describe(values, train.is_uint8, config, train.levels),
            columns=train.columns,
            classes=labels.classes_of(train, config),
        )
    network = VAE(config, described)
    network.adapt(values)
    if described.classes:
        counts = np.bincount(categories.indices(train.labels, described.classes) + 1)[1:]
        network.prior.log_shares.assign(np.log(counts / counts.sum()))
    return network


def _with_what_fits(network: VAE, parent: VAE) -> VAE:
    """For the parent's own table, in which other columns, categories or classes are found now."""
    learned = checkpoints.by_path(parent.trainable_variables)
    taken = 0
    for key, variable in checkpoints.by_path(network.trainable_variables).items():
        if key in learned and learned[key].shape == variable.shape:
            variable.assign(learned[key])
            taken += 1
    notice(
        "This table now has other columns, categories or classes than --init_from had, so only "
        f"{taken} of its {len(learned)} arrays of weights fit. The others start afresh."
    )
    return network
