"""Decodes one animation or video: its frames, upright, and their times in seconds."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageSequence

from vae_zoo.core.errors import InputError, notice

# Matroska and WebM round their stamps to this, and a copy in another container inherits it.
_STAMP_ROUNDING_SECONDS = 1e-3


class Frame(NamedTuple):
    """One frame, with what its clip says about all of them.

    Attributes:
        total: The clip's number of frames, or 0 if it does not say.
        rates: The frames a second that the clip claims, the likeliest first.
    """

    image: Image.Image
    time: float | None
    total: int
    rates: Sequence[float] = ()


def animation_frames(path: Path) -> Iterator[Frame]:
    with Image.open(path) as animation:
        count, milliseconds = getattr(animation, "n_frames", 1), 0
        # A PNG may begin with a still for viewers that cannot animate.
        has_poster = animation.info.get("default_image", False)
        for index, frame in enumerate(ImageSequence.Iterator(animation)):
            if index or not has_poster:
                yield Frame(frame, milliseconds / 1000, count)
                milliseconds += frame.info.get("duration", 0)


def video_frames(path: Path) -> Iterator[Frame]:
    try:
        import av
    except ImportError as error:
        raise InputError(f"{path}: reading video needs PyAV. Install the extra 'video'.") from error
    # Without the list of protocols, a playlist under a video's name could open any address.
    only_files = {"protocol_whitelist": "file"}
    with av.open(str(path.resolve()), container_options=only_files) as container:
        stream = container.streams.video[0]
        rates = [float(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]
        for frame in container.decode(stream):
            image = frame.to_image()
            if frame.rotation:
                image = image.rotate(frame.rotation, expand=True)
            yield Frame(image, frame.time, stream.frames, rates)


def clock(path: Path, stamps: np.ndarray, rates: Sequence[float]) -> np.ndarray | None:
    """Returns even times from 0 if `stamps` are such times rounded, and otherwise the stamps."""
    # Frames arrive in the order shown, but AVI stamps them in the order stored.
    stamps, steps = np.sort(stamps), np.arange(len(stamps))
    if not (np.diff(stamps) > 0).all():
        assumed = f"{rates[0]:g} a second" if rates else "evenly spaced"
        notice(f"{path}: the frames have no usable times, and are taken to be {assumed}.")
        return steps / rates[0] if rates else None
    if not rates or len(stamps) == 1:
        return stamps
    for rate in (*rates, steps[-1] / (stamps[-1] - stamps[0])):
        if np.abs(stamps - stamps[0] - steps / rate).max() <= min(
            _STAMP_ROUNDING_SECONDS, 0.5 / rate
        ):
            return np.asarray(steps / rate)
    return stamps
