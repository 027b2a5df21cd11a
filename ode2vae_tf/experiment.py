"""A whole run: train or resume, then evaluate and export. `train` is a thin wrapper of `fit`."""

import tempfile
import time

from rich.console import Console

from ode2vae_tf import evaluation, modes, presets, report, runs, training, weights
from ode2vae_tf.config import Config
from ode2vae_tf.data import catalog, sequences
from ode2vae_tf.data.sequences import Sequences, Splits
from ode2vae_tf.forecasting import Forecaster
from ode2vae_tf.model import ODE2VAE
from vae_zoo.core import devices, display, files, loop
from vae_zoo.core.errors import InputError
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
    if data is not None:
        config = config.replace(dataset="", data="")
    console = display.make_console(verbose)
    if run_dir is None:
        with tempfile.TemporaryDirectory() as scratch:
            return _fit(data, config, runs.at(scratch), console, publish=False)
    return _fit(data, config, runs.at(run_dir), console, publish=True)


def load(run_dir: files.PathLike) -> Forecaster:
    """Returns a run's best weights. It needs no data."""
    return Forecaster(weights.best_of(runs.at(run_dir)))


def _fit(
    data: Sequences | Splits | None,
    config: Config,
    run: RunDirectory,
    console: Console,
    publish: bool,
) -> Forecaster:
    started = time.monotonic()
    splits = _as_splits(data, config)
    config = training.with_epochs_as_steps(config, len(splits.train))
    # Options alone define simulated data, whose last bits may differ between machines.
    fingerprint = None if catalog.is_simulated(config) else runs.fingerprint(splits)
    resumed = run.exists()
    if resumed:
        runs.require_same(run, config, fingerprint)
        if runs.is_finished(run):
            console.print(f"{run.path} is finished. Choose another --run_dir to train again.")
            report.print_figures(
                console, "Test", run.read_metrics()["test"], presets.published(config)
            )
            return load(run.path)

    model = Forecaster(weights.initial(splits.train, config, run))
    splits = splits.map(lambda part: part.with_default_gap(model.network.spec.frame_gap))
    model.require_fit(splits.train, "training data")
    model.require_fit(splits.validation, "validation data")
    model.require_fit(splits.test, "test data")
    task = training.make_task(model.network, splits, model.evaluator)
    if not resumed:
        runs.create(run, runs.Record(config, model.network.spec, fingerprint))
    _introduce(console, model.network, splits)
    best = loop.train(task, config, run, console)
    console.print(f"Keeping step {best.step}, with validation {task.score} {best.score:.4g}.")
    if publish:
        model.export(run.saved_model)
        figures = evaluation.test(model, splits, run.figures, config, seed=config.seed)
        report.print_figures(console, "Test", figures, presets.published(config))
        summary = {
            "best_step": best.step,
            f"validation_{task.score}": best.score,
            "seconds": None if resumed else round(time.monotonic() - started),
            "device": devices.describe(),
        }
        run.update_metrics({"test": figures, "training": summary})
        console.print(f"Done. Metrics, figures, logs and the SavedModel are in {run.path}")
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
        f"{network.spec.likelihood} likelihood, {config.solver}, {config.objective} objective."
    )
