import doctest
import importlib
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import ode2vae_tf
import vae_zoo
from tests.helpers import ROOT
from vae_zoo.core.io import saved_model


def test_the_library_page_runs_and_forecasts_well(tmp_path, monkeypatch, uncompiled):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "library.md").read_text(encoding="utf-8")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert np.mean((names["forecast"].mean - names["observations"][:5]) ** 2) < 0.02
    expected = np.sin(2 * np.array([0.5, 1.25]) + names["phases"][0])
    np.testing.assert_allclose(names["outputs"]["mean"][0, :2, 0], expected, atol=0.2)


# What makes each tutorial's training brief.
BRIEF = {
    "thesis": "--num_steps=1 --num_sequences=20 --resolution=8 --solver=rk4 --compile=none",
    "recording": "--num_steps=3 --norefit",
    "equations": "--num_steps=3 --norefit --nocalibrate",
    "machine": "--num_steps=2 --max_order=2 --num_members=1 --norefit",
    "zoo": "--num_steps=2 --hidden_units=8 --optimizer=adam --compile=none",
}


@pytest.mark.parametrize("name", BRIEF)
def test_a_tutorial_runs(name, in_tmp_path, monkeypatch):
    # Other tests export, and it takes a third of the time.
    monkeypatch.setattr(saved_model, "write", lambda *_: None)
    page, names = (ROOT / "docs" / "tutorials" / f"{name}.md").read_text(encoding="utf-8"), {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, names)
        if language != "sh":
            continue
        for _, _, binary, *flags in map(shlex.split, block.splitlines()):
            flags += BRIEF[name].split() * binary.endswith("train")
            assert importlib.import_module(binary).main(flags) == 0


@pytest.mark.parametrize("package", [ode2vae_tf, vae_zoo])
def test_each_public_name_has_an_example_that_runs(package, in_tmp_path, uncompiled, monkeypatch):
    def brief(data, config, *run_dir, **others):
        changes = {"num_steps": 1, "num_validations": 1, "optimizer": "adam"}
        return fit(data, config.replace(**changes), *run_dir, **others)

    def write_if_asked(path, *others):  # A run's own export is tested elsewhere, and is slow.
        if path.name != "saved_model":
            write(path, *others)

    write = saved_model.write
    monkeypatch.setattr(saved_model, "write", write_if_asked)

    page, fit = (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), package.fit
    listed = re.findall(rf"::: {package.__name__}\.(\w+)", page)
    assert set(package.__all__) - set(listed) <= {"MODELS", "InputError", "DivergenceError"}
    public = [getattr(package, name) for name in listed]
    monkeypatch.setattr(package, "fit", brief)
    names, runner = (
        {"np": np, "ode2vae_tf": ode2vae_tf, "vae_zoo": vae_zoo},
        doctest.DocTestRunner(),
    )
    for one in public:
        assert ">>>" in one.__doc__, one
        for example in doctest.DocTestFinder().find(one):
            assert not any(doctest.SKIP in line.options for line in example.examples)
            example.globs = names
            assert not runner.run(example, clear_globs=False).failed
    assert Path("served", "saved_model.pb").is_file()
