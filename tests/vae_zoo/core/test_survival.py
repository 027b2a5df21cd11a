"""Signals, kills, second processes and full disks."""

import dataclasses
import errno
import os
import shutil
import signal
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import ode2vae_tf
from tests import survivor
from tests.helpers import oscillators
from tests.processes import start, wait_for_checkpoint
from tests.vae_zoo.core.test_loop import make_task, train
from vae_zoo.core import cli
from vae_zoo.core.errors import InputError, Stopped
from vae_zoo.core.training import checkpoints, job
from vae_zoo.core.training.run_dir import RunDirectory

pytestmark = pytest.mark.usefixtures("in_tmp_path", "uncompiled")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_that_very_step_and_the_run_resumes_exactly(number, capsys):
    _, unbroken = train(make_task(), "a")
    task, handler = make_task(), signal.getsignal(number)

    def batch_at(step):
        if step == 26:
            os.kill(os.getpid(), number)
        return task.batch_at(step)

    stopped = dataclasses.replace(task, batch_at=batch_at)
    assert cli.run(lambda: train(stopped, "b"), "", argv=[]) == 128 + number
    assert str(Stopped(number, 27)) in capsys.readouterr().err
    assert signal.getsignal(number) is handler
    np.testing.assert_equal(train(make_task(interrupt_at=26), "b")[1], unbroken)


def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one():
    unbroken = survivor.fit("vae_zoo", num_steps=600, num_validations=6)
    step = 0
    for delay in np.random.default_rng(0).uniform(0, 0.1, 2):
        process = start("single", 600, "weights", "vae_zoo")
        try:
            step = wait_for_checkpoint(process, "vae_zoo", step)
            with pytest.raises(InputError, match="in use by another process"):
                survivor.fit("vae_zoo", "vae_zoo")
            time.sleep(delay)
        finally:
            process.kill()
        assert process.wait() == -signal.SIGKILL
    resumed = survivor.fit("vae_zoo", "vae_zoo", num_steps=600, num_validations=6)
    np.testing.assert_equal(resumed.network.get_weights(), unbroken.network.get_weights())


def test_a_resumed_run_does_not_print_the_scaling_of_an_empty_model(capsys, untested):
    config = ode2vae_tf.Config(num_steps=0, solver="rk4", optimizer="adam", calibrate=False)
    ode2vae_tf.fit(oscillators(), config, "run")
    assert "Scaling: minus" in capsys.readouterr().out
    Path("run", "metrics.json").unlink()
    ode2vae_tf.fit(oscillators(), config, "run")
    printed = capsys.readouterr().out
    assert "Chosen from" in printed
    assert "divided by 1" not in printed


@pytest.mark.parametrize(("writes_left", "name"), [(0, r"history\.json"), (1, r"\.npz")])
def test_a_full_disk_is_named_and_leaves_the_checkpoint_before(writes_left, name, monkeypatch):
    _, unbroken = train(make_task(), "a")
    with pytest.raises(KeyboardInterrupt):
        train(make_task(interrupt_at=30), "b")
    before = {path: path.read_bytes() for path in Path("b", "checkpoints").iterdir()}

    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", mock.Mock(side_effect=[None] * writes_left + [full] * 9))
        with pytest.raises(OSError, match=rf"{name}: cannot be written \(No space left"):
            train(make_task(), "b")
    assert {path: path.read_bytes() for path in Path("b", "checkpoints").iterdir()} == before
    np.testing.assert_equal(train(make_task(), "b")[1], unbroken)


def test_damaged_best_weights_are_named_and_replaced():
    _, unbroken = train(dataclasses.replace(make_task(), keep_last=True), "a")
    files = checkpoints.Checkpoints(RunDirectory(shutil.copytree("a", "b"), "tests"))
    files.best.write_bytes(files.best.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"best\.npz is damaged\. Run its training command"):
        files.restore_best({})
    np.testing.assert_equal(train(make_task(), "b")[1], unbroken)


def test_deleted_best_weights_are_replaced_although_the_run_is_finished():
    _, unbroken = train(dataclasses.replace(make_task(), keep_last=True), "a")
    with job.start(
        "a", lambda path: RunDirectory(path, "tests"), "single", verbose=False
    ) as finished:
        finished.run.update_metrics({"training": {}})
        finished.run.saved_model.mkdir()
        (finished.run.saved_model / "saved_model.pb").touch()
        assert finished.is_finished()
        Path("a/checkpoints/best.npz").unlink()
        assert not finished.is_finished()
        np.testing.assert_equal(train(make_task(), "a")[1], unbroken)
        assert finished.is_finished()


def test_streamed_batches_give_the_same_run_and_their_errors_stay_plain():
    task = dataclasses.replace(make_task(), streams=True)
    np.testing.assert_equal(train(task, "a")[1], train(make_task(), "b")[1])

    def batch_at(step):
        if step == 5:
            raise InputError("Row 5 is bad.")
        return task.batch_at(step)

    with pytest.raises(InputError, match=r"^Row 5 is bad\.$"):
        train(dataclasses.replace(task, batch_at=batch_at), "c")
