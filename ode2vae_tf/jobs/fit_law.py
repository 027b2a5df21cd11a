"""A run with a filter: choose a law on the held-out rows, test it, then fit it to all the rows."""

import math
from collections.abc import Sequence
from typing import Any

from ode2vae_tf.config import Config, DataOptions
from ode2vae_tf.data import spec as specs
from ode2vae_tf.data import timelines
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.identify import judging, proposals, recording, widths
from ode2vae_tf.identify.judging import Candidate
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.jobs import assess, conclude
from ode2vae_tf.reports import console
from ode2vae_tf.store import fingerprints, runs, weights
from vae_zoo.core.errors import InputError
from vae_zoo.core.training import job as jobs
from vae_zoo.core.training.checkpoints import Position
from vae_zoo.core.training.fingerprints import Fingerprint
from vae_zoo.core.training.run_dir import RunDirectory

_LONG_ENOUGH = 200
_NARROW = 8
_FOR_THE_FILTER = ("encoder", "stride", "angle_columns", "max_order", "num_members")
_FOR_EITHER = (
    "context_length",
    "control_interpolation",
    "likelihood",
    "seed",
    "num_steps",
    "num_validations",
    "refit",
    "calibrate",
    "compile",
    "test_length",
)
# Whoever gives one of these is asking for networks that are trained by gradient descent.
_FOR_NETWORKS = frozenset(Config.names()) - {*DataOptions.names(), *_FOR_THE_FILTER, *_FOR_EITHER}


def applies(job: jobs.Job, splits: Splits, config: Config, has_own_layers: bool) -> bool:
    """A filter suits long recordings. Many short sequences teach an encoder more."""
    if job.resumed:
        return runs.read(job.run).config.encoder == "filter"
    settled = config.given >= set(Config.names())
    given = config.given - ({"num_epochs"} if config.num_epochs is None else set())
    conflicts = sorted(given & _FOR_NETWORKS) if not settled else []
    obstacles = [
        *(f"--{name}" for name in conflicts),
        *[f"--encoder={config.encoder}"]
        * ("encoder" in config.given and config.encoder != "filter"),
        *["networks or a field of your own"] * has_own_layers,
        *["data that is streamed from the disk"] * (splits.stream is not None),
    ]
    train = splits.train
    if train.control_names:
        obstacles += ["frames of more than 8 values with controls"] * (
            train.frames[0].size > _NARROW
        )
        obstacles += ["controls"] * bool(config.angle_columns)
    if config.encoder == "filter" or config.stride > 1 or config.angle_columns:
        if obstacles:
            raise InputError(
                "--stride, --angle_columns and --encoder=filter ask for a filter, which chooses "
                f"its own model, and cannot be combined with {', '.join(obstacles)}."
            )
        return True
    if train.control_names:
        return not obstacles
    long = train.lengths.mean() >= _LONG_ENOUGH and train.frames[0].size <= _NARROW
    return not obstacles and not config.dataset and (splits.recording is not None or long)


def settled(
    job: jobs.Job, splits: Splits, config: Config, found: Sequence[str], **defaults: Any
) -> Config:
    """Fills in the open options. A run that has begun keeps those that it `found`."""
    chosen = {"encoder": "filter", "calibrate": True, "refit": splits.recording is not None}
    given = config.given
    config = config.replace(**{k: v for k, v in (chosen | defaults).items() if k not in given})
    if job.resumed:
        stored = runs.read(job.run).config
        config = config.replace(
            **{name: getattr(stored, name) for name in found if name not in given}
        )
        runs.require_same(job.run, config.settled(), splits)
    return config


def spec_of(splits: Splits, config: Config) -> specs.DataSpec:
    spec = specs.for_filter(splits.train, config)
    for name in ("validation", "test"):
        specs.require_fit(getattr(splits, name).frames[None], spec, f"{name} data")
        specs.require_controls(getattr(splits, name), spec, f"{name} data")
    return spec


def keep_refit(
    run: RunDirectory, model: Forecaster, fingerprint: Fingerprint, best: Position
) -> None:
    refit = runs.refit_of(run)
    runs.replace(refit, runs.Record(model.config, model.network.spec, fingerprint))
    runs.write_baseline(refit, model.network.baseline)
    weights.keep(model.network, refit, best)
    refit.update_metrics({"finished": True})


def fit(job: jobs.Job, splits: Splits, config: Config) -> Forecaster:
    """It takes a minute or two, and starts again if it is stopped."""
    run, fingerprint = job.run, fingerprints.of(splits, config.data)
    stride = config.stride if "stride" in config.given else None
    config = settled(job, splits, config, recording.FOUND)
    if job.resumed and job.is_finished():
        return conclude.reopened(job, config)
    spec = spec_of(splits, config)
    whole = timelines.of_splits(splits, spec)
    known = timelines.before_test(whole)
    console.describe_data(job.console, spec, splits)
    study = recording.Study(
        known, config.settled(), spec, specs.measure(splits.train, spec, config.scaling), stride
    )
    job.console.print(
        f"Fitting laws of motion through a Kalman filter, with --stride={study.stride}."
    )
    found = study.candidates(known)
    _show(job, "Training part", found)
    model = _built(study, study.continued(found, known), known)
    config = model.config
    runs.replace_record(run, runs.Record(config, spec, fingerprint))
    best = Position(config.num_steps, judging.choose(found).error)
    weights.keep(model.network, run, best)
    figures = (
        assess.test(model, splits, run.figures, config, seed=config.seed) if job.publishes else {}
    )
    if config.refit and splits.recording is not None:
        refitted = study.refitted(found, whole)
        _show(job, "Whole recording", refitted)
        model = _built(study, refitted, timelines.all_fitted(whole))
        keep_refit(run, model, fingerprint, best)
    return conclude.publish(job, model, splits, figures, "error", best)


def _show(job: jobs.Job, title: str, found: Sequence[Candidate]) -> None:
    chosen, laws = judging.choose(found), []
    for one in found:
        name = proposals.describe(one.law) + ", on the latest rows" * (one.criterion == math.inf)
        laws.append((name, int(one.law.is_free.sum()), one.error, one is chosen))
    console.print_candidates(job.console, title, laws)


def _built(
    study: recording.Study, found: Sequence[Candidate], rows: Sequence[Timeline]
) -> Forecaster:
    network = study.model(found, rows)
    model = Forecaster(network)
    if network.spec.has_noise:
        widths.calibrate(network, model.predictor, rows)
    return model
