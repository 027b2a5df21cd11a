"""Trains the defaults on the first 70% of a clip, and scores its tracks, constants and forecast.

python -m benchmarks.clips                    # The clips of `benchmarks.scenes`.
python -m benchmarks.clips --data=clip.mp4    # Your own, of which only the forecast is scored.
"""

import dataclasses
import fractions
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import pandas as pd

import ode2vae_tf
from benchmarks import scenes
from ode2vae_tf.data.files import video
from ode2vae_tf.equations.law import Law
from ode2vae_tf.equations.programs import Program
from ode2vae_tf.tracking import tracker
from ode2vae_tf.tracking.coordinates import Chart
from ode2vae_tf.tracking.tracks import resized
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    data: str = option("", "A video file, in place of the rendered clips.")
    image_size: int | None = option(None, "The longer side of the model's frames.", minimum=8)
    scenes: tuple[str, ...] = option((), "The rendered clips to run, if not all.")
    seed: int = option(0, "Of the rendered clips. Those from 100 on are for tuning.", minimum=0)
    output_dir: str = option("", "Keeps the clips and their runs.")


def scored(clip: Path, folder: Path, side: int | None, scene: scenes.Scene | None) -> pd.Series:
    """Errors of places are in the file's pixels. Without a `scene`, the tracks are the truth."""
    whole = ode2vae_tf.read_sequences(clip, image_size=(side or video.TRAINING_SIDE,))
    times, frames = whole.times[0], whole.observations[0]
    count, given, run = round(scenes.GIVEN * len(times)), folder / "given.mp4", folder / "run"
    size = _cut(clip, given, times[:count])
    start = time.process_time()
    model = ode2vae_tf.fit(
        None,
        ode2vae_tf.Config(data=str(given), image_size=(side,) if side else ()),
        run,
        verbose=False,
    )
    found = {"seconds": time.process_time() - start}
    print(f"{clip.name}: " + "; ".join(model.law.equations), file=sys.stderr, flush=True)
    path = model.mean_path(frames[None, :count], times[:count], times[count:])
    errors = (
        np.square(one - frames[count:]).mean() for one in (path["mean"], frames[:count].mean(0))
    )
    found["frames"] = np.divide(*errors)
    if not (stage := model.network.finding.stage):
        return pd.Series(found)

    table = pd.read_csv(run / "tracks.csv")
    tracks = table[["x", "y"]].to_numpy().reshape(count, -1, 2)
    truth = _true_places(clip, times, scene)
    # For each true object, the track that is nearest to it.
    apart = np.linalg.norm(tracks[:, None] - truth[:count, :, None], axis=-1)
    order = np.ma.median(np.ma.masked_invalid(apart), 0).argmin(1)
    misses = tracks[:, order] - truth[:count]
    values = path["position"][0, :, : len(stage.matrix) // 3]
    places = Chart((), (), (), stage.matrix, (), ()).poses(values)[:, order, :2]
    places = resized(places, np.divide(size, frames.shape[2:0:-1]))
    if scene:
        found["tracks"] = _rms(misses)
        found["constants"] = max(
            abs(_constant(model.network.finding.law, name, order) / value - 1)
            for name, value in scene.constants.items()
        )
    else:  # Two trackings may not agree on where an object's centre is.
        places -= np.nanmedian(misses, 0)
    spread = _rms(truth[count:] - np.nanmean(truth[count:], 0))
    found |= {"places": _rms(places - truth[count:]) / spread, "objects": tracks.shape[1]}
    return pd.Series(found)


def _cut(clip: Path, part: Path, times: np.ndarray) -> tuple[int, int]:
    """Copies the first frames without loss. Returns their width and height."""
    tick = fractions.Fraction(1, 90_000)
    with av.open(str(clip)) as source, av.open(str(part), "w") as container:
        stream = container.add_stream("libx264", options={"qp": "0", "preset": "ultrafast"})
        stream.time_base = stream.codec_context.time_base = tick
        for at, (stamp, frame) in enumerate(zip(times, source.decode(video=0), strict=False)):
            if not at:
                stream.width, stream.height = frame.width, frame.height
                stream.pix_fmt = frame.format.name
                stream.colorspace, stream.color_range = frame.colorspace, frame.color_range
            frame.pts, frame.time_base = round((stamp - times[0]) / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        return stream.width, stream.height


def _true_places(clip: Path, times: np.ndarray, scene: scenes.Scene | None) -> np.ndarray:
    if scene:  # Its paths are measured from a pixel's corner.
        return np.stack([body.path(times)[:, :2] - 0.5 for body in scene.bodies], 1)
    (stream,) = video.streams(clip, ode2vae_tf.Config()).values()
    tracks = tracker.track([video.Footage(len(times), stream)], None)
    assert tracks is not None
    return tracks.poses[..., :2]


def _rms(offsets: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(np.square(offsets).sum(-1))))


def _constant(law: Law, name: str, order: np.ndarray) -> float:
    """Reads a `Scene`'s constant off a law, whatever its other terms. It is 0 if it is missing."""
    kind, at = name.split()[0], int(name.split()[1])
    own = str(order[at] + 1) if len(order) > 1 or "y" not in law.states else ""
    if kind == "mass_ratio":
        other = order[at - 1] + 1
        inverse = law.values.get(f"mass ratio m{other}/m{own}", np.inf)
        return law.values.get(f"mass ratio m{own}/m{other}", 1 / inverse)
    if kind == "restitution":
        return law.values.get(f"restitution at the upper limit of y{own}", 0.0)
    position = "theta" + (own if len(order) > 1 else "") if kind == "pull" else f"y{own}"
    if position not in law.positions:
        return 0.0
    rest = {name: 0.0 if name.endswith("'") else one.centre for name, one in law.states.items()}
    state = law.values | rest | {"t": 0.0, position: rest[position] + np.array([0, 1e-4])}
    here, near = Program([law.states[f"{position}'"].rate])(state)[0] + np.zeros(2)
    return float(here if kind == "gravity" else (here - near) / 1e-4)


def _run(given: cli.Given) -> None:
    flags, rows = Flags(**given), {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in [Path(flags.data).stem] if flags.data else flags.scenes or scenes.SCENES:
            (folder := Path(flags.output_dir or scratch, name)).mkdir(parents=True)
            clip, scene = Path(flags.data or folder / f"{name}.mp4"), None
            if not flags.data:
                rng = np.random.default_rng([flags.seed, list(scenes.SCENES).index(name)])
                scene = scenes.SCENES[name](rng)
                scenes.write(clip, scenes.frames(scene, rng), scene.rate)
            rows[name] = scored(clip, folder, flags.image_size, scene)
            print(rows[name].round(4).to_dict(), file=sys.stderr, flush=True)
    table = pd.DataFrame(rows).T
    table.loc["median"] = table.fillna(np.inf).median()
    print(table.round(4).to_string())


if __name__ == "__main__":
    sys.exit(cli.run(_run, __doc__, Flags))
