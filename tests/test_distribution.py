"""Two replicas follow one device's weights, in both packages."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests import survivor
from tests.helpers import run_python, without_xla
from tests.test_survival import start, wait_for_checkpoint

pytestmark = pytest.mark.usefixtures("in_tmp_path")

PACKAGES = ("vae_zoo", "ode2vae_tf")
STEPS = 30
# A worker listens on every interface, so workers run where there is only loopback.
ISOLATED = ["unshare", "--map-root-user", "--net"]
_IN_NAMESPACE = """
import fcntl, socket, struct
from tests import test_distribution

fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # Brings lo up.
test_distribution.kill_and_resume_two_workers()
"""


@pytest.fixture(scope="module")
def alone():
    with without_xla():
        models = (survivor.fit(name, num_steps=STEPS, num_validations=6) for name in PACKAGES)
        return [model.network.get_weights() for model in models]


def assert_same_weights(output, alone):
    for package, expected in zip(PACKAGES, alone, strict=True):
        for found, weight in zip(
            np.load(f"{output}_{package}.npz").values(), expected, strict=True
        ):
            np.testing.assert_allclose(found, weight, atol=2e-5)
        metrics = json.loads(Path(package, "metrics.json").read_text())
        assert metrics["training"]["device"].endswith("2 replicas")


def test_two_logical_devices_match_one(alone):
    assert start("mirrored", STEPS, "both", *PACKAGES).wait() == 0
    assert_same_weights("both", alone)


def kill_and_resume_two_workers():
    def workers(port):
        cluster = {"worker": [f"127.0.0.1:{port + index}" for index in (0, 1)]}
        tasks = [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in (0, 1)]
        return [
            start("multi_worker", STEPS, f"worker{i}", *PACKAGES, TF_CONFIG=json.dumps(task))
            for i, task in enumerate(tasks)
        ]

    first = workers(20000)
    try:
        wait_for_checkpoint(first[0], PACKAGES[0], 0)
    finally:
        for worker in first:
            worker.kill()
            worker.wait()
    second = workers(20010)
    try:
        sys.exit(any(worker.wait(400) for worker in second))
    finally:
        for worker in second:
            worker.kill()


def test_two_workers_that_are_killed_resume_and_match_one_device(alone):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("This machine cannot make a network namespace.")
    result = run_python("-c", _IN_NAMESPACE, prefix=ISOLATED)
    assert result.returncode == 0, result.stderr[-3000:]
    assert json.loads(Path(PACKAGES[0], "metrics.json").read_text())["training"]["seconds"] is None
    assert_same_weights("worker0", alone)
    assert_same_weights("worker1", alone)
