"""The shared loop, on a regression that knows nothing of ODEs."""

import dataclasses
import io

import keras
import numpy as np
import pytest
import tensorflow as tf
from rich.console import Console

from vae_zoo.core import display
from vae_zoo.core.errors import DivergenceError, InputError
from vae_zoo.core.nn import networks
from vae_zoo.core.training import checkpoints, loop
from vae_zoo.core.training.options import TrainingOptions
from vae_zoo.core.training.run_dir import RunDirectory

OPTIONS = TrainingOptions(num_steps=60, num_validations=3, max_skipped_steps=5, learning_rate=0.05)
QUIET = display.make_console(verbose=False)


class Regression(keras.Layer):
    def __init__(self):
        super().__init__(name="regression")
        # A list, which tf.train.Checkpoint would drop.
        self.parts = [
            keras.layers.BatchNormalization(name="norm"),
            networks.linear(2, "linear", np.random.default_rng(0)),
        ]
        self(np.zeros((1, 3)))

    def call(self, inputs, training=False):
        return self.parts[1](self.parts[0](inputs, training=training))


def make_task(spoiled=(), interrupt_at=None):
    model = Regression()

    def batch_at(step):
        if step == interrupt_at:
            raise KeyboardInterrupt
        inputs = np.random.default_rng(step).normal(size=(16, 3)).astype(np.float32)
        return inputs * (np.nan if step in spoiled else 1)

    def loss(inputs, seed):
        target = inputs[:, :2] + 0.01 * tf.random.stateless_normal([16, 2], seed)
        misfit = tf.reduce_mean(tf.square(model(inputs, training=True) - target))
        return {"harmless": tf.constant(1.0), "misfit": misfit, "loss": misfit}

    def validate():
        return {"error": float(np.mean(np.square(model(np.eye(3)) - np.eye(3)[:, :2])))}

    return loop.Task(model, batch_at, loss, validate, "error")


def train(task, path, options=OPTIONS, console=QUIET):
    position = loop.train(task, options, RunDirectory(path, "tests"), console)
    return position, [variable.numpy() for variable in task.model.variables]


@pytest.mark.parametrize("optimizer", ["adam", "soap"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, optimizer):
    options = OPTIONS.replace(optimizer=optimizer)
    position, unbroken = train(make_task(), tmp_path / "a", options)
    with pytest.raises(KeyboardInterrupt):
        train(make_task(interrupt_at=47), tmp_path / "b", options)
    _, resumed = train(make_task(interrupt_at=10), tmp_path / "b", options)
    assert position.score < 0.05
    np.testing.assert_equal(resumed, unbroken)
    last = (tmp_path / name / "checkpoints" / "step_000000060.npz" for name in "ab")
    np.testing.assert_equal(*(dict(np.load(path)) for path in last))


def test_a_damaged_checkpoint_falls_back_to_the_one_before(tmp_path):
    _, unbroken = train(make_task(), tmp_path)
    newest = tmp_path / "checkpoints" / "step_000000060.npz"
    newest.write_bytes(newest.read_bytes()[:100])
    console = Console(file=io.StringIO(), width=500)
    _, resumed = train(make_task(), tmp_path, console=console)
    assert "Resuming from step 40" in console.file.getvalue()
    np.testing.assert_equal(resumed, unbroken)


@pytest.mark.parametrize(("keep_last", "expected"), [(False, 1), (True, 2)])
def test_the_best_validation_weights_are_kept(tmp_path, keep_last, expected):
    task, seen = make_task(), []

    def validate():
        seen.append([variable.numpy() for variable in task.model.variables])
        return {"error": [3.0, 1.0, 2.0][len(seen) - 1]}

    _, weights = train(dataclasses.replace(task, validate=validate, keep_last=keep_last), tmp_path)
    np.testing.assert_equal(weights, seen[expected])


def test_a_few_non_finite_steps_are_skipped_without_a_trace(tmp_path):
    position, weights = train(make_task(spoiled={3, 4, 5, 30}), tmp_path)
    assert position.score < 0.05
    assert all(np.isfinite(weight).all() for weight in weights)


def test_persistent_divergence_names_the_term_and_keeps_the_checkpoint(tmp_path):
    with pytest.raises(DivergenceError, match=r"(?s)in misfit, loss.*step_000000020"):
        train(make_task(spoiled=range(22, 60)), tmp_path)
    variables = checkpoints.by_path(Regression().variables)
    files = checkpoints.Checkpoints(RunDirectory(tmp_path, "tests"))
    assert files.restore_best(variables).step == 20
    assert all(np.isfinite(variable.numpy()).all() for variable in variables.values())


def test_a_terminal_gets_a_bar_with_an_eta(tmp_path):
    console = Console(file=io.StringIO(), force_terminal=True, width=120, _environ={})
    train(make_task(), tmp_path, console=console)
    assert "━" in console.file.getvalue()
    assert "60/60  ETA 0:00:00" in console.file.getvalue()


def test_a_checkpoint_of_other_shapes_changes_nothing(tmp_path):
    first, second = keras.Variable([1.0], name="first"), keras.Variable([2.0], name="second")
    files = checkpoints.Checkpoints(RunDirectory(tmp_path, "tests"))
    files.save(tmp_path / "a.npz", {"a": first, "b": first}, checkpoints.Position(0, 0))
    with pytest.raises(InputError, match="'b' should have shape"):
        files.restore(tmp_path / "a.npz", {"a": second, "b": keras.Variable([1.0, 2.0])})
    assert second.numpy() == 2
