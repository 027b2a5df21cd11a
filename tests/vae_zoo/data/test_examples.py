"""The named datasets and users' files, on generated files of each layout."""

import gzip
import shutil
import struct
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from PIL import Image

from tests.zoo_helpers import bars, small_config
from vae_zoo import load_dataset, train
from vae_zoo.config import DataOptions
from vae_zoo.core.errors import Notice
from vae_zoo.core.io import array_files
from vae_zoo.data import batches, catalog
from vae_zoo.data.examples import Examples
from vae_zoo.data.spec import DataSpec, describe

RNG = np.random.default_rng(0)


pytestmark = pytest.mark.usefixtures("in_tmp_path")


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_mnist(folder, compress=False):
    Path(folder).mkdir()
    for prefix, images in (("train", bars(12)), ("t10k", bars(4, seed=1))):
        for name, array in (("images-idx3", images), ("labels-idx1", images[:, 0, 0].copy())):
            content = gzip.compress(idx(array)) if compress else idx(array)
            Path(folder, f"{prefix}-{name}-ubyte{'.gz' * compress}").write_bytes(content)


def write_images(folder, arrays, pattern="{}.png"):
    Path(folder).mkdir(parents=True)
    for number, array in enumerate(arrays, 1):
        Image.fromarray(array).save(Path(folder, pattern.format(number)))


def test_mnist_is_the_same_from_each_of_its_formats():
    write_mnist("plain")
    write_mnist("zipped", compress=True)
    Path("keras").mkdir()
    parts = {"x_train": bars(12), "y_train": [0] * 12, "x_test": bars(4, seed=1), "y_test": [0] * 4}
    np.savez("keras/mnist.npz", **parts)
    for name in ("plain", "zipped", "keras"):
        splits = load_dataset(DataOptions(dataset="mnist", data_dir=name))
        np.testing.assert_array_equal(splits.train.read()[..., 0], bars(12)[:10] / 255)
        np.testing.assert_array_equal(splits.validation.read()[..., 0], bars(12)[10:] / 255)
        np.testing.assert_array_equal(splits.test.read()[..., 0], bars(4, seed=1) / 255)


@pytest.mark.parametrize(
    ("binarization", "redrawn"), [("dynamic", True), ("fixed", False), ("none", False)]
)
def test_binarisation_keeps_the_mean_and_is_redrawn_only_if_dynamic(binarization, redrawn):
    data, spec = Examples(np.full((1, 10_000), 51, np.uint8)), DataSpec((10_000,), "bernoulli", 255)
    config = small_config(binarization=binarization)
    first, second = (batches.for_training(data, step, config, spec) for step in (0, 1))
    assert set(first.ravel()) == ({51} if binarization == "none" else {0, 255})
    assert first.mean() == pytest.approx(51, rel=0.06)
    assert (first != second).any() == redrawn
    scored = (batches.for_scoring(data, config.replace(seed=seed), spec) for seed in (0, 1))
    np.testing.assert_array_equal(*scored)


def test_pose_drops_time_flags_and_empty_frames_and_splits_by_person():
    for person in range(1, 9):
        joints = np.ones((5, 20, 4)) * [person, 0.5, 2.5, 1]
        joints[2] = 0
        table = np.column_stack([np.arange(5) + 2.7e9, joints.reshape(5, 80)])
        np.savetxt(f"P1_1_2A_p{person:02d}.csv", table, "%g", newline="\r\n")
    np.savetxt("P3_2_9_p09.csv", np.eye(1, 81))
    options = DataOptions(dataset="pose", data_dir=".", split_by="frame")
    parts = vars(load_dataset(options)).values()
    assert [len(part) for part in parts] == [16, 8, 8]
    np.testing.assert_array_equal(
        next(iter(parts)).read()[0].reshape(20, 3)[:, 1:], [[0.5, 2.5]] * 20
    )
    people = [
        set(p.read()[:, 0]) for p in vars(load_dataset(options.replace(split_by="auto"))).values()
    ]
    assert [len(group) for group in people] == [4, 2, 2]
    assert set.union(*people) == set(range(1, 9))


def test_pose_reads_the_thesis_files():
    frames = RNG.normal(size=(10, 60)).astype("f")
    scipy.io.savemat("pose_training.mat", {"X": frames[:6].T})
    scipy.io.savemat("pose_validation.mat", {"X": frames[6:]})
    with pytest.warns(Notice, match="name no people"):
        splits = load_dataset(DataOptions(dataset="pose", data_dir="."))
    np.testing.assert_array_equal(np.concatenate([p.read() for p in vars(splits).values()]), frames)


@pytest.mark.parametrize("layout", ["folder", "nested", "zip"])
def test_celeba_is_cropped_resized_cached_and_streamed(layout, monkeypatch):
    monkeypatch.setattr(array_files, "STREAM_ABOVE_BYTES", 0)
    faces = np.zeros((8, 218, 178, 3), np.uint8)
    faces[:, 20:198] = 30 * np.arange(8)[:, None, None, None] + [40, 20, 0]
    inner = "img_align_celeba/" * (2 if layout == "nested" else 1)
    write_images(f"data/{inner}", faces, "{:06d}.jpg")
    if layout == "zip":
        shutil.make_archive("data/img_align_celeba", "zip", "data", inner)
        shutil.rmtree(f"data/{inner}")
    options = DataOptions(dataset="celeba", data_dir="data", cache_dir="cache")
    parts = vars(load_dataset(options)).values()
    assert [(len(part), part.streams) for part in parts] == [(4, True), (2, True), (2, True)]
    found = np.concatenate([part.read() for part in parts])
    assert found.shape == (8, 64, 64, 3)
    assert np.abs(found - faces[:, 100:101, :1]).mean((2, 3)).max() < 8
    (cache,) = Path("cache").iterdir()
    written = cache.stat().st_mtime_ns
    load_dataset(options)
    assert cache.stat().st_mtime_ns == written


@pytest.mark.parametrize("stream_above", [0, 2**29])
def test_every_container_gives_the_same_examples(monkeypatch, stream_above):
    monkeypatch.setattr(array_files, "STREAM_ABOVE_BYTES", stream_above)
    images = RNG.integers(256, size=(12, 6, 5), dtype=np.uint8)
    np.save("a.npy", images)
    np.savez("a.npz", labels=np.arange(12), x=images)
    scipy.io.savemat("a.mat", {"faces": images})
    scipy.io.savemat("columns.mat", {"ff": images.reshape(12, 30).T})
    with h5py.File("a.h5", "w") as file, h5py.File("v73.mat", "w", userblock_size=512) as newer:
        file["group/x"], file["other"], newer["x"] = images, images[::-1], images.T
    write_images("folder", images)
    write_images("deep", images.astype(np.uint16) * 257)
    Path("folder", "._1.png").write_text("left by macOS")
    extra = {
        "columns.mat": {"examples_in_columns": True, "event_shape": (6, 5)},
        "a.h5": {"data_key": "group/x"},
    }
    for name in ("a.npy", "a.npz", "a.mat", "columns.mat", "a.h5", "v73.mat", "folder", "deep"):
        options = DataOptions(cache_dir="cache", **extra.get(name, {}))
        found = catalog.read_examples(Path(name), options)
        assert found.is_uint8
        np.testing.assert_array_equal(
            found.read([7, 1, 7, 11]).reshape(4, 6, 5), images[[7, 1, 7, 11]]
        )


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (bars(), ("bernoulli", 255)),
        (bars() / 255, ("bernoulli", 1)),
        (bars().astype(float), ("gaussian", 1)),
        (RNG.random((9, 784)), ("bernoulli", 1)),
        (RNG.random((9, 4)), ("student", 1)),
        (RNG.random((9, 4)) > 0.5, ("bernoulli", 1)),
    ],
)
def test_the_likelihood_follows_the_data(values, expected):
    data = Examples(values)
    spec = describe(data.read(), data.is_uint8, small_config())
    assert (spec.likelihood, spec.peak) == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            "--data=wide.npy --likelihood=bernoulli",
            "needs values within [0, 1], but these span [-1",
        ),
        ("--data_dir=cut", "train-images-idx3-ubyte: cannot be read as an idx file"),
        ("--data_dir=cut_gz", "train-images-idx3-ubyte.gz: cannot be read as an idx file"),
        ("--data_dir=empty", "no MNIST"),
        ("--data=empty", "the folder is empty"),
        ("--data=mixed", "1.png is 8 x 8 and mixed/2.png is 8 x 5"),
        ("--data=broken", "1.png: cannot be read as an image"),
        ("--data=nan.npy", "Example 2 holds nan"),
        ("--data=pickled.npy", "pickled objects"),
        ("--data=two.npz", "holds a, b. Name the right one with --data_key"),
        ("--data=huge.npz", "the limit is 8 GiB"),
        ("--data=wide.npy --network=conv", "--event_shape reshapes them"),
        ("--data=wide.npy --event_shape=3,3", "add --examples_in_columns"),
        ("--dataset=pose --data_dir=empty", "no MSRC-12 files"),
        ("--dataset=pose --data_dir=commas", "separated by spaces"),
        ("--dataset=celeba --data_dir=empty", "no CelebA"),
        ("--model=iaff", "Did you mean 'iaf'"),
        ("--model=iaf --gradient=dreg", "needs --model=iwae"),
        ("--binarization=fixed --likelihood=gaussian", "needs --binarization=none"),
        ("--strategy=multi_worker", "needs the variable TF_CONFIG"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(flags, message, capsys):
    np.save("wide.npy", np.linspace(-1, 2, 40).reshape(10, 4))
    np.save("nan.npy", [[0.0], [1], [np.nan], [3]])
    np.save("pickled.npy", np.array([{}]))
    np.savez("two.npz", a=np.eye(4), b=np.eye(4))
    with zipfile.ZipFile("huge.npz", "w") as archive, archive.open("x.npy", "w") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**9, 100)}
        np.lib.format.write_array_header_1_0(file, header)
    for name, compress in (("cut", False), ("cut_gz", True)):
        write_mnist(name, compress)
        path = next(Path(name).glob("train-images*"))
        path.write_bytes(path.read_bytes()[:-30])
    for name in ("empty", "broken", "commas"):
        Path(name).mkdir()
    Path("broken", "1.png").write_text("no image")
    np.savetxt("commas/P1_1_1_p01.csv", np.ones((4, 81)), delimiter=",")
    write_images("mixed", [bars()[0], bars()[0][:, :5]])
    before = set(Path().rglob("*"))
    assert train.main(flags.split()) == 2
    printed = capsys.readouterr().err
    assert message in printed
    assert len(printed.splitlines()) <= 2
    assert set(Path().rglob("*")) == before
