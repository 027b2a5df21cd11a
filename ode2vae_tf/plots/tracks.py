"""A clip with its objects' tracks, and their forecast, drawn on it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from vae_zoo.core.io import files

_COLOURS = ("#00e5ff", "#ff9100", "#76ff03", "#ff4dff", "#ffff00", "#ff5252")
_FORECAST, _CAPTION_HEIGHT = "#ffffff", 16
# An ellipse of so many deviations holds 90% of a Gaussian in the plane.
_REACH = 2.146


class Marks(NamedTuple):
    """What one frame shows, in its pixels. Each array is `[object, point, (x, y)]`.

    Attributes:
        trails: The latest tracked places, up to the present one.
        arms: A line through each object that shows its angle, or NaN.
        draws: The mean forecast and then sampled ones, or no points before the forecast begins.
    """

    caption: str
    trails: np.ndarray
    arms: np.ndarray
    draws: np.ndarray


def animation(
    path: Path, frames: Iterable[Image.Image], marks: Sequence[Marks], milliseconds: int
) -> None:
    pictures = [_marked(*pair) for pair in zip(frames, marks, strict=True)]
    palette = pictures[-1].quantize(248, Image.Quantize.MEDIANCUT)
    own = [level for one in (*_COLOURS, _FORECAST, "#000000") for level in bytes.fromhex(one[1:])]
    palette.putpalette([*(palette.getpalette() or ())[: 3 * 248], *own])
    first, *rest = (one.quantize(palette=palette, dither=Image.Dither.NONE) for one in pictures)
    with files.replacing(path) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)


def _marked(frame: Image.Image, marks: Marks) -> Image.Image:
    picture = Image.new("RGB", (max(frame.width, 330), frame.height + _CAPTION_HEIGHT))
    picture.paste(frame)
    pen = ImageDraw.Draw(picture)

    def line(points: np.ndarray, colour: str) -> None:
        points = points[np.isfinite(points).all(1)].clip(-1e4, 1e4)
        for shade, width in (("black", 3), (colour, 1)):
            pen.line(points.ravel().tolist(), shade, width)

    for at, (trail, arm, draws) in enumerate(zip(*marks[1:], strict=True)):
        colour = _COLOURS[at % len(_COLOURS)]
        line(trail, colour)
        line(arm, colour)
        if np.isfinite(trail[-1]).all():
            pen.circle(trail[-1].tolist(), 3, colour, "black")
            place = (trail[-1] + np.array([5, -14])).tolist()
            pen.text(place, str(at + 1), colour, stroke_width=1, stroke_fill="black")
        if len(draws) and np.isfinite(draws).all():
            line(_ellipse(draws[1:]), _FORECAST)
            for way in np.eye(2):
                line(draws[0] + np.outer([-5, 5], way), _FORECAST)
    pen.rectangle((0, frame.height, *picture.size), "black")
    pen.text((3, frame.height + 2), marks.caption, _FORECAST)
    return picture


def _ellipse(points: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(np.cov(points.T))
    turn = np.linspace(0, 2 * np.pi, 33)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    return np.asarray(points.mean(0) + circle * (_REACH * np.sqrt(variances.clip(0)) + 1) @ axes.T)
