"""Whole jobs: train a run, load it, evaluate it. The binaries are thin wrappers of these."""

import tempfile
import time
from pathlib import Path
from typing import Any

from rich.console import Console

from ode2vae_tf import baselines, modes, report, runs, training
from ode2vae_tf.config import Config, ModelOptions
from ode2vae_tf.data import catalog, readers, sequences, spec
from ode2vae_tf.data.sequences import Sequences, Splits
from ode2vae_tf.forecasting import Forecaster
from ode2vae_tf.metrics import NUM_SAMPLES
from ode2vae_tf.model import ODE2VAE
from vae_zoo.core import checkpoints, devices, display, files, loop
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.run_dir import RunDirectory


def fit(
    data: Sequences | Splits | None,
    config: Config | None = None,
    run_dir: files.PathLike | None = None,
    *,
    verbose: bool = True,
) -> Forecaster:
    """Trains a model, or continues the run in `run_dir`, and returns its best weights.

    Args:
        data: Sequences, of which a tenth each are held out for validation and the test; your own
            three parts; or None for the data that `config` names.
        run_dir: Receives the checkpoints, metrics, figures and SavedModel. None keeps nothing.
    """
    config = config or Config()
    console = display.make_console(verbose)
    if run_dir is None:
        with tempfile.TemporaryDirectory() as scratch:
            return _fit(data, config, runs.at(scratch), console, publish=False)
    return _fit(data, config, runs.at(run_dir), console, publish=True)


def load(run_dir: files.PathLike) -> Forecaster:
    """Returns a run's best weights. It needs no data."""
    run = runs.at(run_dir)
    record = runs.read(run)
    network = ODE2VAE(record.config, record.spec)
    checkpoints.Checkpoints(run.checkpoints).restore_best(checkpoints.by_path(network.variables))
    return Forecaster(network)


def evaluate_run(
    run_dir: files.PathLike,
    *,
    data: files.PathLike | None = None,
    data_dir: files.PathLike | None = None,
    num_samples: int = NUM_SAMPLES,
    seed: int | None = None,
    verbose: bool = True,
) -> dict[str, Any]:
    """Scores a run on its test part, or on all of the file `data`, and stores the figures."""
    run, model = runs.at(run_dir), load(run_dir)
    console = display.make_console(verbose)
    seed = model.config.seed if seed is None else seed
    if data:
        path = Path(data)
        sequences = readers.read_sequences(path)
        model.require_fit(sequences, str(path))
        figures = report.score(model, sequences, num_samples, seed)
        report.draw_figures(model, sequences, figures, run.figures / path.name)
        run.update_metrics({"files": run.read_metrics().get("files", {}) | {path.name: figures}})
        report.print_table(console, path.name, figures, {})
    else:
        test = _stored_test_part(run, data_dir)
        figures = report.score(model, test, num_samples, seed)
        report.draw_figures(model, test, figures, run.figures)
        run.update_metrics({"test": figures})
        report.print_table(console, "Test", figures, baselines.published(model.config))
    console.print(f"Wrote {run.metrics}")
    return figures


def _stored_test_part(run: RunDirectory, data_dir: files.PathLike | None) -> Sequences:
    config, _, fingerprint = runs.read(run)
    if not config.dataset and not config.data:
        raise InputError(f"{run.path} was not trained on a file or a named dataset. Give --data.")
    splits = catalog.load_dataset(config.replace(data_dir=data_dir or config.data_dir))
    if fingerprint not in (None, runs.fingerprint(splits)):
        raise InputError(
            f"{config.data or config.dataset} is not the data that {run.path} was trained on, so "
            "its test part is unknown. Give the sequences to score with --data."
        )
    return splits.test


def _fit(
    data: Sequences | Splits | None,
    config: Config,
    run: RunDirectory,
    console: Console,
    publish: bool,
) -> Forecaster:
    started = time.monotonic()
    if run.exists():
        runs.require_same_options(run, config)
    splits = _as_splits(data, config)
    # Options alone define generated data, whose last bits may differ between machines.
    generated = data is None and catalog.is_generated(config)
    fingerprint = None if generated else runs.fingerprint(splits)
    if run.exists():
        runs.require_same_data(run, fingerprint)
    if run.exists() and runs.is_finished(run):
        console.print(f"{run.path} is finished. Choose another --run_dir to train again.")
        report.print_table(console, "Test", run.read_metrics()["test"], baselines.published(config))
        return load(run.path)

    model = _initial_model(splits, config, run)
    task = training.make_task(model.network, splits, model.evaluator)
    if not run.exists():
        runs.create(run, runs.Record(config, model.network.spec, fingerprint))
    _introduce(console, model.network, splits)
    best = loop.train(task, config, run, console)
    console.print(f"Best validation {task.score}: {best.score:.4g}, at step {best.step}.")
    if publish:
        figures = report.score(model, splits.test, NUM_SAMPLES, config.seed)
        report.print_table(console, "Test", figures, baselines.published(config))
        model.export(run.saved_model)
        report.draw_figures(model, splits.test, figures, run.figures)
        summary = {"best_step": best.step, f"validation_{task.score}": best.score}
        run.update_metrics({"test": figures, "training": summary | {"device": devices.describe()}})
        console.print(
            f"Finished in {time.monotonic() - started:.0f} s. "
            f"Metrics, figures, logs and the SavedModel are in {run.path}"
        )
    return model


def _as_splits(data: Sequences | Splits | None, config: Config) -> Splits:
    if data is None:
        return catalog.load_dataset(config)
    if isinstance(data, Sequences):
        return sequences.split(data, config.data_seed)
    if not isinstance(data, Splits):
        raise InputError(
            f"'data' must be Sequences or Splits, but it is {type(data).__name__}. "
            "Wrap arrays as Sequences(observations, times)."
        )
    return data


def _initial_model(splits: Splits, config: Config, run: RunDirectory) -> Forecaster:
    """Returns the model at step 0, once it is sure to fit all the data."""
    spec.require_usable(splits.train, config.context_length, "training data")
    if run.exists() and checkpoints.Checkpoints(run.checkpoints).states():
        # The loop restores every weight, so `init_from` need no longer exist.
        network = ODE2VAE(config, runs.read(run).spec)
    elif config.init_from:
        network = _inherit(config)
    else:
        network = ODE2VAE(config, spec.describe(splits.train, config))
        network.adapt(spec.measure(splits.train, network.spec, config.scaling))
    model = Forecaster(network)
    model.require_fit(splits.train, "training data")
    model.require_fit(splits.validation, "validation data")
    model.require_fit(splits.test, "test data")
    return model


def _inherit(config: Config) -> ODE2VAE:
    """Returns a model with the weights of `config.init_from`, and so with its scaling."""
    parent = runs.at(config.init_from)
    record = runs.read(parent)
    changed = [
        f"{name} is {getattr(record.config, name)!r} there and {getattr(config, name)!r} here"
        for name in ModelOptions.names()
        if getattr(record.config, name) != getattr(config, name) and name not in _FREE_TO_CHANGE
    ]
    if changed or record.config.content_size != config.content_size:
        reason = "; ".join(changed) or "only one of the two has a content code"
        raise InputError(f"The weights of {parent.path} do not fit this model: {reason}.")
    network = ODE2VAE(config, record.spec)
    with located("--init_from"):
        checkpoints.Checkpoints(parent.checkpoints).restore_best(
            checkpoints.by_path(network.variables)
        )
    return network


_FREE_TO_CHANGE = ("model", "noise_scale")


def _introduce(console: Console, network: ODE2VAE, splits: Splits) -> None:
    config, train = network.config, splits.train
    compiled = "the whole step" if modes.compiles_whole_step(config) else "the solver"
    console.print(f"Device: {devices.describe()}. XLA compiles {compiled}.")
    console.print(
        f"Data: {len(train)} / {len(splits.validation)} / {len(splits.test)} sequences of "
        f"{train.length} frames {list(train.event_shape)}, {network.spec.frame_gap:g} apart."
    )
    console.print(
        f"Model: {config.model}, latent size {config.latent_dim}, {config.network} networks, "
        f"{network.spec.likelihood} likelihood, {config.solver}, {network.count_params():,} weights."
    )
