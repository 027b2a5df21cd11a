import os
import shutil

import pytest
import tensorflow as tf

from tests.helpers import run_python
from vae_zoo.core import devices

NO_DRIVER = "E0000 cuda_platform.cc:57] failed call to cuInit: CUDA error: UNKNOWN ERROR (303)\n"
BAD_DRIVER = "E0000 cuda_platform.cc:57] failed call to cuInit: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH\n"


def test_a_library_call_prints_no_cuda_error():
    program = (
        "import os, ode2vae_tf\n"
        "from tests.helpers import small_model\n"
        "small_model()\n"
        "assert 'TF_CPP_MIN_LOG_LEVEL' not in os.environ"
    )
    result = run_python("-c", program)
    assert result.returncode == 0, result.stderr
    assert "cuda" not in result.stderr.lower()


@pytest.mark.parametrize(("driver", "shown"), [(None, BAD_DRIVER), ("smi", NO_DRIVER + BAD_DRIVER)])
def test_a_driver_that_fails_is_heard(driver, shown, monkeypatch, capfd):
    def look():
        if not looked:
            looked.append(os.write(2, (NO_DRIVER + BAD_DRIVER).encode()))

    looked = []
    monkeypatch.setattr(shutil, "which", {"nvidia-smi": driver}.get)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(tf.config, "list_physical_devices", look)
    devices._find_devices_quietly.cache_clear()
    devices.prepare()
    look()
    assert capfd.readouterr().err == shown
