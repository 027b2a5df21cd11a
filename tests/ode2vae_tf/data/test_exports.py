"""What instruments and spreadsheets export is read right, and so are other files of each kind."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ode2vae_tf import InputError, read_sequences
from tests.helpers import ROOT

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path"),
    pytest.mark.filterwarnings("ignore::vae_zoo.core.errors.Notice"),
]

CASES = ROOT / "tests" / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())
HOURS = 3600.0 * np.arange(6)


def read(content, **options):
    """Takes the name of a case, or a table with slashes for line breaks."""
    if "\n" not in content and " / " not in content:
        return read_sequences(CASES / content, **options)
    Path("table.csv").write_text(content.replace(" / ", "\n") + "\n", "utf-8")
    return read_sequences("table.csv", **options)


def said(content, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        data = read(content, **options)
    return data, "\n".join(str(warning.message) for warning in caught)


def seconds(*dates):
    return np.array(dates, "datetime64[s]").astype(float).tolist()


@pytest.mark.parametrize("name", [name for name in EXPECTED if not name.endswith(".npz")])
def test_an_export_gives_its_expected_result(name):
    expected = EXPECTED[name]
    data = read(name, **expected["kwargs"])
    assert (len(data), data.lengths.sum()) == (expected["sequences"], expected["rows"])
    assert data.event_shape == (expected["features"],)
    assert data.observations[0, 0, 0] == pytest.approx(expected["first_value"])
    gap = data.times[0, 1] - data.times[0, 0] if data.timed else None
    assert gap == pytest.approx(expected["first_time_gap"])


@pytest.mark.parametrize(
    ("content", "options", "columns", "notice"),
    [
        ("counter_a.csv", {}, "angle,height", "'Unnamed: 0': a row index"),
        ("bookkeeping_a.csv", {}, "field.point.x,field.point.y", "stamp': a second clock"),
        ("likelihood_a.csv", {"time_column": 0}, "beak x,beak y,wing x,wing y", "likelihood"),
        ("bool.csv", {}, "x", "'valve': true or false"),
        ("note_newline.csv", {}, "x", "'note': text"),
        ("Frame#;Time;x / 7;0;1,5 / 8;1;2,5", {}, "x", "'Frame#': a counter"),
        ("t,sample,count / 0,1,5 / 1,2,9 / 2,3,4", {}, "count", "'sample': a counter"),
        ("t,file,x / 0,img001.png,1 / 1,img002.png,2", {}, "x", "'file': text"),
        ("t,wall,x / 0,10:00:00,1 / 1,10:00:01,2", {}, "x", "'wall': a second clock"),
        ("time,uptime_ms,x / 0,5,1 / 1,1005,3 / 2,2005,2", {}, "x", "'uptime_ms': a second"),
        ("t,nose_x,nose_score / 0,5,0.9 / 1,6,0.8", {}, "nose_x", "'nose_score': a tracker's"),
        ("t,seq,x / 0,0,1 / 1,1,1 / 2,2,1 / 3,0,1 / 4,1,1 / 5,2,1", {}, "x", "'seq': a counter"),
        ("t,event_id,x / 0,1,1 / 1,2,1 / 2,1,1 / 3,2,1", {}, "x", "'event_id': an identifier"),
    ],
)
def test_bookkeeping_is_left_out_and_said(content, options, columns, notice):
    data, notices = said(content, **options)
    assert (",".join(data.labels.columns), len(data)) == (columns, 1)
    assert notice in notices


@pytest.mark.parametrize(
    "header", ["t,index,NO", "time,t,T", "t,lap time (s),score", "t,rise,run", "year,T,t_air"]
)
def test_a_measurement_with_a_suspect_name_stays_in_silence(header):
    data, notices = said(f"{header} / 0,20.5,0.5 / 1,20.25,0.25 / 2,22,0.5 / 3,22.5,0.25")
    assert (data.labels.columns, notices) == (tuple(header.split(",")[1:]), "")


def test_columns_are_dropped_by_pattern_and_chosen_from_any_header_row():
    table = "t,a [m],Ba,Bb,c / 0,1,2,3,4 / 1,5,6,7,8"
    assert read(table, drop_columns=("a [m]", "b*")).observations.tolist() == [[[4], [8]]]
    wing = read("likelihood_a.csv", time_column=0, columns=("wing",), drop_columns=("like*",))
    assert wing.labels.columns == ("wing x", "wing y")
    assert read("numeric_preamble_a.csv", columns=("Rig:base",)).event_shape == (3,)
    assert read("stacked_header_a.csv", columns=("X",)).lengths.tolist() == [14, 12, 16]
    assert read("bool.csv", columns=("valve",)).observations.ravel().tolist() == [0, 1] * 3


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("0,1 / 0,1.5 / 1,2.5 / 2,3.5", {"time_column": 0}),
        (";0;1 / 7;0;1,5 / 8;1;2,5 / 9;2;3,5", {"time_column": 0}),
        ("Title / 0 1 / 0 1.5 / 1 2.5 / 2 3.5", {"time_column": 0}),
        ("1,2 / 3,4 / t,x / 0,1.5 / 1,2.5 / 2,3.5", {}),
        ("rate,gain / 100,2 / a,b / 0,1.5 / 1,2.5 / 2,3.5", {"time_column": 0}),
        ("Key\t1\n" * 9 + "t,x / 0.00,1.5 / 1.00,2.5 / 2.00,3.5", {}),
        ("Date,2024-01-31 / Time,10:00:00 /  / t,x / 0,1.5 / 1,2.5 / 2,3.5", {}),
        ("3 / Rate 100 / 0 1.5 / 1 2.5 / 2 3.5", {"time_column": 0}),
        ("t\tx\tComment / 0\t1.5 / 1\t2.5\tbump / 2\t3.5", {}),
        ("Time (s)  x (m) / 0  1.5 / 1  2.5 / 2  3.5", {}),
        ('@ title "t x" / @TYPE xy / 0 1.5 / 1 2.5 / 2 3.5 / &', {"time_column": 0}),
        ('# 5" pipe,"open / t,x / 0,1.5 / #0.5,9 / 1,2.5 / 2,3.5', {}),
        ("t,x / 0,1.5 / t,x / 1,2.5 / 2,3.5", {}),
        ("t,x / 0,1.5 / 1,2.5 / 2,3.5 / Total,7.5 /  / Exported by A. N. Other, 2024", {}),
        ("trial,t,x / a,0,1.5 / a,1,2.5 / a,2,3.5 / Mean,1,2.5", {}),
        ("t,x / 0,1.5 / 1,2.5 / 2,3.5 / 3,NA /  / n,mean / 4,2.5", {}),
        ("t,x / 0,1.5 / 1,2.5 / 2,3.5 /  / Next / t,y / 0,9 / 1,9", {"header_line": 1}),
        ("9,9 / 10,20 / 0,1.5 / 1,2.5 / 2,3.5", {"header_line": 2, "time_column": "10"}),
        ("# a b / 0 1.5 / 1 2.5 / 2 3.5", {"header_line": 1, "time_column": "a"}),
        ("t,a,b,c / " + "0,1,2,3 / " * 6 + " / Next / t,x / 0,1.5 / 1,2.5 / 2,3.5", {}),
        ("Operator,Ann / # t,x / 0.0,1.5 / 1.0,2.5 / 2.0,3.5 /  / 2024-01-31 12:00", {}),
        ("a,b / (s),(m) / 0,1.5 / 1,2.5 / 2,3.5", {}),
        ("x,Elapsed [s] / 1.5,0 / 2.5,1 / 3.5,2", {}),
        ("frame,Delay (s),x / 5,0,1.5 / 6,1,2.5 / 7,2,3.5", {}),
        ("Run 1: t (s)|Run 1: x / 2|3.5 / 0|1.5 / 1|2.5", {}),
    ],
)
def test_the_body_and_its_time_are_found(content, options):
    data = read(content, **options)
    assert data.observations[:, : data.lengths[0]].tolist() == [[[1.5], [2.5], [3.5]]]
    assert data.times[0, :3].tolist() == [0, 1, 2]


def test_headers_that_are_numbers_or_wrapped():
    data = read("pandas_time0.csv", time_column=0)
    assert (data.times[0, 0], data.length, data.labels.columns) == (0.1, 6, ("1", "2"))
    assert read("0,1,2 / 1,2,3", time_column=0, header_line=0).length == 2
    assert read("date_numeric_names.csv").labels.columns == ("101", "102")
    assert read(",x / 2024-01-01,1 / 2024-01-02,2").labels.columns == ("x",)
    assert read("wrapped_header.csv").labels.columns == ("Angle (deg)", "Speed (m/s)")


@pytest.mark.parametrize(
    ("content", "lengths"),
    [
        ("hash_seq.csv", {"#2": 6, "#3": 6, "control": 6}),
        ("trial;t;x / #1;0;1 / #1;1;2 / #2;0;3 / #2;1;4", {"#1": 2, "#2": 2}),
        ("trial,t,x / 1,0,1 / 1,1,2 / #2,0,3 / #2,1,4", {"1": 2, "#2": 2}),
        ("t,x,t,x / 0,1,0,2 / 1,3,1,4 / 2,5", {"1": 3, "2": 2}),
        ("trial,t,x / a,0,1 / #a,1,2 / a,2,3", {"a": 2}),
        ("newline_in_trial.csv", {"left arm": 6, "left arm\nsecond line": 1, "right arm": 7}),
        ("unique_id,t,x / 7,0,1 / 7,1,2 / 9,2,3 / 9,3,4", {"7": 2, "9": 2}),
        ("frame,TrackID,x / 0,1,1 / 0,2,2 / 1,1,3 / 1,2,4", {"1": 2, "2": 2}),
        ("t,seq,fish_id,x / 0,1,1,1 / 0,2,2,2 / 1,3,1,3 / 1,4,2,4", {"1": 2, "2": 2}),
        ("trial,t,x / a b,0,1 / a\u00a0b,1,2 / a b,2,3", {"a b": 3}),
    ],
)
def test_sequences_are_found(content, lengths):
    data = read(content)
    assert dict(zip(data.names, data.lengths, strict=True)) == lengths


@pytest.mark.parametrize(
    "header",
    [
        "t,x,t,x",
        "t1,x1,t2,x2",
        "time,x,time.1,x.1",
        "time_a,x_a,time_b,x_b",
        "Run 1: Time (s),Run 1: x,Latest: Time (s),Latest: x",
        "Time,Trial 1,Time,Trial 2",
        "left,,right, / t,x,t,x",
    ],
)
@pytest.mark.parametrize("end", [",,", ""])
def test_runs_side_by_side_are_sequences(header, end):
    data = read(f"{header} / 0,1,0.5,5 / 1,2,1.5,6 / 2,3{end} / 3,4{end}")
    runs = zip(data.times, data.observations, data.lengths, strict=True)
    found = sorted((times[:n].tolist(), x[:n, 0].tolist()) for times, x, n in runs)
    assert found == [([0, 1, 2, 3], [1, 2, 3, 4]), ([0.5, 1.5], [5, 6])]


def test_runs_side_by_side_are_chosen_by_name_or_position():
    def lengths(**options):
        data = read("side_by_side_a.csv", **options)
        return data.lengths.tolist(), data.labels.columns

    tilt, spin = "Tilt (rad)", "Spin (rad/s)"
    assert lengths(columns=(tilt,)) == ([16, 20, 18], (tilt,))
    assert lengths(drop_columns=("Tilt*",)) == ([16, 20, 18], (spin,))
    assert lengths(time_column="Time (s) Run #3") == ([18], (tilt, spin))
    assert lengths(drop_columns=("*#2",)) == ([16, 18], (tilt, spin))
    assert lengths(time_column=0, columns=(2,)) == ([16], (spin,))
    assert len(read("t,ann,t,bob / 0,1,0,5 / 1,2,2,6", time_column="t")) == 2


@pytest.mark.parametrize(
    ("content", "options", "times"),
    [
        ("midnight_trials.csv", {}, [22 * 3600 + HOURS] * 2),
        ("day_trials.csv", {}, [4 * HOURS] * 2),
        ("ampm.csv", {}, [10 * 3600 + HOURS]),
        ("t,x / 11:00 PM,1 / 12:00 AM,2 / 1:00 AM,3", {}, [23 * 3600 + HOURS[:3]]),
        ("t,x / 01:00:00,3 / 00:00:00,2 / 23:00:00,1", {}, [23 * 3600 + HOURS[:3]]),
        ("t,x / 0:00:00,2 / 23:00:00,1 / 2:00:00,4 / 1:00:00,3", {}, [23 * 3600 + HOURS[:4]]),
        ("t,x / 23:00,1 / 00:00,2", {"date_format": "%H:%M"}, [23 * 3600 + HOURS[:2]]),
        ("t,x / 59:59.5,1 / 00:00.5,2", {}, [[3599.5, 3600.5]]),
    ],
)
def test_clock_times_run_on_within_each_sequence(content, options, times):
    data = read(content, **options)
    np.testing.assert_array_equal(data.times, times)
    assert (np.diff(data.observations[..., 0]) > 0).all()


@pytest.mark.parametrize(
    ("content", "options", "dates"),
    [
        ("yy-mm-dd.csv", {"date_format": "%y-%m-%d"}, ["2024-03-13", "2024-03-14"]),
        ("mm.yyyy.csv", {}, ["2020-09-01", "2020-10-01"]),
        ("mon-yy.csv", {}, ["2020-09-01", "2020-10-01"]),
        ("yyyymmddhh.csv", {}, ["2024-01-31T21", "2024-01-31T22"]),
        ("t;x / 12.2020;1,5 / 1.2021;2,5", {}, ["2020-12-01", "2021-01-01"]),
        ("t,x / 99-12-30,1 / 99-12-31,2", {}, ["1999-12-30", "1999-12-31"]),
        ("ds,x / 31-Jan-24,1 / 1-Feb-24,2", {}, ["2024-01-31", "2024-02-01"]),
        ("t,x / 1/31/24 11:00 PM,1 / 2/1/24,2", {}, ["2024-01-31T23", "2024-02-01"]),
        (
            "Day;Zeit;x / 31.01.2024;23:00;1 / 01.02.2024;1:00;2",
            {},
            ["2024-01-31T23", "2024-02-01T01"],
        ),
        ("date,x / 45322,1 / 45322.5,2", {}, ["2024-01-31", "2024-01-31T12"]),
        ("date,x / 1659-01-01,1 / 1659-02-01,2", {}, ["1659-01-01", "1659-02-01"]),
        ("date,x / 16590131,1 / 16590201,2", {}, ["1659-01-31", "1659-02-01"]),
        ("date,x / 31/01/1600,1 / 01/02/2300,2", {}, ["1600-01-31", "2300-02-01"]),
    ],
)
def test_a_spelling_gives_its_dates(content, options, dates):
    data = read(content, **options)
    assert (data.times[0, :2].tolist(), data.labels.dates) == (seconds(*dates), True)


@pytest.mark.parametrize(
    ("offsets", "zone"),
    [(("+01:00", "+02:00"), "Europe/Berlin"), (("-0330",) * 2, "-03:30"), (("", ""), "")],
)
def test_written_offsets_name_a_zone(offsets, zone):
    table = "date,x / 2024-03-01T00:00{},1 / 2024-04-01T00:00{},2".format(*offsets)
    assert read(table).labels.time_zone == zone


def test_thousands_and_constants():
    assert read("de_thousands.csv").observations.ravel().tolist() == [950, 980, 1020, 1150, 990]
    for large in ("1,200", "1 200", "1.200,0"):
        assert read(f"t;x / 0;950 / 1;{large}").observations.ravel().tolist() == [950, 1200]
    assert read("t,x / 0.000,1.020 / 1.000,1.150").observations.max() == pytest.approx(1.15)
    np.testing.assert_allclose(read("constant.csv").observations[..., 1], 0.1)
    assert read("gps.csv").observations[0, 1, 0] == pytest.approx(60.1699252, abs=4e-6)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *(("Größe (µm)", code) for code in ("cp1252", "utf-8", "utf-16", "utf-16-le")),
        *(("角度", code) for code in ("utf-8", "gb18030")),
    ],
)
def test_an_encoding_is_detected(name, encoding):
    Path("table.csv").write_text(f"t;{name}\n0;1,5\n1;2,5\n", encoding)
    assert read_sequences("table.csv").labels.columns == (name,)


def test_an_encoding_is_named():
    assert read("encoding_a.csv").labels.columns == ("Temp (°C)", "Gap (µm)")
    Path("table.csv").write_text("t;γωνία\n0;1\n1;2\n", "cp1253")
    assert read_sequences("table.csv", encoding="cp1253").labels.columns == ("γωνία",)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("yy-mm-dd.csv", {}, "year first or last. If first, give --date_format=%y-%m-%d"),
        ("date,x / Mar-13,1 / Mar-14,2 / Mar-15,3", {}, "could end in a year or a day"),
        ("t;x / 0;980 / 1;1.021", {}, "could mark decimals or thousands"),
        ("0,1,2 / 1,2,3", {"time_column": 0}, "--header_line=1, or --header_line=0"),
        ("t,temp,t,wind / 0,1,0,5 / 1,2,2,6", {}, "give --time_column=t"),
        ("t,x / 0,1 / lost,link / 2,3 / 3,4", {}, "line 3, column 't': 'lost'"),
        ("t,x / 0,1 / 1,2 / pause / 2,3", {}, "line 4: expected 2 fields"),
        ("t,x / 0,1 / 1,2 / 2,oops", {}, "line 4, column 'x': 'oops'"),
        ('t,x,note / 0,1,"open / 1,2,', {}, "line 2 cannot be split into cells"),
        ("t,x / 0,(1.5) / 1,(2.5)", {}, "'(1.5)' is not a number"),
        ("t,x / 0,1 / 1,2", {"drop_columns": ("y*",)}, "no column matches 'y*'"),
        ("t,x / 0,1 / 1,2", {"header_line": 9}, "The table has lines 1 to 3"),
        ("t,x / 0,1 / 1,2", {"encoding": "klingon"}, "unknown encoding"),
        ("spreadsheet_a.xlsx", {"sheet": "Other"}, "no sheet is called 'Other'"),
    ],
)
def test_a_doubt_or_a_fault_is_named(content, options, message):
    with pytest.raises(InputError) as caught:
        read(content, **options)
    assert message in str(caught.value)


def test_a_workbook_is_read_by_sheet_below_its_title():
    days = pd.date_range("2024-01-01", periods=3)
    with pd.ExcelWriter("book.xlsx") as book:
        for name, values in {"First": [980, 1.021, None], "Second": [4, 5, 6]}.items():
            frame = pd.DataFrame({"date": days, "x": values, "y": 1})
            frame.to_excel(book, sheet_name=name, startrow=2, startcol=1, index=False)
            book.sheets[name]["A1"], book.sheets[name]["B7"] = "Title", "Total"
    with pytest.warns(UserWarning, match="the first of 2 sheets"):
        first = read_sequences("book.xlsx")
    np.testing.assert_allclose(first.observations[0, :, 0], [980, 1.021, np.nan], 1e-6)
    assert first.times[0].tolist() == seconds(*days.astype(str))
    assert read_sequences("book.xlsx", sheet="second").observations[0, :, 0].tolist() == [4, 5, 6]
