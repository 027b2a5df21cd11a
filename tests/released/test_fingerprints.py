"""A run knows its own file, whatever the libraries that read and split it have become."""

import hashlib
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import ode2vae_tf
import vae_zoo
from ode2vae_tf import Config, InputError, Sequences
from ode2vae_tf.data import spec, splitting
from ode2vae_tf.data.files import readers
from ode2vae_tf.jobs import run_data
from ode2vae_tf.store import fingerprints, migrations, runs
from tests.released import sources
from vae_zoo.core.errors import Notice
from vae_zoo.core.training.fingerprints import Match, of_file
from vae_zoo.data.spec import DataSpec
from vae_zoo.store import runs as zoo_runs

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def begun(file, write):
    write(file)
    config, run = Config(data=file), runs.at("run")
    splits = ode2vae_tf.load_dataset(config)
    described = spec.describe(splits.train, config)
    runs.create(run, runs.Record(config, described, fingerprints.of(splits, file)))
    return run, config, splits


def match_now(run, config):
    return runs.match(run, run_data.to_train_on(config, run), config.data)


def reading(change):
    """Stands for another version of a library, which gives other values and times."""

    def open_sequences(*arguments, original=readers.open_sequences, **options):
        data = original(*arguments, **options)
        return Sequences(*change(data.observations, data.times)).labelled(data.labels, data.names)

    return mock.patch.object(readers, "open_sequences", open_sequences)


@pytest.mark.parametrize(
    ("file", "write", "rounded"),
    [
        ("a.csv", sources.compass, lambda values: np.nextafter(values, np.inf)),
        ("a.mp4", sources.clip, lambda values: values ^ 1),
    ],
)
def test_an_unchanged_file_holds_its_fingerprint_through_other_rounding(file, write, rounded):
    run, config, splits = begun(file, write)
    with reading(lambda values, times: (rounded(values), np.nextafter(times, np.inf))):
        now = run_data.to_train_on(config, run)
    assert not np.array_equal(now.train.frames, splits.train.frames)
    runs.require_same(run, config, now)


def test_the_same_bytes_as_other_data_are_said_to_be_read_differently():
    run, config, _ = begun("a.csv", sources.swing)
    with reading(lambda values, times: (values, 1000 * times)):
        with pytest.raises(InputError, match="read differently"):
            runs.require_same(run, config, run_data.to_train_on(config, run))
        with pytest.warns(Notice) as said:
            given = run_data.to_predict(run, "a.csv", {})
    assert "is read differently" in str(said[0].message) and given.frame_gap == pytest.approx(100)


def test_a_file_that_is_saved_again_is_the_same_and_one_changed_cell_is_not():
    run, config, _ = begun("a.csv", sources.swing)
    table = pd.read_csv("a.csv")
    table.to_csv("a.csv", index=False, sep=";", decimal=",")
    assert match_now(run, config) is Match.SAME
    table.loc[5, "x"] += 0.001
    table.to_csv("a.csv", index=False)
    assert match_now(run, config) is Match.OTHER
    with warnings.catch_warnings(action="error"):  # A log may grow or change before a forecast.
        assert run_data.to_predict(run, "a.csv", {}).frame_gap is None


@pytest.mark.parametrize("write", [sources.swing, sources.trials])
def test_a_file_is_split_where_its_run_split_it(write, monkeypatch):
    run, config, splits = begun("a.csv", write)
    monkeypatch.setattr(splitting, "_HELD_OUT_SHARE", 0.3)
    monkeypatch.setattr("vae_zoo.core.seeds.generator", lambda *_: np.random.default_rng(5))
    assert not np.array_equal(ode2vae_tf.load_dataset(config).test.frames, splits.test.frames)
    np.testing.assert_array_equal(run_data.parts(run, config).test.frames, splits.test.frames)


def test_the_zoo_splits_its_file_where_it_did_and_knows_a_changed_one(monkeypatch):
    values, config = np.arange(60.0).reshape(30, 2), vae_zoo.Config(data="a.npy")
    np.save("a.npy", values)
    splits, run = vae_zoo.load_dataset(config), zoo_runs.at("run")
    fingerprint = zoo_runs.fingerprint(splits, "a.npy")
    zoo_runs.create(run, zoo_runs.Record(config, DataSpec((2,), "gaussian"), fingerprint))
    monkeypatch.setattr("vae_zoo.core.seeds.generator", lambda *_: np.random.default_rng(5))
    assert not np.array_equal(vae_zoo.load_dataset(config).test.rows, splits.test.rows)
    np.testing.assert_array_equal(zoo_runs.load_splits(run).test.rows, splits.test.rows)
    np.save("a.npy", values + 1e-3)
    with pytest.raises(InputError, match="is not the data"):
        zoo_runs.load_splits(run)


def test_the_digest_of_padded_float32_parts_is_still_known():
    values, times = 1e9 + 100 * np.sin(np.arange(40.0)), np.r_[:10, 900:930].astype(float)
    data = Sequences.of_unequal_length([values[:, None], values[:20, None]], [times, times[:20]])
    expected = hashlib.sha256()
    for spans in ([(0, 28), (0, 12)], [(28, 34), (12, 16)], [(34, 40), (16, 20)]):
        (start, end), (first, last) = spans
        beyond = np.arange(1, end - start - (last - first) + 1)
        short = np.append(values[first:last], np.nan * beyond)
        expected.update(np.float32([values[start:end], short]).tobytes())
        short = np.append(times[first:last], times[last - 1] + beyond)
        expected.update(np.array([times[start:end], short]).tobytes())
    with pytest.warns(Notice, match="pause"):
        splits = splitting.split(data, Config())
    assert migrations.is_digest_of(f"padded:{expected.hexdigest()}", splits)
    assert not migrations.is_digest_of(f"padded:{hashlib.sha256().hexdigest()}", splits)


def test_a_folders_digest_covers_names_and_bytes_but_no_hidden_file():
    Path("a/b").mkdir(parents=True)
    Path("a/b/1.png").write_bytes(b"1")
    first = of_file("a")
    Path("a/.DS_Store").touch()
    assert of_file("a") == first
    Path("a/b/1.png").rename("a/b/2.png")
    renamed = of_file("a")
    Path("a/b/2.png").write_bytes(b"2")
    assert len({first, renamed, of_file("a")}) == 3
