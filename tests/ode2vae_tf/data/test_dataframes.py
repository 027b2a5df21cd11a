"""A DataFrame, or a Parquet file, is read by the rules of a text file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ode2vae_tf import Config, InputError, read_sequences
from ode2vae_tf.data import spec
from ode2vae_tf.data.files import readers
from vae_zoo.core.io.tables import sources

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path"),
    pytest.mark.filterwarnings("ignore::vae_zoo.core.errors.Notice"),
]

DAYS = pd.to_datetime(["2024-03-30", "2024-03-31", "2024-04-01"] * 2)
SECONDS = [1711756800, 1711843200, 1711929600]
FRAME = pd.DataFrame(
    {
        "trial": [2.0] * 3 + [10.0] * 3,
        "date": DAYS,
        "x": [0.5, None, 1.5, 2.5, 3.5, 4.5],
        "y": range(6),
        "valve": True,
        "note": "cam0",
    }
)
VALUES = [[[0.5, 0], [np.nan, 1], [1.5, 2]], [[2.5, 3], [3.5, 4], [4.5, 5]]]


def parquet(frame):
    frame.to_parquet("table.parquet")
    return "table.parquet"


FORMS = {
    "plain": lambda frame: frame,
    "shuffled": lambda frame: frame.iloc[[4, 0, 5, 2, 1, 3]],
    "a DatetimeIndex": lambda frame: frame.set_index("date").rename_axis(None),
    "a MultiIndex": lambda frame: frame.set_index(["trial", "date"]),
    "periods": lambda frame: frame.set_index("date").to_period("D"),
    "text": lambda frame: frame.astype({"trial": int}).astype(str),
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "Arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda frame: frame.astype({"trial": "category", "note": "category"}),
    "dates": lambda frame: frame.assign(date=DAYS.date),
    "Parquet": parquet,
    "Parquet with an index": lambda frame: parquet(frame.set_index("date")),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_frame_gives_the_result_of_its_file(form):
    frame = FRAME.copy()
    data = read_sequences(FORMS[form](frame))
    np.testing.assert_array_equal(data.observations, VALUES)
    assert (data.times.tolist(), data.labels.dates) == ([SECONDS] * 2, True)
    assert (data.names, data.labels.columns) == (("2", "10"), ("x", "y"))
    pd.testing.assert_frame_equal(frame, FRAME)


@pytest.mark.parametrize("zone", ["Europe/Oslo", "UTC", "+05:30"])
def test_an_index_keeps_its_time_zone(zone):
    series = pd.Series([1, 2, 3], DAYS[:3].tz_localize("UTC").tz_convert(zone))
    data = read_sequences(series.to_frame())
    assert (data.times.tolist(), data.labels.time_zone) == ([SECONDS], zone)


def test_durations_are_seconds():
    data = read_sequences(pd.DataFrame({"x": [1, 2]}, pd.to_timedelta([0, 250], "ms")))
    assert (data.times.tolist(), data.labels.dates) == ([[0, 0.25]], False)


def test_a_run_finds_its_columns_by_name():
    named = FRAME.rename(columns={"trial": "who", "date": "when"})
    flags = {"time_column": 1, "sequence_column": 0, "columns": (2, 3)}
    config = Config(**flags)
    trained = spec.describe(read_sequences(named, **flags), config)
    for frame in (named.iloc[:, ::-1], named.set_index("when").rename_axis(None)):
        np.testing.assert_array_equal(
            readers.read_like(frame, config, trained).observations, VALUES
        )
    with pytest.raises(InputError, match="the DataFrame: no column is called 'y'"):
        readers.read_like(named.drop(columns="y"), config, trained)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME[:0], "the DataFrame: the table has no cells"),
        (FRAME.assign(y=np.inf), "row 0, column 'y': 'inf' is infinite"),
        (FRAME.assign(date=DAYS.where(DAYS.day > 1)), "row 2, column 'date': 'NaT' is no time"),
        (FRAME.drop(columns="trial"), "rows 0 and 3 repeat the time stamp"),
        (FRAME[["x", "y"]], "cannot tell which column is the time"),
        (FRAME["x"], "found Series"),
    ],
)
def test_a_fault_is_named(frame, message):
    with pytest.raises(InputError, match=message):
        read_sequences(frame)


def test_a_small_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 100)
    FRAME.to_excel("table.xlsx")
    for path in (parquet(FRAME), Path("table.xlsx")):
        with pytest.raises(InputError, match="may unpack to"):
            read_sequences(path)
