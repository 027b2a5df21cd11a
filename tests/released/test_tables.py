"""The runs that a release stored find the same data in their tables, and its helpers work."""

import importlib
import json

import pandas as pd
import pytest

from tests.released import table_answers

pytestmark = pytest.mark.filterwarnings("ignore::vae_zoo.core.errors.Notice")

ANSWERS = json.loads(table_answers.ANSWERS.read_text())


@pytest.mark.parametrize(("name", "time_column", "answer"), ANSWERS, ids=[a[0] for a in ANSWERS])
def test_the_first_reader_gives_what_the_release_gave(name, time_column, answer, tmp_path):
    found = table_answers.describe(name, tmp_path, time_column=time_column, reader_version=1)
    assert found == answer


def test_the_released_helpers_work(tmp_path):
    layout, cells = (
        importlib.import_module(f"ode2vae_tf.data.table_{n}") for n in ("layout", "cells")
    )
    (tmp_path / "a.csv").write_text("Title\nt;x\n1970-01-02;1,5\n")
    table = layout.read(tmp_path / "a.csv", "t".__eq__)
    assert table == layout.Table(["t", "x"], [("1970-01-02",), ("1,5",)], [3])
    stamps, values = map(pd.Series, table.columns)
    assert cells.decimal_mark([values]) == "comma"
    assert cells.numbers(values, "comma") == cells.values(values, "comma") == 1.5
    assert cells.times(stamps, "comma", "") == (86400, True)
