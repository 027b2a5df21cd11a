"""Workbooks and Parquet give what their own programs show, with every digit."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ode2vae_tf import InputError, read_sequences
from tests.helpers import ROOT
from vae_zoo.config import DataOptions
from vae_zoo.data.catalog import read_examples

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path"),
    pytest.mark.filterwarnings("ignore::vae_zoo.core.errors.Notice"),
]

CASES = ROOT / "tests" / "cases"
STEPS = np.arange(40)
X = np.sin(STEPS / 3).round(5)
NEW_YEAR = 1704067200


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("mmss_400Hz.xlsx", STEPS / 400),
        ("mmss_2kHz.xlsx", STEPS / 2000),
        ("hms_past24.xlsx", STEPS * 3600),
        ("serial1904.xlsx", NEW_YEAR + STEPS * 86400),
        ("hidden.xlsx", STEPS),
        ("binary.parquet", STEPS),
        ("merged.xlsx", STEPS % 20),
        ("mi.xlsx", STEPS % 20),
    ],
)
def test_a_case_gives_its_times_and_values(name, times):
    data = read_sequences(CASES / name)
    np.testing.assert_allclose(data.stamps, times, 1e-12)
    np.testing.assert_allclose(data.frames[:, 0], X, 1e-6)


def test_a_word_for_a_missing_value_leaves_the_numbers_as_they_are():
    data = read_sequences(CASES / "mixed_text2.xlsx")
    np.testing.assert_allclose(data.frames[:5, 0], [980, 1.025, 1.125, np.nan, 980])


def test_a_hidden_sheet_is_read_if_it_is_named():
    assert read_sequences(CASES / "hidden.xlsx", sheet="old").labels.columns == ("stale",)


@pytest.mark.parametrize(
    ("formats", "starts", "step", "first"),
    [
        (["yyyy-mm-dd hh:mm:ss.000"], [45292], 0.0025, NEW_YEAR),
        (["h:mm:ss"], [45292], 60, NEW_YEAR),
        (["[h]:mm:ss"], [0], 7200, 0),
        (["[Red]h:mm"], [0.75], 1800, 64800),
        (["dd.mm.yy", "hh:mm:ss.000"], [45292, 0.5], 0.0005, NEW_YEAR + 43200),
    ],
)
def test_a_format_says_what_a_number_of_days_is(formats, starts, step, first):
    book = openpyxl.Workbook()
    book.active.append([*["date", "time"][-len(formats) :], "x"])
    for row, x in enumerate(X):
        book.active.append([*starts[:-1], starts[-1] + row * step / 86400, x])
        for cell, spelling in zip(book.active[row + 2], formats, strict=False):
            cell.number_format = spelling
    book.save("book.xlsx")
    np.testing.assert_allclose(read_sequences("book.xlsx").stamps, first + step * STEPS, 0, 1e-6)


def test_an_empty_sheet_is_refused():
    openpyxl.Workbook().save("book.xlsx")
    with pytest.raises(InputError, match="no rows"):
        read_sequences("book.xlsx")


@pytest.mark.parametrize(
    ("key", "times", "names"),
    [("trial", STEPS % 10, 4), ("mass", STEPS % 10, 4), ("part", STEPS, 1)],
)
def test_a_partitioned_folder_is_one_table(key, times, names):
    frame = pd.DataFrame({key: STEPS // 10 * 5, "time": times, "x": X})
    frame.to_parquet("folder", partition_cols=[key])
    Path("folder/_SUCCESS").touch()
    data = read_sequences("folder")
    assert (len(data), data.labels.columns) == (names, ("x",))
    np.testing.assert_allclose(data.frames[:, 0], X, 1e-6)
    assert read_examples(Path("folder"), DataOptions()).columns == ("time", "x", key)
