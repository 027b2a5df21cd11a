"""Saves matplotlib figures, in fonts that have the letters of users' names."""

import contextlib
import functools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib import font_manager, ft2font
from matplotlib.text import Text

from vae_zoo.core.errors import notice
from vae_zoo.core.io import files


def save(figure: Any, path: Path, **settings: Any) -> None:
    _add_fonts(figure, path)
    with files.replacing(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The notice has said it once.
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=110, **settings)


def _add_fonts(figure: Any, path: Path) -> None:
    undrawn: set[str] = set()
    for text in figure.findobj(lambda artist: isinstance(artist, Text)):
        if text.get_text().isascii():
            continue
        letters = frozenset(filter(str.isprintable, text.get_text()))
        own_font = font_manager.findfont(text.get_fontproperties())
        families, missing = _fallbacks(letters - _letters_in(own_font, letters))
        text.set_fontfamily([*text.get_fontfamily(), *families])
        undrawn |= missing
    if undrawn:
        notice(
            f"{path}: no installed font has {''.join(sorted(undrawn))}, which are drawn as boxes. "
            "Install one that does, such as Noto Sans CJK."
        )


@functools.cache
def _fallbacks(letters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """Returns families that together have `letters`, and the letters that none has."""
    families = []
    for font in _installed() if letters else ():
        if found := _letters_in(font.fname, letters):
            families.append(font.name)
            letters -= found
        if not letters:
            break
    return families, letters


def _installed() -> Iterator[font_manager.FontEntry]:
    """Yields the regular faces first."""
    manager = font_manager.fontManager
    # matplotlib lists the fonts once, and never learns of those that are installed later.
    for path in sorted(set(font_manager.findSystemFonts()) - {f.fname for f in manager.ttflist}):
        with contextlib.suppress(OSError, RuntimeError):
            manager.addfont(path)
    for font in sorted(
        manager.ttflist, key=lambda f: (f.style != "normal", f.weight != 400, f.name)
    ):
        if not font.name.replace(" ", "").lstrip(".").startswith("LastResort"):  # It is all boxes.
            yield font


def _letters_in(font_file: str, letters: frozenset[str]) -> frozenset[str]:
    try:
        font = ft2font.FT2Font(font_file)
    except (OSError, RuntimeError):
        return frozenset()
    return frozenset(letter for letter in letters if font.get_char_index(ord(letter)))
