import os
import sys

import pytest

import ode2vae_tf
from ode2vae_tf.jobs import small_runs
from vae_zoo.core import environment

PROJECTILE = ode2vae_tf.preset("projectile")


@pytest.fixture
def fresh(monkeypatch):
    """The environment of a process on a CPU that has not loaded TensorFlow."""
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(environment, "expects_gpu", lambda: False)
    monkeypatch.delitem(sys.modules, "tensorflow", raising=False)
    return os.environ


def test_the_default_run_is_hastened_and_a_users_own_setting_stays(fresh):
    fresh["TF_NUM_INTRAOP_THREADS"] = "8"
    small_runs.hasten(PROJECTILE)
    assert "disable_new_fusion_emitters" in fresh["XLA_FLAGS"]
    assert fresh["TF_NUM_INTRAOP_THREADS"] == "8"


@pytest.mark.parametrize(
    "changes",
    [
        {"sequence_length": 100},
        {"solver": "rk4"},
        {"network": "conv"},
        {"dataset": "mocap_many"},
        {"dataset": "", "data": "long.csv"},
        {"num_steps": 20_000},
        {"batch_size": 256},
        {"resolution": 128},
        {"latent_dim": 256},
        {"decoder_units": (512,)},
        {"num_sequences": 100_000},
    ],
)
def test_a_run_that_would_be_slower_for_it_is_left_alone(changes, fresh):
    small_runs.hasten(PROJECTILE.replace(**changes))
    assert not {"XLA_FLAGS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"} & set(fresh)


def test_a_program_that_has_loaded_tensorflow_is_left_alone(fresh, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", object())
    small_runs.hasten(PROJECTILE)
    assert not {"XLA_FLAGS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"} & set(fresh)
