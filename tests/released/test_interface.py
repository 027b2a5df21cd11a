"""Every name, argument and flag that the last release's manual shows is still there."""

import json

import pytest

from tests.released import interface
from tests.released.copies import STORED

PROMISED = json.loads((STORED / "3b7b915" / "interface.json").read_text())
# The changelog has the upgrade step for each.
WITHDRAWN = ("reader_version", "bends")
WITHDRAWN_CHOICES = {("--dynamics", kind) for kind in ("modal", "linkage", "machine")}


def kept(words):
    return [word for word in words.split() if not any(name in word for name in WITHDRAWN)]


def accepts(now, then):
    """Whether a signature takes every call that an earlier one took."""
    old, new = kept(then), now.split()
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


@pytest.mark.parametrize("owner", PROMISED["names"])
def test_a_documented_name_takes_the_same_calls(owner):
    for name, then in PROMISED["names"][owner].items():
        assert accepts(interface.arguments_of(owner, name), then), name


@pytest.mark.parametrize("binary", PROMISED["flags"])
def test_a_binary_keeps_its_flags_and_their_choices(binary):
    def choices(usages):
        return {(u.partition("=")[0], c) for u in usages for c in u.partition("=")[2].split("|")}

    promised = choices(kept(PROMISED["flags"][binary])) - WITHDRAWN_CHOICES
    assert promised <= choices(interface.flags_of(binary).split())
