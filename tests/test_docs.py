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

README = (ROOT / "README.md").read_text(encoding="utf-8")


def section(page, anchor):
    """Returns the text from that heading to the next."""
    for part in re.split(r"^#+ ", page, flags=re.MULTILINE):
        if re.sub(r"[^\w -]", "", part.partition("\n")[0]).lower().replace(" ", "-") == anchor:
            return part
    raise KeyError(anchor)


def table_rows(text):
    """Returns the cells of each row that is not a header."""
    bodies = re.findall(r"^\| --- .*\n((?:\|.*\n)+)", text, re.MULTILINE)
    return [line.split("|")[1:-1] for body in bodies for line in body.splitlines()]


def numbers(cells):
    return re.findall(r"-?\d+(?:\.\d+)?", " ".join(cells))


def test_each_figure_of_the_readme_is_in_the_table_that_it_links_to():
    rows = table_rows(section(README, "results"))
    assert rows
    for label, *figures, _ in rows:
        path, anchor = re.search(r"\((\S+)#(\S+)\)", label).groups()
        source = table_rows(section((ROOT / path).read_text(encoding="utf-8"), anchor))
        names, wanted = re.findall(r"`\w+`", label), numbers(figures)
        assert len(wanted) == len(figures), label
        found = [iter(numbers(row[1:])) for row in source if all(one in row[0] for one in names)]
        # Each search goes on from the last, so ours and the rival's cannot change places.
        assert any(all(one in row for one in wanted) for row in found), label


def test_the_readme_shows_the_table_and_the_equation_of_its_tutorial(in_tmp_path):
    page = (ROOT / "docs" / "tutorials" / "equations.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    _, *head, _, equation = re.search(r"```text\n(.*?)```", README, re.DOTALL)[1].splitlines()
    written = Path("pendulum.csv").read_text(encoding="utf-8").splitlines()[: len(head)]
    assert head[0] == written[0]
    shown, true = (np.loadtxt(lines[1:], delimiter=",") for lines in (head, written))
    np.testing.assert_allclose(shown, true, atol=5e-5)
    assert equation in page.splitlines()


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
    "clip": "--image_size=32 --norefit --nocalibrate",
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
