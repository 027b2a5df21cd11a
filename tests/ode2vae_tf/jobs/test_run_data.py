"""A table is read once, and before TensorFlow loads."""

import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import ode2vae_tf
from ode2vae_tf import evaluate, train
from ode2vae_tf.data.files import tables
from tests.helpers import ROOT, run_python

pytestmark = pytest.mark.usefixtures("in_tmp_path")

FRAME = pd.DataFrame({"when": np.arange(20), "x": np.arange(20) % 7, "y": 1})


class ReachedError(Exception):
    """Ends a job once it has its data."""


def stored_run():
    shutil.copytree(ROOT / "tests/stored/df7c827/table", "run", copy_function=shutil.copyfile)


def test_a_bad_table_is_refused_before_tensorflow_loads():
    stored_run()
    Path("log.csv").write_text(Path("run/log.csv").read_text().replace("0.47943", "oops", 1))
    program = """
import sys
from ode2vae_tf import evaluate, forecast, train
run, data = "--run_dir=run", "--data=log.csv"
assert train.main([data]) == evaluate.main([run]) == evaluate.main([run, data]) == 2
assert forecast.main([run, data, "--horizon=1", "--output=next.csv"]) == 2
assert "tensorflow" not in sys.modules
"""
    result = run_python("-c", program)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("line 3, column 'x': 'oops' is not a number") == 4


@pytest.mark.parametrize(
    ("binary", "flags", "next_step"),
    [
        (train, ["--data=run/log.csv", "--run_dir=new"], "jobs.fit_law.fit"),
        (evaluate, ["--data=run/log.csv", "--run_dir=run"], "store.weights.best_of"),
        (evaluate, ["--run_dir=run"], "store.weights.best_of"),
    ],
)
def test_a_good_table_is_read_once(binary, flags, next_step):
    stored_run()
    shutil.copyfile("run/log.csv", "log.csv")
    with (
        mock.patch.object(tables, "read", wraps=tables.read) as read,
        mock.patch(f"ode2vae_tf.{next_step}", side_effect=ReachedError),
        pytest.raises(ReachedError),
    ):
        binary.main(flags)
    read.assert_called_once()


def test_fit_reads_a_frame_by_its_configuration():
    config = ode2vae_tf.Config(time_column="when", drop_columns=("y",))
    with mock.patch("ode2vae_tf.jobs.fit_law.fit") as fit:
        ode2vae_tf.fit(FRAME, config, verbose=False)
    part = fit.call_args.args[1].train
    assert part.observations.ravel().tolist() == FRAME["x"][:12].tolist()
    assert (part.labels.columns, part.labels.time_column) == (("x",), "when")
