"""Decodes one animation or video: its frames as a player shows them, and their stamps."""

import contextlib
import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io import arrays

ANIMATIONS = (".gif", ".png", ".apng", ".webp")
EXPECTED = "a GIF or a video"
_CAPTURE_RATE = re.compile(r"capture.?(fps|frame.?rate)", re.IGNORECASE)
# Resizing a video to even sides leaves its pixels about this far from square.
_NEARLY_SQUARE = 0.01
# By so many frames a whole file may fall short of the length that it claims.
_SLACK_FRAMES = 2.5


class Frame(NamedTuple):
    """One frame, with what its clip says about all of them.

    Attributes:
        draw: Converts it, which takes longer than decoding does. Call it before the next frame.
        total: The clip's number of frames, or 0 if it does not say.
        tick: The seconds to which its stamps are rounded.
        rates: The frames a second that the clip claims, the likeliest first.
    """

    draw: Callable[[], Image.Image]
    time: float | None
    total: int
    tick: float
    rates: Sequence[float] = ()


def frames(path: Path) -> Iterator[Frame]:
    return _animation_frames(path) if path.suffix.lower() in ANIMATIONS else _video_frames(path)


def deep_peaks(path: Path) -> Iterator[tuple[Path, int]]:
    """Yields the brightest value of each frame, if it is a grey video of 16 bits."""
    if path.suffix.lower() in ANIMATIONS:
        return
    with arrays.reading(path, EXPECTED), _opened(path) as (container, stream):
        if _is_deep_grey(stream.format):
            for packet in container.demux(stream):
                for frame in _decoded(stream.codec_context, packet) or ():
                    yield path, int(frame.to_ndarray(format="gray16le").max())


def _animation_frames(path: Path) -> Iterator[Frame]:
    with Image.open(path) as animation:
        count, milliseconds = getattr(animation, "n_frames", 1), 0
        tick = 0.01 if animation.format == "GIF" else 0.001
        # A PNG may begin with a still for viewers that cannot animate.
        has_poster = animation.info.get("default_image", False)
        for index, frame in enumerate(ImageSequence.Iterator(animation)):
            if index or not has_poster:
                yield Frame(frame.copy, milliseconds / 1000, count, tick)
                milliseconds += frame.info.get("duration", 0)


def _video_frames(path: Path) -> Iterator[Frame]:
    with _opened(path) as (container, stream):
        rates = [float(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]
        tick, aspect = float(stream.time_base), float(stream.sample_aspect_ratio or 1)
        decoder, count, damaged, end = _decoder(stream), 0, 0, 0.0
        for packet in container.demux():  # The length that a file claims may be its sound's.
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not stream:
                continue
            decoded = _decoded(decoder, packet)
            damaged += decoded is None
            for frame in decoded or ():
                if not count:  # Asking keeps a frame in memory until the next garbage collection.
                    matrix = bytes(frame.side_data.get("DISPLAYMATRIX") or b"")
                count += 1
                time = None if frame.pts is None else float(frame.pts * stream.time_base)
                draw = functools.partial(_as_shown, frame, aspect, matrix)
                yield Frame(draw, time, stream.frames, tick, rates)
        if not count:
            raise ValueError("it has no whole frame")
        claimed = (container.duration or 0) / 1e6
        if container.format.name == "avi":  # FFmpeg shortens its duration to fit the file's size.
            claimed = stream.frames * tick
        if claimed - end > _SLACK_FRAMES * end / count > 0:
            notice(f"{path}: is cut short, at {end:.3g} s of {claimed:.3g}. Read {count} frames.")
        elif damaged:
            notice(f"{path}: is damaged or cut short. Read the {count} frames that are left.")
        if rates:
            _report_capture_rate(path, container.metadata | stream.metadata, rates[-1])


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """Yields the container and its video."""
    try:
        import av
    except ImportError as error:
        raise InputError(f"{path}: reading video needs PyAV. Install the extra 'video'.") from error
    # Without the list of protocols, a playlist under a video's name could open any address.
    only_files = {"protocol_whitelist": "file"}
    with av.open(
        str(path.resolve()), container_options=only_files, metadata_errors="ignore"
    ) as container:
        if not container.streams.video:
            raise ValueError("it has no pictures")
        yield container, container.streams.best("video")


def _decoder(stream: Any) -> Any:
    """WebM keeps transparency beside the picture, where only libvpx looks for it."""
    import av

    name = {"vp8": "libvpx", "vp9": "libvpx-vp9"}.get(stream.codec_context.name)
    if name and "alpha_mode" in map(str.lower, stream.metadata):
        return av.CodecContext.create(name, "r")
    return stream.codec_context


def _decoded(decoder: Any, packet: Any) -> list[Any] | None:
    """Returns None if the packet is damaged."""
    import av

    with contextlib.suppress(av.InvalidDataError):
        return None if packet.is_corrupt else list(decoder.decode(packet))
    return None


def _is_deep_grey(pixels: Any) -> bool:
    return bool(pixels and pixels.name.startswith("gray16"))


def _as_shown(frame: Any, aspect: float, matrix: bytes) -> Image.Image:
    if _is_deep_grey(frame.format):
        image = Image.fromarray(frame.to_ndarray(format="gray16le"))
    elif frame.format.has_palette or any(part.is_alpha for part in frame.format.components):
        image = Image.fromarray(frame.to_ndarray(format="rgba"))
    else:
        image = frame.to_image()
    if abs(aspect - 1) > _NEARLY_SQUARE:
        # Bicubic would overshoot the white of a deep frame.
        image = image.resize((round(image.width * aspect), image.height), Image.Resampling.BILINEAR)
    if matrix:
        # It takes a pixel (x, y) to (a x + c y, b x + d y), with y downwards.
        a, b, _, c, d, *_ = np.frombuffer(matrix, np.int32).tolist()
        if a * d < b * c:
            image, a, b = ImageOps.mirror(image), -a, -b
        image = image.rotate(-math.degrees(math.atan2(b, a)), expand=True)
    return image


def _report_capture_rate(path: Path, tags: dict[str, str], rate: float) -> None:
    for name, text in tags.items():
        number = _CAPTURE_RATE.search(name) and re.match(r"[1-9]\d*\.?\d*|0\.0*[1-9]\d*", text)
        if number and not math.isclose(captured := float(number[0]), rate, rel_tol=0.2):
            notice(
                f"{path}: was captured at {captured:g} frames a second, and plays at {rate:.4g}. "
                f"Times are those of the playback: multiply them by {rate / captured:.4g} for "
                "real seconds."
            )
