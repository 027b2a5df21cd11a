"""Pins a release: stores a tiny run of each kind, with its data file and its answers.

With that release installed, in a folder of tests/stored that is named after its commit:

    python -m tests.released.record [NAME...]
"""

import contextlib
import json
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np

import ode2vae_tf
import vae_zoo
from ode2vae_tf import forecast, train
from tests import helpers
from tests.released import answers, sources
from vae_zoo import score
from vae_zoo import train as train_zoo
from vae_zoo.core.training.keeper import Keeper

NETWORKS = helpers.SMALL | {"num_steps": 6, "num_validations": 2, "optimizer": "adam"}
TINY = " ".join(helpers.flags_for(NETWORKS))
ZOO = "--latent_dim=2 --hidden_units=8 --flow_units=6 --optimizer=adam --num_steps=6 "
ZOO += "--num_validations=2 --batch_size=16 --test_samples=10"
PIXELS = "--num_sequences=20 --resolution=8 --sequence_length=5 --encoder_units=4 --batch_size=4"

# Each run's file, the function that writes it, and its flags.
ODE2VAE_RUNS = {
    "recording": ("swing.csv", sources.swing, ""),
    "machine": ("rig.csv", sources.rig, "--control_columns=u --max_order=2 --num_members=2"),
    "angle": ("compass.csv", sources.compass, "--angle_columns=heading_deg"),
    "angle_oscillator": ("vane.csv", sources.vane, "--angle_columns=heading_deg --norefit"),
    "linkage": ("pendulum.csv", sources.pendulum, "--angle_columns=theta_rad --norefit"),
    "video": ("clip.mp4", sources.clip, "--grey"),
    "refitted_networks": ("short.csv", sources.short_swing, TINY),
    "misread": ("coded.csv", sources.swing_with_a_code, f"{TINY} --norefit"),
    "driven_networks": ("short_rig.csv", sources.short_rig, f"{TINY} --control_columns=u"),
    "potential": ("trials.csv", sources.trials, f"{TINY} --dynamics=potential --solver=leapfrog"),
    "lagrangian": ("trials.csv", sources.trials, f"{TINY} --dynamics=lagrangian --damping"),
    "linear": ("far.csv", sources.far_from_zero, f"{TINY} --dynamics=linear --static_dim=1"),
    "own_field": ("trials.csv", sources.trials, TINY),
    "pairwise": (
        "",
        None,
        f"{TINY} {PIXELS} --dataset=balls2 --resolution=16 --network=tracks --dynamics=pairwise "
        "--num_objects=2 --latent_dim=4 --solver=leapfrog",
    ),
    "preset": ("", None, f"{TINY} {PIXELS} --dataset=projectile"),
}
ZOO_RUNS = {
    "zoo_table": ("patients.csv", sources.patients, f"{ZOO} --drop_columns=outcome"),
    "zoo_labelled": ("patients.csv", sources.patients, f"{ZOO} --label_column=outcome"),
    "zoo_misread": ("therapy.csv", sources.patients_without_therapy, ZOO),
}
WITH_OTHER_CONTEXTS = ("recording", "machine", "linkage")
UNFINISHED = ("refitted_networks", "misread", "preset", "zoo_table", "zoo_misread")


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


def has_filter(config):
    """It must serve each release that it records."""
    return config.encoder == "filter" or getattr(config, "method", "") == "law"


def question_for(model, data):
    """A long context for a filter. The times lie among the last rows, and between them."""
    length = 90 if has_filter(model.config) else model.config.context_length
    data = data[:2, : length + 5]
    times = ((data.times[:, 1:] + data.times[:, :-1]) / 2)[:, -5:]
    question = {"context": data.observations[:, :length], "context_times": data.times[:, :length]}
    if data.controls is not None:
        question |= {"controls": data.controls, "control_times": data.times}
    return question | {"times": np.hstack([times, data.times[:, -1:]])}


def run_ode2vae(run, file, flags):
    if run.name == "own_field":
        config = ode2vae_tf.Config(data=file, **NETWORKS)
        ode2vae_tf.fit(None, config, run, field=answers.Spring)
    else:
        assert train.main([f"--run_dir={run}", *flags]) == 0
    model = ode2vae_tf.load(run)
    splits = ode2vae_tf.load_dataset(model.config)
    data = splits.recording.data if splits.recording else splits.train
    if not file:
        data = data[:1]
        np.savez_compressed(run / "data.npz", observations=data.observations, times=data.times)
    elif data.controls is None and file.endswith(".csv"):
        assert forecast.main([f"--run_dir={run}", "--horizon=3", f"--output={run}/next.csv"]) == 0
    question = question_for(model, data.with_default_gap(model.network.spec.frame_gap))
    if run.name in WITH_OTHER_CONTEXTS:
        asked = answers.from_other_contexts(model, question)
        means = {f"{length}/mean": model.mean_path(**one)["mean"] for length, one in asked}
        np.savez_compressed(run / "contexts.npz", **means)
    return question, answers.of_ode2vae(model, question)


def run_zoo(run, file, flags):
    assert train_zoo.main([f"--run_dir={run}", *flags]) == 0
    assert score.main([f"--run_dir={run}", f"--data={file}", f"--output={run}/rows.csv"]) == 0
    model = vae_zoo.load(run)
    question = {"observations": vae_zoo.load_dataset(model.config).train.representative()[:6]}
    return question, answers.of_zoo(model, question)


def store(name):
    file, write, flags = (ODE2VAE_RUNS | ZOO_RUNS)[name]
    finished, unfinished, flags = Path(name), Path(f"{name}_unfinished"), flags.split()
    if file:
        write(file)
        flags = [f"--data={file}", *flags]
    with keeping_the_first_checkpoint(name, unfinished):
        question, found = (run_zoo if name in ZOO_RUNS else run_ode2vae)(finished, file, flags)
    np.savez_compressed(finished / "question.npz", **question)
    np.savez_compressed(finished / "answers.npz", **found)
    if file:
        shutil.move(file, finished)
    if unfinished.exists():
        np.savez_compressed(unfinished / "resumed.npz", **answers.last_state(finished))
        (unfinished / "command.json").write_text(json.dumps(flags) + "\n")
    for state in [*finished.rglob("step_*.npz"), *unfinished.glob("*/step_*0.npz")]:
        state.unlink()
    for run in filter(Path.exists, (finished, finished / "refit", unfinished)):
        for bulky in (".lock", "kinematics.csv"):
            (run / bulky).unlink(missing_ok=True)
        for bulky in ("figures", "saved_model", "tensorboard"):
            shutil.rmtree(run / bulky, ignore_errors=True)
        config = run / "config.json"
        config.write_text(config.read_text().replace(f"{Path.cwd()}/", ""))


if __name__ == "__main__":
    for chosen in sys.argv[1:] or [*ODE2VAE_RUNS, *ZOO_RUNS]:
        has_networks = "--optimizer" in (ODE2VAE_RUNS | ZOO_RUNS)[chosen][2]
        with (
            helpers.without_xla() if has_networks else contextlib.nullcontext(),
            mock.patch.object(ode2vae_tf.Forecaster, "export"),
        ):
            store(chosen)
