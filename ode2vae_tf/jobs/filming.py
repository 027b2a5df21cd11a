"""From a run's frames to the tracks of their objects, in the user's units."""

import importlib.util
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from rich.console import Console

from ode2vae_tf.config import Config
from ode2vae_tf.data.files import video
from ode2vae_tf.data.files.video import Footage
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.tracking import coordinates
from ode2vae_tf.tracking.films import Film
from vae_zoo.core import display
from vae_zoo.core.errors import InputError, Notice, notice

_SWING = "Its strongest periodic motion is followed instead."


def tracked(
    console: Console, whole: Sequence[Timeline], config: Config, spec: DataSpec
) -> Film | None:
    """Returns None if the frames are no images, or if no objects are wanted or found."""
    typed = set(re.findall(r"\w+", re.sub("#.*", "", config.equations)))
    asked = "--objects" if config.objects else "--pixels_per_unit" if config.pixels_per_unit else ""
    if asked and not spec.is_image:
        raise InputError(f"{asked} needs video, but these frames are {list(spec.event_shape)}.")
    if asked and config.objects == 0:
        raise InputError("--pixels_per_unit scales the objects' tracks, and --objects=0 has none.")
    if not spec.is_image or config.objects == 0 or "swing" in typed:
        return None
    if not importlib.util.find_spec("cv2"):
        _without(asked, "Tracking objects needs OpenCV. Install the extra 'video'.")
        return None
    from ode2vae_tf.tracking import tracker

    files = _files(whole, config)
    clips, where = files or _arrays(whole, spec), config.data or "The frames"
    try:
        with (
            display.counting(console, "Tracking", sum(one.length for one in clips)) as advance,
            warnings.catch_warnings(action="ignore", category=Notice),  # Reading gave them.
        ):
            tracks = tracker.track(clips, config.objects, advance)
    except tracker.UnusableClip as error:
        if files:
            raise InputError(f"{where}: {error}") from error
        _without(asked, f"{where}: {error}")  # An array may be a field, and no film.
        return None
    if tracks is None:
        _without(asked, f"{where}: what moves is no rigid object.", console)
        return None
    if len(tracks.turns) < (config.objects or 0):
        raise InputError(
            f"{where}: --objects={config.objects}, but only {len(tracks.turns)} thing(s) move. "
            "Lower it, or leave it out."
        )
    corner = np.array(config.crop[1::-1] or (0, 0), float)
    unit, poses = config.pixels_per_unit or 1.0, tracks.poses.copy()
    poses[..., :2] = (poses[..., :2] + corner) / unit
    tracks = tracks._replace(poses=poses, shapes=tuple(one / unit for one in tracks.shapes))
    known = np.concatenate([np.arange(one.size) < one.test_from for one in whole])
    return Film(whole, clips, *coordinates.choose(tracks, known, typed), corner, unit)


def _without(asked: str, reason: str, console: Console | None = None) -> None:
    if asked:
        raise InputError(f"{asked} cannot be met. {reason}")
    (console.print if console else notice)(f"{reason} {_SWING}")


def _files(whole: Sequence[Timeline], config: Config) -> list[Footage]:
    """A file shows more than the model's small frames do. A pause may have cut it in pieces."""
    path = Path(config.data)
    if not config.data or not (path.is_dir() or video.is_clip(path)):
        return []
    streams, begun, clips = video.streams(path, config), dict[str, int](), []
    for one in whole:
        if one.name not in streams:
            return []
        first, stream = begun.get(one.name, 0), streams[one.name]
        begun[one.name] = first + one.size
        clips.append(Footage(one.size, lambda rows, at=first, of=stream: of(rows + at)))  # type: ignore[misc]
    return clips


def _arrays(whole: Sequence[Timeline], spec: DataSpec) -> list[Footage]:
    low = 0.0 if spec.likelihood == "bernoulli" else min(np.nanmin(one.frames) for one in whole)

    def footage(frames: np.ndarray) -> Footage:
        usual = np.nan_to_num(
            np.ma.masked_invalid(frames[:: 1 + len(frames) // 16]).mean(0).filled(low)
        )

        def pictures(rows: np.ndarray) -> Iterator[np.ndarray]:
            for frame in map(frames.__getitem__, rows):
                shares = (np.where(np.isnan(frame), usual, frame) - low) / spec.peak
                if shares.shape[-1] != 3:
                    shares = shares.mean(-1, keepdims=True).repeat(3, -1)
                yield (255 * shares).clip(0, 255).round().astype(np.uint8)

        return Footage(len(frames), pictures)

    return [footage(one.frames) for one in whole]
