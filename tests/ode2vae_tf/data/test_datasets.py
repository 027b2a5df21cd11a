"""The datasets that are read from files, on generated files of the same layout."""

import gzip
import struct

import h5py
import numpy as np
import pytest
import scipy.io

from ode2vae_tf import InputError, load_dataset, preset

RNG = np.random.default_rng(0)


def load(dataset, directory, **options):
    return load_dataset(preset(dataset, data_dir=directory, **options))


def write_idx(path, array):
    content = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def write_mnist(directory, ending=""):
    images, labels = RNG.integers(256, size=(100, 28, 28), dtype=np.uint8), np.uint8([3, 5] * 50)
    if ending == ".npz":
        np.savez(directory / "mnist.npz", x_train=images, y_train=labels)
    else:
        write_idx(directory / f"train-images-idx3-ubyte{ending}", images)
        write_idx(directory / f"train-labels-idx1-ubyte{ending}", labels)
    return images[::2] / 255


def write_balls(directory, key, shape=(2, 5, 1024)):
    frames = RNG.random(shape, np.float32)
    (directory / "bouncing_ball_data").mkdir()
    for name in ("training", "val", "test"):
        with h5py.File(directory / "bouncing_ball_data" / f"{name}.hkl", "w") as file:
            file.create_dataset(key, data=frames, compression="gzip")
    return frames


def test_mocap_many(tmp_path):
    parts = {name: RNG.random((n, 7, 50)) for name, n in (("Xtest", 4), ("Xtr", 16), ("Xval", 3))}
    scipy.io.savemat(tmp_path / "mocap35.mat", parts)
    splits = load("mocap_many", tmp_path)
    assert [len(splits.train), len(splits.validation)] == [16, 3]
    np.testing.assert_allclose(splits.test.observations, parts["Xtest"], rtol=1e-6)
    np.testing.assert_allclose(splits.test.times[0], np.arange(7) / 10)


def test_mocap_single(tmp_path):
    whole, observed = np.empty((2, 2, 1), object)
    for subject, length in enumerate((20, 30)):
        whole[subject, 0] = RNG.random((length, 50))
        observed[subject, 0] = whole[subject, 0][: length // 2]
    scipy.io.savemat(tmp_path / "mocap43.mat", {"Ys": whole, "Yobss": observed})
    splits = load("mocap_single", tmp_path, subject_id=1)
    assert [splits.train.length, splits.validation.length, splits.test.length] == [12, 15, 30]
    np.testing.assert_allclose(splits.train.observations[0], whole[1, 0][:12], rtol=1e-6)
    with pytest.raises(InputError, match="holds 2 subjects"):
        load("mocap_single", tmp_path, subject_id=2)


@pytest.mark.parametrize("key", ["data_0", "data"])
def test_bballs(tmp_path, key):
    frames = write_balls(tmp_path, key)
    found = load("bballs", tmp_path).test.observations
    np.testing.assert_array_equal(found, frames.reshape(2, 5, 32, 32, 1))


@pytest.mark.parametrize("ending", ["", ".gz", ".npz"])
def test_rotating_mnist_is_built_from_the_threes(tmp_path, ending):
    threes = write_mnist(tmp_path, ending)
    splits = load("rotating_mnist", tmp_path)
    assert [len(splits.train), len(splits.validation), len(splits.test)] == [40, 5, 5]
    for quarter in range(4):
        expected = np.rot90(threes[45:], quarter, (1, 2))
        np.testing.assert_allclose(
            splits.test.observations[:, 4 * quarter, ..., 0], expected, atol=1e-5
        )


def test_rotating_mnist_prefers_the_originals_files(tmp_path):
    write_mnist(tmp_path)
    frames = RNG.random((1, 20, 16, 784), np.float32)
    (tmp_path / "rot_mnist").mkdir()
    for name in ("rot-mnist.mat", "rot-mnist-3s.mat"):
        scipy.io.savemat(tmp_path / "rot_mnist" / name, {"X": frames})
    images = frames.reshape(20, 16, 28, 28, 1)
    np.testing.assert_array_equal(load("rotating_mnist", tmp_path).test.observations, images[18:])
    gapped = load("rotating_mnist_gaps", tmp_path, num_sequences=10)
    np.testing.assert_array_equal(gapped.test.observations, images[:10, ::-1])


def test_every_gapped_sequence_keeps_frame_0_and_lacks_frame_3_and_four_others(tmp_path):
    write_mnist(tmp_path)
    splits = load("rotating_mnist_gaps", tmp_path, num_sequences=40)
    frames = np.round(splits.train.times * 10).astype(int)
    assert frames.shape == (40, 11)
    assert (frames[:, 0] == 0).all()
    assert set(frames.ravel()) == set(range(16)) - {splits.imputed_frame} == set(range(16)) - {3}
    expected = splits.test.observations[np.arange(40)[:, None], frames]
    np.testing.assert_array_equal(splits.train.observations, expected)
    assert len(splits.validation) == 4


@pytest.mark.parametrize(
    ("dataset", "name"),
    [
        ("mocap_many", "mocap35.mat"),
        ("mocap_single", "mocap43.mat"),
        ("bballs", "training.hkl"),
        ("rotating_mnist", "train-images-idx3-ubyte"),
        ("rotating_mnist_gaps", "rot-mnist-3s.mat"),
    ],
)
def test_a_missing_file_is_named_with_where_it_is_published(tmp_path, dataset, name):
    with pytest.raises(InputError, match="cagatayyildiz/ODE2VAE") as caught:
        load(dataset, tmp_path)
    assert name in str(caught.value)


@pytest.mark.parametrize(
    ("key", "shape", "message"),
    [
        ("frames", (2, 5, 1024), "data_0 or data, but it holds frames"),
        ("data", (2, 5), r"\[2, 5\]"),
    ],
)
def test_a_wrong_hkl_file(tmp_path, key, shape, message):
    write_balls(tmp_path, key, shape)
    with pytest.raises(InputError, match=message):
        load("bballs", tmp_path)


def test_a_wrong_or_damaged_mat_file(tmp_path):
    path = tmp_path / "mocap35.mat"
    scipy.io.savemat(path, {"Xtr": np.ones((2, 5, 50)), "walks": np.ones(3)})
    with pytest.raises(InputError, match="Xtr, Xval, Xtest, but it holds Xtr, walks"):
        load("mocap_many", tmp_path)
    path.write_text("<html>Quota exceeded</html>")
    with pytest.raises(InputError, match="cannot be read as a MATLAB file"):
        load("mocap_many", tmp_path)


@pytest.mark.parametrize("ending", ["", ".gz"])
def test_a_truncated_idx_file(tmp_path, ending):
    write_mnist(tmp_path, ending)
    path = tmp_path / f"train-images-idx3-ubyte{ending}"
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="cannot be read as an idx file"):
        load("rotating_mnist", tmp_path)
