"""Reads animations, videos and folders of frames as sequences of uint8 images."""

import dataclasses
import functools
import itertools
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.files import clip_times
from ode2vae_tf.data.files import clips as decoding
from ode2vae_tf.data.sequences import Labels, Sequences
from vae_zoo.core import display
from vae_zoo.core.errors import InputError, Notice, located, notice
from vae_zoo.core.io import array_files, arrays, images

SUFFIXES = (
    *(".gif", ".apng", ".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".avi", ".mkv", ".webm", ".ogv"),
    *(".mpg", ".mpeg", ".vob", ".mts", ".m2ts", ".ts", ".wmv", ".asf", ".flv", ".mxf", ".dv"),
)
# Training holds each value as float32 at times.
_MAX_VALUES = array_files.MAX_BYTES_IN_MEMORY // 4

# Enough to see a small object, and few enough values to sample long forecasts.
TRAINING_SIDE = 128

Clip = tuple[np.ndarray, np.ndarray | None]


class Footage(NamedTuple):
    """A clip that is not held in memory. `frames` yields those at increasing rows, as uint8 RGB."""

    length: int
    frames: Callable[[np.ndarray], Iterator[np.ndarray]]


def read(
    path: Path, options: DataOptions, channels: int | None = None, longest: int = 0
) -> Sequences:
    """Each video, and each folder of frames, within `path` is a sequence.

    Args:
        channels: 1 or 3. By default, frames keep their colour if they have any.
        longest: Without --image_size, shrink frames with a longer side to this one.
    """
    stills_of = _sources(path)
    sources = list(stills_of)
    white = _white(stills_of)
    grey = options.grey or channels == 1
    clips: list[Clip] = []
    for source in sources:
        room = _MAX_VALUES - sum(frames.size for frames, _ in clips)
        if stills := stills_of[source]:
            layout = images.common_layout(
                stills,
                options.image_size,
                grey,
                white,
                lambda *sides: _sides(options, longest, *sides),
            )
            layout = dataclasses.replace(layout, box=options.crop)
            _require_room(source, len(stills), layout, room)
            clips.append((np.stack([layout.read(still) for still in stills]), None))
        else:
            clips.append(_read_clip(source, options, grey, white, room, longest))
        if clips[-1][0].shape[1:3] != clips[0][0].shape[1:3]:
            raise InputError(
                f"The frames differ in size: {sources[0]} has {list(clips[0][0].shape[1:3])} and "
                f"{source} {list(clips[-1][0].shape[1:3])}.\n"
                "Give them one size with --image_size=HEIGHT,WIDTH."
            )
    channels = channels or (3 if any((part != part[..., :1]).any() for part, _ in clips) else 1)
    frames = [
        np.broadcast_to(part[..., :channels], (*part.shape[:3], channels)) for part, _ in clips
    ]
    times = [stamps for _, stamps in clips if stamps is not None]
    if 0 < len(times) < len(clips):
        notice(f"{path}: only some sequences have times, so all are taken as evenly spaced.")
    with located(path):
        data = Sequences.of_unequal_length(frames, times if len(times) == len(clips) else None)
    return data.labelled(Labels(pixel_bytes=True), [source.name for source in sources])


def streams(path: Path, options: DataOptions) -> dict[str, Callable[..., Iterator[np.ndarray]]]:
    """Returns a `Footage`'s `frames` for each sequence that `read` names, cropped and not resized.

    It is empty if the names do not tell them apart.
    """
    stills_of = _sources(path)
    with warnings.catch_warnings(action="ignore", category=Notice):
        white = _white(stills_of)
    found = {
        source.name: functools.partial(_streamed, source, stills, options.crop, white)
        for source, stills in stills_of.items()
    }
    return dict(found) if len(found) == len(stills_of) else {}


def _streamed(
    source: Path, stills: list[Path], box: tuple[int, ...], white: int, rows: np.ndarray
) -> Iterator[np.ndarray]:
    def converted(image: Image.Image) -> np.ndarray:
        return np.asarray(images.Layout((1, 1, 3), white=white, box=box).unsized(image))

    if stills:
        yield from (images.decoded(stills[row], converted) for row in rows)
        return
    if source.suffix.lower() in decoding.ANIMATIONS:
        stamps, ticks = np.array([(one.time, one.tick) for one in decoding.frames(source)]).T
        rows = clip_times.with_held_frames(stamps, ticks[0])[0][rows]
    with arrays.reading(source, decoding.EXPECTED):
        for count, frame in zip(np.bincount(rows), decoding.frames(source), strict=False):
            if count:
                yield from [converted(frame.draw())] * count


def _white(stills_of: dict[Path, list[Path]]) -> int:
    peaks = (
        images.deep_peaks(stills) if stills else decoding.deep_peaks(source)
        for source, stills in stills_of.items()
    )
    return images.common_white(itertools.chain.from_iterable(peaks))


def is_clip(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or images.is_animation(path)


def _sources(path: Path) -> dict[Path, list[Path]]:
    """Maps each folder of frames to its frames, and each clip to none, in the sequences' order."""
    if not path.is_dir():
        return {path: []}
    found = images.find(path, (*SUFFIXES, *images.SUFFIXES), required=False)
    sources: dict[Path, list[Path]] = {}
    for file in found or images.find(path):
        if is_clip(file):
            sources[file] = []
        else:
            sources.setdefault(file.parent, []).append(file)
    return {source: sources[source] for source in images.in_natural_order(sources)}


def _sides(options: DataOptions, longest: int, height: int, width: int) -> tuple[int, int]:
    if options.crop:
        images.box_within(options.crop, height, width)
        height, width = options.crop[2:]
    shrunk = (longest,) if 0 < longest < max(height, width) else ()
    return images.sides(options.image_size or shrunk, height, width)


def _read_clip(
    path: Path, options: DataOptions, grey: bool, white: int, room: int, longest: int
) -> Clip:
    frames: list[np.ndarray] = []
    times = []
    with arrays.reading(path, decoding.EXPECTED):
        for frame in _with_progress(path):
            image = frame.draw()
            with located(path):
                sides = _sides(options, longest, *image.size[::-1])
                layout = images.Layout((*sides, 1 if grey else 3), white=white, box=options.crop)
            _require_room(path, max(frame.total, len(frames) + 1), layout, room)
            frames.append(layout.convert(image))
            times.append(frame.time)
        stamps = np.array(times, float)
        if path.suffix.lower() in decoding.ANIMATIONS:
            shown, stamps = clip_times.with_held_frames(stamps, frame.tick)
            _require_room(path, len(shown), layout, room)
            frames = [frames[index] for index in shown]
        values = np.stack(frames)
    return values, clip_times.times(path, stamps, frame.tick, frame.rates)


def _with_progress(path: Path) -> Iterator[decoding.Frame]:
    """Only a terminal is shown the bar, since a reader has no log."""
    frames, console = decoding.frames(path), display.make_console(sys.stdout.isatty())
    for first in frames:
        with display.counting(console, f"Reading {path.name}", first.total) as advance:
            for frame in itertools.chain([first], frames):
                yield frame
                advance(1)


def _require_room(source: Path, count: int, layout: images.Layout, room: int) -> None:
    if count * math.prod(layout.shape) > room:
        raise InputError(
            f"{source}: {count} frames of {list(layout.shape)} go past the limit of "
            f"{_MAX_VALUES:,} values in all. Make them smaller with --image_size or --grey."
        )
