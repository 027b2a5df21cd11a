"""A whole run: train or resume, then evaluate and export. `train` is a thin wrapper of `fit`."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from ode2vae_tf.config import Config, ModelOptions
from ode2vae_tf.data import catalog, spec, splitting, timelines
from ode2vae_tf.data.files import readers
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.fields.base import Field
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.jobs import assess, conclude, fit_law, from_data, opening, recipe, refit, run_data
from ode2vae_tf.jobs.task import make_task, with_epochs_as_steps
from ode2vae_tf.models.ode2vae import ODE2VAE
from ode2vae_tf.reports import console
from ode2vae_tf.scoring import arx, calibration
from ode2vae_tf.store import fingerprints, runs, weights
from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io import files
from vae_zoo.core.options import given_or_default
from vae_zoo.core.training import job as jobs
from vae_zoo.core.training import watchers
from vae_zoo.core.training.run_dir import RunDirectory


def fit(
    data: "readers.SequencesOrFrame | Splits | None",
    config: Config | None = None,
    run_dir: files.PathLike | None = None,
    *,
    verbose: bool = True,
    encoder: keras.Layer | None = None,
    decoder: keras.Layer | None = None,
    field: type[Field] | None = None,
    callbacks: Sequence[keras.callbacks.Callback] | None = None,
    loaded: Splits | None = None,
) -> Forecaster:
    """Trains a model, or continues the run in `run_dir`, and returns its best weights.

    Args:
        data: Sequences or a DataFrame, part of which is held out for validation and the test;
            your own three parts; or None for the data that `config` names.
        run_dir: Receives the checkpoints, metrics, figures and SavedModel. None keeps nothing.
        encoder: Your own network from scaled contexts, `[batch, context, *event]`, to features.
        decoder: Your own network from `[batch, latent]` to a frame's logits or scaled means.
            Copies of the two are trained.
        field: Your own subclass of `Field`, in place of the dense acceleration field.
        callbacks: Keras callbacks. An epoch of theirs ends at each validation.
        loaded: The data that `config` names, if it has been read already.

    Examples:
        >>> times = np.linspace(0, 4, 20)
        >>> waves = np.sin(2 * times + np.arange(50)[:, None])[..., None]
        >>> data = ode2vae_tf.Sequences(waves, times)
        >>> config = ode2vae_tf.Config(latent_dim=2)
        >>> model = ode2vae_tf.fit(data, config, "runs/waves", verbose=False)
    """
    config = given_or_default(config, Config)
    if data is not None:
        config = config.replace(dataset="", data="")
    given = {"encoder": encoder, "decoder": decoder}
    layers = {role: layer for role, layer in given.items() if layer is not None}
    with jobs.start(run_dir, runs.at, config.strategy, verbose, callbacks) as job:
        config = runs.continued(job.run, config)
        splits = splitting.prepared(loaded or _as_splits(data, config, job.run), config)
        spec.require_usable(splits.train, config.context_length, "training data")
        was_finished = job.run.is_finished()
        own_parts = [*layers, "field"] if field else list(layers)
        stored = runs.read(job.run).config.method if job.resumed else ""
        chosen = recipe.choose(splits, config, own_parts, stored)
        config = config.replace(method=chosen.method)
        if chosen.method == "law":
            if job.callbacks:
                notice("A law takes no gradient steps, so no callback is called.")
            model = fit_law.fit(job, splits, config, field, str(chosen))
        else:
            model = _fit(job, splits, config, layers, field, str(chosen))
        if job.publishes and not was_finished:
            job.run.update_metrics({"method": chosen._asdict()})
        if job.team.is_chief:
            opening.add_earlier_weights(model, job.run)
        model.history = watchers.history_of(job.run)
        return model


def _fit(
    job: jobs.Job,
    splits: Splits,
    config: Config,
    layers: Mapping[str, keras.Layer],
    field: type[Field] | None,
    reason: str,
) -> Forecaster:
    run = job.run
    chosen = _open_options(job, splits, config, layers)
    config = config.replace(**chosen).settled()
    config = with_epochs_as_steps(config, len(splits.stream or splits.train))
    # Options alone define simulated data, whose last bits may differ between machines.
    fingerprint = None if catalog.is_simulated(config) else fingerprints.of(splits, config.data)
    if job.resumed:
        runs.require_same(run, config, splits)
    with job.team.scope():
        model = Forecaster(weights.initial(splits.train, config, run, layers, field))
    if job.is_finished():
        return conclude.reopened(job, config)

    whole = splits.map(lambda part: part.with_default_gap(model.network.spec.frame_gap))
    splits = splitting.with_test_windows(whole, config.test_length)
    model.require_fit(splits.train, "training data")
    model.require_fit(splits.validation, "validation data")
    model.require_fit(splits.test, "test data")
    task = make_task(model.network, splits, model.evaluator)
    network = model.network
    if not job.resumed:
        runs.create(run, runs.Record(config, network.spec, fingerprint, None, network.blueprints))
    job.console.print(reason)
    console.introduce(job, network, whole, chosen)
    best = job.train(task, config, fingerprint)
    model = _for_inference(job, model)
    if config.calibrate and network.spec.has_noise:
        _calibrate(job, model, splits.validation, whole.validation)
    if model.runs_free:
        known = timelines.before_test(timelines.of_splits(whole, network.spec))
        network.baseline = model.network.baseline = arx.fit(known, network.spec.frame_gap)
        runs.write_baseline(run, network.baseline)
    figures = {}
    if job.publishes:
        figures = assess.test(model, whole, run.figures, config, seed=config.seed)
    if config.refit and splits.recording is not None:
        network.calibration = model.network.calibration
        refit.train(job, network, splits, fingerprint)
        model = _for_inference(job, Forecaster(network)) if job.team.strategy else model
    return conclude.publish(job, model, whole, figures, task.score, best)


def _for_inference(job: jobs.Job, model: Forecaster) -> Forecaster:
    if not job.team.strategy:
        return model
    network = model.network
    copy = jobs.undistributed(network, ODE2VAE(network.config, network.spec, network.blueprints))
    copy.calibration, copy.baseline = network.calibration, network.baseline
    return Forecaster(copy)


def _as_splits(
    data: "readers.SequencesOrFrame | Splits | None", config: Config, run: RunDirectory
) -> Splits:
    if data is None:
        return run_data.to_train_on(config, run) or catalog.load_dataset(config)
    if readers.is_frame(data):
        return splitting.split(readers.open_sequences(data, config), config)
    if isinstance(data, Sequences):
        return splitting.split(data, config)
    if not isinstance(data, Splits):
        raise InputError(
            f"'data' must be Sequences or Splits, but it is {type(data).__name__}. "
            "Wrap arrays as Sequences(observations, times), or give a DataFrame."
        )
    return data.checked()


def _open_options(
    job: jobs.Job, splits: Splits, config: Config, layers: Mapping[str, keras.Layer]
) -> dict[str, Any]:
    """Returns values for the options left open. A run, once begun, keeps those that it has."""
    if config.dataset:
        return {}
    chosen = from_data.for_controls(splits, config)
    chosen |= from_data.choose(
        splits.train, config.replace(**chosen), max(splits.validation.length, splits.test.length)
    )
    if "refit" not in config.given:
        chosen["refit"] = splits.recording is not None
    if job.resumed:
        return {name: getattr(runs.read(job.run).config, name) for name in chosen}
    if "decoder" in layers:  # It was written for the size that `config` shows.
        chosen.pop("latent_dim", None)
    if config.init_from:
        parent = runs.read(runs.at(config.init_from)).config
        chosen |= {name: getattr(parent, name) for name in chosen.keys() & ModelOptions.names()}
    return chosen


def _calibrate(job: jobs.Job, model: Forecaster, windows: Sequences, part: Sequences) -> None:
    network = model.network
    count = int((~np.isnan(part.frames) & network.spec.is_scored).sum())
    network.calibration = calibration.calibrate(
        model.predictor, windows, count, network.config.seed
    )
    runs.write_calibration(job.run, network.calibration)
    console.print_calibration(job.console, network.calibration)
