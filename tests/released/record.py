"""Pins a release: stores a tiny run of each kind with its answers, and lists its interface.

In an empty folder, with that release installed: python -m tests.released.record PREFIX
"""

import ast
import contextlib
import importlib
import inspect
import io
import json
import pkgutil
import re
import shutil
import sys
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pandas as pd

import ode2vae_tf
import vae_zoo
from ode2vae_tf import forecast, train
from tests import helpers, zoo_helpers
from tests.released import answers, interface
from vae_zoo.core.training.keeper import Keeper

PIXELS = {"batch_size": 4, "decoder_units": (4,)}
ODE2VAE_RUNS = {
    "blobs": PIXELS | {"network": "blobs", "optimizer": "soap"},
    "content": {"model": "content", "content_drives_field": True, "field": "tied"},
    "beta": {"model": "beta", "beta_position": 2.0, "solver": "dopri5", "noise": "decoded"},
    "conv": PIXELS | {"network": "conv", "encoder_filters": 1, "decoder_filters": 1},
    "custom": {"optimizer": "soap"},
    "custom_adam": {"gamma": 1.0},
}
ZOO_RUNS = ("adgm", "sdgm", "householder", "iaf", "planar")
UNFINISHED = ("custom", "custom_adam", "table", "sdgm")


def dots():
    places = np.random.default_rng(0).uniform(2, 4, (6, 1, 1, 1)) + np.arange(6)[:, None, None] / 4
    rows, columns = np.mgrid[:8, :8]
    return ode2vae_tf.Sequences(np.exp(-((rows - places) ** 2) - (columns - 3.5) ** 2)[..., None])


def own_networks():
    layers, inputs = keras.layers, keras.Input((2,))
    return {
        "encoder": keras.Sequential([layers.Conv1D(3, 2), answers.Gain()]),
        "decoder": keras.Model(inputs, layers.Dense(2)(layers.BatchNormalization()(inputs))),
    }


def write_table(path):
    """A logger's file: a counter and a likelihood beside the values, gaps and a pause."""
    rows = np.arange(80)
    table = pd.DataFrame({"Unnamed: 0": rows, "time": 0.1 * (rows + 150 * (rows >= 30))})
    table["x"], table["y"] = np.sin(5 * table["time"]), 300 + np.cos(5 * table["time"])
    table["likelihood"] = 0.9 + 0.05 * np.sin(rows)
    table.loc[[7, 8, 41], "x"] = np.nan
    table.round(5).to_csv(path, index=False)


@contextlib.contextmanager
def keeping_the_first_checkpoint(name, kept):
    """Copies the run as a kill just after its first validation would leave it."""
    save = Keeper.save

    def copying(self, *arguments):
        save(self, *arguments)
        if name in UNFINISHED and not kept.exists():
            shutil.copytree(self.files.directory.parent, kept)

    with mock.patch.object(Keeper, "save", copying):
        yield


def store(prefix, name, fit, ask, **data):
    finished, unfinished = Path(f"{prefix}_{name}"), Path(f"{prefix}_{name}_unfinished")
    with keeping_the_first_checkpoint(name, unfinished):
        fit(finished)
    np.savez_compressed(finished / "data.npz", **data)
    np.savez_compressed(finished / "answers.npz", **ask(finished, **data))
    if unfinished.exists():
        np.savez_compressed(unfinished / "resumed.npz", **answers.last_state(finished))
    for state in [*finished.glob("*/step_*.npz"), *unfinished.glob("*/step_*0.npz")]:
        state.unlink()
    for run in filter(Path.exists, (finished, unfinished)):
        (run / ".lock").unlink(missing_ok=True)
        for bulky in ("figures", "saved_model", "tensorboard"):
            shutil.rmtree(run / bulky, ignore_errors=True)
        config = run / "config.json"
        config.write_text(config.read_text().replace(f"{Path.cwd()}/", ""))


def store_runs(prefix):
    for name, options in ODE2VAE_RUNS.items():
        data = dots() if "network" in options else helpers.oscillators()
        networks = own_networks() if name.startswith("custom") else {}

        def fit(run, data=data, options=options, networks=networks):
            ode2vae_tf.fit(data, helpers.small_config(**options), run, **networks)

        store(
            prefix, name, fit, answers.of_ode2vae, observations=data.observations, times=data.times
        )

    write_table("log.csv")
    data = ode2vae_tf.read_sequences("log.csv")

    def fit_table(run):
        flags = helpers.flags_for(helpers.SMALL | {"num_steps": 6, "num_validations": 2})
        train.main(["--data=log.csv", f"--run_dir={run}", "--optimizer=adam", *flags])
        forecast.main([f"--run_dir={run}", "--horizon=3", f"--output={run}/next.csv"])
        shutil.copy("log.csv", run)

    store(
        prefix,
        "table",
        fit_table,
        answers.of_ode2vae,
        observations=data.observations,
        times=data.times,
    )

    bars = zoo_helpers.bars(40, side=4)
    for name in ZOO_RUNS:

        def fit_zoo(run, name=name):
            vae_zoo.fit(bars, zoo_helpers.small_config(model=name), run)

        store(prefix, name, fit_zoo, answers.of_zoo, observations=bars)


def defined_names(module):
    for node in ast.parse(inspect.getsource(module)).body:
        targets = getattr(node, "targets", [getattr(node, "target", node)])
        names = [getattr(target, "name", getattr(target, "id", "_")) for target in targets]
        yield from (name for name in names if not name.startswith("_"))
    yield from vars(module).get("__all__", [])


def store_interface(prefix):
    names, flags = {}, {}
    for package in (ode2vae_tf, vae_zoo):
        found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        for module in [package, *(importlib.import_module(info.name) for info in found)]:
            names[module.__name__] = {
                name: interface.describe(getattr(module, name)) for name in defined_names(module)
            }
            if "main" in names[module.__name__]:
                with contextlib.redirect_stdout(io.StringIO()) as text:
                    module.main(["--help"])
                flags[module.__name__] = re.findall(r"^  (--\S+)$", text.getvalue(), re.MULTILINE)
    content = json.dumps({"names": names, "flags": flags}, indent=1)
    Path(f"{prefix}_interface.json").write_text(content + "\n")


if __name__ == "__main__":
    store_interface(sys.argv[1])
    with helpers.without_xla():
        store_runs(sys.argv[1])
