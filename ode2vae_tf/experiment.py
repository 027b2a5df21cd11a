"""A whole run: train or resume, then evaluate and export. `train` is a thin wrapper of `fit`."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from ode2vae_tf import (
    defaults,
    evaluation,
    modes,
    presets,
    report,
    runs,
    training,
    uncertainty,
    weights,
)
from ode2vae_tf.config import Config, ModelOptions
from ode2vae_tf.data import catalog, spec, splitting
from ode2vae_tf.data.sequences import Sequences, Splits
from ode2vae_tf.forecasting import Forecaster
from ode2vae_tf.model import ODE2VAE
from vae_zoo.core import files
from vae_zoo.core import job as jobs
from vae_zoo.core.errors import InputError
from vae_zoo.core.options import as_flags


def fit(
    data: Sequences | Splits | None,
    config: Config | None = None,
    run_dir: files.PathLike | None = None,
    *,
    verbose: bool = True,
    encoder: keras.Layer | None = None,
    decoder: keras.Layer | None = None,
) -> Forecaster:
    """Trains a model, or continues the run in `run_dir`, and returns its best weights.

    Args:
        data: Sequences, part of which is held out for validation and the test; your own three
            parts; or None for the data that `config` names.
        run_dir: Receives the checkpoints, metrics, figures and SavedModel. None keeps nothing.
        encoder: Your own network from scaled contexts, `[batch, context, *event]`, to features.
        decoder: Your own network from `[batch, latent]` to a frame's logits or scaled means.
            Copies of the two are trained.
    """
    config = config or Config()
    if data is not None:
        config = config.replace(dataset="", data="")
    given = {"encoder": encoder, "decoder": decoder}
    layers = {role: layer for role, layer in given.items() if layer is not None}
    with jobs.start(run_dir, runs.PACKAGE, config.strategy, verbose) as job:
        return _fit(job, _as_splits(data, config), config, layers)


def load(run_dir: files.PathLike) -> Forecaster:
    """Returns a run's best weights. It needs no data."""
    return Forecaster(weights.best_of(runs.at(run_dir)))


def _fit(
    job: jobs.Job, splits: Splits, config: Config, layers: Mapping[str, keras.Layer]
) -> Forecaster:
    run = job.run
    spec.require_usable(splits.train, config.context_length, "training data")
    chosen = _open_options(job, splits.train, config, layers)
    config = config.replace(**chosen).settled()
    config = training.with_epochs_as_steps(config, len(splits.stream or splits.train))
    # Options alone define simulated data, whose last bits may differ between machines.
    fingerprint = None if catalog.is_simulated(config) else runs.fingerprint(splits)
    if job.resumed:
        runs.require_same(run, config, fingerprint)
    with job.team.scope():
        model = Forecaster(weights.initial(splits.train, config, run, layers))
    if job.is_finished():
        report.print_figures(
            job.console, "Test", run.read_metrics()["test"], presets.published(config)
        )
        return load(run.path)

    whole = splits.map(lambda part: part.with_default_gap(model.network.spec.frame_gap))
    splits = splitting.with_test_windows(whole, config.test_length)
    model.require_fit(splits.train, "training data")
    model.require_fit(splits.validation, "validation data")
    model.require_fit(splits.test, "test data")
    task = training.make_task(model.network, splits, model.evaluator)
    network = model.network
    if not job.resumed:
        runs.create(run, runs.Record(config, network.spec, fingerprint, None, network.blueprints))
    _introduce(job, network, whole, chosen)
    best = job.train(task, config, fingerprint)
    if job.team.strategy:
        model = Forecaster(
            jobs.undistributed(network, ODE2VAE(config, network.spec, network.blueprints))
        )
    if config.calibrate and network.spec.likelihood == "gaussian":
        model = _calibrated(job, model, splits.validation, whole.validation)
    if job.publishes:
        model.export(run.saved_model)
        figures = evaluation.test(model, splits, run.figures, config, seed=config.seed)
        report.print_figures(job.console, "Test", figures, presets.published(config))
        job.finish(figures, task.score, best)
    return model


def _as_splits(data: Sequences | Splits | None, config: Config) -> Splits:
    if data is None:
        return catalog.load_dataset(config)
    if isinstance(data, Sequences):
        return splitting.split(data, config)
    if not isinstance(data, Splits):
        raise InputError(
            f"'data' must be Sequences or Splits, but it is {type(data).__name__}. "
            "Wrap arrays as Sequences(observations, times)."
        )
    return data


def _open_options(
    job: jobs.Job, train: Sequences, config: Config, layers: Mapping[str, keras.Layer]
) -> dict[str, Any]:
    """Returns values for the options left open. A run, once begun, keeps those that it has."""
    if config.dataset:
        return {}
    chosen = defaults.choose(train, config)
    if job.resumed:
        return {name: getattr(runs.read(job.run).config, name) for name in chosen}
    if "decoder" in layers:  # It was written for the size that `config` shows.
        chosen.pop("latent_dim", None)
    if config.init_from:
        parent = runs.read(runs.at(config.init_from)).config
        chosen |= {name: getattr(parent, name) for name in chosen.keys() & ModelOptions.names()}
    return chosen


def _calibrated(
    job: jobs.Job, model: Forecaster, windows: Sequences, part: Sequences
) -> Forecaster:
    network, count = model.network, int((~np.isnan(part.observations)).sum())
    network.calibration = uncertainty.calibrate(
        model.sample, network, windows, count, network.config.seed
    )
    runs.write_calibration(job.run, network.calibration)
    job.console.print(
        "Intervals, fitted on the validation part: the noise counts {:.2g} times, and {:.2g} times "
        "more for each frame ahead.".format(*network.calibration)
    )
    return Forecaster(network)


def _introduce(job: jobs.Job, network: ODE2VAE, splits: Splits, chosen: Mapping[str, Any]) -> None:
    config, train, labels = network.config, splits.train, splits.train.labels
    compiled = "the whole step" if modes.compiles_whole_step(config) else "the solver"
    say = job.console.print
    say(f"Device: {job.describe_devices()}. XLA compiles {compiled}.")
    parts = (splits.stream or train, splits.validation, splits.test)
    lengths = dict.fromkeys(str(part.length) for part in (train, splits.validation, splits.test))
    say(
        f"Data: {' / '.join(str(len(part)) for part in parts)} sequences of {' / '.join(lengths)} "
        f"frames {list(train.event_shape)}, {network.spec.frame_gap:g}{' s' * labels.dates} apart"
        f"{', streamed' * bool(splits.stream)}."
    )
    if labels.columns:
        say(
            f"Columns: time {labels.time_column or 'none'}; sequence "
            f"{labels.sequence_column or 'none'}; values {', '.join(labels.columns)}."
        )
    say(
        f"Model: {config.model}, latent size {config.latent_dim}, {config.network} networks, "
        f"{network.spec.likelihood} likelihood, {config.solver}, {config.objective} objective."
    )
    if chosen:
        say(f"Chosen from the training part: {as_flags(chosen)}")
        if not job.resumed:  # A resumed run's scaling is restored later, with its weights.
            say(f"Scaling: {_describe_scaling(network)}")


def _describe_scaling(network: ODE2VAE) -> str:
    def listed(variable: keras.Variable) -> str:
        values = variable.numpy().ravel()
        few = len(values) <= 8
        shown = values if few else dict.fromkeys([values.min(), values.max()])
        return (", " if few else " to ").join(f"{value:.4g}" for value in shown)

    return f"minus {listed(network.scaler.offset)}; divided by {listed(network.scaler.scale)}."
