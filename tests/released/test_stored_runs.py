"""Runs that a release stored give the answers that it gave, and resume to its weights."""

import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import ode2vae_tf
import vae_zoo
from ode2vae_tf import evaluate, forecast, train
from tests.helpers import ROOT
from tests.released import answers

pytestmark = pytest.mark.usefixtures("in_tmp_path", "uncompiled")

STORED = ROOT / "tests" / "stored"


def runs_with(name):
    return sorted(path.parent.name for path in STORED.glob(f"*/{name}"))


def copied(name):
    run = shutil.copytree(STORED / name, Path(name), copy_function=shutil.copyfile)
    finished = STORED / name.removesuffix("_unfinished")
    for table in finished.glob("log.csv"):
        shutil.copyfile(table, table.name)
    return run, json.loads((run / "config.json").read_text()), np.load(finished / "data.npz")


def assert_same(found, path):
    for name, expected in np.load(path).items():
        # Processors round differently.
        np.testing.assert_allclose(found[name], expected, rtol=2e-4, atol=2e-5, err_msg=name)


@pytest.mark.parametrize("name", runs_with("answers.npz"))
def test_a_stored_run_gives_the_same_answers(name):
    run, stored, data = copied(name)
    ask = answers.of_zoo if stored["package"] == "vae_zoo" else answers.of_ode2vae
    assert_same(ask(run, **data), run / "answers.npz")


class TrainedError(Exception):
    """Ends a run before its export and its test, which take most of the time."""


@pytest.mark.parametrize("name", runs_with("resumed.npz"))
def test_an_unfinished_run_resumes_to_the_same_state(name):
    run, stored, data = copied(name)
    options = stored["options"]
    with (
        mock.patch("tensorflow.saved_model.save", side_effect=TrainedError),
        pytest.raises(TrainedError),
    ):
        if options["data"]:
            train.main([f"--run_dir={run}"])
        elif stored["package"] == "vae_zoo":
            vae_zoo.fit(data["observations"], vae_zoo.Config(**options), run)
        else:
            ode2vae_tf.fit(ode2vae_tf.Sequences(**data), ode2vae_tf.Config(**options), run)
    assert_same(answers.last_state(run), run / "resumed.npz")


def test_a_run_from_a_table_evaluates_and_forecasts_from_that_table():
    run, _, _ = copied("format_1_table")
    before = json.loads((run / "metrics.json").read_text())["test"]
    assert evaluate.main([f"--run_dir={run}"]) == 0
    after = json.loads((run / "metrics.json").read_text())["test"]
    for name in ("mse", "nll", "coverage", "crps"):
        assert after[name] == pytest.approx(before[name], rel=1e-3)
    assert forecast.main([f"--run_dir={run}", "--horizon=3", "--output=next.csv"]) == 0
    found, expected = pd.read_csv("next.csv"), pd.read_csv(run / "next.csv")
    pd.testing.assert_frame_equal(found, expected, rtol=1e-3, atol=1e-4)
