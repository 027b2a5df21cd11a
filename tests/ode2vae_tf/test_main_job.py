"""The default command from start to finish, at a small size, and the binaries that follow it."""

import json
import shutil

import imageio.v3 as iio
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ode2vae_tf
from ode2vae_tf import evaluate, export, generate, train
from tests.helpers import run_python

FLAGS = ["--dataset=projectile", "--num_steps=200", "--num_sequences=200", "--resolution=16"]
FLAGS += ["--num_validations=2"]

_OFFLINE_TRAINING = """
import runpy, sys

def forbid(event, _):
    assert event not in ("socket.connect", "socket.getaddrinfo"), "The run used the network."

sys.addaudithook(forbid)
runpy.run_module("ode2vae_tf.train", run_name="__main__")
"""

_SERVING = """
import sys

sys.modules.update(dict.fromkeys(["ode2vae_tf", "vae_zoo", "tensorflow_probability", "tf_keras"]))
import numpy as np
import tensorflow as tf

model, inputs = tf.saved_model.load(sys.argv[1]), dict(np.load("inputs.npz"))
np.savez("mean.npz", **model.signatures["serving_default"](**inputs))
np.savez("one.npz", **model.signatures["serving_default"](**{k: v[:1] for k, v in inputs.items()}))
np.savez("sample.npz", **model.signatures["sample"](**inputs, num_samples=4, seed=[7, 0]))
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    result = run_python("-c", _OFFLINE_TRAINING, *FLAGS, cwd=folder, HOME=folder, TF_XLA_FLAGS="")
    assert result.returncode == 0, result.stderr
    return folder / "runs" / "projectile", result


@pytest.fixture
def run_dir(job, tmp_path):
    return shutil.copytree(job[0], tmp_path / "moved")


def read_metrics(run_dir):
    return json.loads((run_dir / "metrics.json").read_text())


def contents(run_dir):
    return {path: path.read_bytes() for path in run_dir.rglob("*") if path.is_file()}


def test_it_learns_offline_and_prints_only_its_own_report(job):
    run_dir, result = job
    assert result.stderr == ""
    assert result.stdout.startswith("Method: networks") and "\nDevice: " in result.stdout
    assert all(text in result.stdout for text in ("dopri5", "ETA", "Last context frame"))
    figures = read_metrics(run_dir)["test"]
    assert figures["mse_mean_path"] < figures["baselines"]["training_mean"]["mse"] / 3
    assert {"mse", "psnr", "nll", "num_samples", "analysis"} <= figures.keys()


def test_it_leaves_figures_and_logs_every_term(job):
    run_dir, _ = job
    for name in ("forecast", "error_over_time", "latent_paths", "latent_norms"):
        assert iio.imread(run_dir / "figures" / f"{name}.png").std() > 10
    assert len(iio.imread(run_dir / "figures" / "forecast.gif")) == 10
    tags = set(EventAccumulator(str(run_dir / "tensorboard")).Reload().Tags()["tensors"])
    terms = (
        "loss",
        "elbo",
        "reconstruction",
        "position_kl",
        "velocity_kl",
        "trajectory_kl",
        "weight_kl",
    )
    assert {f"train/{term}" for term in terms} | {"validation/encoder_consistency"} <= tags
    assert any((run_dir.parents[1] / ".cache" / "vae_zoo" / "xla").iterdir())
    assert json.loads((run_dir / "config.json").read_text())["format_version"] == 2


def test_a_finished_run_says_so_and_another_configuration_is_refused(run_dir, capsys):
    before = contents(run_dir)
    for flags in (FLAGS, []):
        assert train.main([*flags, f"--run_dir={run_dir}"]) == 0
        assert "is finished" in capsys.readouterr().out
    assert train.main([*FLAGS, f"--run_dir={run_dir}", "--latent_dim=9"]) == 2
    assert "latent_dim is 3 there and 9 here" in capsys.readouterr().err
    assert contents(run_dir) == before


def test_the_saved_model_matches_the_live_model_with_only_tensorflow(run_dir, tmp_path):
    assert export.main([f"--run_dir={run_dir}", f"--output={tmp_path / 'served'}"]) == 0
    model = ode2vae_tf.load(run_dir)
    data = ode2vae_tf.load_dataset(model.config).test[:5]
    inputs = {
        "context": data.observations[:, :3],
        "context_times": data.times[:, :3] + 1.7e9,
        "times": 1.7e9 + np.outer(np.linspace(0.5, 1, 5), [0, 0.03, 0.25, 0.25, 0.9, 2.5]),
    }
    np.savez(tmp_path / "inputs.npz", **inputs)
    result = run_python("-c", _SERVING, "served", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "gradient" not in result.stderr
    mean, one, sample = (np.load(tmp_path / f"{name}.npz") for name in ("mean", "one", "sample"))
    forecast = model.forecast(**inputs, num_samples=4, seed=7)
    assert set(mean) == {"mean", "position", "velocity", "acceleration"}
    for name, value in mean.items():
        np.testing.assert_allclose(value, getattr(forecast, name), atol=1e-5)
        np.testing.assert_allclose(one[name], value[:1], rtol=1e-3, atol=1e-3)
        assert sample[name].shape == (4, *value.shape)
    np.testing.assert_allclose(sample["mean"], forecast.samples, atol=1e-5)
    assert sample["log_density"].shape == (4, 5, 6)


def test_evaluate_repeats_the_figures_on_the_test_part_and_on_its_file(run_dir, tmp_path):
    original = read_metrics(run_dir)
    path = tmp_path / "[red]test.npz"
    assert generate.main([FLAGS[0], *FLAGS[2:4], "--split=test", f"--output={path}"]) == 0
    assert np.load(path)["positions"].shape == (10, 10, 1, 2)
    np.savez(path, observations=np.load(path)["observations"])  # The model supplies the times.
    assert evaluate.main([f"--run_dir={run_dir}", f"--data={path}"]) == 0
    assert evaluate.main([f"--run_dir={run_dir}", "--num_samples=25"]) == 0
    metrics = read_metrics(run_dir)
    assert metrics["other"][str(path.resolve())]["mse"] == pytest.approx(
        original["test"]["mse"], rel=1e-4
    )
    assert metrics["test"]["num_samples"] == 25
    assert metrics["test"]["nll"] == pytest.approx(original["test"]["nll"], rel=0.05)
    assert metrics["training"] == original["training"]
