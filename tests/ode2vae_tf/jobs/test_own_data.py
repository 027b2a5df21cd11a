"""From a user's file to a forecast."""

import csv
import json
import shutil
from pathlib import Path

import imageio.v3 as iio
import keras
import numpy as np
import pandas as pd
import pytest

import ode2vae_tf
from ode2vae_tf import InputError, Sequences, evaluate, forecast, train
from tests.helpers import SMALL, flags_for, oscillators, small_config, without_xla

pytestmark = pytest.mark.usefixtures("in_tmp_path", "uncompiled")

NAMES = ["=swing", "[red]$x_$"]


def truth(days):
    return np.stack([1000 + 50 * np.sin(0.5 * days), 0.01 * np.cos(0.5 * days)], -1)


def table(days):
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    return pd.DataFrame(truth(days), columns=NAMES).assign(when=dates, site="007")


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording")
    table(np.arange(160)).to_csv(folder / "tide.csv", sep=";", decimal=",", index=False)
    flags = ["--time_column=when", "--sequence_column=site", "--num_steps=300"]
    flags += ["--num_validations=2", "--learning_rate=0.01", "--batch_size=16"]
    with without_xla():
        assert train.main([f"--data={folder}/tide.csv", f"--run_dir={folder}/run", *flags]) == 0
    return folder / "run"


def test_a_table_is_continued_in_its_own_units_names_and_dates(recording):
    # Another file, with its columns in another order.
    table(np.arange(200, 230)).iloc[:, ::-1].to_csv("new.csv", index=False)
    command = [f"--run_dir={recording}", "--data=new.csv"]
    assert forecast.main([*command, "--horizon=25", "--output=next.csv"]) == 0
    header, *rows = csv.reader(Path("next.csv").read_text().splitlines())
    assert header[:5] == ["site", "when", "'=swing", "[red]$x_$", "'=swing_lower"]
    assert [rows[0][:2], rows[-1][:2]] == [["007", "2024-08-18"], ["007", "2024-09-11"]]
    values = np.array([row[2:] for row in rows], float)
    assert (np.abs(values[:, :2] - truth(np.arange(230, 255))) < [12, 0.003]).all()
    assert (values[:, 2::2] < values[:, 3::2]).all()

    assert forecast.main([*command, "--times=2024-08-18,2024-08-20", "--output=at.npz"]) == 0
    arrays = np.load("at.npz")
    assert (arrays["times"].dtype, arrays["lower"].shape) == (np.float64, (1, 2, 2))
    np.testing.assert_allclose(arrays["mean"][0], values[[0, 2], :2], rtol=1e-4)
    assert forecast.main([f"--run_dir={recording}", "--horizon=25", "--output=fan.png"]) == 0
    assert iio.imread("fan.png").std() > 10


def test_a_frame_is_continued_filled_and_scored_by_its_names(recording):
    model, frame = ode2vae_tf.load(recording), table(np.arange(200, 230)).iloc[:, ::-1]
    assert (np.abs(model.extend(frame, 5).mean - truth(np.arange(230, 235))) < [12, 0.003]).all()
    np.testing.assert_allclose(model.fill_gaps(frame).mean[0], truth(np.arange(200, 230)), 1e-5)
    assert model.evaluate(frame)["mse"] < 50


def test_gaps_are_filled_and_observations_are_kept(recording):
    model, days = ode2vae_tf.load(recording), np.arange(40)
    values = truth(days).astype(np.float32)
    values[[0, 9, 10, 11, 12, 13, 39]] = values[25, 0] = np.nan
    filled = model.fill_gaps(Sequences(values[None], 86400.0 * days))
    assert (np.abs(filled.mean[0] - truth(days)) < [12, 0.003]).all()
    seen = ~np.isnan(values)
    np.testing.assert_array_equal(filled.mean[0][seen], values[seen])
    np.testing.assert_array_equal(filled.upper[0] > filled.lower[0], ~seen)

    # The second sequence is shorter, and its last frames are two days apart.
    stamps = [days, np.array([0, 1, 2, 3, 4, 6])]
    unequal = Sequences.of_unequal_length([truth(d) for d in stamps], [86400 * d for d in stamps])
    ahead = model.extend(unequal, horizon=2)
    assert (ahead.times / 86400).tolist() == [[40, 41], [7, 8]]
    assert np.abs(ahead.mean - truth(ahead.times / 86400)).max() < 20


def test_the_run_keeps_its_choices_and_reports_its_intervals(recording, capsys):
    run = shutil.copytree(recording, "moved")
    stored = json.loads(Path(run, "config.json").read_text())
    assert (stored["options"]["time_per_frame"], stored["options"]["window_length"]) == (0.5, 37)
    first = json.loads(Path(run, "metrics.json").read_text())["test"]
    assert first["crps"] < min(row["crps"] for row in first["baselines"].values()) / 4
    assert evaluate.main([f"--run_dir={run}"]) == 0
    assert "CRPS" in capsys.readouterr().out
    again = json.loads(Path(run, "metrics.json").read_text())["test"]
    assert (again["coverage"], again["crps"]) == pytest.approx((first["coverage"], first["crps"]))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--horizon=3 --output=a.gif", "is written as .npz, .csv"),
        ("--output=a.csv", "Give one of --horizon, --times and --fill_gaps"),
        ("--horizon=999999 --output=a.csv", "at most 100000"),
        ("--horizon=3 --output=a.csv --data=wide.npz", "frames of shape [2], but these are [3]"),
        ("--horizon=3 --output=a.csv --data=short.csv", "'007' is too short: it has 2 frames"),
        ("--horizon=3 --output=a.csv --data=hourly.csv", "86400 apart, but these are 3600"),
        ("--horizon=3 --output=short.csv --data=short.csv", "is the data itself"),
    ],
)
def test_a_bad_forecast_gets_one_message(recording, flags, message, capsys):
    np.savez("wide.npz", observations=np.zeros((1, 5, 3)))
    table(np.arange(2)).to_csv("short.csv", index=False)
    table(np.arange(9) / 24).to_csv("hourly.csv", index=False)
    assert forecast.main([f"--run_dir={recording}", *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert not Path("a.csv").exists()


def test_intervals_cover_a_noisy_irregular_patchy_oscillator():
    rng = np.random.default_rng(0)
    times = rng.uniform(0.1, 0.4, (400, 12)).cumsum(1)
    angles = 1.5 * times[..., None] + rng.uniform(0, 2 * np.pi, (400, 1, 1)) + [0, np.pi / 2]
    values = np.sin(angles) + rng.normal(0, 0.1, angles.shape)
    values[rng.random(values.shape) < 0.2] = np.nan
    config = ode2vae_tf.Config(num_steps=300, num_validations=1, learning_rate=0.01)
    model = ode2vae_tf.fit(Sequences(values[:250], times[:250]), config, verbose=False)
    held, later = Sequences(values[250:], times[250:]), values[250:, 3:]
    found = model.forecast(held.observations[:, :3], held.times[:, :3], held.times[:, 3:])
    coverage = ((found.lower < later) & (later < found.upper))[~np.isnan(later)].mean()
    assert 0.85 < coverage < 0.95
    assert np.median(found.upper - found.lower) < 0.9
    assert model.evaluate(held)["coverage"] == pytest.approx(coverage, abs=0.002)


def test_a_gif_trains_and_is_continued_as_a_gif():
    frames = np.zeros((20, 6, 10, 3), np.uint8)
    frames[np.arange(20), :, np.arange(20) % 10] = [255, 100, 0]
    iio.imwrite("bar.gif", frames, duration=100)
    assert train.main(["--data=bar.gif", "--num_steps=3", "--norefit", *flags_for(SMALL)]) == 0
    assert forecast.main(["--run_dir=runs/bar", "--horizon=4", "--output=next.npz"]) == 0
    assert np.load("next.npz")["mean"].shape == (1, 4, 6, 10, 3)
    assert forecast.main(["--run_dir=runs/bar", "--horizon=4", "--output=next.gif"]) == 0
    assert iio.imread("next.gif").shape[-1] == 3


@keras.saving.register_keras_serializable("tests")
class Doubling(keras.Layer):
    def call(self, inputs):
        return 2 * inputs


def own_networks(width=5):
    layers = keras.layers
    inputs = keras.Input((2,))
    return {
        "encoder": keras.Sequential([layers.Conv1D(width, 2), Doubling(), layers.Dropout(0.1)]),
        "decoder": keras.Model(inputs, layers.Dense(2)(layers.BatchNormalization()(inputs))),
    }


def test_own_keras_networks_train_resume_and_reload(untested):
    data, config, networks = oscillators(), small_config(), own_networks()
    data.observations[0, 1, 0] = np.nan
    model = ode2vae_tf.fit(data, config, "run", verbose=False, **networks)
    inputs = data.observations[:, :3], data.times[:, :3], data.times
    expected = model.mean_path(*inputs)["mean"]
    trained = model.network.custom_networks["decoder"].network.get_weights()
    assert all(
        (a != b).any() for a, b in zip(trained, networks["decoder"].get_weights(), strict=True)
    )
    np.testing.assert_array_equal(ode2vae_tf.load("run").mean_path(*inputs)["mean"], expected)

    last = Path("run", "checkpoints", "step_000000006.npz")
    unbroken = dict(np.load(last))
    last.unlink()
    Path("run", "metrics.json").unlink()
    ode2vae_tf.fit(data, config, "run", verbose=False, **own_networks())
    np.testing.assert_equal(dict(np.load(last)), unbroken)
    with pytest.raises(InputError, match="another encoder or decoder"):
        ode2vae_tf.fit(data, config, "run", verbose=False, **own_networks(6))


@pytest.mark.parametrize(
    ("networks", "message"),
    [
        (lambda: {"decoder": keras.layers.Dense(3)}, r"frames of shape \[2\]"),
        (lambda: {"encoder": keras.layers.Conv2D(3, 2)}, r"must map \[batch, 3, 2\]"),
        (lambda: {"encoder": type("Unknown", (Doubling,), {})()}, "register_keras_serializable"),
        (lambda: {"encoder": keras.layers.Lambda(lambda x: x)}, "no Lambda"),
    ],
)
def test_an_unfit_network_is_named(networks, message):
    with pytest.raises(InputError, match=message):
        ode2vae_tf.fit(oscillators(), small_config(), verbose=False, **networks())
