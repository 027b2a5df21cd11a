"""A run that trains networks: gradient descent, then the test, and any refit."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from ode2vae_tf.config import Config, ModelOptions
from ode2vae_tf.data import catalog, splitting, timelines
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.fields.base import Field
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.jobs import assess, conclude, from_data, refit
from ode2vae_tf.jobs.task import make_task, with_epochs_as_steps
from ode2vae_tf.models.ode2vae import ODE2VAE
from ode2vae_tf.reports import console
from ode2vae_tf.scoring import arx, calibration
from ode2vae_tf.store import fingerprints, runs, weights
from vae_zoo.core.training import job as jobs


def fit(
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
