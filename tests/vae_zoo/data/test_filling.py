"""A table's gaps are filled, and all else comes back as it was given."""

import codecs
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.helpers import ROOT
from vae_zoo import Config, InputError
from vae_zoo.core.errors import Notice
from vae_zoo.data import filling, labels, tables
from vae_zoo.data.spec import UNSEEN_LEVEL

CASES = ROOT / "tests" / "cases" / "zoo"
pytestmark = [
    pytest.mark.usefixtures("in_tmp_path"),
    pytest.mark.filterwarnings("ignore::vae_zoo.core.errors.Notice"),
]


def without_gaps(data):
    """Stands in for a model: -0.25 for each number, and the first level for each category."""
    new = np.float32([0 if levels else -0.25 for levels in data.levels])
    return np.where(np.isnan(data.read()), new, data.read())


def filled(source, like=(), **options):
    if isinstance(source, bytes):
        Path("given.csv").write_bytes(source)
        source = Path("given.csv")
    data = tables.read(source, Config(**options), *like)
    filling.write(source, Path("filled.csv"), Config(**options), data, without_gaps(data))
    return Path("filled.csv").read_bytes()


@pytest.mark.parametrize(
    ("name", "separator", "gaps", "number"),
    [("zoo_de.csv", ";", {""}, "-0,25"), ("sci.csv", ",", {"?", ""}, "-0.25")],
)
def test_only_the_gaps_change(name, separator, gaps, number):
    given, found = (
        [line.split(separator) for line in content.decode().splitlines()]
        for content in ((CASES / name).read_bytes(), filled(CASES / name))
    )
    pairs = zip(np.ravel(given), np.ravel(found), strict=True)
    changes = {(old, new) for old, new in pairs if old != new or old in gaps}
    assert changes and {old for old, _ in changes} <= gaps
    assert {new for _, new in changes} <= {number, "Mild"}


def test_none_is_a_level_and_minus_one_a_class():
    with pytest.warns(Notice, match="Took 'None' in 'pain' for a category"):
        data = tables.read(CASES / "zoo_de.csv", Config(label_column="mood"))
    assert data.levels[3] == ("Mild", "None", "Severe") and (data.read()[:, 3] == 1).sum() == 127
    with pytest.warns(Notice, match="Took the label -1 for a class"):
        assert labels.classes_of(data, Config()) == ("-1", "0", "1")
    assert "" not in data.labels


# <given|filled> marks a gap.
DIALECTS = {
    "marks": "x,y\n1.50,NA\n<NA|-0.25>,-\n+2e0,<|->\n<?|-0.25>,NA\n007,-\n-1E-07,b\n8,b",
    "quoted": '"x","y"\r\n"1,5","a ""b"""\r\n<""|"-0,25">,"c\r\nd"\r\n"3,25",<""|"a ""b""">\r\n'
    '"4","c\r\nd"\r\n',
    "quoted only where needed": 'x,y\n1,"2,5"\n<|"-0,25">,"3,25"\n4,5\n',
    "thousands": "x;y\n1.234,5;é\n<|-0,25>;ü\n1.000.000,25;<|é>\n",
    "title, comment and footer": "Harvest\n\nx;y\n1,5;2\n# wet\n;\n3;<|-0,25>\n4;5\nTotal;7\n\n",
    "padded": "x, y, z\n1.5, 2, 3\n2.5,< | -0.25>, 4\n",
    "spaces": "  x    y\n  1.5 2 \n<  NaN|  -0.25>   3\n  2.5<   NA| -0.25>\n",
    "short rows": "x\ty\tz\n1\t2\t3\n4\t5<|\t-0.25>\n6<|\t-0.25\t-0.25>\n7\t8\t9\n2\t3\t4\n",
    "old Mac": "x,y\r1.5,2\r<|-0.25>,3\r",
    "no header": "<|-0.25>,2,7\n1.5,3,8\n2.5,4,9\n",
    "other columns": "id,x,note,z\n1,1.5,=a,1\n2,<|-0.25>,,2\n3,2,  b ,3\n4,3,c,4\n",
    "truth": "x,y\n1.5,TRUE\n2.5,<NA|FALSE>\n3.5,FALSE\n",
    "no number at either end": "x,y\n<|-0.25>,b\n1.5,a\n2.5,b\n3.5,a\n<|-0.25>,a\n",
    "no cell at first": "x,y\n<NA|-0.25>,<?|-0.25>\n1.5,2\n2.5,3\n",
    "a padded title": "Fruit,\ny,x\na,1.5\na,<|-0.25>\nb,2\nb,3\nSource: market,\n",
    "words alone": "Survey\n\npain;mood\nNone;so, so\n<|Mild>;good\nMild;<|good>\nNone;good\n",
    "words with digits": "deck;age\n1st;old\n<|1st>;under 5\n2nd;<|old>\n1st;old\n",
    "letter case": "x,y\n1.5,red\n2.5,<|red>\n3.5,Red\n4.5,tan\n",
}


def versions(marked):
    parts = [part.split("|") for part in marked.replace(">", "<").split("<")]
    return "".join(part[0] for part in parts), "".join(part[-1] for part in parts)


@pytest.mark.parametrize("name", DIALECTS)
def test_a_file_keeps_its_dialect(name):
    given, expected = versions(DIALECTS[name])
    assert filled(given.encode()).decode() == expected


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf_8"),
        (codecs.BOM_UTF16_LE, "utf_16_le"),
        (codecs.BOM_UTF16_BE, "utf_16_be"),
        (b"", "cp1252"),
    ],
)
def test_a_file_keeps_its_encoding(mark, encoding):
    given, expected = versions("Größe;Farbe\r\n1,5;grün\r\n<|-0,25>;weiß\r\n2,25;<|grün>\r\n")
    assert filled(mark + given.encode(encoding)) == mark + expected.encode(encoding)


def test_a_later_file_is_read_and_filled_by_the_levels_of_training():
    like = ("x", "pain", "dose"), ((), ("=a;b", "None"), ("0.5", "1"))
    given, expected = versions('x;pain;dose\n1,5;None;1,0\n2,5;<|"\'=a;b">;<NA|0,5>\n3;NA;7\n')
    assert filled(given.encode(), like).decode() == expected
    codes = tables.read(Path("given.csv"), Config(), *like).read()[:, 1:]
    np.testing.assert_array_equal(codes, [[1, 1], [np.nan] * 2, [UNSEEN_LEVEL] * 2])


def test_a_row_of_units_is_no_example_and_a_full_stop_no_other_level():
    Path("a.csv").write_text("x,y\n-,\n1.5,<=50K\n2.5,<=50k.\n3,>50K.\n4,>50K\n")
    data = tables.read(Path("a.csv"), Config())
    assert data.levels == ((), ("<=50K", ">50K")) and data.read()[:, 1].tolist() == [0, 0, 1, 1]


def test_words_alone_without_a_header_are_not_taken_for_one():
    with pytest.raises(InputError, match="--header_line=0 if there is no header"):
        filled(b"a,x\nb,\na,y\n")
    assert filled(b"a,x\nb,\na,y\n", header_line=0) == b"a,x\nb,x\na,y\n"


def test_a_category_that_the_encoding_lacks_is_refused():
    with pytest.raises(InputError, match="Save the file as UTF-8"):
        filled(b"x,y\n1,\n2,b\n", (("x", "y"), ((), ("\u4e2d", "b"))), encoding="cp1252")
    assert not Path("filled.csv").exists()


FRAME = pd.DataFrame(
    {
        "x": [-1.5e-07, None, 3, 4],
        "pain": pd.Categorical(["None", "NA", None, "NA"]),
        "count": [5, 7, 7, 9],
        "note": ["a", None, "c", "d"],
    }
)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_a_table_that_is_no_text_becomes_plain_csv(name):
    (FRAME.to_excel if name.endswith("xlsx") else FRAME.to_parquet)(name, index=False)
    header, *rows = (line.split(",") for line in filled(Path(name)).decode().splitlines())
    assert (header, [float(row[0]) for row in rows]) == (list(FRAME), [-1.5e-07, -0.25, 3, 4])
    assert [row[1:] for row in rows[:3]] == [["None", "5", "a"], ["NA", "7", ""], ["NA", "7", "c"]]


def test_a_dataframe_keeps_its_cells_and_types():
    frame = FRAME.set_axis([9, 9, 2, 1])
    data = tables.read(frame, Config())
    found = filling.filled_frame(frame, Config(), data, without_gaps(data))
    pd.testing.assert_frame_equal(found, frame.fillna({"x": -0.25, "pain": "NA"}))
