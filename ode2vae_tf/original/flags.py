"""Translates the original's command line into our options."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vae_zoo.core.errors import InputError
from vae_zoo.core.options import Options, option

DATASETS = {
    "bballs": "bballs",
    "mnist": "rotating_mnist",
    "mnist_nonuniform": "rotating_mnist_gaps",
    "mocap_many": "mocap_many",
    "mocap_single": "mocap_single",
}
ACTIVATIONS = ("relu", "tanh", "identity")


@dataclasses.dataclass(frozen=True, kw_only=True)
class OriginalFlags(Options):
    """Its batch_size, gamma and subject_id are our flags of the same names."""

    task: str = option(
        "mocap_many",
        "The original's. This flag or any after it selects the original's defaults, objective "
        "and schedules.",
        choices=tuple(DATASETS),
    )
    data_root: str = option("data", "The original's --data_dir.")
    ckpt_dir: str = option("", "The original's. The run goes in CKPT_DIR/TASK/NAME by default.")
    q: int = option(10, "The original's --latent_dim.", minimum=1)
    amort_len: int = option(3, "The original's --context_length.", minimum=1)
    f_opt: int = option(2, "The original's: 1 deterministic, 2 Bayesian.", minimum=1, maximum=2)
    activation_fn: str = option("relu", "The original's, for dense layers.", choices=ACTIVATIONS)
    inst_enc_KL: int = option(1, "The original's: 0 drops the gamma term.", minimum=0, maximum=1)
    Hf: int = option(100, "The original's width of the field.", minimum=1)
    He: int = option(50, "The original's width of the dense encoders.", minimum=1)
    Hd: int = option(50, "The original's width of the dense decoder.", minimum=1)
    Nf: int = option(2, "The original's depth of the field.", minimum=0)
    Ne: int = option(2, "The original's depth of the dense encoders.", minimum=0)
    Nd: int = option(2, "The original's depth of the dense decoder.", minimum=0)
    NF_enc: int = option(16, "The original's --encoder_filters.", minimum=1)
    NF_dec: int = option(32, "The original's --decoder_filters.", minimum=1)
    KW_enc: int = option(5, "The original's --encoder_kernel.", minimum=1)
    KW_dec: int = option(5, "The original's --decoder_kernel.", minimum=1)
    eta: float = option(0.001, "The original's --learning_rate.", above=0)
    num_epoch: int = option(1000, "The original's --num_epochs.", minimum=0)


# What the original does whatever its flags say.
_SETTINGS: dict[str, Any] = {
    "encoder": "separate",
    "time_per_frame": 0.1,
    "scaling": "none",
    "solver": "rk4",
    "steps_per_frame": 5,
    "objective": "original",
    "trajectory_kl": 1.0,
    "kl_warmup": 0.0,
    "batch_size": 10,
    "schedule": "staircase",
    "decay_rate": 0.995,
    "decay_steps": 200,
    "clip_norm": 0.0,
    "initialization": "glorot",
    "initial_weight_variance": 1e-4,
    "curriculum_kind": "original",
    "selection": "likelihood",
    "num_validations": 50,
}

# For each of our options, the original's flags that set it.
_SOURCES = {
    "dataset": ("task",),
    "data_dir": ("data_root",),
    "latent_dim": ("q",),
    "context_length": ("amort_len",),
    "field": ("f_opt",),
    "activation": ("activation_fn",),
    "field_activation": ("activation_fn",),
    "field_units": ("Hf", "Nf"),
    "encoder_units": ("He", "Ne"),
    "decoder_units": ("Hd", "Nd"),
    "encoder_filters": ("NF_enc",),
    "decoder_filters": ("NF_dec",),
    "encoder_kernel": ("KW_enc",),
    "decoder_kernel": ("KW_dec",),
    "learning_rate": ("eta",),
    "num_epochs": ("num_epoch",),
}


def settings(old: OriginalFlags) -> dict[str, Any]:
    """Returns the options under which our model does what the original does with `old`."""
    vectors = old.task.startswith("mocap")
    options = _SETTINGS | {ours: getattr(old, theirs[0]) for ours, theirs in _SOURCES.items()}
    options |= {
        "dataset": DATASETS[old.task],
        "network": "dense" if vectors else "conv",
        "likelihood": "gaussian" if vectors else "bernoulli",
        "noise": "decoded" if vectors else "fixed",
        "field": "tied" if old.f_opt == 2 else "deterministic",
        "field_units": (old.Hf,) * old.Nf,
        "encoder_units": (old.He,) * old.Ne,
        "decoder_units": (old.Hd,) * old.Nd,
        "gamma": float(old.inst_enc_KL),
    }
    if old.task == "mnist_nonuniform":
        # That task runs a separate copy of the model.
        options |= {"context_length": 1, "field_activation": "relu"}
        options["field_units"] = (old.Hf,) * (old.Nf + (old.f_opt == 1))
    return options


def merge(old: Mapping[str, Any], new: Mapping[str, Any], chooses_data: bool) -> dict[str, Any]:
    """Returns our flags `new`, with the options that the original's flags `old` set explicitly."""
    flags = OriginalFlags(**old)
    options, merged = settings(flags), dict(new)
    for ours, theirs in _SOURCES.items():
        given = [name for name in theirs if name in old]
        if given:
            value = merged.setdefault(ours, options[ours])
            if (tuple(value) if isinstance(value, list) else value) != options[ours]:
                raise _conflict(given[0], old[given[0]], ours, value)
    if "num_epoch" in old and "num_steps" in new:
        raise _conflict("num_epoch", old["num_epoch"], "num_steps", new["num_steps"])
    if chooses_data and new.get("dataset", options["dataset"]) != options["dataset"]:
        raise InputError(
            f"--{next(iter(old))} is a flag of the original, which chooses its data with --task, "
            f"so it conflicts with --dataset={new['dataset']}. See --help for our name for it."
        )
    if new.get("data") and "dataset" not in new:
        merged.pop("dataset", None)
    return merged | ({} if flags.inst_enc_KL else {"gamma": 0.0})


def run_dir(old: Mapping[str, Any], subject_id: int) -> Path:
    """Names a run as the original names its files, which it overwrites for each subject."""
    flags = OriginalFlags(**old)
    sizes = f"enc{flags.NF_enc}_dec{flags.NF_dec}"
    if flags.task.startswith("mocap"):
        sizes = f"He{flags.He}_Hf{flags.Hf}_Hd{flags.Hd}"
    name = f"{flags.task}_q{flags.q}_inst{flags.inst_enc_KL}_fopt{flags.f_opt}_{sizes}"
    name += f"_subject{subject_id}" if flags.task == "mocap_single" else ""
    return Path(flags.ckpt_dir, flags.task, name) if flags.ckpt_dir else Path("runs", name)


def _conflict(theirs: str, their_value: Any, ours: str, our_value: Any) -> InputError:
    shown = ",".join(map(str, our_value)) if isinstance(our_value, list) else our_value
    return InputError(
        f"The original's --{theirs}={their_value} conflicts with --{ours}={shown}: "
        "both set the same thing. Give one of them."
    )
