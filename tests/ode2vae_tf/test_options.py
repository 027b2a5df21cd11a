import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ode2vae_tf import Config, InputError, preset
from ode2vae_tf.data.catalog import LOADERS
from ode2vae_tf.jobs.from_flags import from_flags
from tests.helpers import ROOT, flags_for
from vae_zoo.core import cli, seeds
from vae_zoo.core.training.options import TrainingOptions, kl_weight_at, learning_rate_at

BINARIES = ["train", "evaluate", "export", "generate", "reproduce"]
BINARIES += ["import_original", "compare_original", "forecast"]
BINARIES = [f"ode2vae_tf.{name}" for name in BINARIES]
BINARIES += [f"vae_zoo.{name}" for name in ("train", "evaluate", "sample", "export", "compare")]
BINARIES += ["vae_zoo.score", "vae_zoo.impute"]


def configured(*argv):
    return from_flags(*cli.parse(argv, Config), {})[0]


def test_flags_override_the_preset_which_overrides_the_default():
    config = configured("--dataset=mocap_many", "--latent_dim", "7", "--nocurriculum")
    assert (config.latent_dim, config.curriculum) == (7, False)
    assert config.solver == preset("mocap_many").solver != Config().solver
    assert config.context_length == Config().context_length


def test_the_default_command_integrates_the_density_with_tfp():
    config = configured()
    assert (config.dataset, config.solver, config.field) == ("projectile", "dopri5", "bayesian")


@pytest.mark.parametrize("dataset", LOADERS)
def test_every_preset_keeps_the_density_in_its_loss(dataset):
    assert preset(dataset).trajectory_kl > 0 or preset(dataset).gamma > 0


@given(
    latent_dim=st.integers(1, 99),
    learning_rate=st.floats(1e-9, 10),
    field_units=st.lists(st.integers(1, 9), max_size=3).map(tuple),
    curriculum=st.booleans(),
)
def test_options_survive_flags_and_dictionaries(**options):
    config = Config(**options)
    assert Config(**cli.parse(flags_for(options), Config)[0]) == config
    assert Config.from_dict(config.to_dict()) == config


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"latent_dim": 0}, "at least 1"),
        ({"latent_dim": 2.5}, "whole number"),
        ({"latent_dim": True}, "whole number"),
        ({"learning_rate": float("nan")}, "finite"),
        ({"field_units": 5}, "list"),
        ({"solver": "RK4"}, "Did you mean 'rk4'"),
        ({"beta_velocity": 2}, "--model=beta"),
        ({"window_length": 3}, "exceed"),
        ({"dataset": "projectile", "data": "a.npz"}, "one of them"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Config(**options)


def test_help_and_flag_errors_load_no_tensorflow():
    program = f"""
import importlib, sys
for name in {BINARIES}:
    main = importlib.import_module(name).main
    assert (main(["--help"]), main(["--no_such_flag"])) == (0, 2)
assert "tensorflow" not in sys.modules
"""
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT
    )
    assert result.returncode == 0, result.stderr
    assert "--latent_dim" in result.stdout


def test_schedules():
    cosine = TrainingOptions(num_steps=1000, learning_rate=2.0)
    assert learning_rate_at(0, cosine) == pytest.approx(2 / 30)
    assert learning_rate_at(500, cosine) == pytest.approx(1.0)
    staircase = cosine.replace(schedule="staircase")
    rates = [learning_rate_at(step, staircase) for step in (0, 199, 200, 400)]
    assert rates == pytest.approx([2, 2, 1.99, 2 * 0.995**2])
    assert [kl_weight_at(step, cosine) for step in (99, 199, 900)] == [0.5, 1, 1]


@given(batch_size=st.integers(1, 12), count=st.integers(1, 9))
def test_each_epoch_visits_every_example_once(batch_size, count):
    chain = [seeds.shuffled_indices(3, step, batch_size, count) for step in range(count)]
    epochs = np.concatenate(chain).reshape(batch_size, count)
    assert (np.sort(epochs) == np.arange(count)).all()
