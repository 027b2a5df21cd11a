"""netCDF's conventions, MATLAB's structs and cells, and which axis is the time."""

from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io

import vae_zoo
from ode2vae_tf import Config, InputError, load_dataset, read_sequences
from tests.ode2vae_tf.data.test_arrays import TIMES, VALUES, element, matrix, save
from vae_zoo.core.errors import Notice
from vae_zoo.core.io import array_files
from vae_zoo.data.catalog import read_examples

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path"),
    pytest.mark.filterwarnings("error", "ignore::vae_zoo.core.errors.Notice"),
]

CASES = Path(__file__).absolute().parents[2] / "cases" / "arrays"
each_netcdf = pytest.mark.parametrize("version", ["NETCDF3_CLASSIC", "NETCDF4"])
TRIALS = [VALUES[0], VALUES[1, :4], VALUES[2, :6]]
CLOCKS = [TIMES[: len(trial)] + index for index, trial in enumerate(TRIALS)]


def expect(path, values, times=TIMES, **options):
    data = read_sequences(path, **options)
    np.testing.assert_allclose(data.observations, values, rtol=1e-6)
    np.testing.assert_array_equal(data.times[0], times)
    return data


def write_netcdf(version, **variables):
    """Each variable is its dimensions, its stored values and its attributes."""
    with netCDF4.Dataset("a.nc", "w", format=version) as file:
        for name, (axes, values, attributes) in variables.items():
            for axis, size in zip(axes.split(), values.shape, strict=True):
                if axis not in file.dimensions:
                    file.createDimension(axis, size)
            variable = file.createVariable(name, values.dtype, axes.split())
            variable[:] = values
            variable.setncatts(attributes)
    return "a.nc"


def cells(parts):
    result = np.empty((len(parts), 1), object)
    for index, part in enumerate(parts):
        result[index, 0] = part
    return result


def expect_trials(path, trials=TRIALS):
    data = read_sequences(path)
    assert data.lengths.tolist() == [7, 4, 6]
    for row, (trial, clock) in enumerate(zip(trials, CLOCKS, strict=True)):
        np.testing.assert_array_equal(data.observations[row, : len(trial)], trial)
        np.testing.assert_array_equal(data.times[row, : len(trial)], clock)


@pytest.mark.parametrize(
    ("name", "missing"), [("nc_default_fill.h5", 12), ("valid_range.h5", 3), ("nc.nc", 0)]
)
def test_marks_are_missing(name, missing):
    with h5py.File(CASES / name) as file:
        stored = file["x"][:]
    found = read_sequences(CASES / name).observations
    np.testing.assert_allclose(found, np.where(np.abs(stored) > 1, np.nan, stored), rtol=1e-6)
    assert np.isnan(found).sum() == missing


def test_unsigned_bytes_do_not_wrap():
    expected = 0.1 * np.arange(240).reshape(2, 40, 3)
    expect(CASES / "unsigned.h5", expected, np.arange(40))


@pytest.mark.parametrize("dtype", ["u1", "u2", ">i2", "f2"])
def test_a_plain_hdf5_array_keeps_its_extremes(dtype):
    values = VALUES.astype(dtype)
    values[0, 0] = np.array([-1, -32767]).astype(dtype)
    expect(save("a.h5", x=values, t=TIMES), values)


def test_conventions_hold_in_a_file_that_only_h5py_opens():
    with h5py.File("a.h5", "w") as file:
        dataset = file.create_dataset("x", data=VALUES.astype(">i2"), compression="lzf")
        dataset.attrs.update(valid_min=3, missing_value=[7, 9], add_offset=np.float32(1e4))
    missing = (VALUES < 3) | np.isin(VALUES, [7, 9])
    expect("a.h5", np.where(missing, np.nan, VALUES + 1e4), np.arange(7))


@each_netcdf
@pytest.mark.parametrize("streamed", [False, True])
def test_a_netcdf_file_is_unpacked(version, streamed, monkeypatch):
    monkeypatch.setattr(array_files, "STREAM_ABOVE_BYTES", 0 if streamed else 2**20)
    stored, expected = VALUES.astype("i2"), 0.5 * VALUES + 3
    stored[:, 2], expected[:, 2] = [-32767, 500], np.nan
    attributes = {"scale_factor": 0.5, "add_offset": 3.0, "valid_max": np.int16(200)}
    write_netcdf(version, x=("run time value", stored, attributes), time=("time", TIMES, {}))
    expect("a.nc", expected)
    splits = load_dataset(Config(data="a.nc"))
    assert bool(splits.stream) == streamed
    assert np.isnan(splits.train.observations).sum((0, 2)).tolist() == [0, 0, 16, 0, 0, 0, 0]


@each_netcdf
def test_a_gridded_field_is_one_sequence_with_dates(version):
    field = np.arange(98.0).reshape(7, 7, 2)
    write_netcdf(
        version,
        t=("valid_time lat lon", field, {}),
        valid_time=("valid_time", TIMES, {"units": "hours since 1970-01-02", "bounds": "edges"}),
        edges=("valid_time side", VALUES[0], {}),
        lat=("lat", TIMES, {}),
    )
    with pytest.warns(Notice, match="one sequence of 7 frames with 14 values"):
        assert expect("a.nc", field[None], 86400 + 3600 * TIMES).labels.dates


@each_netcdf
@pytest.mark.parametrize("calendar", [{}, {"calendar": "360_day", "units": "days since 1-1-1"}])
def test_variables_along_one_time_are_one_recording(version, calendar):
    columns = {"y": ("time", VALUES[0, :, 1], {}), "x": ("time", VALUES[0, :, 0], {})}
    expect(write_netcdf(version, time=("time", TIMES, calendar), **columns), VALUES[:1])
    expect("a.nc", VALUES[:1, :, 1:], data_key="y")


@each_netcdf
def test_the_zoo_reads_netcdf(version):
    write_netcdf(version, x=("example row column", VALUES.astype("i2"), {"scale_factor": 0.5}))
    np.testing.assert_array_equal(read_examples(Path("a.nc"), vae_zoo.Config()).read(), VALUES / 2)


@each_netcdf
def test_a_dimension_is_no_clock_and_a_cut_file_is_refused(version):
    pixels = VALUES.astype("u1" if version == "NETCDF4" else "f4")
    pixels[0, 0] = 255
    write_netcdf(version, x=("run time value", pixels, {}))
    assert expect("a.nc", pixels, np.arange(7)).observations.dtype == pixels.dtype
    Path("a.nc").write_bytes(Path("a.nc").read_bytes()[:400])
    with pytest.raises(InputError, match=r"a\.nc: cannot be read"):
        read_sequences("a.nc")


def test_the_exact_name_is_the_time():
    expect(CASES / "Tt.mat", scipy.io.loadmat(CASES / "Tt.mat")["y"][None], np.arange(40) / 2)
    expect(save("a.npz", T=VALUES[0, :, 0], t=TIMES), VALUES[:1, :, :1])
    expect(save("a.mat", T=TIMES, Y=VALUES[0]), VALUES[:1])


@pytest.mark.parametrize(
    ("name", "shape", "first", "last"),
    [
        ("simulink_struct_a.mat", (1, 120, 1), 1.6225, 0.6176),
        ("cell_trials_a.mat", (4, 60, 2), 1.6262, 0.6183),
        ("matrix_value_by_time_a.npz", (1, 120, 3), 1.6225, 0.6176),
    ],
)
def test_the_layouts_of_simulations(name, shape, first, last):
    data = read_sequences(CASES / name)
    assert data.observations.shape == shape
    assert data.observations[0, [0, -1], 0] == pytest.approx([first, last])
    assert data.times[0, 1] - data.times[0, 0] == pytest.approx(0.022)


def test_a_matrix_beside_its_times_says_how_it_was_read():
    with pytest.warns(Notice, match="one sequence of 7 frames with 2 values"):
        expect(save("a.npz", y=VALUES[0].T, t=TIMES), VALUES[:1])
    expect(save("a.npz", observations=VALUES[..., 0], t=TIMES), VALUES[..., :1])
    with pytest.raises(InputError, match=r"Save 'y' as \[sequence, time, \*event\]"):
        read_sequences(save("a.npz", y=VALUES.swapaxes(0, 1), t=TIMES))


def test_a_struct_holds_data_or_settings():
    content = scipy.io.loadmat(CASES / "struct.mat", simplify_cells=True)["out"]
    expect(CASES / "struct.mat", content["x"], content["tout"])
    expect(save("a.mat", x=VALUES, t=TIMES, settings={"A": np.eye(2), "z": 1j}), VALUES)
    expect(save("a.mat", out={"x": VALUES[..., :1], "t": TIMES}, A=np.eye(2)), VALUES[..., :1])
    expect(save("a.mat", run={"x": TIMES, "t": TIMES, "A": np.eye(2)}), TIMES[None, :, None])
    save("a.mat", one={"x": VALUES, "t": TIMES}, two={"x": 2 * VALUES, "t": 2 * TIMES})
    for key in ("two", "two.x", "two/x"):
        expect("a.mat", 2 * VALUES, 2 * TIMES, data_key=key)
    with pytest.raises(InputError, match=r"holds one/x, one/t, two/x, two/t.*--data_key"):
        read_sequences("a.mat")
    with pytest.raises(InputError, match="must hold real numbers"):
        read_sequences(save("a.mat", out={"x": 1j * VALUES}))


def test_simulink_signals_are_columns():
    signals = np.empty((1, 2), [("values", object)])
    signals[0, 0], signals[0, 1] = (VALUES[0],), (VALUES[1].T[:, None],)
    save("a.mat", scope={"time": TIMES[:, None], "signals": signals})
    expect("a.mat", np.hstack(VALUES[:2])[None])


def test_cells_and_struct_arrays_are_trials():
    expect_trials(save("a.mat", Y=cells(TRIALS), t=cells(CLOCKS), names=cells(["a", "b", "c"])))
    expect_trials(save("a.mat", Y=cells([trial.T for trial in TRIALS]), t=cells(CLOCKS)))
    vectors = [trial[:, :1] for trial in TRIALS]
    expect_trials(save("a.mat", Y=cells(vectors), t=cells(CLOCKS)), vectors)
    trials = np.array(list(zip(TRIALS, CLOCKS, strict=True)), [("x", object), ("t", object)])
    expect_trials(save("a.mat", trials=trials))
    runs = [{"t": t, "x": y[:, 0], "y": y[:, 1]} for t, y in zip(CLOCKS, TRIALS, strict=True)]
    expect_trials(save("a.mat", runs=cells(runs)))
    expect(save("a.mat", Y=cells(VALUES.swapaxes(1, 2)), t=TIMES), VALUES)
    with pytest.raises(InputError, match="'Y' holds text, unlike cells"):
        read_sequences(save("a.mat", Y=cells([VALUES[0], VALUES[1, :3, :1].T, "a"])))


def test_cells_of_version_7_3_are_trials():
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        for name, parts in {"Y": TRIALS, "t": [clock[None] for clock in CLOCKS]}.items():
            stored = [
                file.create_dataset(f"#refs#/{name}{i}", data=p.T) for i, p in enumerate(parts)
            ]
            file.create_dataset(name, data=[[each.ref for each in stored]], dtype=h5py.ref_dtype)
    expect_trials("a.mat")


def test_whole_doubles_in_a_cell_are_not_pixels():
    def sized(kind, shape, name, content):
        return matrix(kind, element(5, np.int32(shape).tobytes()), element(1, name), content)

    doubles = sized(6, VALUES.shape, b"", element(2, VALUES.astype(np.uint8).tobytes("F")))
    header = b"MATLAB 5.0 MAT-file".ljust(124) + b"\x00\x01IM"
    Path("a.mat").write_bytes(header + sized(1, (1, 1), b"x", doubles))
    assert expect("a.mat", VALUES, np.arange(7)).observations.dtype == np.float32
