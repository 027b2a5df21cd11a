"""Where a model's weights come from: a run's checkpoint, another run's, or a fresh start."""

import dataclasses

import numpy as np

from vae_zoo.config import Config, ModelOptions
from vae_zoo.core.errors import InputError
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
    return checkpoints.with_best_weights(network, run.checkpoints)


def initial(train: Examples, config: Config, run: RunDirectory) -> VAE:
    """Returns the model from which `run` starts."""
    if run.can_resume():
        return VAE(config, runs.read(run).spec)
    if config.init_from:
        network = best_of(runs.at(config.init_from), config)
        if not set(categories.levels_of(train.labels)) <= set(network.spec.classes):
            raise InputError(f"These labels name classes that {config.init_from} does not have.")
        return network
    values = train.representative()
    described = spec.describe(values, train.is_uint8, config, train.levels)
    classes = labels.classes_of(train, config)
    network = VAE(config, dataclasses.replace(described, columns=train.columns, classes=classes))
    network.adapt(values)
    if classes:
        counts = np.bincount(categories.indices(train.labels, classes) + 1)[1:]
        network.prior.log_shares.assign(np.log(counts / counts.sum()))
    return network
