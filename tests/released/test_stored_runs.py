"""Each finished run of each release gives its answers, forecasts, evaluates and exports.

The three commands take half a minute for a run, nearly all of it in tracing graphs that other tests
cover. So they get one run for each way of storing a model, or every run with EVERY_STORED_RUN=1.
"""

import json
import os
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import ode2vae_tf
import vae_zoo
from ode2vae_tf import evaluate, forecast
from ode2vae_tf.jobs import run_data
from ode2vae_tf.store import runs
from tests.released import answers
from tests.released.copies import STORED, contents, copied, runs_with, stored_config
from vae_zoo import evaluate as evaluate_zoo
from vae_zoo import score
from vae_zoo.core.training.fingerprints import Match
from vae_zoo.store import runs as zoo_runs

pytestmark = pytest.mark.usefixtures("in_tmp_path", "uncompiled")

FINISHED = runs_with("metrics.json")
ZOO = [name for name in FINISHED if stored_config(STORED / name)["package"] == "vae_zoo"]
ODE2VAE = [name for name in FINISHED if name not in ZOO]
KINDS = ("df7c827/table", "3b7b915/recording", "3b7b915/machine", "3b7b915/misread")
KINDS += ("3b7b915/zoo_misread",)
READ_DIFFERENTLY = "is read differently"


def for_commands(names):
    return [name for name in names if name in KINDS or os.environ.get("EVERY_STORED_RUN")]


@pytest.fixture(autouse=True)
def without_drawing(monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


def assert_same(found, path):
    for name, expected in np.load(path).items():
        # The spread of a value that lies far from zero sets its tolerance, and not its size.
        size = max(1, np.ptp(expected)) if name.endswith("mean") else max(1, np.abs(expected).max())
        np.testing.assert_allclose(found[name], expected, rtol=0, atol=1e-4 * size, err_msg=name)


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


@pytest.mark.parametrize("name", ODE2VAE)
def test_a_run_of_ode2vae_gives_its_answers_and_knows_its_file(name):
    run = copied(name)
    files, recorded = contents(run), np.load(run / "answers.npz")
    with warnings.catch_warnings(action="error"):
        model = ode2vae_tf.load(run)
    question = dict(np.load(run / "question.npz"))
    found = answers.of_ode2vae(model, question, "sample_mean" in recorded)
    if model.network.spec.angles:  # Their whole turns were in a static level, and are in "mean".
        found["static"] += 2 * np.pi * np.round((recorded["static"] - found["static"]) / 2 / np.pi)
    assert_same(found, run / "answers.npz")
    if (run / "contexts.npz").exists():
        expected, spread = np.load(run / "contexts.npz"), question["context"].std()
        for length, asked in answers.from_other_contexts(model, question):
            error = model.mean_path(**asked)["mean"] - expected[f"{length}/mean"]
            assert np.abs(error).max() < 1e-3 * spread
    assert model.config.num_steps == stored_config(run)["options"]["num_steps"]
    if (run / "history.json").exists():
        assert model.history.history == json.loads((run / "history.json").read_text())
    if own := model.config.data:
        splits = run_data.parts(runs.at(run), model.config)
        assert (runs.match(runs.at(run), splits, own) is Match.SAME) != ("misread" in name)
    assert contents(run) == files


@pytest.mark.parametrize("name", for_commands(ODE2VAE))
def test_a_run_of_ode2vae_exports_forecasts_and_evaluates(name, capsys):
    run = copied(name)
    files, before, model = contents(run), metrics_of(run), ode2vae_tf.load(run)
    model.export("served")
    assert Path("served", "saved_model.pb").is_file()

    own, is_misread = model.config.data, "misread" in name
    ahead = ["--horizon=3"]
    output = "next.csv" if own.endswith(".csv") else "next.npz"
    if model.network.spec.controls:  # Its last rows become a plan.
        table = pd.read_csv(own)
        table.assign(y=table.y[:-3]).to_csv("plan.csv", index=False)
        ahead = ["--data=plan.csv"]
    arrays = [] if own else ["--data=data.npz"]
    assert forecast.main(["--run_dir=run", f"--output={output}", *ahead, *arrays]) == 0
    assert (READ_DIFFERENTLY in capsys.readouterr().err) == is_misread
    if (run / "next.csv").exists() and not is_misread:
        found, expected = pd.read_csv(output), pd.read_csv(run / "next.csv")
        assert list(found) == list(expected)
        means = [column for column in expected if not column.endswith(("_lower", "_upper"))]
        pd.testing.assert_frame_equal(found[means], expected[means], rtol=0, atol=5e-4)
    else:
        mean = pd.read_csv(output).iloc[:, -3] if own.endswith(".csv") else np.load(output)["mean"]
        assert np.isfinite(mean).all() and 3 in mean.shape
    assert contents(run) == files

    assert evaluate.main(["--run_dir=run", *arrays]) == 0
    assert (READ_DIFFERENTLY in capsys.readouterr().err) == is_misread
    after = metrics_of(run)
    if arrays or is_misread:
        assert after["test"] == before["test"]
        assert [np.isfinite(figures["mse"]) for figures in after["other"].values()] == [True]
    else:
        figure = "rmse" if model.runs_free else "mse_mean_path"
        assert after["test"][figure] == pytest.approx(before["test"][figure], rel=1e-3)


@pytest.mark.parametrize("name", ZOO)
def test_a_run_of_the_zoo_gives_its_answers_and_knows_its_file(name):
    run = copied(name)
    files = contents(run)
    with warnings.catch_warnings(action="error"):
        model = vae_zoo.load(run)
    assert_same(answers.of_zoo(model, np.load(run / "question.npz")), run / "answers.npz")
    if own := model.config.data:
        now = zoo_runs.fingerprint(zoo_runs.load_splits(zoo_runs.at(run)), own)
        match = zoo_runs.read(zoo_runs.at(run)).fingerprint.match(now)
        assert (match is Match.SAME) != ("misread" in name)
    assert contents(run) == files


@pytest.mark.parametrize("name", for_commands(ZOO))
def test_a_run_of_the_zoo_exports_scores_and_evaluates(name, capsys):
    run = copied(name)
    files, before, model = contents(run), metrics_of(run), vae_zoo.load(run)
    model.export("served")
    assert Path("served", "saved_model.pb").is_file()

    own, is_misread = model.config.data, "misread" in name
    # The commands get the model that has been traced already.
    with mock.patch("vae_zoo.jobs.fit.load", return_value=model):
        assert score.main(["--run_dir=run", f"--data={own or 'data.npz'}", "--output=a.csv"]) == 0
    found = pd.read_csv("a.csv")
    assert np.isfinite(found.nll).all()
    if own and not is_misread:
        pd.testing.assert_frame_equal(found, pd.read_csv(run / "rows.csv"), rtol=1e-4, atol=2e-4)
    assert contents(run) == files

    arrays = [] if own else ["--data=data.npz"]
    with mock.patch("vae_zoo.jobs.assess.Autoencoder", return_value=model):
        assert evaluate_zoo.main(["--run_dir=run", "--num_samples=10", *arrays]) == 0
    assert (READ_DIFFERENTLY in capsys.readouterr().err) == is_misread
    after = metrics_of(run)
    assert after["test"]["nll"] == pytest.approx(before["test"]["nll"], rel=1e-3)
    assert len(after.get("other", {})) == (bool(arrays) or is_misread)
