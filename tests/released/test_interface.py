"""Every module, name, argument and flag of a release is still there."""

import importlib
import json
import re

import pytest

from tests.helpers import ROOT, run_python
from tests.released import interface

RELEASED = json.loads((ROOT / "tests" / "stored" / "format_1_interface.json").read_text())


def accepts(now, then):
    """Whether a signature takes every call that an earlier one took."""
    old, new = then.split(), now.split()
    by_position = [[p.rstrip("=") for p in each if p[0] not in ":*"] for each in (old, new)]
    optional = [
        {p.strip(":="): p.endswith("=") or p[0] == "*" for p in each} for each in (old, new)
    ]
    return (
        by_position[1][: len(by_position[0])] == by_position[0]
        and optional[0].keys() <= optional[1].keys()
        and all(now >= optional[0].get(name, True) for name, now in optional[1].items())
    )


def test_the_comparison_of_signatures():
    assert accepts("a b= c= :d=", "a b")
    assert not any(accepts(now, "a b=") for now in ("a", "a b", "b= a=", "a b= :c", "a :b="))


@pytest.mark.parametrize("module", RELEASED["names"])
def test_a_released_module_keeps_its_names(module):
    for name, then in RELEASED["names"][module].items():
        value = getattr(importlib.import_module(module), name)
        now = interface.describe(value)
        if isinstance(then, str):
            assert not then or accepts(now, then), name
            continue
        assert now.get("_fields") == then.get("_fields"), name
        for member, signature in then.items():
            assert accepts(now[member], signature), f"{name}.{member}"


@pytest.mark.parametrize("binary", RELEASED["flags"])
def test_a_released_binary_keeps_its_flags_and_their_choices(binary, capsys):
    def choices(usages):
        return {(u.partition("=")[0], c) for u in usages for c in u.partition("=")[2].split("|")}

    importlib.import_module(binary).main(["--help"])
    usages = re.findall(r"^  (--\S+)$", capsys.readouterr().out, re.MULTILINE)
    assert choices(RELEASED["flags"][binary]) <= choices(usages)


def test_an_old_path_is_the_new_module_in_a_fresh_process():
    program = """
import ode2vae_tf.data.readers, sys, vae_zoo.core
from ode2vae_tf.data.sequences import Splits
from ode2vae_tf.data.files import readers
assert ode2vae_tf.data.readers is readers and readers.__spec__.name == readers.__name__
assert ode2vae_tf.runs.PACKAGE == "ode2vae_tf" and vae_zoo.core.files.write_json
assert Splits is ode2vae_tf.Splits and not hasattr(ode2vae_tf.data, "nothing")
assert "tensorflow" not in sys.modules
"""
    result = run_python("-c", program)
    assert result.returncode == 0, result.stderr
