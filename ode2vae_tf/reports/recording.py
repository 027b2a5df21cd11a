"""The figures and the table that a run on a user's own data leaves beside its metrics."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ode2vae_tf.analysis.character import Simulation
from ode2vae_tf.data import angles, spectrum
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.inference import trials
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.inference.predictor import Belief
from ode2vae_tf.inference.results import Forecast
from ode2vae_tf.plots import backtests, simulations
from ode2vae_tf.plots import forecasts as plots
from ode2vae_tf.scoring import calibration, verdict
from vae_zoo.core.io import files

_NUM_WINDOWS, _NUM_CLIPS = 3, 2
_MAX_POINTS, _MAX_FRAMES = 400, 60
_MAX_PORTRAITS = 3
_LEAST_SIMULATED = 16
_FORECAST_SHARE = 0.15


def draw_errors(model: Forecaster, backtest: Mapping[str, Any], directory: Path) -> None:
    spec = model.network.spec
    labels = {name: verdict.label(name, spec.is_image) for name in backtest["errors"]}
    unit = "" if spec.is_image else " / variance"
    backtests.error_by_lead(directory / "backtest.png", backtest, labels, unit)


def draw_forecasts(model: Forecaster, whole: Sequence[Timeline], directory: Path) -> None:
    """Shows forecasts from the first start of the backtest, its last, and one between."""
    spec, planned = model.network.spec, trials.plan(whole, model.network)
    count, limit = (_NUM_CLIPS, _MAX_FRAMES) if spec.is_image else (_NUM_WINDOWS, _MAX_POINTS)
    shown = [planned[at] for at in np.unique(np.linspace(0, len(planned) - 1, count).astype(int))]
    size = min(limit, max(one.timeline.size - one.start for one in shown))
    # A clip shows the end of its forecast, at the camera's own pace.
    firsts = [
        max(one.start, one.timeline.size - size) if spec.is_image else one.start for one in shown
    ]
    rows = [
        np.linspace(first, one.timeline.size - 1, size).round().astype(int)
        for one, first in zip(shown, firsts, strict=True)
    ]
    times = np.stack([one.timeline.times[at] for one, at in zip(shown, rows, strict=True)])
    belief, count = (
        trials.infer(model.predictor, shown),
        2 if spec.is_image else calibration.NUM_SAMPLES,
    )
    forecast = Forecast(**model.predictor.forecast(belief, times, count, 0))
    plots.latent_paths(directory / "latent_paths.png", forecast)
    if spec.is_image:
        truth = np.stack([one.timeline.frames[at] for one, at in zip(shown, rows, strict=True)])
        box = backtests.moving_part(truth)
        clips = {"truth": truth[box], "forecast": forecast.mean[box]}
        ahead = [f"+{row - shown[0].start + 1}" for row in rows[0]]
        plots.frames(directory / "forecast.png", clips, 0, spec.peak, ahead, num_columns=10)
        plots.animation(directory / "forecast.gif", clips, spec.peak, milliseconds=60)
        return
    pieces = [np.s_[max(0, 2 * one.start - one.timeline.size - 3) :] for one in shown]
    frames = [one.timeline.frames[at] for one, at in zip(shown, pieces, strict=True)]
    if spec.angles:  # The forecast goes on from the last given value, and so must the truth.
        for index, one in enumerate(shown):
            whole_turns = angles.unwrapped(frames[index], spec.turns)
            last = one.start - 1 - pieces[index].start
            frames[index] = whole_turns + np.nan_to_num(frames[index][last] - whole_turns[last])
    data = Sequences.of_unequal_length(
        frames, [one.timeline.times[at] for one, at in zip(shown, pieces, strict=True)]
    )
    several = len({one.name for one in whole}) > 1
    titles = [f"{one.timeline.name}: " * several + f"from row {one.start:,}" for one in shown]
    labels = dataclasses.replace(spec.labels, sequence_column="window")
    bands = forecast.times, forecast.mean, forecast.lower, forecast.upper
    ends = np.array([one.timeline.times[one.start - 1] for one in shown])
    plots.fan_chart(
        directory / "forecast.png", data.labelled(labels, titles), bands, ends, whole=True
    )


def draw_simulation(
    model: Forecaster, timeline: Timeline, simulation: Simulation, directory: Path
) -> None:
    """Shows the first value."""
    spec, gap = model.network.spec, simulation.times[1] - simulation.times[0]
    source = Sequences(timeline.frames[None], timeline.times).labelled(spec.labels)
    column = np.flatnonzero(spec.is_scored)[0]
    values = timeline.frames.reshape(timeline.size, -1)[:, [column]].astype(float)
    data = spectrum.on_grid(values, timeline.times / gap)[:, 0]
    paths = [one for one in simulation.sampled[..., 0] if np.isfinite(one).all()]
    if paths and len(data) >= _LEAST_SIMULATED:
        name = source.feature_names[column]
        simulations.draw(directory / "simulation.png", data, paths, gap, name)


def write_kinematics(
    model: Forecaster, timeline: Timeline, belief: Belief, run: Path, directory: Path
) -> None:
    """Writes the phase portrait and, for a table, kinematics.csv, on past the recording's end."""
    spec, posterior = model.network.spec, model.network.posterior
    given = timeline.times[-posterior.history :]
    settled = given[min(5 * posterior.stride, len(given) // 4) :]
    ahead = np.arange(
        1, max(8, min(round(_FORECAST_SHARE * timeline.size), 256 * posterior.stride))
    )
    times = np.concatenate([settled, given[-1] + spec.frame_gap * ahead])[None]
    files.make_directory(directory)
    if spec.is_image:
        path = model.predictor.latents(belief, times)
        widest = path["position"][0, 0].std(0).argmax()
        position, rate = (path[name][0, 0][:, [widest]] for name in ("position", "velocity"))
        backtests.phase_portrait(
            directory / "phase_portrait.png", position, rate, len(settled), ["main coordinate"]
        )
        return
    source = Sequences(timeline.frames[None], timeline.times).labelled(spec.labels)
    rows = model.rate_rows(source, belief, times)
    rows.write_csv(run / "kinematics.csv")
    shown = np.flatnonzero(spec.is_scored)[:_MAX_PORTRAITS]
    names = [source.feature_names[at] for at in shown]
    backtests.phase_portrait(
        directory / "phase_portrait.png",
        rows.mean[:, shown],
        rows.lower[:, shown],
        len(settled),
        names,
    )
