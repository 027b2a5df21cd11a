"""What a GPU needs, as far as a CPU can show it."""

import shutil
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.src.backend.tensorflow import rnn

from ode2vae_tf.data.splits import split
from ode2vae_tf.jobs.task import make_task
from ode2vae_tf.networks import custom
from ode2vae_tf.store import runs, weights
from tests import helpers, zoo_helpers
from vae_zoo.core import cli
from vae_zoo.core.training import job
from vae_zoo.core.training.step import TrainingStep
from vae_zoo.core.training.team import Team


@pytest.mark.parametrize("build", [helpers.small_model, zoo_helpers.small_model])
def test_a_model_turns_tf32_off(build):
    tf.config.experimental.enable_tensor_float_32_execution(True)
    build()
    assert not tf.config.experimental.tensor_float_32_execution_enabled()


def test_recurrent_encoders_keep_off_cudnn(monkeypatch):
    monkeypatch.setattr(rnn, "_is_gpu_available", lambda: True)
    both_ways = keras.layers.Bidirectional(keras.layers.LSTM(2, return_sequences=True))
    own = keras.Sequential([both_ways, keras.layers.GRU(2)])
    copy = custom.CustomNetwork("encoder", custom.blueprints({"e": own})["e"], (3, 2))
    inputs = np.random.default_rng(0).normal(size=(4, 3, 2)).astype(np.float32)
    expected = own(inputs)
    copy.network.set_weights(own.get_weights())
    assert "Cudnn" in str(tf.function(own).get_concrete_function(inputs).graph.as_graph_def())
    found = tf.function(copy, jit_compile=True, autograph=False)(inputs)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_replicas_sum_in_one_all_reduce():
    team = Team(tf.distribute.MirroredStrategy(["CPU:0"]))
    extended = team.strategy.extended
    with mock.patch.object(extended, "batch_reduce_to", wraps=extended.batch_reduce_to) as reduce:
        found = team.average(lambda x: {"a": [2 * x], "b": x}, team.scatter(np.ones(1, "f4")))
    assert tf.nest.map_structure(np.ndarray.item, tf.nest.map_structure(np.array, found)) == {
        "a": [2],
        "b": 1,
    }
    assert reduce.call_count == 1


def test_compile_none_takes_a_step_without_xla(tmp_path):
    splits, config = split(helpers.oscillators(), 0), helpers.small_config(compile="none")
    network = weights.initial(splits.train, config, runs.at(tmp_path))
    before = network.get_weights()
    with mock.patch.object(tf, "function", wraps=tf.function) as function:
        task = make_task(network, splits, None)
        step = TrainingStep(network, task.loss, config, task.jit_compile)
        applied, _ = step(task.batch_at(0), np.zeros(2, np.int32), 0.1)
    assert {call.kwargs.get("jit_compile") for call in function.call_args_list} == {None, False}
    assert applied and any(
        (a != b).any() for a, b in zip(before, network.get_weights(), strict=True)
    )


@pytest.mark.parametrize(
    ("driver", "visible", "explains"),
    [("smi", "0", True), ("smi", "-1", False), (None, "0", False)],
)
def test_a_gpu_that_did_not_load_is_explained(driver, visible, explains, monkeypatch, capsys):
    tf.config.list_physical_devices()  # TensorFlow looks once, while GPUs are still hidden.
    monkeypatch.setattr(shutil, "which", {"nvidia-smi": driver}.get)
    environment = {"CUDA_VISIBLE_DEVICES": visible}
    monkeypatch.setattr("os.environ", environment)
    cli.silence_tensorflow()
    assert environment["TF_CPP_MIN_LOG_LEVEL"] == ("1" if explains else "3")
    with job.start(None, runs.at, "single", verbose=True):
        assert ("Install the extra 'gpu'" in capsys.readouterr().out) == explains


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (
            tf.errors.ResourceExhaustedError(
                None, None, "Graph execution error:\nFile a.py\nOOM when allocating [9,9]\n[[node]]"
            ),
            " (OOM when allocating [9,9])",
        ),
        (MemoryError(), ""),
    ],
)
def test_out_of_memory_is_one_message(error, cause, capsys):
    assert cli.run(mock.Mock(side_effect=error), "", argv=[]) == 1
    first, advice = capsys.readouterr().err.splitlines()
    assert first == f"Out of memory{cause}." and "--batch_size" in advice
