"""What a run says of a clip's objects: their table, their figures, and the clip with both drawn."""

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from rich.console import Console

from ode2vae_tf.inference import trials
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.plots import tracks as plots
from ode2vae_tf.tracking.films import Film
from ode2vae_tf.tracking.tracks import placed
from vae_zoo.core.io import files

_SIDE, _MOST_SHOWN, _TRAIL, _NUM_DRAWS = 480, 180, 12, 32


def describe(console: Console, film: Film, pixels_per_unit: float | None) -> None:
    unit = f"units of {pixels_per_unit:g} " if pixels_per_unit else ""
    hint = "" if pixels_per_unit else " --pixels_per_unit sets another unit."
    console.print(
        f"Lengths are in {unit}pixels of the original frames, and a video's times in seconds.{hint}"
    )
    for at, one in enumerate(_summaries(film), 1):
        arm = f" on an arm of {one['arm']:.4g}" if one["arm"] else ""
        console.print(
            f"Object {at} {one['motion']}{arm}: {', '.join(one['coordinates'])}. "
            f"It is seen in {one['seen']:.0%} of the frames."
        )


def print_choice(console: Console, error: float, rival: float, kept: bool) -> None:
    console.print(
        f"The objects are not quite rigid. Their forecasts have {error:.2g} of the mean image's "
        f"error, and those of the clip's strongest swing {rival:.2g}, so the "
        + ("objects are kept." if kept else "swing is taken. --objects=N keeps the objects.")
    )


def write(film: Film, model: Forecaster, run: Path, figures: Path) -> list[dict[str, Any]]:
    """Takes the model that has not seen the test part. Returns "objects" of metrics.json."""
    _write_table(film, run / "tracks.csv")
    at = max(
        range(len(film.clips)),
        key=lambda at: film.timelines[at].size - film.timelines[at].test_from,
    )
    timeline, summaries = film.timelines[at], _summaries(film)
    start, rows = max(timeline.test_from, timeline.size // 2), film.rows_of(timeline)
    draws = np.zeros((0, timeline.size - start, len(summaries), 2))
    if model.network.finding.stage and start < timeline.size:
        draws = _forecasts(
            film, model, trials.Trial(timeline, start, np.arange(start, timeline.size))
        )
        truth = film.tracks.poses[rows, :, :2]
        errors = np.ma.masked_invalid(np.square(draws[0] - truth[start:]).sum(-1)).mean(0) ** 0.5
        spreads = np.ma.masked_invalid(truth).var(0).sum(-1) ** 0.5
        for one, error, spread in zip(summaries, errors.tolist(), spreads.tolist(), strict=True):
            one |= {"forecast_rmse": error, "spread": spread}
    files.make_directory(figures)
    _animate(film, at, start, draws, figures / "tracks.gif")
    return summaries


def _summaries(film: Film) -> list[dict[str, Any]]:
    chart = film.chart
    return [
        {
            "motion": note,
            "coordinates": list(chart.bodies[at]),
            "arm": chart.pivots[at] or None,
            "seen": float(np.isfinite(film.tracks.poses[:, at, 0]).mean()),
        }
        for at, note in enumerate(chart.notes)
    ]


def _poses(film: Film) -> np.ndarray:
    """The tracked places, with the chart's angles. Those are NaN for an object that has none."""
    angles = np.where(
        film.chart.matrix[1:, :, 2].any(0), film.chart.poses(film.values)[..., 2], np.nan
    )
    return np.dstack([film.tracks.poses[..., :2], angles])


def _write_table(film: Film, path: Path) -> None:
    poses, text, is_several = (
        _poses(film),
        io.StringIO(),
        len({one.name for one in film.timelines}) > 1,
    )
    names = ["x", "y", "angle"] if np.isfinite(poses[..., 2]).any() else ["x", "y"]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*(["sequence"] if is_several else []), "time", "object", *names])
    for one in film.timelines:
        for time, own in zip(
            one.times.tolist(), poses[film.rows_of(one), :, : len(names)], strict=True
        ):
            for number, pose in enumerate(own, 1):
                cells = [f"{value:.7g}" if np.isfinite(value) else "" for value in pose]
                writer.writerow([*([one.name] if is_several else []), time, number, *cells])
    with files.replacing(path) as file:
        file.write(text.getvalue().encode())


def _forecasts(film: Film, model: Forecaster, trial: trials.Trial) -> np.ndarray:
    """Returns places `[draw, time, object, (x, y)]`. The first draw is the mean path."""
    predictor = model.predictor.allowing_nan()
    belief = trials.infer(predictor, [trial])
    paths = [
        predictor.latents(belief, trial.times[None], *sampling)["latents"][:, 0]
        for sampling in ((), (_NUM_DRAWS, model.config.seed))
    ]
    return film.chart.poses(np.concatenate(paths)[..., : len(film.chart.names)])[..., :2]


def _animate(film: Film, at: int, start: int, draws: np.ndarray, path: Path) -> None:
    """Of a long clip, it shows the part in which the forecast begins."""
    timeline, factor = film.timelines[at], _SIDE / max(film.tracks.size)
    size = [max(1, round(factor * side)) for side in film.tracks.size]
    step = 1 if timeline.size <= _MOST_SHOWN else 2
    end = min(timeline.size, start + step * _MOST_SHOWN // 2)
    shown = np.arange(max(0, end - step * _MOST_SHOWN), end, step)
    poses, views = (one[film.rows_of(timeline)] for one in (_poses(film), film.tracks.views))
    lengths = [
        arm or np.linalg.norm(shape, axis=1).max()
        for arm, shape in zip(film.chart.pivots, film.tracks.shapes, strict=True)
    ]

    def marks(row: int) -> plots.Marks:
        arms = [
            placed(pose[None], np.array([[0, 0], [0, -length]]))[0]
            for pose, length in zip(poses[row], lengths, strict=True)
        ]
        trails = poses[max(0, row - _TRAIL) : row + 1, :, :2].swapaxes(0, 1)
        ahead = (draws[:, row - start] if row >= start else draws[:0, 0]).swapaxes(0, 1)
        caption = f"t = {timeline.times[row]:.2f}   dots: tracks"
        caption += "   white: forecast, with its 90% region" if ahead.size else ""
        shaken = views[row][:, :2].T, factor * views[row][:, 2]
        places = (
            film.in_pixels(np.array(one), size) @ shaken[0] + shaken[1]
            for one in (trails, arms, ahead)
        )
        return plots.Marks(caption, *places)

    frames = (
        Image.fromarray(one).resize(size, reducing_gap=2) for one in film.clips[at].frames(shown)
    )
    plots.animation(path, frames, list(map(marks, shown.tolist())), 40 * step)
