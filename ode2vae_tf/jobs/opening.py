"""Opens a run's final model. It loads nothing that draws, so a forecast starts sooner."""

from typing import Any

from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.store import runs, seen, weights
from vae_zoo.core.io import files
from vae_zoo.core.training import watchers
from vae_zoo.core.training.run_dir import RunDirectory


def load(run_dir: files.PathLike) -> Forecaster:
    """Returns a run's best weights, or its refit's. It needs no data.

    Examples:
        >>> model = ode2vae_tf.load("runs/waves")
    """
    return final_model(runs.at(run_dir))


def final_model(run: RunDirectory, frame_gap: float | None = None) -> Forecaster:
    """`frame_gap` counts as one frame, in place of the run's own gap."""
    model = Forecaster(weights.final_of(run, frame_gap))
    runs.say_if_unfinished(run)
    add_earlier_weights(model, run)
    model.history = watchers.history_of(run)
    add_test(model, run.read_metrics().get("test", {}), runs.read(run).spec.frame_gap)
    return model


def add_earlier_weights(model: Forecaster, run: RunDirectory) -> None:
    """Lets a refitted model be scored on rows that it was fitted to."""
    if model.before_refit is None and weights.has_refit(run):
        gap = model.network.spec.frame_gap
        model.before_refit = Forecaster(weights.best_of(run, frame_gap=gap))
        model.refitted_rows = seen.read(runs.refit_of(run))


def add_test(model: Forecaster, figures: dict[str, Any], frame_gap: float) -> None:
    """Tells the model how far ahead it was tested, on frames `frame_gap` apart."""
    model.backtest = figures.get("backtest")
    if model.backtest:
        horizon = model.backtest["beats_until"] or model.backtest["validated_until"]
        model.validated_frames = horizon / frame_gap
    elif "over_time" in figures and "imputed_frame" not in figures:
        model.validated_frames = len(figures["over_time"]["mse"]) - model.config.context_length
