"""Compares our model with values that the original recorded. docs/original.md has the format."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.data.batches import Batch, make_batch
from ode2vae_tf.fields.dense import Weights
from ode2vae_tf.models import modes
from ode2vae_tf.models.noise import Noise
from ode2vae_tf.models.ode2vae import ODE2VAE, Draw, Mode
from ode2vae_tf.original import checkpoint, flags, objective
from ode2vae_tf.solvers import RungeKutta4
from vae_zoo.core.errors import InputError
from vae_zoo.core.io import arrays
from vae_zoo.core.io.arrays import Arrays

_ABSOLUTE = 1e-4
_RELATIVE = 1e-4
_GRADIENT = 1e-3
_RELU_DENSITY = 1e-2  # The trace jumps where a unit switches, and rounding moves the jump.
_TERMS = ("log_likelihood", "sum_log_p", "sum_log_q", "sum_log_q_enc", "weight_kl", "loss")
_GRADIENTS = "train/grad/"


class Difference(NamedTuple):
    """`measure` is "absolute" (largest over elements), "relative" (a ratio of norms) or "of whole"
    (relative to the whole gradient).
    """

    quantity: str
    measure: str
    value: float
    tolerance: float

    @property
    def ok(self) -> bool:
        return self.value <= self.tolerance


class Comparison(NamedTuple):
    activation: str
    differences: list[Difference]


def compare(case: Path, activation: str = "") -> Comparison:
    """Compares the checkpoint in the folder `case` with its values.npz.

    Args:
        activation: Neither file records it. If not given, the one whose mean path fits is taken.
    """
    path = case / "values.npz"
    recorded = arrays.read_npz(path, ["x", "t", "gamma", "eval/s_mean_path"], optional=None)
    candidates = [
        checkpoint.load(case, name) for name in ([activation] if activation else flags.ACTIVATIONS)
    ]
    try:
        imported = min(candidates, key=lambda one: _mean_path_error(one.model, recorded))
        differences = list(_differences(imported, recorded))
    except (KeyError, ValueError, tf.errors.InvalidArgumentError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else "their shapes differ"
        raise InputError(f"{path} does not fit the checkpoint beside it: {reason}.") from error
    return Comparison(imported.model.config.field_activation, differences)


def _differences(imported: checkpoint.Imported, recorded: Arrays) -> Iterator[Difference]:
    model = imported.model
    model.config = model.config.replace(gamma=float(recorded["gamma"]))
    ours = {"beta_w": np.array(objective.weight_kl_factor(model))}
    # Evaluation goes first, since a training pass moves batch normalisation's statistics.
    for phase in ("eval", "train"):
        ours |= measure(imported, recorded, phase)
    for name, value in ours.items():
        if name.startswith(_GRADIENTS):
            continue
        quantity = name.rpartition("/")[2]
        if quantity in (*_TERMS, "beta_w"):
            yield Difference(name, "relative", _relative(value, recorded[name]), _RELATIVE)
        else:
            jumps = quantity == "log_q" and model.config.field_activation == "relu"
            error = float(np.abs(np.reshape(value, recorded[name].shape) - recorded[name]).max())
            yield Difference(name, "absolute", error, _RELU_DENSITY if jumps else _ABSOLUTE)
    names = [name for name in ours if name.startswith(_GRADIENTS)]
    whole, expected = (
        np.concatenate([np.ravel(d[name]) for name in names]) for d in (ours, recorded)
    )
    # Biases before batch normalisation have no gradient of their own to be measured against.
    for name in names:
        share = np.linalg.norm(ours[name] - recorded[name]) / np.linalg.norm(expected)
        yield Difference(name, "of whole", float(share), _GRADIENT)
    yield Difference("train/gradient", "relative", _relative(whole, expected), _GRADIENT)


def measure(imported: checkpoint.Imported, recorded: Arrays, phase: str) -> Arrays:
    """Returns our values under the recording's names."""
    model, training = imported.model, phase == "train"
    batch = _batch(model, recorded)
    mode = modes.for_inference(model.config)
    if training:
        mode = Mode(
            RungeKutta4(model.config.time_per_frame / model.config.steps_per_frame), training=True
        )
    trained = {name: v.value for name, v in imported.variables.items() if v.trainable}

    @tf.function(autograph=False)
    def run(batch: Batch, noise: Noise) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            draw = model.draw(batch, noise, mode)
            terms = objective.terms(model, batch, draw, mode)
            values = {name: tf.reduce_mean(value) for name, value in terms.items()}
        mean_path = model.generate(draw.posterior, batch.times, None, mode)
        values |= _latents(model, draw, mean_path)
        if training:
            gradients = tape.gradient(values["loss"], trained)
            return values | {f"grad/{name}": gradient for name, gradient in gradients.items()}
        values |= {"x_mean": draw.frames.mean(), "x_mean_path": mean_path.frames.mean()}
        if model.spec.likelihood == "gaussian":
            values["x_log_var"] = tf.math.log(draw.frames.variance())
        return values

    outputs = run(batch, _noise(model, recorded))
    return {f"{phase}/{name}": value.numpy() for name, value in outputs.items()}


def _latents(model: ODE2VAE, draw: Draw, mean_path: Draw) -> dict[str, tf.Tensor]:
    position, velocity = draw.posterior.position, draw.posterior.velocity
    return {
        "s0_mean": position.mean(),
        "s0_log_var": tf.math.log(position.variance()),
        "v0_mean": velocity.mean(),
        "v0_log_var": tf.math.log(velocity.variance()),
        "s": draw.path.position,
        "v": draw.path.velocity,
        "log_q": objective.log_density(model, draw),
        "s_mean_path": mean_path.path.position,
        "v_mean_path": mean_path.path.velocity,
    }


def _mean_path_error(model: ODE2VAE, recorded: Arrays) -> float:
    batch = tf.nest.map_structure(tf.constant, _batch(model, recorded))
    path = model.draw(batch, None, modes.for_inference(model.config)).path
    return float(
        np.nan_to_num(np.abs(path.position[0] - recorded["eval/s_mean_path"]).max(), nan=np.inf)
    )


def _batch(model: ODE2VAE, recorded: Arrays) -> Batch:
    shape = recorded["x"].shape[:2]
    times = np.broadcast_to(recorded["t"].astype(np.float64), shape)
    return make_batch(recorded["x"].reshape(*shape, *model.spec.event_shape), times)


def _noise(model: ODE2VAE, recorded: Arrays) -> Noise:
    weights = tuple(
        Weights(recorded[f"noise/w{index}"][None], recorded[f"noise/b{index}"][None, None])
        for index in range(len(model.field.dense))
    )
    initial = np.concatenate([recorded["noise/s0"], recorded["noise/v0"]], -1)[None]
    return tf.nest.map_structure(np.float32, Noise(weights, initial))


def _relative(ours: np.ndarray | float, recorded: np.ndarray) -> float:
    return float(np.linalg.norm(ours - recorded) / np.linalg.norm(recorded))
