"""What a refit, a preset and float64 data mean for a trained model. Stored runs spare the fits."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import ode2vae_tf
from ode2vae_tf import Forecaster, evaluate, forecast, train
from ode2vae_tf.store import runs, weights
from tests.released.copies import copied
from vae_zoo.core.errors import Notice

pytestmark = pytest.mark.usefixtures("in_tmp_path", "uncompiled")


def test_a_recordings_own_rows_are_scored_by_the_weights_that_never_saw_them():
    run = copied("3b7b915/recording")
    assert evaluate.main(["--run_dir=run", "--data=swing.csv"]) == 0
    (expected,) = json.loads((run / "metrics.json").read_text())["other"].values()
    model = ode2vae_tf.load(run)
    found = model.evaluate(pd.read_csv("swing.csv"))
    assert found["mse_mean_path"] == pytest.approx(expected["mse_mean_path"], rel=1e-6)
    assert model.law.equations != model.before_refit.law.equations


def test_a_machines_refit_scores_new_rows_alone(monkeypatch):
    model = ode2vae_tf.load(copied("3b7b915/machine"))
    monkeypatch.setattr("ode2vae_tf.inference.backtest.run", lambda scored, *_: scored)
    table = pd.read_csv("rig.csv")
    assert model.evaluate(table) is model.before_refit.predictor
    assert model.evaluate(table.assign(u=-table.u, y=-table.y)) is model.predictor


def test_train_mends_a_damaged_refit(untested, monkeypatch, capsys):
    run = copied("3b7b915/refitted_networks_unfinished")

    def export(self, path):
        Path(path).mkdir(exist_ok=True)
        Path(path, "saved_model.pb").touch()

    monkeypatch.setattr(Forecaster, "export", export)
    monkeypatch.setattr("ode2vae_tf.jobs.fit_networks._calibrate", lambda *_: None)
    assert train.main(["--run_dir=run"]) == 0
    sound, best = weights.final_of(runs.at(run)).get_weights(), run / "refit/checkpoints/best.npz"
    best.write_bytes(best.read_bytes()[:-200])
    assert forecast.main(["--run_dir=run", "--horizon=2", "--output=next.csv"]) == 2
    assert "best.npz is damaged. Run its training command again" in capsys.readouterr().err
    assert train.main(["--run_dir=run"]) == 0
    np.testing.assert_equal(ode2vae_tf.load(run).network.get_weights(), sound)


def test_a_filters_run_is_finished_only_with_a_sound_refit(monkeypatch, capsys):
    run = copied("3b7b915/recording")
    (run / "saved_model").mkdir()
    (run / "saved_model" / "saved_model.pb").touch()
    assert train.main(["--data=swing.csv", "--run_dir=run"]) == 0
    assert "run is finished" in capsys.readouterr().out
    (run / "refit/checkpoints/best.npz").write_bytes(b"PK")
    monkeypatch.setattr("ode2vae_tf.reports.console.describe_data", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):  # The fit begins again.
        train.main(["--data=swing.csv", "--run_dir=run"])


@pytest.mark.parametrize(("name", "is_advised"), [("recording", False), ("potential", True)])
def test_init_from_is_advised_only_where_it_works(name, is_advised, capsys):
    copied(f"3b7b915/{name}")
    assert train.main(["--run_dir=run", "--seed=1"]) == 2
    message = capsys.readouterr().err
    assert "Choose another --run_dir" in message and ("--init_from" in message) == is_advised


def test_a_presets_forecast_says_when_it_passes_the_tested_length():
    model, data = ode2vae_tf.load(copied("3b7b915/preset")), np.load("data.npz")
    start = ode2vae_tf.Sequences(data["observations"][:, :3], data["times"][:, :3])
    with warnings.catch_warnings(action="error", category=Notice):
        model.extend(start, horizon=2, num_samples=1)
    with pytest.warns(Notice, match=r"\(3 frames\) ahead, beyond the validated .* \(2 frames\)"):
        model.extend(start, horizon=3, num_samples=1)


def test_a_run_on_float64_data_is_served_in_float64():
    run = copied("3b7b915/linear")
    ode2vae_tf.load(run).export("served")
    served = tf.saved_model.load("served").signatures["serving_default"]
    found = served(**np.load(run / "question.npz"))["mean"].numpy()
    expected = np.load(run / "answers.npz")["mean"]
    assert found.dtype == np.float64 and expected.min() > 9e8 and np.ptp(expected) > 1e-3
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)
