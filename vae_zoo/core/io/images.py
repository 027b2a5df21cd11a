"""Finds, sizes and decodes image files."""

import contextlib
import dataclasses
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io.ordering import in_natural_order

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
MAX_VALUES = 2**20
File = Path | zipfile.Path
_MAY_BE_DEEP = (".png", ".pgm", ".tif", ".tiff")
_DEEPEST_WHITE = 2**16 - 1


@dataclasses.dataclass(frozen=True)
class Layout:
    """What each image becomes.

    Attributes:
        shape: `[height, width, channels]`.
        crop: Take the centre square before resizing.
        white: The value that becomes 255 in a grey image of more than 8 bits.
        box: Keep only these top, left, height and width, before resizing.
    """

    shape: tuple[int, ...]
    crop: bool = False
    white: int = _DEEPEST_WHITE
    box: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if np.prod(self.shape) > MAX_VALUES:
            raise InputError(
                f"Images of shape {list(self.shape)} have more than the limit of {MAX_VALUES:,} "
                "values. Make them smaller, as in --image_size=64,64."
            )

    def convert(self, image: Image.Image) -> np.ndarray:
        """Returns uint8 of this shape."""
        image, (height, width, _) = self.unsized(image), self.shape
        if self.crop:
            image = ImageOps.fit(image, (min(image.size),) * 2, Image.Resampling.NEAREST)
        return np.asarray(image.resize((width, height), Image.Resampling.LANCZOS)).reshape(
            self.shape
        )

    def unsized(self, image: Image.Image) -> Image.Image:
        """Returns its box, opaque and of 8 bits, at the image's own size."""
        if self.box:
            rows, columns = box_within(self.box, *image.size[::-1])
            image = image.crop((columns.start, rows.start, columns.stop, rows.stop))
        if image.mode[0] in "IF":  # Pillow would clip these to 8 bits, not scale them.
            deep = np.asarray(image)
            if image.mode == "F" or deep.min() < 0 or deep.max() > self.white:
                raise ValueError(
                    "its values are not integers of up to 16 bits; save them as an array"
                )
            image = Image.fromarray((deep.astype(np.int32) * 255 // self.white).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        return image.convert("L" if self.shape[2] == 1 else "RGB")

    def read(self, file: File) -> np.ndarray:
        return decoded(file, self.convert)


def decoded(file: File, convert: Callable[[Image.Image], np.ndarray]) -> np.ndarray:
    with _opened(file) as image:
        paged = image.format in ("TIFF", "GIF") and getattr(image, "is_animated", False)
        if paged or _is_animation(image):
            raise ValueError("it holds several; save each as a file of its own")
        return convert(ImageOps.exif_transpose(image))


def is_image_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not name.rsplit("/", 1)[-1].startswith(".")


def is_animation(path: Path) -> bool:
    """Whether it is a PNG or a WebP of several frames."""
    if path.suffix.lower() not in (".png", ".webp"):
        return False
    with _opened(path) as image:
        return _is_animation(image)


def _is_animation(image: Image.Image) -> bool:
    return image.format in ("PNG", "WEBP") and getattr(image, "is_animated", False)


def find(folder: Path, suffixes: Sequence[str] = SUFFIXES, required: bool = True) -> list[Path]:
    """Returns the images in `folder` and below it, hidden ones aside."""
    found = (
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes and "/." not in f"/{path.relative_to(folder).as_posix()}"
    )
    ordered = in_natural_order(found)
    if required and not ordered:
        raise InputError(
            f"{folder}: the folder is empty or holds no images. Expected {', '.join(SUFFIXES)}."
        )
    return ordered


def sides(size: Sequence[int], height: int, width: int) -> tuple[int, int]:
    """Applies `--image_size`: none, the longer side, or height and width."""
    if len(size) == 1:
        factor = size[0] / max(height, width)
        return max(1, round(height * factor)), max(1, round(width * factor))
    return (size[0], size[1]) if size else (height, width)


def box_within(box: Sequence[int], height: int, width: int) -> tuple[slice, slice]:
    """Returns the rows and the columns of `--crop`."""
    top, left, rows, columns = box
    if top + rows > height or left + columns > width:
        raise InputError(
            f"--crop={','.join(map(str, box))} is TOP,LEFT,HEIGHT,WIDTH, and reaches beyond frames "
            f"that are {height} high and {width} wide."
        )
    return slice(top, top + rows), slice(left, left + columns)


def deep_peaks(found: Iterable[Path]) -> Iterator[tuple[Path, int]]:
    """Yields the folder and the brightest value of each grey image of more than 8 bits."""
    for path in found:
        if path.suffix.lower() not in _MAY_BE_DEEP:
            continue
        with _opened(path) as image:
            if image.mode[0] == "I":
                is_packed = getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample) == (12,)
                yield path.parent, 2**12 - 1 if is_packed else int(np.asarray(image).max())


def common_white(peaks: Iterable[tuple[Path, int]]) -> int:
    """Returns one white for all the deep frames. Cameras put 10 or 12 bits in files of 16."""
    brightest, source = 0, None
    for path, value in peaks:
        if value >= 2**12:
            return _DEEPEST_WHITE
        if value > brightest:
            brightest, source = value, path
    if source is None:
        return _DEEPEST_WHITE
    bits = next(bits for bits in (8, 10, 12) if brightest < 2**bits)
    notice(f"{source}: no pixel needs more than {bits} bits, so {2**bits - 1} is white.")
    return int(2**bits - 1)


def common_layout(
    found: Sequence[Path],
    size: Sequence[int],
    grey: bool,
    white: int = 0,
    resize: Callable[[int, int], tuple[int, int]] | None = None,
) -> Layout:
    """Reads the headers. Images keep their colour if any has some, unless `grey`.

    Args:
        white: By default, `common_white` of `found`.
        resize: Maps a height and a width to new ones, in place of `size`.
    """
    first_of: dict[tuple[int, int], Path] = {}
    colour = False
    for path in found:
        with _opened(path) as image:
            colour |= Image.getmodebase(image.mode) != "L"
            height, width = image.size if _is_on_its_side(image) else image.size[::-1]
        first_of.setdefault(resize(height, width) if resize else sides(size, height, width), path)
        if len(first_of) > 1:
            listed = " and ".join(f"{path} is {h} x {w}" for (h, w), path in first_of.items())
            raise InputError(
                f"The images differ in size: {listed} (height x width).\n"
                "Give them one size with --image_size=HEIGHT,WIDTH."
            )
    shape = (*next(iter(first_of)), 3 if colour and not grey else 1)
    return Layout(shape, white=white or common_white(deep_peaks(found)))


def _is_on_its_side(image: Image.Image) -> bool:
    # Pillow gives a TIFF's size upright already, and would decode a whole PNG to look for a tag.
    if image.format == "TIFF" or (image.format == "PNG" and not {"exif", "xmp"} & set(image.info)):
        return False
    return bool(image.getexif().get(ExifTags.Base.Orientation, 1) > 4)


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
