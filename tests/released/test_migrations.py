"""The migrations themselves. No model is built."""

import copy
import importlib
import json

import numpy as np
import pytest

from tests.released.copies import STORED, runs_with, stored_config
from vae_zoo.core.errors import InputError
from vae_zoo.core.training import formats
from vae_zoo.core.training.formats import Migration
from vae_zoo.core.training.run_dir import RunDirectory

FOUND_BY_A_FILTER = {"encoder", "dynamics", "latent_dim", "static_dim", "decoder_units", "solver"}
FOUND_BY_A_FILTER |= {"field_units", "time_per_frame", "steps_per_frame"}


@pytest.mark.parametrize("name", runs_with("config.json"))
def test_a_migration_writes_out_every_option_and_keeps_those_that_were_chosen(name):
    stored = stored_config(STORED / name)
    package, given = stored["package"], copy.deepcopy(stored)
    migrations = importlib.import_module(f"{package}.store.migrations").MIGRATIONS
    options = formats.migrated_config(given, migrations)["options"]
    assert given == stored
    assert set(options) == set(importlib.import_module(package).Config.names())
    changed = {key for key, value in stored["options"].items() if options.get(key, value) != value}
    # Networks have no stride, and what a filter had found is now stored as its law.
    assert changed <= (FOUND_BY_A_FILTER if options.get("method") == "law" else {"stride"})


def with_a_gain(content):
    return content | {"gain": 10}


def gain_in_the_weights(weights, content):
    return {"kernel": content["gain"] * weights["w"]}


STEPS = (
    Migration(with_a_gain, lambda weights, content: {"w": weights["v"] + content["shift"]}),
    Migration(lambda content: {"options": {}}, gain_in_the_weights),
)


@pytest.mark.parametrize(
    ("checkpoint", "kernel"),
    [
        ({"v": 2}, 30),
        ({"v": 2, "format_version": 1}, 30),
        ({"w": 2, "format_version": 2}, 20),
        ({"kernel": 2, "format_version": 3}, 2),
    ],
)
def test_each_checkpoint_is_migrated_from_its_own_format(checkpoint, kernel, tmp_path):
    run = RunDirectory(tmp_path, "tests", STEPS)
    run.config.write_text(json.dumps({"format_version": 1, "package": "tests", "shift": 1}))
    arrays = {name: np.array(value) for name, value in checkpoint.items()}
    assert run.migrated_weights(tmp_path, arrays)["kernel"] == kernel
    with run.parsing_config() as content:
        assert content == {"options": {}, "format_version": 3}
    with pytest.raises(InputError, match="format version 4, but this tests reads up to version 3"):
        run.migrated_weights(tmp_path, {"format_version": np.array(4)})
