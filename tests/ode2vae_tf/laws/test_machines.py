"""From a driven table to a simulated plan."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy
import tensorflow as tf

import ode2vae_tf
from ode2vae_tf import InputError, Sequences, evaluate, forecast, train
from ode2vae_tf.data.timelines import of_sequences
from ode2vae_tf.scoring import arx
from tests.helpers import ROOT, small_config
from vae_zoo.core import cli
from vae_zoo.core.errors import Notice

pytestmark = pytest.mark.usefixtures("in_tmp_path")
NOISE = 0.003


def record(count, seed):
    rng, times = np.random.default_rng(seed), np.arange(count) / 10
    push = np.convolve(rng.normal(size=count + 4), np.ones(5) / 5, "valid")
    response = scipy.signal.lsim(([4], [1, 0.4, 4]), push, times)[1]
    return pd.DataFrame({"time": times, "u": push, "y": response + NOISE * rng.normal(size=count)})


TRUTH = record(300, 1)
PLAN = TRUTH.assign(y=TRUTH.y[:10])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    record(400, 0).to_csv(folder / "rig.csv", index=False)
    flags = ["--control_columns=u", "--max_order=2", "--num_steps=8", "--num_members=2"]
    assert train.main([f"--data={folder}/rig.csv", f"--run_dir={folder}/run", *flags]) == 0
    return folder / "run", ode2vae_tf.load(folder / "run")


def test_a_plan_is_simulated_from_ten_rows(run):
    PLAN[["y", "time", "u"]].to_csv("plan.csv", index=False)
    assert forecast.main([f"--run_dir={run[0]}", "--data=plan.csv", "--output=out.csv"]) == 0
    found, truth = pd.read_csv("out.csv"), TRUTH.y[10:].to_numpy()
    np.testing.assert_allclose(found.time, TRUTH.time[10:])
    assert np.sqrt(np.mean((found.y - truth) ** 2)) < 1.3 * NOISE
    assert np.mean((found.y_lower < truth) & (truth < found.y_upper)) > 0.85
    assert (found.y_upper - found.y_lower).median() < 6 * NOISE


def test_evaluate_sets_a_free_run_beside_arx(run, capsys):
    TRUTH.to_csv("test.csv", index=False)
    assert evaluate.main([f"--run_dir={run[0]}", "--data=test.csv"]) == 0
    assert "the machine may be linear" in capsys.readouterr().out
    (figures,) = json.loads((run[0] / "metrics.json").read_text())["other"].values()
    assert figures["num_rows"] == 250
    for rmse in (figures["rmse"], figures["baselines"]["arx"]["rmse"]):
        assert rmse == pytest.approx(NOISE, rel=0.2)
    assert list(run[0].glob("figures/test_*/forecast.png"))


def test_the_saved_model_takes_the_controls(run):
    inputs = {
        "context": np.float32(TRUTH.y)[None, :10, None],
        "context_times": TRUTH.time.to_numpy()[None, :10],
        "times": TRUTH.time.to_numpy()[None, 10:],
        "controls": np.float32(TRUTH.u)[None, :, None],
        "control_times": TRUTH.time.to_numpy()[None],
    }
    assert (
        b"_XlaMustCompile\x12\x02(\x01" not in (run[0] / "saved_model/saved_model.pb").read_bytes()
    )
    served = tf.saved_model.load(run[0] / "saved_model").signatures["serving_default"]
    np.testing.assert_allclose(served(**inputs)["mean"], run[1].simulate(PLAN).mean, atol=1e-5)


def test_a_long_run_is_the_same_under_xla(run, monkeypatch):
    expected = run[1].simulate(PLAN)
    monkeypatch.setattr(run[1].network.flow, "compiles_from", 100)
    np.testing.assert_allclose(run[1].simulate(PLAN)[1:], expected[1:], atol=1e-6)


def test_gaps_are_filled_from_the_controls(run):
    filled = run[1].fill_gaps(TRUTH.assign(y=TRUTH.y.mask(TRUTH.time.between(10, 14))))
    np.testing.assert_allclose(filled.mean[0, :, 0], TRUTH.y, atol=4 * NOISE)


def test_controls_far_outside_the_training_range_get_a_warning(run):
    with pytest.warns(Notice, match="'u' runs from .* far outside"):
        run[1].simulate(PLAN.assign(u=5 * PLAN.u))


@pytest.mark.parametrize(
    ("plan", "flags", "message"),
    [
        (PLAN.rename(columns={"u": "volts"}), [], "no column is called 'u'"),
        (PLAN.assign(u=PLAN.u.mask(PLAN.index == 40)), [], "control"),
        (PLAN.assign(u=PLAN.u[:200]), [], "control"),
        (PLAN, ["--horizon=400"], "Controls are never forecast"),
        (TRUTH, [], "no rows to predict"),
    ],
)
def test_a_bad_plan_gets_one_message(run, plan, flags, message, capsys):
    plan.to_csv("plan.csv", index=False)
    assert forecast.main([f"--run_dir={run[0]}", "--data=plan.csv", "--output=a.csv", *flags]) == 2
    assert message in capsys.readouterr().err and not Path("a.csv").exists()


def test_arx_recovers_a_recursion(run):
    push = np.random.default_rng(0).normal(size=300)
    values = scipy.signal.lfilter([0, 1, 0.5], [1, -1.2, 0.5], push)
    data = Sequences(values[None, :, None], np.arange(300) / 10, push[None, :, None])
    (timeline,) = of_sequences(data, run[1].network.spec)
    found = arx.fit([timeline], 0.1).free_run(timeline, 50)
    np.testing.assert_allclose(found.ravel(), values[50:], atol=1e-2)


def test_networks_follow_the_controls_of_a_video(uncompiled):
    rng = np.random.default_rng(0)
    data = Sequences(rng.random((12, 6, 4, 4, 1)), None, rng.normal(size=(12, 6, 2)))
    model = ode2vae_tf.fit(data, small_config(num_steps=2, num_validations=1), verbose=False)
    inputs = data.observations[:, :3], data.times[:, :3], data.times[:, 3:]
    later = data.controls * np.where(np.arange(6) > 3, -1, 1)[:, None]
    first, second = (
        model.mean_path(*inputs, controls=controls, control_times=data.times)["velocity"]
        for controls in (data.controls, later)
    )
    np.testing.assert_array_equal(first[:, 0], second[:, 0])
    assert (first[:, 1:] != second[:, 1:]).all()
    with pytest.raises(InputError, match="This run is driven"):
        model.mean_path(*inputs)


def test_the_flagfiles_name_their_controls():
    for path in (ROOT / "flags" / "driven").iterdir():
        (given,) = cli.parse([f"--flagfile={path}"], ode2vae_tf.Config)
        assert ode2vae_tf.Config(**given).control_columns == ("u",)
