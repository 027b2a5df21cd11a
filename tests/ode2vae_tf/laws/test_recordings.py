"""The defaults on single recordings whose true motion is known."""

import contextlib
import io
import json
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import scipy
import tensorflow as tf
from PIL import Image

import ode2vae_tf
from ode2vae_tf import Config, InputError, Sequences, evaluate, forecast, search, train
from ode2vae_tf.data import timelines
from ode2vae_tf.data.sequences import Labels
from ode2vae_tf.inference import backtest
from ode2vae_tf.models.intervals import Calibration
from tests.helpers import run_python, without_xla
from tests.released.answers import Spring
from vae_zoo.core.errors import Notice

PERIOD, DAMPING, NOISE, GAP, ROWS = 0.8, 0.09, 0.1, 0.01, 1600
RNG = np.random.default_rng(0)
pytestmark = pytest.mark.filterwarnings("ignore::vae_zoo.core.errors.Notice")


def swing(times, derivative=0):
    rate = 2j * np.pi / PERIOD - DAMPING
    return 40 * (derivative == 0) + (5 * rate**derivative * np.exp(rate * times)).real


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, times = tmp_path_factory.mktemp("swing"), GAP * np.arange(ROWS)
    values = swing(times) + NOISE * np.random.default_rng(0).normal(size=ROWS)
    pd.DataFrame({"time": times, "x": values, "g": 9.81}).to_csv(folder / "swing.csv", index=False)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert train.main([f"--data={folder / 'swing.csv'}", f"--run_dir={folder / 'run'}"]) == 0
    metrics = json.loads((folder / "run" / "metrics.json").read_text())
    return folder, ode2vae_tf.load(folder / "run"), metrics, printed.getvalue()


def test_the_period_the_damping_and_the_verdict(run):
    folder, model, metrics, printed = run
    motion, test = metrics["motion"], metrics["test"]
    assert motion["period"] == pytest.approx(PERIOD, rel=1e-3)
    assert motion["damping"] == pytest.approx(DAMPING, rel=0.03)
    assert 0 < motion["period_std"] < 1e-3 and 0 < motion["damping_std"] < 0.01
    assert printed.startswith("Method: law, since") and metrics["method"]["method"] == "law"
    assert metrics["law"]["equations"] == model.law.equations and str(model.law) in printed
    assert test["mse_mean_path"] < 1.3 * NOISE**2 and 0.8 < test["coverage"] < 0.97
    assert {"autoregression", "damped_oscillation"} < set(test["baselines"])
    assert test["backtest"]["learned"] and printed.strip().endswith(test["backtest"]["verdict"])
    drawn = {path.stem for path in (folder / "run" / "figures").iterdir()}
    assert drawn >= {"forecast", "backtest", "phase_portrait"}


def test_the_horizon_counts_rows_and_going_past_the_test_is_said(run, capsys):
    folder = run[0]
    flags = [f"--run_dir={folder / 'run'}", f"--output={folder / 'next.csv'}", "--horizon=800"]
    assert forecast.main([*flags, "--rates"]) == 0
    assert "beyond the validated horizon" in capsys.readouterr().err
    ahead, within = (pd.read_csv(folder / name) for name in ("next.csv", "run/kinematics.csv"))
    np.testing.assert_allclose(ahead.time, GAP * (ROWS + np.arange(800)))
    assert (ahead.g == 9.81).all() and not ahead.g_velocity.any()
    for table in (ahead, within[within.time > 4]):
        for order, name in enumerate(["x", "x_velocity", "x_acceleration"]):
            truth = swing(table.time.to_numpy(), order)
            assert np.std(table[name] - truth) < 0.04 * truth.std()


def test_the_saved_model_takes_any_history_and_more_of_it_helps(run):
    folder, model = run[:2]
    table, times = pd.read_csv(folder / "swing.csv"), 16 + np.linspace(0, 2, 30)
    table = table[:-20]  # It then ends at full speed, which three rows cannot tell.
    served, errors = tf.saved_model.load(folder / "run" / "saved_model").signatures, []
    for count in (3, 40, ROWS):
        inputs = (
            np.float32(table[["x", "g"]])[None, -count:],
            table.time.to_numpy()[None, -count:],
            times[None],
        )
        names = ("context", "context_times", "times")
        mean = served["serving_default"](**dict(zip(names, map(tf.constant, inputs), strict=True)))[
            "mean"
        ]
        np.testing.assert_allclose(mean, model.mean_path(*inputs)["mean"], atol=1e-4)
        errors.append(np.std(mean[0, :, 0] - swing(times)))
    assert errors[0] > errors[1] > errors[2] and errors[2] < NOISE / 3
    with pytest.raises(InputError, match="no fewer"):
        model.mean_path(inputs[0][:, :2], [0, 1], [2])


def test_the_density_of_its_samples_follows_the_volume_that_damping_takes(run):
    table = pd.read_csv(run[0] / "swing.csv")
    draws = run[1].sample(np.float32(table[["x", "g"]])[None], table.time, [16.0, 18.0], 2000)
    states = np.concatenate([draws["position"], draws["velocity"]], -1)[:, 0, 0]
    expected = scipy.stats.multivariate_normal(states.mean(0), np.cov(states.T)).logpdf(states)
    density = draws["log_density"][:, 0]
    assert np.abs(density[:, 0] - expected).mean() < 0.2
    assert np.diff(density).mean() == pytest.approx(2 * DAMPING * 2, rel=0.05)


def test_the_command_solves_from_a_stated_state(run, capsys):
    flags = [f"--run_dir={run[0] / 'run'}", f"--output={run[0] / 'if.csv'}", "--horizon=100"]
    assert forecast.main([*flags, f"--initial=x=45,x'={-5 * DAMPING}"]) == 0
    found = pd.read_csv(run[0] / "if.csv")
    np.testing.assert_allclose(found.x, swing(found.time.to_numpy()), atol=NOISE / 2)
    np.testing.assert_allclose(found.g, 9.81, rtol=1e-6)
    assert forecast.main([*flags, "--initial=x=fast"]) == 2
    assert "NAME=NUMBER" in capsys.readouterr().err


def test_a_stopped_search_goes_on_and_a_field_of_ones_own_is_fitted(tmp_path, untested):
    times = 0.05 * np.arange(200)
    data = Sequences(np.cos(2 * times)[None, :, None] + NOISE * RNG.normal(size=(1, 200, 1)), times)
    config = Config(refit=False, calibrate=False)
    stop = mock.patch.object(search, "refitted", side_effect=KeyboardInterrupt)
    with stop, pytest.raises(KeyboardInterrupt):
        ode2vae_tf.fit(data, config, tmp_path, field=Spring)
    with mock.patch.object(search, "find", side_effect=AssertionError), without_xla():
        model = ode2vae_tf.fit(data, config, tmp_path, field=Spring)
        ahead = model.extend(data, 40)
    np.testing.assert_allclose(ahead.mean[..., 0], np.cos(2 * ahead.times), atol=NOISE)
    assert model.network.calibration == Calibration()
    assert not list(tmp_path.glob("checkpoints/candidates_*"))


def test_gaps_are_filled(run):
    table = pd.read_csv(run[0] / "swing.csv")
    table.loc[900:960, "x"] = np.nan
    filled = run[1].fill_gaps(table).mean[0, 900:961, 0]
    np.testing.assert_allclose(filled, swing(table.time[900:961].to_numpy()), atol=NOISE)


def test_no_test_figure_comes_from_the_refit(run):
    folder, _, metrics, _ = run
    refit = folder / "run" / "refit" / "checkpoints" / "best.npz"
    assert refit.read_bytes() != (folder / "run" / "checkpoints" / "best.npz").read_bytes()
    hidden = refit.rename(refit.with_suffix(".hidden"))
    try:
        assert evaluate.main([f"--run_dir={folder / 'run'}"]) == 0
    finally:
        hidden.rename(refit)
    again = json.loads((folder / "run" / "metrics.json").read_text())
    assert again["test"]["mse_mean_path"] == pytest.approx(metrics["test"]["mse_mean_path"])
    assert train.main([f"--data={folder / 'swing.csv'}", f"--run_dir={folder / 'run'}"]) == 0


@pytest.mark.parametrize("walks", [False, True])
def test_nothing_is_learned_from_noise(walks):
    noise = np.random.default_rng(1).normal(size=(1, 600, 1))
    data = Sequences(noise.cumsum(1) if walks else noise)
    model = ode2vae_tf.fit(data, Config(refit=False), verbose=False)
    whole = [one.tested_from(0.85) for one in timelines.of_sequences(data, model.network.spec)]
    verdict = backtest.run(model.predictor, whole, 10, 0)["backtest"]["verdict"]
    assert verdict.startswith("Nothing was learned")
    mean = model.extend(data, 2000).mean
    assert data.frames.min() < mean.min() <= mean.max() < data.frames.max()


def test_a_pendulum_that_goes_over_the_top_in_wrapped_degrees():
    def pendulum(state, _):
        return [state[1], -9 * np.sin(state[0]) - 0.012 * state[1]]

    times = 0.04 * np.arange(700)
    degrees = np.degrees(scipy.integrate.odeint(pendulum, [0, 7.5], times, rtol=1e-9)[:, :1])
    seen = (degrees + np.random.default_rng(0).normal(0, 0.3, degrees.shape)) % 360
    data = Sequences(seen[None, :600], times[:600]).labelled(Labels(columns=("theta",)))
    with pytest.warns(Notice, match="theta is an angle in degrees"):
        model = ode2vae_tf.fit(data, Config(angle_columns=("theta",), refit=False), verbose=False)
    assert model.law.parameters.value.min() == pytest.approx(-np.degrees(9), rel=5e-3)
    expected = degrees[600:] - degrees[599] + seen[599]
    np.testing.assert_allclose(model.extend(data, 100).mean[0], expected, atol=5)


def test_a_small_object_in_a_cropped_clip(tmp_path):
    rng, (down, across) = np.random.default_rng(0), np.mgrid[:40, :300]
    centres = 120 + 60 * np.cos(2 * np.pi * np.arange(300) / 23.4)
    spot = np.exp(-((across - centres[:, None, None]) ** 2 + (down - 20) ** 2) / 40)[..., None]
    frames = np.uint8(rng.uniform(0, 90, (40, 300, 3)) + spot * [160, 60, 0])
    (tmp_path / "clip").mkdir()
    for index, frame in enumerate(frames[:240]):
        Image.fromarray(frame).save(tmp_path / "clip" / f"{index}.png")
    config = Config(data=tmp_path / "clip", crop=(4, 0, 32, 256), refit=False)
    model = ode2vae_tf.fit(None, config, tmp_path / "run", verbose=False)
    assert model.network.spec.event_shape == (16, 128, 3)
    truth = frames[:, 4:36, :256].reshape(300, 16, 2, 128, 2, 3).mean((2, 4))
    data = ode2vae_tf.read_sequences(tmp_path / "clip", crop=config.crop, image_size=(16, 128))
    change = model.extend(data, 60, num_samples=2).mean[0] - data.frames.mean(0)
    true_change = truth[240:] - truth[:240].mean(0)
    assert np.square(change - true_change).mean() < 0.05 * np.square(true_change).mean()
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert metrics["motion"]["period"] == pytest.approx(23.4, rel=5e-3)
    assert "repeated_last_period" in metrics["test"]["baselines"]
    with pytest.raises(InputError, match="40 high and 300 wide"):
        ode2vae_tf.read_sequences(tmp_path / "clip", crop=(10, 0, 32, 256))


def test_options_for_networks_bring_networks_which_are_refitted_too(tmp_path):
    data = Sequences(swing(0.1 * np.arange(80))[None, :, None])
    with pytest.raises(InputError, match="cannot be combined with --latent_dim"):
        ode2vae_tf.fit(data, Config(stride=2, latent_dim=2), verbose=False)
    config = Config(latent_dim=2, num_steps=8, num_validations=1, optimizer="adam", calibrate=False)
    with without_xla():
        model = ode2vae_tf.fit(data, config, tmp_path, verbose=False)
        tested = ode2vae_tf.store.weights.best_of(ode2vae_tf.store.runs.at(tmp_path))
        final = ode2vae_tf.load(tmp_path).network
        np.testing.assert_equal(final.get_weights(), model.network.get_weights())
        assert any(
            (a != b).any() for a, b in zip(final.get_weights(), tested.get_weights(), strict=True)
        )
        # An encoder uses the latest frames of a longer context.
        short, long = (
            model.mean_path(data.observations[:, -n:], data.times[:, -n:], [85])["mean"]
            for n in (3, 9)
        )
    np.testing.assert_array_equal(short, long)
    motion = json.loads((tmp_path / "metrics.json").read_text())["motion"]
    assert (motion["period"], motion["damping"]) == pytest.approx((8, DAMPING / 10), rel=1e-3)


def test_the_run_says_in_plain_words_what_it_read(run):
    sizes = [round(share * ROWS) for share in (0.7, 0.15)]
    assert f"Data: {sizes[0]:,} rows for training, {sizes[1]} for validation" in run[3]
    assert "Time column: time. Measured: x, g." in run[3]


def test_a_forecast_loads_only_what_a_law_needs_and_hides_nothing_for_good(run):
    program = (
        "import sys\n"
        "from ode2vae_tf import forecast\n"
        "assert forecast.main(['--run_dir=run', '--horizon=5', '--output=lean.csv']) == 0\n"
        "spared = {'tensorflow_probability', 'scipy.signal', 'matplotlib.pyplot'}\n"
        "assert 'keras' in sys.modules and not spared & set(sys.modules)\n"
        "import matplotlib.pyplot, scipy.signal"
    )
    result = run_python("-c", program, cwd=run[0])
    assert result.returncode == 0, result.stderr
    assert len(pd.read_csv(run[0] / "lean.csv")) == 5
