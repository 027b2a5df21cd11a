"""An unfinished run of each release resumes, or is refused with advice that works."""

import contextlib
import importlib
import json
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import ode2vae_tf
import vae_zoo
from ode2vae_tf import forecast
from ode2vae_tf.models import noise
from tests.helpers import small_config
from tests.released import answers
from tests.released.copies import contents, copied, runs_with, stored_config
from vae_zoo.core.errors import Notice
from vae_zoo.core.training.job import Job

pytestmark = pytest.mark.usefixtures("in_tmp_path", "uncompiled")

UNFINISHED = runs_with("resumed.npz")
MISREAD = [name for name in UNFINISHED if "misread" in name]


class TrainedError(Exception):
    """Ends a run before its test and its export, which take most of the time."""


@contextlib.contextmanager
def ending_after_training():
    def train(*arguments, train=Job.train):
        train(*arguments)
        raise TrainedError

    with mock.patch.object(Job, "train", train), pytest.raises(TrainedError):
        yield


def train(run, *flags):
    return importlib.import_module(f"{stored_config(run)['package']}.train").main(list(flags))


def command_of(run):
    path = run / "command.json"
    return json.loads(path.read_text()) if path.exists() else []


def noise_of_df7c827(field, size, batch_size, seed):
    return noise.sample(field, size, 1, batch_size, seed)


@pytest.mark.parametrize("name", [name for name in UNFINISHED if name not in MISREAD])
def test_the_command_that_began_a_run_resumes_it(name, monkeypatch, capsys):
    run = copied(name)
    stored = stored_config(run)
    options = stored["options"]
    if name.startswith("df7c827"):  # With its noise, batches and rounding, it gets its weights.
        monkeypatch.setattr("ode2vae_tf.jobs.task.sample_at_once", noise_of_df7c827)
        monkeypatch.setattr("ode2vae_tf.data.pauses.longest_gap", lambda *_: np.inf)
        monkeypatch.setattr("ode2vae_tf.solvers.RungeKutta4.keeps_layers", lambda *_: False)
    with ending_after_training():
        if options["data"] or options["dataset"]:
            train(run, "--run_dir=run", *command_of(run))
        elif stored["package"] == "vae_zoo":
            vae_zoo.fit(np.load("data.npz")["observations"], vae_zoo.Config(**options), run)
        else:
            data = ode2vae_tf.Sequences(**np.load("data.npz"))
            ode2vae_tf.fit(data, ode2vae_tf.Config(**options), run)
    assert "Resuming from step 3." in capsys.readouterr().out
    assert stored_config(run) == stored
    found, expected = answers.last_state(run), dict(np.load(run / "resumed.npz"))
    for key, values in expected.items():
        # Processors round differently.
        np.testing.assert_allclose(found[key], values, rtol=2e-4, atol=2e-5, err_msg=key)


def test_a_run_that_lacks_many_options_opens_and_resumes():
    run = copied("df7c827/earliest_unfinished")
    with pytest.warns(Notice, match="run is unfinished"):
        found = ode2vae_tf.load(run).mean_path(**np.load(run / "question.npz"))
    np.testing.assert_allclose(found["mean"], np.load(run / "answers.npz")["mean"], 1e-5, 1e-5)
    with ending_after_training():
        ode2vae_tf.fit(ode2vae_tf.Sequences(**np.load("data.npz")), small_config(), run)
    assert answers.last_state(run)["step"] == 6


@pytest.mark.parametrize("name", MISREAD)
def test_a_run_whose_file_was_misread_is_refused_with_advice_that_works(name, capsys):
    run = copied(name)
    before, command = contents(run), command_of(run)
    assert train(run, "--run_dir=run", *command) == 2
    message = capsys.readouterr().err
    assert "is read differently" in message and contents(run) == before
    advice = re.search(r"add (--init_from=\w+)", message)[1]
    with ending_after_training():
        train(run, "--run_dir=new", *command, advice)
    found = answers.last_state(Path("new"))
    assert found["step"] == 6 and np.isfinite(found["score"])
    assert contents(run) == before


def test_another_option_than_a_retuned_run_began_with_is_refused(capsys):
    run = copied("3b7b915/preset_unfinished")
    assert train(run, "--run_dir=run", *command_of(run), "--learning_rate=0.05") == 2
    assert "learning_rate is 0.003 there and 0.05 here" in capsys.readouterr().err


def test_forecast_says_that_a_run_is_unfinished(capsys):
    copied("3b7b915/refitted_networks_unfinished")
    assert forecast.main(["--run_dir=run", "--horizon=2", "--output=next.csv"]) == 0
    assert "run is unfinished" in capsys.readouterr().err
