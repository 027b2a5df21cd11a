"""Two replicas follow one device's weights, in both packages."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests import survivor
from tests.helpers import run_python, without_xla
from tests.processes import start

pytestmark = pytest.mark.usefixtures("in_tmp_path")

PACKAGES = ("vae_zoo", "ode2vae_tf")
STEPS = 30
# A worker listens on every interface, so workers run where there is only loopback.
ISOLATED = ["unshare", "--map-root-user", "--net"]


@pytest.fixture(scope="module")
def alone():
    with without_xla():
        models = (survivor.fit(name, num_steps=STEPS, num_validations=6) for name in PACKAGES)
        return [model.network.get_weights() for model in models]


def assert_same_weights(output, alone):
    for package, expected in zip(PACKAGES, alone, strict=False):
        for found, weight in zip(
            np.load(f"{output}_{package}.npz").values(), expected, strict=True
        ):
            np.testing.assert_allclose(found, weight, atol=2e-5)
        metrics = json.loads(Path(package, "metrics.json").read_text())
        assert metrics["training"]["device"].endswith("2 replicas")


def test_two_logical_devices_match_one(alone):
    assert start("mirrored", STEPS, "both", *PACKAGES).wait() == 0
    assert_same_weights("both", alone)


def test_two_workers_that_are_killed_resume_and_match_one_device(alone):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("This machine cannot make a network namespace.")
    result = run_python("-m", "tests.processes", STEPS, prefix=ISOLATED)
    assert result.returncode == 0, result.stderr[-3000:]
    assert json.loads(Path(PACKAGES[0], "metrics.json").read_text())["training"]["seconds"] is None
    assert_same_weights("worker0", alone[:1])
    assert_same_weights("worker1", alone[:1])
