import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure
from PIL import Image

from vae_zoo.core.errors import Notice
from vae_zoo.core.io import figures


def write_font(path, letter):
    """Its one letter is a solid square, which no box for a missing letter is."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in ((0, 800), (800, 800), (800, 0)):
        pen.lineTo(corner)
    pen.closePath()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "square"])
    builder.setupCharacterMap({ord(letter): "square"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()})
    builder.setupHorizontalMetrics(dict.fromkeys([".notdef", "square"], (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Squares", "styleName": "Regular"})
    builder.setupOS2(usWeightClass=400)
    builder.setupPost()
    builder.save(path)


def test_a_name_is_drawn_in_an_installed_font_that_has_its_letters(tmp_path, monkeypatch):
    write_font(tmp_path / "squares.ttf", "温")
    own = [font for font in font_manager.fontManager.ttflist if "mpl-data" in font.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(tmp_path / "squares.ttf")])
    figure = Figure(figsize=(2, 2))
    text = figure.text(0.1, 0.3, "温", fontsize=72)
    figures.save(figure, tmp_path / "a.png")
    ink = np.asarray(Image.open(tmp_path / "a.png").convert("L")) < 128
    assert ink.sum() == pytest.approx((0.8 * 110) ** 2, rel=0.05)
    text.set_text("温度 θ")
    with pytest.warns(Notice, match="no installed font has 度,"):
        figures.save(figure, tmp_path / "a.png")
