"""Reads GIFs, videos and folders of frames as sequences of uint8 images."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.sequences import Labels, Sequences
from vae_zoo.core.errors import InputError, located
from vae_zoo.core.io import array_files, arrays, images

SUFFIXES = (".gif", ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg")
# Training holds each value as float32 at times.
_MAX_VALUES = array_files.MAX_BYTES_IN_MEMORY // 4

Clip = tuple[np.ndarray, np.ndarray | None]


def read(path: Path, options: DataOptions, channels: int | None = None) -> Sequences:
    """Each video, and each folder of frames, within `path` is a sequence.

    Args:
        channels: 1 or 3. By default, frames keep their colour if they have any.
    """
    sources = _sources(path)
    grey = options.grey or channels == 1
    clips: list[Clip] = []
    for source in sources:
        room = _MAX_VALUES - sum(frames.size for frames, _ in clips)
        read_clip = _read_folder if source.is_dir() else _read_video
        clips.append(read_clip(source, options.image_size, grey, room))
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
    with located(path):
        data = Sequences.of_unequal_length(frames, times if len(times) == len(clips) else None)
    return data.labelled(Labels(pixel_bytes=True), [source.name for source in sources])


def _sources(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    videos = images.find(path, SUFFIXES, required=False)
    stills = [found for found in images.find(path, required=not videos) if found not in videos]
    return images.in_natural_order({*videos, *(still.parent for still in stills)})


def _read_folder(folder: Path, size: Sequence[int], grey: bool, room: int) -> Clip:
    found = [
        path
        for path in images.find(folder)
        if path.parent == folder and path.suffix.lower() not in SUFFIXES
    ]
    layout = images.common_layout(found, size, grey)
    _require_room(folder, len(found), layout, room)
    return np.stack([layout.read(path) for path in found]), None


def _read_video(path: Path, size: Sequence[int], grey: bool, room: int) -> Clip:
    frames: list[np.ndarray] = []
    times = []
    decode = _gif_frames if path.suffix.lower() == ".gif" else _video_frames
    with arrays.reading(path, "a GIF or a video"):
        for image, time, count in decode(path):
            with located(path):
                layout = images.Layout((*images.sides(size, *image.size[::-1]), 1 if grey else 3))
            _require_room(path, max(count, len(frames) + 1), layout, room)
            frames.append(layout.convert(image))
            times.append(time)
        stamps = np.array(times, float)
        return np.stack(frames), stamps if (np.diff(stamps) > 0).all() else None


def _gif_frames(path: Path) -> Iterator[tuple[Image.Image, float, int]]:
    """Yields each frame, its time in seconds, and the number of frames."""
    with Image.open(path) as gif:
        count, milliseconds = getattr(gif, "n_frames", 1), 0
        for frame in ImageSequence.Iterator(gif):
            yield frame, milliseconds / 1000, count
            milliseconds += frame.info.get("duration", 0)


def _video_frames(path: Path) -> Iterator[tuple[Image.Image, float, int]]:
    try:
        import av
    except ImportError as error:
        raise InputError(f"{path}: reading video needs PyAV. Install the extra 'video'.") from error
    # Without the list of protocols, a playlist under a video's name could open any address.
    with av.open(str(path.resolve()), options={"protocol_whitelist": "file"}) as container:
        stream = container.streams.video[0]
        for frame in container.decode(stream):
            yield frame.to_image(), frame.time, stream.frames


def _require_room(source: Path, count: int, layout: images.Layout, room: int) -> None:
    if count * math.prod(layout.shape) > room:
        raise InputError(
            f"{source}: {count} frames of {list(layout.shape)} go past the limit of "
            f"{_MAX_VALUES:,} values in all. Make them smaller with --image_size or --grey."
        )
