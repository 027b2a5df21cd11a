"""Evaluates a trained model: scores, baselines, figures and, on simulated data, the analysis."""

import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ode2vae_tf.analysis import horizon, landscape, physics
from ode2vae_tf.config import DataOptions
from ode2vae_tf.data import catalog, splitting, timelines
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.inference import backtest
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.inference.results import Forecast
from ode2vae_tf.jobs import run_data
from ode2vae_tf.plots import forecasts as plots
from ode2vae_tf.plots import free_runs as free_run_plots
from ode2vae_tf.reports import recording
from ode2vae_tf.reports.console import print_figures, print_verdict, print_written
from ode2vae_tf.scoring import baselines, calibration, published
from ode2vae_tf.scoring.metrics import NUM_SAMPLES
from ode2vae_tf.store import runs, seen, weights
from vae_zoo.core import display, waiting
from vae_zoo.core.errors import DivergenceError
from vae_zoo.core.io import files
from vae_zoo.core.training.fingerprints import Match
from vae_zoo.core.training.run_dir import name_for

Figures = dict[str, Any]
_NUM_SHOWN = 4


def evaluate_run(
    run_dir: files.PathLike,
    *,
    data: files.PathLike | None = None,
    dataset: str = "",
    data_dir: files.PathLike | None = None,
    num_samples: int = NUM_SAMPLES,
    seed: int | None = None,
    verbose: bool = True,
    reading: Mapping[str, Any] | None = None,
    loaded: run_data.Given | Splits | None = None,
    num_given: int | None = None,
) -> Figures:
    """Scores a run on its test part, another dataset's, or all of the file `data`.

    The run's own test part is stored as "test" in metrics.json; anything else under "other".

    Args:
        reading: Options for reading `data`, where they differ from the run's.
        loaded: What `run_data.to_score` gave, if it has been called already.
        num_given: The rows of a driven table that set the state, before its free run.
    """
    run = runs.at(run_dir)
    record = runs.read(run)
    runs.say_if_unfinished(run)
    seed = record.config.seed if seed is None else seed
    source = record.config.replace(data_dir=data_dir or record.config.data_dir)
    if data:
        source, name = source.replace(data=data, dataset=dataset), str(Path(data).resolve())
        directory = run.figures / name_for(Path(data))
    elif dataset not in ("", source.dataset):
        source, name, directory = (
            source.replace(data="", dataset=dataset),
            dataset,
            run.figures / dataset,
        )
    else:
        name, directory = "", run.figures
    with run.for_results() as results:
        directory = results.path / directory.relative_to(run.path)
        if data:
            given = loaded or run_data.to_predict(run, str(data), reading or {})
            assert isinstance(given, run_data.Given)
            sequences, frame_gap = given
            model = Forecaster(weights.best_of(run, frame_gap=frame_gap))
            model.require_fit(sequences, str(data))
            sequences = model.without_pauses(sequences, str(data))
            whole = timelines.of_sequences(sequences, model.network.spec)
            if seen.is_new(whole, seen.read(runs.refit_of(run))):
                model = Forecaster(weights.final_of(run, frame_gap))
            whole = model.to_test(whole, num_given)
            figures = _own_test(model, whole, sequences, None, directory, num_samples, seed)
        else:
            splits = loaded or run_data.parts(run, source)
            assert isinstance(splits, Splits)
            is_reread = not name and runs.match(run, splits, source.data) is not Match.SAME
            splits = splits.map(lambda part: part.with_default_gap(record.spec.frame_gap))
            frame_gap = splits.train.median_gap if name else None
            if is_reread:  # These are not the rows that "test" describes.
                run.say_read_differently(source.data)
                frame_gap = run_data.gap_as_read(splits, record.spec)
                name, directory = source.data, directory / name_for(Path(source.data))
            model = Forecaster(weights.best_of(run, frame_gap=frame_gap))
            model.require_fit(splits.test, source.dataset or source.data)
            figures = test(model, splits, directory, source, num_samples=num_samples, seed=seed)
        others = run.read_metrics().get("other", {})
        results.update_metrics({"other": others | {name: figures}} if name else {"test": figures})
    console = display.make_console(verbose)
    print_figures(console, Path(name).name or "Test", figures, published.for_config(source))
    if results is run:
        print_written(console, run.metrics, directory)
    print_verdict(console, figures)
    return figures


@waiting.shown("Testing")
def test(
    model: Forecaster,
    splits: Splits,
    directory: Path,
    source: DataOptions,
    *,
    num_samples: int = NUM_SAMPLES,
    seed: int,
) -> Figures:
    """Returns the "test" section of metrics.json, and draws its figures in `directory`."""
    if splits.imputed_frame is not None:
        return _imputation_test(model, splits, splits.imputed_frame, directory, num_samples, seed)
    if not source.dataset and splits.stream is None:
        whole = timelines.of_splits(splits, model.network.spec)
        return _own_test(model, whole, splits.test, splits.train, directory, num_samples, seed)
    figures = _forecast_test(model, splits.test, splits.train, directory, num_samples, seed)
    if catalog.is_simulated(source):
        figures["analysis"] = physics.analyse(model, source, directory, seed)
        figures["long"] = horizon.follow(model, source, directory)
        figures["valid_frames"] = figures["long"].pop("valid_frames")
    return figures


def _own_test(
    model: Forecaster,
    whole: Sequence[Timeline],
    data: Sequences,
    train: Sequences | None,
    directory: Path,
    num_samples: int,
    seed: int,
) -> Figures:
    """Backtests on the test rows of `whole`, which are `data`. Networks get windows too."""
    files.make_directory(directory)
    if model.runs_free:
        path, spec = directory / "forecast.png", model.network.spec
        draw = functools.partial(free_run_plots.draw, path, spec=spec)
        return _finite(backtest.run(model.predictor, whole, num_samples, seed, draw))
    if model.network.spec.controls:
        return _forecast_test(model, data, train, directory, num_samples, seed)
    windowed = {}
    if not model.network.posterior.reads_history:
        windowed = _forecast_test(model, data, train, directory, num_samples, seed)
    figures = _finite(backtest.run(model.predictor, whole, num_samples, seed))
    recording.draw_errors(model, figures["backtest"], directory)
    if windowed:
        kept = {
            name: figures[name]
            for name in ("mse_mean_path", "coverage", "crps", "baselines")
            if name in figures
        }
        return windowed | {"backtest": figures["backtest"] | kept}
    recording.draw_forecasts(model, whole, directory)
    plots.error_over_time(directory / "error_over_time.png", figures["over_time"], 0)
    return figures


def _forecast_test(
    model: Forecaster,
    data: Sequences,
    train: Sequences | None,
    directory: Path,
    num_samples: int,
    seed: int,
) -> Figures:
    length, data = model.config.context_length, splitting.windows(data, model.config.test_length)
    figures = _finite(model.evaluate(data, num_samples, seed))
    spec, scaler = model.network.spec, model.network.scaler
    mean, spread = spec.restored(scaler.mean.numpy()), scaler.scale.numpy()
    # Only scaling by feature leaves each one's own spread in the model.
    own = model.config.scaling == "feature" and not spec.is_image
    figures["baselines"] = baselines.forecasting(
        data,
        mean,
        train,
        length,
        crps="crps" in figures,
        spread=spread if own else None,
        scored=spec.is_scored,
    )
    # Neighbouring windows of a recording overlap almost wholly.
    rows = np.unique(np.linspace(0, len(data) - 1, _NUM_SHOWN).astype(int))
    shown = data[rows if model.config.test_length else slice(_NUM_SHOWN)]
    shown = shown[:, : max(length + 1, shown.sizes.max())]
    _draw(model, shown, shown[:, :length], directory)
    plots.error_over_time(directory / "error_over_time.png", figures["over_time"], length)
    return figures


def _imputation_test(
    model: Forecaster, splits: Splits, frame: int, directory: Path, num_samples: int, seed: int
) -> Figures:
    context, target = splits.train[:, : model.config.context_length], splits.test[:, [frame]]
    figures = _finite(model.evaluator(target, num_samples=num_samples, seed=seed, context=context))
    figures["baselines"] = baselines.imputation(
        splits.test, frame, model.network.scaler.mean.numpy()
    )
    _draw(model, splits.test[:_NUM_SHOWN], context[:_NUM_SHOWN], directory)
    return figures | {"imputed_frame": frame}


def _finite(figures: Figures) -> Figures:
    if not math.isfinite(figures["mse"]):
        raise DivergenceError(
            "Evaluation gave non-finite values: the latent path blows up on these sequences, or "
            "their times are far longer than the training data's. The checkpoints are intact."
        )
    return figures


def _draw(model: Forecaster, truth: Sequences, context: Sequences, directory: Path) -> None:
    files.make_directory(directory)
    spec = model.network.spec
    drive = (truth.controls, truth.times) if spec.controls else ()
    # Held-out data is shown as it was scored, even where a context has an unusual gap.
    belief = model.predictor.infer(context.observations, context.times, drive)
    forecast = Forecast(**model.predictor.forecast(belief, truth.times, calibration.NUM_SAMPLES, 0))
    plots.latent_paths(directory / "latent_paths.png", forecast)
    if forecast.energy is not None:
        landscape.draw_figures(model.network, vars(forecast), directory)
    if not spec.is_image:
        plots.curves(directory / "forecast.png", truth, forecast, context.length)
        return
    rows = {"truth": truth.observations, "forecast": forecast.mean}
    plots.frames(directory / "forecast.png", rows, context.length, spec.peak)
    plots.animation(directory / "forecast.gif", rows, spec.peak)
    if model.config.content_size:
        donors = np.roll(truth.observations, 1, 0)
        other = model.predictor.infer(np.roll(context.observations, 1, 0), context.times, drive)
        swapped = model.predictor.swap(belief, other, truth.times)
        rows = {"motion of": truth.observations, "object of": donors, "result": swapped}
        plots.frames(directory / "content_swap.png", rows, context.length, spec.peak)
