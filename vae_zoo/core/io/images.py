"""Finds, sizes and decodes image files."""

import contextlib
import dataclasses
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageOps

from vae_zoo.core.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
MAX_VALUES = 2**20
File = Path | zipfile.Path
Named = TypeVar("Named", Path, str)


@dataclasses.dataclass(frozen=True)
class Layout:
    """What each image becomes.

    Attributes:
        shape: `[height, width, channels]`.
        crop: Take the centre square before resizing.
    """

    shape: tuple[int, ...]
    crop: bool = False

    def __post_init__(self) -> None:
        if np.prod(self.shape) > MAX_VALUES:
            raise InputError(
                f"Images of shape {list(self.shape)} have more than the limit of {MAX_VALUES:,} "
                "values. Make them smaller, as in --image_size=64,64."
            )

    def convert(self, image: Image.Image) -> np.ndarray:
        """Returns uint8 of this shape."""
        height, width, channels = self.shape
        if image.mode[0] in "IF":  # Pillow would clip these to 8 bits, not scale them.
            deep = np.asarray(image)
            if image.mode == "F" or deep.min() < 0 or not 2**12 <= (deep.max() or 2**12) < 2**16:
                raise ValueError("its values do not span 8 or 16 bits; save them as an array")
            image = Image.fromarray((deep // 257).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        image = image.convert("L" if channels == 1 else "RGB")
        if self.crop:
            image = ImageOps.fit(image, (min(image.size),) * 2, Image.Resampling.NEAREST)
        return np.asarray(image.resize((width, height), Image.Resampling.LANCZOS)).reshape(
            self.shape
        )

    def read(self, file: File) -> np.ndarray:
        with _opened(file) as image:
            if image.format in ("TIFF", "GIF") and getattr(image, "is_animated", False):
                raise ValueError("it holds several; save each as a file of its own")
            return self.convert(ImageOps.exif_transpose(image))


def is_image_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not name.rsplit("/", 1)[-1].startswith(".")


def in_natural_order(paths: Iterable[Named]) -> list[Named]:
    """Sorts frame_2 before frame_10, and t_0.05 before t_0.1."""

    def widened(number: re.Match[str]) -> str:
        return number[1].zfill(20) + (number[2] or ".").ljust(20, "0")

    return sorted(sorted(paths), key=lambda path: re.sub(r"(\d+)(\.\d+)?", widened, str(path)))


def find(folder: Path, suffixes: Sequence[str] = SUFFIXES, required: bool = True) -> list[Path]:
    """Returns the images in `folder` and below it, hidden ones aside."""
    found = in_natural_order(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes and "/." not in f"/{path.relative_to(folder).as_posix()}"
    )
    if required and not found:
        raise InputError(
            f"{folder}: the folder is empty or holds no images. Expected {', '.join(SUFFIXES)}."
        )
    return found


def sides(size: Sequence[int], height: int, width: int) -> tuple[int, int]:
    """Applies `--image_size`: none, the longer side, or height and width."""
    if len(size) == 1:
        factor = size[0] / max(height, width)
        return max(1, round(height * factor)), max(1, round(width * factor))
    return (size[0], size[1]) if size else (height, width)


def common_layout(found: Sequence[Path], size: Sequence[int], grey: bool) -> Layout:
    """Reads the headers. Images keep their colour if any has some, unless `grey`."""
    first_of: dict[tuple[int, int], Path] = {}
    colour = False
    for path in found:
        with _opened(path) as image:
            colour |= Image.getmodebase(image.mode) != "L"
            turned = (
                image.format == "JPEG" and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
            )
            height, width = image.size if turned else image.size[::-1]
        first_of.setdefault(sides(size, height, width), path)
        if len(first_of) > 1:
            listed = " and ".join(f"{path} is {h} x {w}" for (h, w), path in first_of.items())
            raise InputError(
                f"The images differ in size: {listed} (height x width).\n"
                "Give them one size with --image_size=HEIGHT,WIDTH."
            )
    return Layout((*next(iter(first_of)), 3 if colour and not grey else 1))


@contextlib.contextmanager
def _opened(file: File) -> Iterator[Image.Image]:
    try:
        with file.open("rb") as stream, Image.open(stream) as image:
            yield image
    except (
        OSError,
        ValueError,
        SyntaxError,
        zipfile.BadZipFile,
        Image.DecompressionBombError,
    ) as error:
        raise InputError(f"{file}: cannot be read as an image ({error}).") from error
