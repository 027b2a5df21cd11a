"""A whole run: train or resume, then evaluate and export. `train` is a thin wrapper of `fit`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import keras
from numpy.typing import ArrayLike

from vae_zoo.config import Config
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.io import files
from vae_zoo.core.options import given_or_default
from vae_zoo.core.training import job as jobs
from vae_zoo.core.training import watchers
from vae_zoo.core.training.options import steps_per_epoch
from vae_zoo.core.training.run_dir import RunDirectory
from vae_zoo.data import examples, given
from vae_zoo.data.columns import names_of
from vae_zoo.data.examples import Examples, Splits
from vae_zoo.data.labels import thinned
from vae_zoo.data.spec import DataSpec
from vae_zoo.inference.autoencoder import Autoencoder
from vae_zoo.jobs import assess
from vae_zoo.jobs.task import make_task
from vae_zoo.models.vae import VAE
from vae_zoo.reports import console
from vae_zoo.store import runs, weights


def fit(
    data: ArrayLike | Examples | Splits | None,
    config: Config | None = None,
    run_dir: files.PathLike | None = None,
    *,
    verbose: bool = True,
    labels: ArrayLike | None = None,
    callbacks: Sequence[keras.callbacks.Callback] | None = None,
    loaded: Splits | None = None,
) -> Autoencoder:
    """Trains a model, or continues the run in `run_dir`, and returns its best weights.

    Args:
        data: An array `[example, *event]` or a DataFrame, of which a tenth each is held out for
            validation and the test; your own three parts; or None for the data that `config` names.
        run_dir: Receives the checkpoints, metrics, figures and SavedModel. None keeps nothing.
        labels: Each example's class, with None or NaN where it is not known.
        callbacks: Keras callbacks. An epoch of theirs ends at each validation.
        loaded: The data that `config` names, if it has been read already.

    Examples:
        >>> data = np.random.default_rng(0).normal(size=(500, 3))
        >>> labels = np.where(data[:, 0] > 0, "high", "low")
        >>> config = vae_zoo.Config(latent_dim=2)
        >>> model = vae_zoo.fit(data, config, "runs/rows", labels=labels, verbose=False)
    """
    config = given_or_default(config, Config)
    if data is not None:
        config = config.replace(dataset="", data="", split_by="auto")
    with jobs.start(run_dir, runs.at, config.strategy, verbose, callbacks) as job:
        config = runs.continued(job.run, config)
        return run_job(job, loaded or _as_splits(data, config, labels, job.run), config)


def load(run_dir: files.PathLike) -> Autoencoder:
    """Returns a run's best weights. It needs no data.

    Examples:
        >>> model = vae_zoo.load("runs/rows")
    """
    model = Autoencoder(weights.best_of(runs.at(run_dir)))
    runs.at(run_dir).say_if_unfinished()
    model.history = watchers.history_of(runs.at(run_dir))
    return model


def run_job(job: jobs.Job, splits: Splits, config: Config) -> Autoencoder:
    if config.num_epochs is not None:
        steps = config.num_epochs * steps_per_epoch(config, len(splits.train))
        config = config.replace(num_steps=steps)
    run, fingerprint = job.run, runs.fingerprint(splits, config.data)
    if job.resumed:
        runs.require_same(run, config, fingerprint)
        if job.is_finished():
            model = load(run.path)
            console.print_figures(job.console, "Test", run.read_metrics()["test"], model.network)
            return model

    splits = thinned(splits, config)
    with job.team.scope():
        model = Autoencoder(weights.initial(splits.train, config, run))
    splits = _by_name(splits, model.network.spec, config)
    for name, part in vars(splits).items():
        model.require_fit(part, f"{config.data or 'data'}, {name} part")
    task = make_task(model.network, splits, model.evaluator)
    if not job.resumed:
        runs.create(run, runs.Record(config, model.network.spec, fingerprint))
    console.introduce(job, model.network, splits)
    best = job.train(task, config, fingerprint)
    if job.team.strategy:
        model = Autoencoder(jobs.undistributed(model.network, VAE(config, model.network.spec)))
    model.history = watchers.history_of(run)
    if job.publishes:
        model.export(run.saved_model)
        figures = assess.test(model, splits, run, config.test_samples, config.seed, job.console)
        job.finish(figures, task.score, best)
        console.print_verdict(job.console, figures)
    return model


def _as_splits(
    data: ArrayLike | Examples | Splits | None, config: Config, labels: Any, run: RunDirectory
) -> Splits:
    if labels is not None and (data is None or isinstance(data, Splits)):
        raise InputError(
            "'labels' go with an array or a DataFrame. Parts take them by with_labels."
        )
    if data is None:
        return runs.to_train_on(config, run)
    if isinstance(data, Splits):
        for name, part in vars(data).items():
            if part is None:
                raise InputError(
                    f"Splits needs examples for all three parts, but '{name}' is None. "
                    "To have parts held out, pass the examples alone."
                )
        with located("The train part"):
            train = given.as_examples(data.train, config)
        return _by_name(dataclasses.replace(data, train=train), train, config)
    found = given.as_examples(data, config)
    return examples.split(found if labels is None else found.with_labels(labels), config.data_seed)


def _by_name(splits: Splits, like: DataSpec | Examples, config: Config) -> Splits:
    parts = {}
    for name, part in vars(splits).items():
        with located(f"The {name} part"):
            is_named = like.columns and names_of(part)
            parts[name] = given.as_examples(part, config, like if is_named else None)
    return Splits(**parts)
