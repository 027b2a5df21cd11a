"""Array files as MATLAB, netCDF and NumPy users save them, in both packages."""

import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

import vae_zoo
from ode2vae_tf import Config, InputError, load_dataset, read_sequences
from vae_zoo.core.errors import Notice
from vae_zoo.core.io import array_files
from vae_zoo.data.catalog import read_examples

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path"),
    pytest.mark.filterwarnings("ignore::vae_zoo.core.errors.Notice"),
]

CASES = Path(__file__).absolute().parents[2] / "cases"
VALUES = np.arange(140.0).reshape(10, 7, 2)
TIMES = np.arange(7.0) ** 2
FORMATS = ["a.npz", "a.mat", "a.h5"]


def save(name, **arrays):
    if name.endswith(".npz"):
        np.savez(name, **arrays)
    elif name.endswith(".mat"):
        scipy.io.savemat(name, arrays)
    else:
        with h5py.File(name, "w") as file:
            file.update(arrays)
    return name


def test_times_under_t_are_used():
    data = read_sequences(CASES / "array_times_a.npz")
    assert data.observations[0, 0, 0] == pytest.approx(2.1987, abs=1e-4)
    np.testing.assert_allclose(np.diff(data.times), [np.resize([0.05, 0.07, 0.09], 19)] * 2)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("clock", ["t", "Time", "tout"])
def test_a_lone_array_and_its_times_have_any_usual_names(name, clock):
    save(name, yout=VALUES[0], gain=[2.0], **{clock: TIMES})
    with pytest.warns(Notice, match=f"read yout, {clock}, and left out gain"):
        data = read_sequences(name)
    np.testing.assert_array_equal(data.observations, VALUES[:1])
    np.testing.assert_array_equal(data.times[0], TIMES)
    assert read_sequences(save(name, **{clock: VALUES})).observations.shape == VALUES.shape


def test_times_that_do_not_fit_are_refused_and_a_flag_settles_it():
    save("a.npz", x=VALUES, t=np.arange(3), stamps=TIMES)
    with pytest.raises(InputError, match=r"the times 't' .* are \[3\].*--time_column"):
        read_sequences("a.npz")
    np.testing.assert_array_equal(read_sequences("a.npz", time_column="stamps").times[0], TIMES)
    assert not read_sequences("a.npz", time_column="none").timed
    assert not read_sequences(save("a.mat", x=VALUES, t=0.5)).timed


def element(kind, content):
    """An element of a version 5 MATLAB file."""
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)


def matrix(kind, *parts):
    return element(14, element(6, struct.pack("<II", kind, 0)) + b"".join(parts))


def write_as_matlab_does(*others):
    """Doubles that are small whole numbers take a byte each."""
    stored = element(2, VALUES.astype(np.uint8).tobytes("F"))
    doubles = matrix(6, element(5, struct.pack("<3i", *VALUES.shape)), element(1, b"x"), stored)
    header = b"MATLAB 5.0 MAT-file".ljust(124) + b"\x00\x01IM"
    Path("a.mat").write_bytes(header + b"".join(others) + doubles)


def test_matlab_doubles_are_not_pixels():
    write_as_matlab_does()
    found = read_sequences("a.mat").observations
    assert found.dtype != np.uint8
    assert not read_examples(Path("a.mat"), vae_zoo.Config()).is_uint8
    np.testing.assert_array_equal(found, VALUES)
    with pytest.raises(InputError, match="must hold real numbers"):
        read_sequences(save("complex.mat", x=1j * VALUES))


def test_matlab_objects_and_text_are_left_out():
    handle = matrix(13, element(5, struct.pack("<2i", 1, 1)), element(1, b""), element(6, bytes(4)))
    objects = [
        matrix(17, element(1, name), element(1, b"MCOS"), element(1, kind), handle)
        for name, kind in ((b"note", b"string"), (b"log", b"table"))
    ]
    write_as_matlab_does(*objects)
    with pytest.warns(Notice, match="read x, and left out"):
        np.testing.assert_array_equal(read_sequences("a.mat").observations, VALUES)
    with h5py.File("v73.mat", "w", userblock_size=512) as file:
        file["x"], file["names"] = VALUES.T, np.ones((4, 3), np.uint16)
        file["names"].attrs["MATLAB_class"] = np.bytes_("char")
    np.testing.assert_array_equal(read_sequences("v73.mat").observations, VALUES)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("dtype", "fill", "scale"), [("f4", 9.96921e36, 1), ("i2", -999, 0.5)])
def test_fill_values_are_missing(dtype, fill, scale, streamed, monkeypatch):
    monkeypatch.setattr(array_files, "STREAM_ABOVE_BYTES", 0 if streamed else 2**20)
    stored, expected = VALUES.astype(dtype), scale * VALUES
    stored[:, 2, 1], expected[:, 2, 1] = fill, np.nan
    with h5py.File("a.h5", "w") as file:
        file["x"] = stored
        file["x"].attrs.update(
            {"_FillValue": [fill]} | ({"scale_factor": scale} if scale < 1 else {})
        )
    np.testing.assert_array_equal(read_sequences("a.h5").observations, expected)
    splits = load_dataset(Config(data="a.h5"))
    assert bool(splits.stream) == streamed
    np.testing.assert_array_equal(splits.train.observations[:, 2, 1], expected[:8, 2, 1])


def test_soft_links_and_absolute_keys_lead_to_their_arrays():
    with h5py.File("a.h5", "w") as file:
        file["raw/a/b"], file["raw/stamps"] = VALUES, np.tile(TIMES, (10, 1))
        links = {
            "x": "/raw/a/b",
            "latest": "/raw/a",
            "time": "/raw/stamps",
            "lost": "/no",
            "o": "/o",
        }
        file.update({name: h5py.SoftLink(target) for name, target in links.items()})
    for key in ("", "x", "/raw/a/b", "/latest/b"):
        data = read_sequences("a.h5", data_key=key)
        np.testing.assert_array_equal(data.observations, VALUES)
        np.testing.assert_array_equal(data.times[0], TIMES)


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("a.npz", "train validation test times test_times"),
        ("a.mat", "X_train X_val X_test t t_test"),
        ("a.h5", "train/x valid/x test/x time test/t"),
    ],
)
def test_a_file_may_hold_the_three_parts(name, keys):
    parts = [VALUES[:5], VALUES[5:8], VALUES[8:, :6]]
    save(name, **dict(zip(keys.split(), [*parts, TIMES, 2 * TIMES[:6]], strict=True)))
    splits = load_dataset(Config(data=name))
    found = (splits.train, splits.validation, splits.test)
    np.testing.assert_equal([part.observations for part in found], parts)
    assert [part.times[0, 2] for part in found] == [4, 4, 8]
    joined = read_sequences(name)
    assert joined.lengths.tolist() == [7] * 8 + [6] * 2
    np.testing.assert_array_equal(joined.observations[:, 0], VALUES[:, 0])


def test_the_zoo_takes_the_three_parts_but_not_lists_of_rows_for_them():
    parts = {"train": VALUES[:5], "validation": VALUES[5:8], "test": VALUES[8:]}
    splits = vae_zoo.load_dataset(vae_zoo.Config(data=save("a.npz", **parts)))
    np.testing.assert_equal({name: part.read() for name, part in vars(splits).items()}, parts)
    save("a.npz", x=VALUES, **dict.fromkeys(parts, np.arange(3)))
    assert len(vae_zoo.load_dataset(vae_zoo.Config(data="a.npz")).train) == 8
    save("a.npz", **parts | {"test": VALUES[8:, :, :1]})
    with pytest.raises(InputError, match=r"'test' is float64 \[2, 7, 1\]"):
        vae_zoo.load_dataset(vae_zoo.Config(data="a.npz"))


def test_one_huge_sequence_is_told_how_to_stream():
    with Path("a.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (1, 10**9, 3)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match=r"11\.2 GiB.*at most 32 MiB.*Cut long recordings"):
        load_dataset(Config(data="a.npy"))


def test_the_zoo_takes_a_table_for_a_table():
    Path("a.csv").write_text("x,y\n" + "1.5,2.5\n" * 40)
    train = vae_zoo.load_dataset(vae_zoo.Config(data="a.csv")).train
    assert train.columns == ("x", "y") and train.read().tolist() == [[1.5, 2.5]] * 32
