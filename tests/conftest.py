import atexit
import contextlib
import functools
import gc
import os

import hypothesis
import pytest

# The expected values, and exact resuming, are those of a CPU.
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The tests spend their time compiling tiny programs, not running them.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1"
)
os.environ["TF_XLA_FLAGS"] = "--tf_xla_persistent_cache_directory="
# The test processes fill the cores, so further threads would only wait for one another.
for pool in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(pool, "1")
gc.set_threshold(1_000_000)
atexit.register(gc.freeze)
hypothesis.settings.register_profile(
    "seeded", derandomize=True, max_examples=20, deadline=None, database=None
)
hypothesis.settings.load_profile("seeded")


def pytest_sessionfinish():
    """Spares pytest's last collections the walk through all the graphs that were traced."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def ops_without_tracebacks():
    """TensorFlow records the Python stack of each op that it traces, and pytest's is deep."""
    import tensorflow as tf
    from tensorflow.python.util import tf_stack

    tf.debugging.disable_traceback_filtering()
    tf_stack.extract_stack = functools.cache(tf_stack.extract_stack)
    gc.freeze()


@pytest.fixture
def uncompiled():
    from tests.helpers import without_xla

    with without_xla():
        yield


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def interrupted_at(monkeypatch):
    """Gives a context in which ODE2VAE's training must meet Ctrl-C at a step."""
    from ode2vae_tf.jobs import task

    @contextlib.contextmanager
    def context(last_step):
        def interrupt(step, *arguments):
            if step == last_step:
                raise KeyboardInterrupt
            return horizon_at(step, *arguments)

        horizon_at = task.horizon_at
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(task, "horizon_at", interrupt)
            yield

    return context


@pytest.fixture
def untested(monkeypatch):
    """Leaves out an ODE2VAE run's test and export, whose tracing takes longer than its training."""
    from ode2vae_tf import Forecaster
    from ode2vae_tf.jobs import assess
    from ode2vae_tf.reports import console

    monkeypatch.setattr(Forecaster, "export", lambda *_: None)
    monkeypatch.setattr(assess, "test", lambda *_, **__: {})
    monkeypatch.setattr(console, "print_figures", lambda *_: None)
