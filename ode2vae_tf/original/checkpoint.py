"""Reads a TensorFlow 1 checkpoint of the original into our model, inferring every size."""

import itertools
import re
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from ode2vae_tf.config import Config
from ode2vae_tf.data.files.readers import ORIGINAL_FRAME_GAP
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.models.ode2vae import ODE2VAE
from ode2vae_tf.original import flags
from vae_zoo.core.errors import InputError
from vae_zoo.core.io.arrays import Arrays
from vae_zoo.core.training import checkpoints

_BOOKKEEPING = re.compile(r"global_step|beta[12]_power(_\d+)?|.*/(Adam|adam_\w*)(_\d+)?")
_FILE_ENDING = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_SIDE_BY_PROJECTION = {3 * 3 * 8: 28, 4 * 4 * 8: 32}
_MOCAP_FEATURES = 50


class _WrongTaskError(Exception):
    pass


class Imported(NamedTuple):
    """A model, and its variables under the original's names."""

    model: ODE2VAE
    variables: dict[str, keras.Variable]


def load(checkpoint: Path, activation: str, task: str = "") -> Imported:
    """Args:
    checkpoint: The checkpoint's prefix, one of its files, or a folder that holds only it.
    task: The original's task, if not the one that the shapes suggest.
    """
    prefix = find_prefix(checkpoint)
    values = _read(prefix)
    try:
        model = ODE2VAE(*_infer(values, activation, task))
    except _WrongTaskError as error:
        raise InputError(
            f"{prefix} does not fit --task={task}. Its shapes suit {error}."
        ) from error
    except (LookupError, ValueError, ZeroDivisionError) as error:
        held = ", ".join(sorted(values)[:4]) or "no weights"
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise _foreign(prefix, f"{reason}. It holds {held}") from error
    ours = checkpoints.by_path(model.variables)
    variables = {name: ours[path] for name, path in _paths(model.config, values).items()}
    for name in sorted(variables.keys() | values.keys()):
        expected = tuple(variables[name].shape) if name in variables else "absent"
        found = values[name].shape if name in values else "absent"
        if expected != found:
            raise _foreign(prefix, f"'{name}' should be {expected}, but it is {found}")
        if not np.isfinite(values[name]).all():
            raise InputError(f"{prefix}: '{name}' is not finite. That run had diverged.")
        variables[name].assign(values[name])
    model.scaler.mean.assign(np.full(model.spec.event_shape, np.nan))
    return Imported(model, variables)


def find_prefix(path: Path) -> Path:
    if path.is_dir() and not Path(f"{path}.index").is_file():
        found = sorted(path.glob("*.index"))
        if len(found) != 1:
            raise InputError(
                f"{path} holds {len(found)} checkpoints. Give one's prefix: the name of its "
                ".index file without that ending."
            )
        path = found[0]
    prefix = Path(_FILE_ENDING.sub("", str(path)))
    if not Path(f"{prefix}.index").is_file():
        raise InputError(
            f"{prefix}.index: no such file. A TensorFlow 1 checkpoint is PREFIX.index with "
            "PREFIX.data-00000-of-00001. Give that prefix."
        )
    return prefix


def _read(prefix: Path) -> Arrays:
    try:
        reader = tf.train.load_checkpoint(str(prefix))
        # Reading the optimiser's entries too finds a file that was cut short anywhere.
        values = {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    except (tf.errors.OpError, RuntimeError, ValueError, IndexError) as error:
        raise InputError(
            f"{prefix}: the checkpoint is truncated, damaged or lacks its .data file "
            f"({str(error).splitlines()[0]}). Copy its files again."
        ) from error
    return {name: np.asarray(v) for name, v in values.items() if not _BOOKKEEPING.fullmatch(name)}


def _infer(values: Arrays, activation: str, task: str) -> tuple[Config, DataSpec]:
    field = [values[f"{layer[0]}"].shape for layer in _field_layers(values)]
    sizes: dict[str, Any] = {
        "field": "tied" if "f/S" in values else "deterministic",
        "field_units": [outputs for _, outputs in field[:-1]],
        "latent_dim": values["dec/fully_connected/weights"].shape[0],
    }
    event_shape: tuple[int, ...]
    if "enc_s0/h0/conv2d/kernel" in values:
        kernel, _, context, filters = values["enc_v0/h0/conv2d/kernel"].shape
        decoder_kernel, _, _, decoder_filters = values["dec/h3/conv2d_transpose/kernel"].shape
        side = _SIDE_BY_PROJECTION[values["dec/fully_connected/weights"].shape[1]]
        event_shape = (side, side, 1)
        sizes |= {"encoder_kernel": kernel, "encoder_filters": filters, "context_length": context}
        sizes |= {"decoder_kernel": decoder_kernel, "decoder_filters": decoder_filters}
        possible = ["bballs"] if side == 32 else ["mnist_nonuniform"] * (context == 1) + ["mnist"]
    else:
        event_shape = values["enc_s0/fully_connected/weights"].shape[:1]
        sizes["context_length"] = len(values["enc_v0/fully_connected/weights"]) // event_shape[0]
        for option, scope in (("encoder_units", "enc_s0"), ("decoder_units", "dec")):
            hidden = _dense_layers(values, scope)[:-2]
            sizes[option] = [len(values[bias]) for _, bias in hidden]
        possible = ["mocap_many", "mocap_single"]
    if task and task not in possible:
        raise _WrongTaskError(" or ".join(possible))
    options = flags.settings(
        flags.OriginalFlags(task=task or possible[0], activation_fn=activation)
    )
    if not task:
        # Only the task tells whether the original forced a ReLU field.
        options["field_activation"] = activation
    if len(event_shape) == 1 and event_shape != (_MOCAP_FEATURES,):
        options["dataset"] = ""
    config = Config(**options | sizes)
    return config, DataSpec(event_shape, ORIGINAL_FRAME_GAP, config.likelihood)


def _dense_layers(values: Arrays, scope: str) -> list[tuple[str, str]]:
    """Returns the names of the kernel and bias of each dense layer in `scope`, in order."""
    layers = (
        f"{scope}/fully_connected{f'_{index}' if index else ''}" for index in itertools.count()
    )
    names = ((f"{layer}/weights", f"{layer}/biases") for layer in layers)
    return list(itertools.takewhile(lambda pair: pair[0] in values, names))


def _field_layers(values: Arrays) -> list[tuple[str, str]]:
    names = ((f"f/w{index}", f"f/b{index}") for index in itertools.count())
    bayesian = list(itertools.takewhile(lambda pair: pair[0] in values, names))
    return bayesian or _dense_layers(values, "f") or [("f/w0", "f/b0")]


def _paths(config: Config, values: Arrays) -> dict[str, str]:
    """Maps each of the original's variable names to our variable's path."""
    paths = {"f/S": "field/log_variance"} if config.field == "tied" else {}

    def add_dense(theirs: list[tuple[str, str]], ours: list[str]) -> None:
        for (kernel, bias), layer in zip(theirs, ours, strict=True):
            paths.update({kernel: f"{layer}/kernel", bias: f"{layer}/bias"})

    def add_layers(scope: str, ours: list[str]) -> None:
        layers = [f"{scope}/fully_connected{f'_{i}' if i else ''}" for i in range(len(ours))]
        add_dense([(f"{layer}/weights", f"{layer}/biases") for layer in layers], ours)

    def add_block(convolution: str, norm: str | None, ours: str) -> None:
        paths.update(
            {f"{convolution}/{part}": f"{ours}/conv/{part}" for part in ("kernel", "bias")}
        )
        for part in ("gamma", "beta", "moving_mean", "moving_variance") if norm else ():
            paths[f"{norm}/{part}"] = f"{ours}/norm/{part}"

    def hidden(network: str, units: tuple[int, ...]) -> list[str]:
        count = len(units) if config.network == "dense" else 0
        return [f"{network}/trunk/hidden_{index}" for index in range(count)]

    field = _field_layers(values)
    add_dense(field, [f"field/layer_{index}" for index in range(len(field))])
    for letter, ours in (("s", "encoder/position"), ("v", "encoder/velocity")):
        scope, heads = f"enc_{letter}0", [f"{ours}/mean", f"{ours}/log_variance"]
        add_layers(scope, hidden(ours, config.encoder_units) + heads)
        for i in range(4 if config.network == "conv" else 0):
            add_block(f"{scope}/h{i}/conv2d", f"{scope}/{letter}_bns{i}", f"{ours}/trunk/block_{i}")
    if config.network == "dense":
        heads = ["decoder/location", "decoder/log_variance"]
        add_layers("dec", hidden("decoder", config.decoder_units) + heads)
    else:
        add_layers("dec", ["decoder/trunk/project"])
        for i in range(3):
            add_block(f"dec/h{i}/conv2d_transpose", f"dec/d_bns{i}", f"decoder/trunk/block_{i}")
        add_block("dec/h3/conv2d_transpose", None, "decoder/trunk")
    return paths


def _foreign(prefix: Path, reason: str) -> InputError:
    return InputError(f"{prefix} is not a checkpoint of the original ODE2VAE: {reason}.")
