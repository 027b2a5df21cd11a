"""What loggers and simulators write is read right, and an ordinary table raises no false alarm."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ode2vae_tf import Config, InputError, read_sequences
from ode2vae_tf.data import spec
from ode2vae_tf.data.files import readers
from tests.helpers import ROOT

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path"),
    pytest.mark.filterwarnings("ignore::vae_zoo.core.errors.Notice"),
]

CASES = ROOT / "tests" / "cases"
STEPS = np.arange(60)
T = STEPS / 4
X, Y = np.sin(T).round(3), (2 * np.cos(1.3 * T) + 5).round(3)
JITTER = np.random.default_rng(0).uniform(0, 0.08, (3, 60)).round(4)
NOISE = np.random.default_rng(1).normal(size=(3, 60)).round(3)


def said(source, **options):
    """Takes a path, a DataFrame or a file's lines."""
    if isinstance(source, list):
        Path("log.txt").write_text("\n".join(source) + "\n", "utf-8")
        source = "log.txt"
    with warnings.catch_warnings(record=True, action="always") as caught:
        data = read_sequences(source, **options)
    return data, "\n".join(str(warning.message) for warning in caught)


def lines(form, *above):
    return [*above, *(form.format(t=t, x=x, y=y) for t, x, y in zip(T, X, Y, strict=True))]


def as_file(**columns):
    return pd.DataFrame(columns).to_csv(index=False).splitlines()


def assert_whole(data):
    np.testing.assert_allclose(data.observations, [np.stack([X, Y], -1)], 1e-6)
    np.testing.assert_allclose(data.times[0] - data.times[0, 0], T, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "shape", "gap", "first", "last", "notice"),
    [
        ("bracketed_vectors_a.dat", (1, 120, 3), 0.02, 1.6276, 0.617, "without the labels"),
        ("clock_restarts_a.csv", (3, 60, 1), 0.1, 1.6269, 0.6219, "line 62 the clock starts"),
        ("clock_restarts_jitter_a.csv", (3, 60, 1), 0.10756, 1.6228, 0.6165, "starts again"),
        ("clock_wraps_a.csv", (1, 120, 1), 50, 1.6206, 0.6234, "line 62 the clock overflows"),
        ("header_lacks_clock_a.log", (1, 120, 2), 0.12, 21.63, 20.63, "as the time"),
        ("json_lines_a.jsonl", (1, 120, 2), 0.05, 1.62, 0.62, ""),
        ("key_by_any_name_a.csv", (4, 40, 1), 86400, 66, 44, "Took 'SKU'"),
        ("labelled_cells_a.txt", (1, 120, 2), 0.05, 1.62, 0.62, "without the labels"),
        ("last_row_no_time_a.csv", (1, 120, 2), 0.022, 1.6225, 0.6176, "line 122"),
        ("marked_block_a.txt", (1, 40, 2), 86400, 1.624592, -0.620912, "below the table"),
        ("messages_in_body_a.log", (1, 120, 1), 0.12, 1.62, 0.62, "3 of the lines 51 to 93"),
        ("nanosecond_clock_a.csv", (1, 120, 2), 0.01, 1.6229, 0.6187, "'seconds_elapsed'"),
        ("particles_a.csv", (4, 40, 2), 1, 51.6283, 49.3795, "Took 'particle'"),
        ("sentinel_a.csv", (1, 120, 1), 0.1, 1.6225, 0.6218, "-999 in 'x' as missing, in 6"),
        ("serial_monitor_a.txt", (1, 120, 2), 0.05, 1.62, 0.62, "as the time"),
        ("settings_beside_a.CSV", (1, 120, 1), 2e-6, 1.63, 0.62, "settings beside"),
        ("stepped_runs_a.txt", (3, 61, 1), 1.371695e-5, 1.6218, 0.6263, "starts again"),
        ("two_keys_a.csv", (6, 40, 1), 0.1, 66, 44, "'subject' and 'trial'"),
        ("unnamed_clock_a.txt", (1, 120, 2), 0.025, 1.621, 0.624, "as the time"),
    ],
)
def test_a_log_gives_its_first_sequence(name, shape, gap, first, last, notice):
    data, notices = said(CASES / name)
    assert (len(data), data.lengths[0], *data.event_shape) == shape
    assert data.times[0, 1] - data.times[0, 0] == pytest.approx(gap)
    assert data.observations[0, [0, shape[1] - 1], 0] == pytest.approx([first, last])
    assert notice in notices


def test_the_advice_for_wrapped_samples_works():
    with pytest.raises(InputError, match="--time_column=none"):
        read_sequences(CASES / "wrapped_samples_a.AT2")
    data = read_sequences(CASES / "wrapped_samples_a.AT2", time_column="none")
    assert data.observations.shape == (1, 400, 1)
    assert data.observations[0, [0, -1], 0] == pytest.approx([1.624175, 0.622498])


@pytest.mark.parametrize(("width", "separator"), [(8, "  "), (3, ","), (7, "\t")])
def test_wrapped_samples_may_end_in_a_short_line(width, separator):
    signal = np.sin(np.arange(500) / 9).round(4)
    rows = [separator.join(map(str, signal[i : i + width])) for i in range(0, 500, width)]
    data, _ = said(["500 points", *rows], time_column="none")
    np.testing.assert_allclose(data.observations.ravel(), signal, 1e-6)


def test_channels_that_are_alike_are_not_one_wrapped_signal():
    rows = [f"{x} {x + 0.01:.3f} {x + 0.02:.3f}" for x in X]
    assert said(rows, time_column="none")[0].event_shape == (3,)


@pytest.mark.parametrize(
    ("form", "above", "names"),
    [
        ("t={t} a={x} b={y}", (), "a,b"),
        ("ms={t} V={x} m={y}", (), "V,m"),
        ("Time: {t} s  Pitch: {x} deg  Range: {y} cm", ("MPU6050 ready",), "Pitch,Range"),
        ("Time: {t}, Angle 1: {x}, Angle 2: {y}", (), "Angle 1,Angle 2"),
        ("Time (s): {t}, Air temp: {x}°C, RH: {y}%", (), "Air temp,RH"),
        ("t: {t} | X1: {x} | X2: {y}", (), "X1,X2"),
        ("time = {t}\tu = {x}\tv = {y}", (), "u,v"),
        ("t={t};u={x};v={y};", (), "u,v"),
        ("t={t},state=run,u={x},v={y}", (), "u,v"),
        ("[{t}] u={x} v={y}", (), "u,v"),
        ("[{t}] INFO imu: u={x} v={y}", (), "u,v"),
        ("t={t} pos=({x}, {y})", (), "pos,column_2"),
        ("t: {t} Temp: {x} *C Load: {y} Ohm", (), "Temp,Load"),
        ("{t} {x} {y} mode=1", ("t a b note",), "a,b"),
        ("[{t}] {x} {y}", (), "column_1,column_2"),
        ("{t} -> {x} {y}", (), "column_2,column_3"),
        ("{t} => {x};{y}", (), "column_1,column_2"),
        ("{t}: {x}, {y}", (), "column_1,column_2"),
        ("<{t},{x},{y}>", (), "column_1,column_2"),
        ("({t}, {x}, {y})", (), "column_1,column_2"),
        ("[{t}, {x}, {y}]", (), "column_1,column_2"),
        ("$DATA,{t},{x},{y}", (), "column_2,column_3"),
        ("{t}\t(({x}) ({y}))", ("# Forces",), "column_1,column_2"),
        ("{t}\t({x} {y})", ("# Time\tU",), "column_1,column_2"),
        ("t={t} state=s{y:.0f} u={x} v={y}", (), "u,v"),
        ("{t} {x},{y}", (), "column_1,column_2"),
        ("{t},{x},{y},gain=5", ("time,a,b,note",), "a,b"),
        ('{t},"[{x}, {y}]"', ("time,pos",), "pos_0,pos_1"),
        ('{t},"({x},{y})"', ("time,pos",), "pos_0,pos_1"),
        ("{t};({x}; {y})", (), "column_1,column_2"),
        ("{t} s,{x} mV,{y}°C", ("time,a,b",), "a,b"),
        ("{t},{x},{y},cam0,5 kg", ("time,a,b,camera,load",), "a,b"),
        ("{t};{x};{y};({x}, {y})", ("time;a;b;note",), "a,b"),
        ("{t},{x},{y}", ("a,b",), "a,b"),
        ("{t},{x},{y}", ("tempo,a,b",), "a,b"),
        ("{t} {x} {y}", ("# tijd hoek lengte",), "column_1,column_2"),
    ],
)
def test_decoration_and_unnamed_clocks(form, above, names):
    data, _ = said(lines(form, *above))
    assert_whole(data)
    assert ",".join(data.labels.columns) == names


@pytest.mark.parametrize("form", ["t={t};u={x};v={y}", "t: {t} u: {x} v: {y}", "{t};{x} V;{y} A"])
def test_decoration_around_decimal_commas(form):
    assert_whole(said([line.replace(".", ",") for line in lines(form)])[0])


@pytest.mark.parametrize(
    "form",
    [
        "{:%H:%M:%S.%f} -> a:{},b:{}",
        "[{:%F %T.%f}] {},{}",
        "{:%T.%f} > {}\t{}",
        "{:%T.%f} -> {} {}",
    ],
)
def test_a_terminal_stamps_its_messages_too(form):
    stamps = pd.Timestamp("2024-05-06 09:00") + pd.to_timedelta(T, "s")
    rows = [form.format(*row) for row in zip(stamps, X, Y, strict=True)]
    message = form.partition(" {}")[0].partition(" a:")[0].format(stamps[9]) + " Sensor is ready"
    assert_whole(said([message, *rows[:10], message, *rows[10:]])[0])


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize(
    "stray",
    [
        ["KEY DOWN", "TARE DONE"],
        ["", "The battery is low", "Still low"],
        ["WARN,low battery,3"],
        ["Error 42: no answer after 3 tries"],
        ["7.3"],
        ["7.3,0.17.4,0.2,5,6"],
        ["time was set again"],
    ],
)
def test_a_few_stray_lines_are_skipped(separator, stray):
    rows = lines("{t},{x},{y}", "time,a,b")
    rows[30:30] = stray
    data, notices = said([row.replace(",", separator) for row in rows])
    assert_whole(data)
    assert "Left out line" in notices


def test_a_first_line_with_other_labels_is_named():
    data, notices = said(lines("t:{t},a:{x},b:{y}", "T:0,A:1,B:2"))
    assert_whole(data)
    assert "Left out the line with 'T:0'" in notices


def test_a_damaged_row_is_refused_where_rows_are_the_clock():
    rows = lines("{x},{y}", "a,b")
    with pytest.raises(InputError, match="line 31: expected 2 fields"):
        said([*rows[:30], "0.5", *rows[30:]], time_column="none")


@pytest.mark.parametrize("header", [(), ("time,a,b",), ("time,a,b,,Setting,Value",)])
@pytest.mark.parametrize("padding", ["", ",,,"])
def test_settings_on_the_right_are_left_out(header, padding):
    rows = lines("{t},{x},{y}")
    beside = [",,Gain,5", ",,Probe,CH1", ",,Rate,4"] + [padding] * 57
    assert_whole(said([*header, *map("".join, zip(rows, beside, strict=True))])[0])


def test_a_block_between_marks_and_prose_with_numbers():
    prose = ["1 au = 149597870.7 km, and 1 day = 86400 s", "See note 3 of 12", "Ends"] * 9
    rows = [*prose, "t a b", "BEGIN", *lines("{t} {x} {y}"), "END", *prose]
    assert_whole(said(rows)[0])


@pytest.mark.parametrize("name", ["a.ndjson", "a.json", "a.log"])
def test_json_lines_may_nest_and_be_cut_short(name):
    rows = [
        json.dumps({"ts": t, "level": "ok", "imu": {"acc": [x, y]}})
        for t, x, y in zip(T, X, Y, strict=True)
    ]
    Path(name).write_text("\n".join([*rows, '{"ts": 15.0, "le']))
    data, notices = said(name)
    assert_whole(data)
    assert data.labels.columns == ("imu.acc_0", "imu.acc_1")
    assert "line 61" in notices


def test_other_json_is_refused():
    Path("a.json").write_text(json.dumps({"t": list(T), "x": list(X)}))
    with pytest.raises(InputError, match="one object on each line"):
        read_sequences("a.json")


@pytest.mark.parametrize(
    "clocks",
    [
        [T, T, T],
        T + JITTER,
        [T + 3, T[:20] + 2.2, T[:45] + 4.1],
        [T + 500, T, T[:6]],
        [STEPS[:5]] * 9,
        [np.arange(256)] * 2,
        [-T, -T],
        [[f"00:00:{t:06.3f}" for t in T]] * 2,
        [pd.date_range("2000-01-01", periods=60, freq="s")] * 2,
    ],
)
def test_a_clock_that_starts_again_begins_a_sequence(clocks):
    times = np.concatenate(clocks)
    data, notices = said(as_file(time=times, x=np.sin(np.arange(len(times)))))
    assert sorted(data.lengths) == sorted(map(len, clocks))
    assert "starts again" in notices


@pytest.mark.parametrize(
    "between", [["Run {}"], ["", ""], ["", "# run {}"], ["", "Trial {}", "mass,2", "time,a,b"]]
)
def test_runs_under_one_another(between):
    rows = ["time,a,b"]
    for run in range(3):
        rows += lines(f"{{t}},{{x}},{run}.5{{y:.0f}}", *(line.format(run) for line in between))
    data, _ = said(rows)
    np.testing.assert_allclose(data.observations[..., 0], [X] * 3, 1e-6)


@pytest.mark.parametrize(
    ("start", "step", "period", "low"),
    [
        (2**32 - 30_000, 1000, 2**32, 0),
        (0, 3000, 2**16, 0),
        (31_000, 100, 2**16, -(2**15)),
        (4294.5, 0.02, 2**32 / 1e6, 0),
        (86_300, 5, 86_400, 0),
        (604_790, 0.25, 604_800, 0),
        (200, 2, 256, 0),
        (16_000, 10, 2**14, 0),
    ],
)
def test_a_clock_that_overflows_is_counted_on(start, step, period, low):
    times = start + step * STEPS
    data, notices = said(as_file(time=(times - low) % period + low, x=X))
    np.testing.assert_allclose(data.times, [times])
    assert "overflows" in notices


@pytest.mark.parametrize("times", [T, T + JITTER[0]])
@pytest.mark.parametrize(
    "order",
    [
        STEPS[::-1],
        np.random.default_rng(0).permutation(60),
        np.roll(STEPS, 25),
        STEPS.reshape(6, 10)[[3, 0, 5, 1, 4, 2]].ravel(),
        np.r_[0:20, 21, 20, 22:60],
        np.r_[0:3, 4:50, 3, 50:60],
        np.r_[0:3, 50, 3:50, 51:60],
        np.r_[1:60, 0],
        np.r_[59, 0:59],
        np.r_[0:2, 3:9, 10:60, 2, 9],
    ],
)
def test_rows_out_of_order_are_one_sequence(times, order):
    data, _ = said(as_file(time=times[order], x=X[order]))
    np.testing.assert_allclose(data.observations, X[None, :, None], 1e-6)


@pytest.mark.parametrize(
    "columns",
    [
        {"time": STEPS // 4, "x": X},
        {"time": STEPS // 4, "part": STEPS % 4, "x": X},
        {"time": STEPS // 4, "state": np.where(NOISE[0] > 0, "on", "off"), "x": X},
        {"time": np.r_[0:30, 29:59], "phase": np.repeat(["up", "down"], 30), "x": X},
        {"time": np.r_[0:40, 10:60], "x": np.r_[X[:40], X[10:]]},
        {"time": np.r_[T, T], "x": np.r_[X, X]},
        {"time": pd.Timestamp(0) + pd.to_timedelta(np.r_[0:36, 30:54] * 10, "min"), "x": X},
    ],
)
def test_repeated_stamps_are_refused(columns):
    with pytest.raises(InputError, match="repeat the time stamp"):
        said(as_file(**columns))


def test_a_number_that_may_be_a_key_is_named():
    with pytest.raises(InputError, match="They differ in 'part'"):
        said(as_file(time=STEPS // 4, part=STEPS % 4, x=X))


def panel(*keys, jitter=0):
    """Returns rows by time, for each combination of the keys."""
    frame = pd.MultiIndex.from_product([T, *keys]).to_frame(index=False)
    run = frame.groupby(list(frame.columns[1:])).ngroup()
    return frame.assign(x=np.sin(frame[0] + run) + 3 * run).rename(columns={0: "time"})


@pytest.mark.parametrize("blocks", [False, True])
@pytest.mark.parametrize(
    ("keys", "first"),
    [
        ({"Ort": ["Bonn", "Ulm"]}, "Bonn"),
        ({"shop": [7, 9, 12]}, "7"),
        ({"mass": [0.5, 1.5]}, "0.5"),
        ({"shop": [1, 2], "item": ["a", "b", "c"]}, "1/a"),
        ({"subject": [1, 2], "side": ["l", "r"], "trial": [1, 2]}, "1/l/1"),
    ],
)
def test_repeating_keys_make_sequences(keys, first, blocks):
    frame = panel(*keys.values()).set_axis(["time", *keys, "x"], axis=1)
    frame.insert(0, "state", np.where(np.cos(frame.index**2) > 0, "ok", "busy"))
    data, _ = said(frame.sort_values([*keys, "time"]) if blocks else frame)
    assert (data.labels.sequence_column, data.names[0]) == (",".join(keys), first)
    assert (set(data.lengths), data.labels.columns) == ({60}, ("x",))


def test_a_key_names_runs_whose_times_never_repeat():
    rows = as_file(load=np.repeat([5, 10, 20], 60), time=(T + JITTER).ravel(), x=NOISE.ravel())
    data, _ = said(rows)
    assert (data.names, data.labels.columns) == (("5", "10", "20"), ("x",))


def test_several_keys_are_given_and_found_again():
    data = read_sequences(CASES / "two_keys_a.csv", sequence_column="trial,0")
    assert data.names[:3] == ("1/p", "1/q", "2/p")
    later = pd.read_csv(CASES / "two_keys_a.csv").iloc[:40, ::-1]
    assert readers.read_like(later, Config(), spec.describe(data, Config())).names == ("1/p",)


def test_weekdays_are_no_sources():
    days = pd.date_range("2024-01-01", periods=60)
    rows = as_file(date=days, wd=days.day_name(), x=10 * (STEPS % 7) + NOISE[0])
    assert said(rows)[0].lengths.tolist() == [60]


def test_sensors_that_take_turns_are_refused_with_advice_that_works():
    with pytest.raises(InputError, match="--sequence_column=sensor"):
        read_sequences(CASES / "long_sensors_a.csv")
    data = read_sequences(CASES / "long_sensors_a.csv", sequence_column="sensor")
    assert dict(zip(data.names, data.lengths, strict=True)) == {"acc": 60, "pos": 120}


@pytest.mark.parametrize(
    ("name", "levels"), [("what", ["p", "T"]), ("node_id", [4, 5]), ("channel", [0, 1])]
)
def test_sources_of_any_name_that_take_turns_are_refused(name, levels):
    with pytest.raises(InputError, match=f"--sequence_column={name}"):
        said(as_file(time=T, **{name: levels * 30}, value=np.where(STEPS % 2, X, Y + 20)))


@pytest.mark.parametrize(
    "label",
    [
        {"state": np.where(NOISE[0] > 0, "ok", "busy")},
        {"sign": np.where(NOISE[1] > 0, "up", "down")},
        {"phase": np.repeat(["a", "b", "c"], 20)},
        {"event_id": STEPS % 3},
    ],
)
@pytest.mark.parametrize("x", [X, NOISE[1]])
def test_a_label_within_one_recording_makes_no_sequences(label, x):
    assert said(as_file(time=T, **label, x=x))[0].lengths.tolist() == [60]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        *(
            (X, [code])
            for code in (-9999, -99.9, 9.9e37, 65535, -32768, -999.25, 999.9, -200, 8190)
        ),
        (X, [-999, 9999]),
        (Y, [-1]),
        (Y.round(), [-127]),
        (20 * STEPS, [-999]),
        (np.ones(60), [9.91e37]),
    ],
)
def test_a_code_is_missing(values, codes):
    written = np.array(values, float)
    written[[5, 6, 40, 50]] = np.resize(codes, 4)
    rows = as_file(time=T, x=written)
    data, notices = said(rows)
    assert np.flatnonzero(np.isnan(data.observations)).tolist() == [5, 6, 40, 50]
    assert f"{codes[0]:g}" in notices
    np.testing.assert_allclose(said(rows, missing_values=("none",))[0].frames[:, 0], written, 1e-6)


@pytest.mark.parametrize(
    "values",
    [
        -999 + STEPS,
        np.clip(1.3 * X, -1, 1),
        np.sign(X),
        np.where(X > 0, 999, -999),
        STEPS % 7 - 1,
        np.where(X > 0, 230 + X, 0),
        np.minimum(95 + 9 * X, 99.9),
        np.minimum(Y * 12_000, 65535),
        np.r_[-1, 1 - 2 * np.exp(-T[1:] * 4)],
        10.0**STEPS / 1e30,
        2e30 + 1e29 * X,
    ],
)
def test_a_true_value_that_looks_like_a_code_stays(values):
    data, notices = said(as_file(time=T, x=values))
    np.testing.assert_allclose(data.frames[:, 0], values, 1e-6)
    assert not notices


def test_a_doubtful_code_is_named_and_any_can_be_given():
    rows = as_file(time=T, x=np.where(STEPS % 20 == 5, 85, Y))
    data, notices = said(rows)
    assert (data.frames.max(), "--missing_values=85" in notices) == (85, True)
    rows[3] = "0.5,OVER"
    assert np.isnan(said(rows, missing_values=(85, "over"))[0].frames).sum() == 4


@pytest.mark.parametrize("ticks", [10**3, 10**6, 10**9])
def test_ticks_since_1970_are_seconds_unless_a_run_knows_them_as_numbers(ticks):
    frame = pd.DataFrame(
        {"timestamp": 1_700_000_000 * ticks + STEPS * (ticks // 4), "a": X, "b": Y}
    )
    data, _ = said(frame)
    assert_whole(data)
    assert (data.times[0, 0], data.labels.dates) == (1.7e9, True)
    trained = spec.describe(read_sequences(frame.assign(timestamp=STEPS * ticks // 4)), Config())
    assert readers.read_like(frame, Config(), trained).times[0, 0] == 1.7e9 * ticks


@pytest.mark.parametrize(
    "columns", [{"x": T, "y": X}, {"a": T, "b": 2 * T}, {"trial": STEPS, "a": X}]
)
def test_a_rising_column_that_may_be_no_clock_is_not_taken(columns):
    with pytest.raises(InputError, match="cannot tell which column is the time"):
        said(as_file(**columns))
