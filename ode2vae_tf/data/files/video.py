"""Reads animations, videos and folders of frames as sequences of uint8 images."""

import dataclasses
import itertools
import math
from pathlib import Path

import numpy as np

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.files import clip_times
from ode2vae_tf.data.files import clips as decoding
from ode2vae_tf.data.sequences import Labels, Sequences
from vae_zoo.core.errors import InputError, located, notice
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
    peaks = (
        images.deep_peaks(stills) if stills else decoding.deep_peaks(source)
        for source, stills in stills_of.items()
    )
    white = images.common_white(itertools.chain.from_iterable(peaks))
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
        for frame in decoding.frames(path):
            with located(path):
                sides = _sides(options, longest, *frame.image.size[::-1])
                layout = images.Layout((*sides, 1 if grey else 3), white=white, box=options.crop)
            _require_room(path, max(frame.total, len(frames) + 1), layout, room)
            frames.append(layout.convert(frame.image))
            times.append(frame.time)
        stamps = np.array(times, float)
        if path.suffix.lower() in decoding.ANIMATIONS:
            shown, stamps = clip_times.with_held_frames(stamps, frame.tick)
            _require_room(path, len(shown), layout, room)
            frames = [frames[index] for index in shown]
        values = np.stack(frames)
    return values, clip_times.times(path, stamps, frame.tick, frame.rates)


def _require_room(source: Path, count: int, layout: images.Layout, room: int) -> None:
    if count * math.prod(layout.shape) > room:
        raise InputError(
            f"{source}: {count} frames of {list(layout.shape)} go past the limit of "
            f"{_MAX_VALUES:,} values in all. Make them smaller with --image_size or --grey."
        )
