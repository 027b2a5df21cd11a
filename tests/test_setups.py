"""Other people's machines: their Python, their Keras, their terminal and their permissions."""

import importlib
import io
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import keras
import numpy as np
import pytest

from tests import zoo_helpers
from tests.helpers import ROOT, run_python
from tests.released.copies import copied, stored_config
from vae_zoo.core import cli, display
from vae_zoo.core.errors import InputError

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_another_keras_backend_is_overridden_and_the_setting_left(monkeypatch):
    Path("keras.json").write_text('{"backend": "torch"}')
    monkeypatch.setenv("KERAS_HOME", ".")
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    program = "from vae_zoo import fit; import keras, os; "
    result = run_python(
        "-c", program + "print(keras.backend.backend(), os.environ['KERAS_BACKEND'])"
    )
    assert result.stdout.split() == ["tensorflow", "jax"], result.stderr
    seen = []
    cli.run(lambda: seen.append(os.environ["KERAS_BACKEND"]), "", argv=[])
    assert seen == ["tensorflow"]


def test_keras_that_already_runs_on_another_backend_is_named(monkeypatch):
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(InputError, match=r"imported on jax\. Set KERAS_BACKEND=tensorflow"):
        zoo_helpers.small_model()


@pytest.mark.parametrize(
    "say",
    [
        lambda text: display.make_console().print(text),
        lambda text: cli.run(lambda: print(text), "", argv=[]),
    ],
)
def test_letters_that_the_output_lacks_are_escaped(say, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    say("θ in °")
    assert stream.buffer.getvalue() == b"\\u03b8 in \xb0\n"


@pytest.mark.parametrize(
    ("name", "flags"),
    [("df7c827/table", []), ("df7c827/iaf", ["--data=examples.npy", "--num_samples=2"])],
)
def test_a_read_only_run_is_scored_and_left_alone(name, flags, uncompiled, monkeypatch, capsys):
    run = copied(name)
    np.save("examples.npy", np.load("data.npz")["observations"])
    # Permissions would not bind root.
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, *a, **k: path != run and access(path, *a, **k))
    before = {path: path.stat().st_mtime_ns for path in [run, *run.rglob("*")]}
    main = importlib.import_module(f"{stored_config(run)['package']}.evaluate").main
    assert main([f"--run_dir={run}", *flags]) == 0
    out, err = capsys.readouterr()
    assert "NLL" in out and "Wrote" not in out and "read-only" in err
    assert {path: path.stat().st_mtime_ns for path in [run, *run.rglob("*")]} == before


def write_program(path, body):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{body}\n")
    Path(path).chmod(0o755)


def run_script():
    for name in ("run.sh", "pyproject.toml", "constraints.txt"):
        shutil.copyfile(ROOT / name, name)
    path = f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHON": "python3"}
    return subprocess.run(["bash", "run.sh"], env=environment, capture_output=True, text=True)


def test_run_sh_adds_cuda_once_there_is_a_gpu():
    write_program(".venv/bin/pip", 'echo "$@"')
    write_program(".venv/bin/python", "")
    for status, extras in ((9, "[dev]"), (0, "[dev,gpu]"), (0, "")):
        write_program("bin/nvidia-smi", f"exit {status}")
        assert run_script().stdout.strip().rpartition(Path.cwd().name)[2] == extras


def test_python_3_14_is_refused_before_the_install():
    pretend = "import sys; sys.version_info = (3, 14, 0)"
    write_program("bin/python3", f'exec "{sys.executable}" -c "{pretend}; $2"')
    result = run_script()
    assert result.returncode == 2 and "3.13 is needed" in result.stderr


def test_the_dependencies_are_sorted_and_named_once():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for listed in (project["dependencies"], *project["optional-dependencies"].values()):
        names = [re.match(r"[\w-]+", requirement)[0] for requirement in listed]
        assert names == sorted(set(names))
