"""A table gives the same sequences however it was saved, or a message that names the cause."""

from pathlib import Path

import hypothesis
import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies

from ode2vae_tf import InputError, read_sequences
from ode2vae_tf.data.times import as_dates
from ode2vae_tf.inference.contexts import steps_ahead
from vae_zoo.core.io.tables import sources

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path"),
    pytest.mark.filterwarnings("ignore::vae_zoo.core.errors.Notice"),
]

HEADER = ["trial", "time", "angle", "speed"]
ROWS = [
    ["a2", "0.0", "1.5", "-0.25"],
    ["a2", "0.5", "", "1200.5"],
    ["a2", "1.25", "2.5", "1e-3"],
    ["a10", "0.5", "3.5", "4"],
    ["a10", "0.75", "NA", "5.5"],
]
VALUES = [[[1.5, -0.25], [np.nan, 1200.5], [2.5, 1e-3]], [[3.5, 4], [np.nan, 5.5], [np.nan] * 2]]


def text(separator=",", header=HEADER, rows=ROWS):
    return "".join(separator.join(row) + "\n" for row in [header, *rows] if row)


def read(content, **options):
    Path("table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_sequences("table.csv", **options)


def assert_clean(data):
    np.testing.assert_array_equal(data.observations, np.float32(VALUES))
    assert data.times[0].tolist() == [0, 0.5, 1.25]
    assert data.times[1, :2].tolist() == [0.5, 0.75]
    assert (data.names, data.lengths.tolist()) == (("a2", "a10"), [3, 2])


FILLED = [[cell or "nan" for cell in row] for row in ROWS]
SAVED_AS = {
    "clean": text(),
    "semicolons": text(";"),
    "tabs": text("\t"),
    "bars": text(" | "),
    "spaces": text("   ", rows=FILLED),
    "decimal commas": text(";").replace(".", ","),
    "decimal commas and tabs": text("\t").replace(".", ","),
    "quoted decimal commas": text(rows=[[f'"{c.replace(".", ",")}"' for c in r] for r in ROWS]),
    "thousands": text(";").replace("1200.5", "1,200.5"),
    "byte-order mark": "\ufeff" + text(),
    "CRLF": text().replace("\n", "\r\n"),
    "comments": "# a, b, c, d\n" + text().replace("a10", "% note\na10", 1),
    "title": "Swings of 3 May 2024\n\nRate,100\n" + text(),
    "padded title": "Swings,,,\n,,,\n" + text(),
    "title with commas": "Swings, north lab, second day, good\n" + text(),
    "units": text(rows=[["", "s", "deg", "deg/s"], *ROWS]),
    "header as a comment": "# " + text(),
    "blank rows": text().replace("\n", "\n\n,,,\n"),
    "padded header": text(header=[f"  {name.title()} " for name in HEADER]),
    "trailing separators": text(rows=[[*row, ""] for row in ROWS]),
    "row index": text(header=["", *HEADER], rows=[[str(i), *row] for i, row in enumerate(ROWS)]),
    "units as words": text(rows=[["", "seconds", "m", "m"], *ROWS]),
    "row names of R": text(" ", rows=[[f'"{i}"', *row] for i, row in enumerate(FILLED, 1)]),
    "remarks": text(header=[*HEADER, "note"], rows=[[*row, "fine"] for row in ROWS]),
    "unicode minus": text().replace("-0", "\u22120"),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_saved_form_gives_the_clean_result(name):
    data = read(SAVED_AS[name])
    assert_clean(data)
    assert [column.lower() for column in data.labels.columns] == ["angle", "speed"]


@hypothesis.settings(suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture])
@hypothesis.given(strategies.permutations(ROWS))
def test_the_order_of_the_rows_does_not_matter(rows):
    assert_clean(read(text(rows=rows)))


def test_columns_go_by_name_in_any_case_or_by_position():
    renamed = text(header=["who", "when", "x", "y"])
    assert_clean(read(renamed, sequence_column="WHO", time_column="when"))
    by_position = {"sequence_column": 0, "time_column": "1", "columns": (2, 3)}
    assert_clean(read(renamed, **by_position))
    assert_clean(read(text("  ", ["%o", "v"], FILLED), **by_position))
    assert read(text(), columns=("speed", "angle")).observations[0, 0].tolist() == [-0.25, 1.5]


def test_decimal_commas_between_spaces_and_rows_without_times():
    data = read("0,5 1,5\n2,5 3,5\n", time_column="none")
    assert (data.observations.tolist(), data.timed) == ([[[0.5, 1.5], [2.5, 3.5]]], False)


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y%m%d", "%FT%TZ"],
)
def test_dates_are_seconds_since_1970(spelling):
    days = pd.to_datetime(["2024-01-02", "2024-01-31", "2024-03-01"])
    data = read("Date;x\n" + "".join(f"{day.strftime(spelling)};1\n" for day in days))
    assert data.labels.dates
    assert data.times.tolist() == [[1704153600, 1706659200, 1709251200]]


def test_time_zones_times_of_day_and_a_format_that_settles_a_doubt():
    zoned = read("time,x\n2024-03-31T01:00+01:00,1\n2024-03-31T03:00+02:00,2\n")
    apart = read("time,date,x\n23:30:00,2024-01-01,1\n00:30:00,2024-01-02,2\n")
    clock = read("time,x\n9:30:00.5,1\n10:30:00.5,2\n")
    assert [np.diff(data.times).item() for data in (zoned, apart, clock)] == [3600] * 3
    doubtful = "date,x\n01/02/2024,1\n02/02/2024,2\n"
    assert np.diff(read(doubtful, date_format="%d/%m/%Y").times).item() == 86400
    assert read("t;x\n0;1,234\n1;2\n", decimal="comma").observations.max() == 2


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (text().replace("1.25", "0.5"), {}, "lines 3 and 4 repeat the time stamp '0.5'"),
        ("id,t,x\n1,0,1\n2,0,1\n", {}, "name each row's sequence with --sequence_column"),
        (text().replace("3.5", "broken"), {}, "line 5, column 'angle': 'broken' is not a number"),
        (text().replace("1.5", "oops"), {}, "line 2, column 'angle': 'oops' is not a number"),
        ("t,x\n#DIV/0!,1\n1,2\n2,3\n", {}, "line 2, column 't': '#DIV/0!'"),
        ("0,oops\n1,2\n2,3\n", {"time_column": 0}, "line 1, column 'column_1': 'oops'"),
        (text(";").replace("2.5", "2,5"), {}, "'2,5' is not a number with a decimal point"),
        ("t;x\n0;1,234\n1;2\n", {}, "could mark decimals or thousands"),
        ("t,x\n0,5,1,5\n1,5,2,5\n", {}, "No header fits its 4 columns"),
        ("date,x\n01/02/2024,1\n02/03/2024,2\n", {}, "could have the day or the month first"),
        ("time,x\n10:30,1\n10:31,2\n", {}, "hours and minutes, or minutes and seconds"),
        (text().replace("0.75", ""), {}, "line 6, column 'time': '' is no time"),
        (text().replace(",5.5", ""), {}, "line 6: expected 4 fields"),
        (text(header=list("abcd")), {}, "cannot tell which column is the time"),
        (text(), {"columns": ("angel",)}, "no column is called 'angel'"),
        (text(), {"columns": ("time",)}, "a column of their own"),
        (text().encode("utf-16"), {"encoding": "utf-8"}, "cannot be read as a table in utf-8"),
        ("date,x\n01/31/55,1\n01/31/75,2\n", {}, "'01/31/55' needs its year in full"),
        ("x\n0,84\n1,25\n", {"time_column": "none"}, "one value with a decimal comma, or two"),
        ("\n# nothing\n", {}, "no rows"),
    ],
)
def test_a_fault_is_named(content, options, message):
    with pytest.raises(InputError, match=r"^table\.csv") as caught:
        read(content, **options)
    assert message in str(caught.value)


def test_a_table_past_the_limit_is_refused_unread():
    with Path("huge.csv").open("wb") as file:
        file.truncate(sources.MAX_BYTES + 1)
    with pytest.raises(InputError, match="may take 64 MiB"):
        read_sequences("huge.csv")


def test_a_temperature_is_no_time():
    assert read("year,T\n1990,15.5\n1991,14.5\n").times.tolist() == [[1990, 1991]]


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ("199911 199912 200001", ["2000-02-01", "2000-03-01"]),
        ("2023-11-30 2023-12-31 2024-01-31", ["2024-02-29", "2024-03-31"]),
        ("1986-01-01 1987-01-01 1988-01-01", ["1989-01-01", "1990-01-01"]),
    ],
)
def test_months_and_years_are_continued_on_the_calendar(stamps, expected):
    data = read("date,x\n" + "".join(f"{stamp},1\n" for stamp in stamps.split()))
    assert as_dates(steps_ahead(data, 2))[0].astype(str).tolist() == expected
