"""The original's command lines, and the flagfiles."""

from pathlib import Path

import pytest

from ode2vae_tf import Config
from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.simulators.simulated import SIMULATORS
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.jobs.from_flags import from_flags
from ode2vae_tf.jobs.task import horizon_at, with_epochs_as_steps
from ode2vae_tf.original.flags import OriginalFlags
from ode2vae_tf.store import runs
from tests.helpers import ROOT
from vae_zoo.core import cli


def configured(command, *more):
    return from_flags(*cli.parse([*command.split(), *more], Config, OriginalFlags))


def from_file(name, *more):
    return configured("", f"--flagfile={ROOT / 'flags' / name}.flags", *more)[0]


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("bballs", ("bballs", "conv", 25, (100, 100), 3, 10, 0.0008, 1, "relu", 16, 32)),
        ("mnist", ("rotating_mnist", "conv", 20, (50, 50), 3, 40, 0.001, 0.1, "relu", 8, 16)),
        (
            "mnist_nonuniform",
            ("rotating_mnist_gaps", "conv", 8, (50, 50), 1, 60, 0.001, 0.1, "relu", 8, 12),
        ),
        ("mocap_many", ("mocap_many", "dense", 3, (30, 30), 3, 20, 0.003, 1, "tanh", 16, 32)),
        ("mocap_single", ("mocap_single", "dense", 3, (30, 30), 3, 10, 0.003, 1, "tanh", 16, 32)),
    ],
)
def test_the_five_scripts(task, expected):
    config = from_file(f"original/{task}")
    names = "dataset network latent_dim field_units context_length batch_size learning_rate gamma"
    names += " field_activation encoder_filters decoder_filters"
    assert tuple(getattr(config, name) for name in names.split()) == expected
    assert (config.objective, config.field, config.steps_per_frame) == ("original", "tied", 5)
    assert (config.schedule, config.num_epochs, config.clip_norm) == ("staircase", 1000, 0)


def test_its_spelling_and_defaults():
    config, run_dir = configured("--q 4 --Ne 1 --data_root there --ckpt_dir saved --subject_id 2")
    assert (config.dataset, config.data_dir, config.subject_id) == ("mocap_many", "there", 2)
    assert (config.encoder_units, config.decoder_units, config.batch_size) == ((50,), (50, 50), 10)
    assert run_dir == Path("saved/mocap_many/mocap_many_q4_inst1_fopt2_He50_Hf100_Hd50")


def test_its_switches():
    assert configured("--f_opt 1")[0].field == "deterministic"
    assert configured("--inst_enc_KL 0 --gamma 0.5")[0].gamma == 0
    config = configured("--task mnist_nonuniform --activation_fn tanh")[0]
    assert (config.context_length, config.field_activation) == (1, "relu")


def test_our_flags_override_what_its_flags_leave_open():
    more = ["--objective=corrected", "--solver=dopri5", "--num_steps=7", "--latent_dim=3"]
    config = from_file("original/mocap_many", *more)
    assert (config.objective, config.trajectory_kl, config.solver) == ("corrected", 1, "dopri5")
    assert with_epochs_as_steps(config, 16).num_steps == 7


def test_its_epochs_and_curriculum():
    config = configured("--task bballs --num_epoch 50")[0]
    assert with_epochs_as_steps(config, 25).num_steps == 150
    assert [horizon_at(step, config, 300, 25) for step in (0, 5, 6, 9999)] == [
        60,
        60,
        61,
        300,
    ]
    assert horizon_at(0, config, 10, 25) == 4


@pytest.mark.parametrize("dataset", SIMULATORS)
def test_the_thesis_flags_leave_nothing_of_our_preset(dataset):
    config = from_file(f"thesis/{dataset}")
    expected = configured("--task bballs --batch_size 32 --gamma 0.001 --objective=corrected")[0]
    own = [*DataOptions.names(), "latent_dim", "num_epochs", "num_steps", "num_validations"]
    unused = ["activation", "encoder_units", "decoder_units", "likelihood", "scaling", "noise"]
    unused += ["content_dim", "content_drives_field", "num_objects"]
    assert config.dataset == dataset
    ignored = dict.fromkeys(own + unused)
    assert config.to_dict() | ignored == expected.to_dict() | ignored


def test_num_steps_cuts_a_thesis_run_short():
    config = from_file("thesis/projectile", "--num_steps=5")
    assert with_epochs_as_steps(config, 10_000).num_steps == 5


def test_with_a_parent_its_flags_change_only_what_they_name(tmp_path):
    parent = from_file("original/bballs")
    runs.create(
        runs.at(tmp_path), runs.Record(parent, DataSpec((32, 32, 1), 0.1, "bernoulli"), None)
    )
    config, run_dir = configured("--num_epoch 5 --data_root there", f"--init_from={tmp_path}")
    assert (config.dataset, config.latent_dim, config.num_epochs) == ("bballs", 25, 5)
    assert (config.data_dir, run_dir.name) == ("there", f"{tmp_path.name}_continued")
