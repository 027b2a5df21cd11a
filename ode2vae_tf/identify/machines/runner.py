"""Free runs of a machine over windows, and their exact derivatives, compiled by XLA."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.fields.machine import MachineField, product
from ode2vae_tf.identify.machines.machine import LEARNED, Machine
from ode2vae_tf.identify.machines.windows import Windows


def simulate(
    machine: Machine, settings: np.ndarray, starts: np.ndarray, windows: Windows
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the values and the states, `[setting, frame, window, ...]`.

    Args:
        settings: Flat, `[setting, value]`.
        starts: `[setting, window, state]`.
    """
    function = _compiled(*_structure(machine))[0]
    found = function(_weights(machine, settings), starts, *_inputs(machine, windows))
    values, states = (part.numpy().swapaxes(0, 1) for part in found)
    return values, states


def sensitivities(machine: Machine, setting: np.ndarray, windows: Windows) -> np.ndarray:
    """Returns `[frame, window, signal, value]`: by the learned arrays, then by the start."""
    function = _compiled(*_structure(machine))[1]
    weights = _weights(machine, setting[None])
    return np.asarray(function(weights, machine.starts, *_inputs(machine, windows)))


@functools.cache
def blank_field(size: int, units: tuple[int, ...], control_dim: int) -> MachineField:
    """Returns a field whose own weights go unused: it is handed its draws."""
    return MachineField(
        control_dim=control_dim,
        latent_dim=size,
        content_dim=0,
        units=units,
        activation="identity",
        kind="deterministic",
        initial_variance=1.0,
        output_gain=1.0,
        rng=np.random.default_rng(0),
    )


def _structure(machine: Machine) -> tuple[Any, ...]:
    return machine.size, machine.units, machine.num_controls, machine.num_steps


def _weights(machine: Machine, settings: np.ndarray) -> dict[str, np.ndarray]:
    shaped = machine.shaped(settings)
    return {name: array if array.ndim == 3 else array[:, None] for name, array in shaped.items()}


def _inputs(machine: Machine, windows: Windows) -> tuple[np.ndarray, ...]:
    ends = windows.controls if machine.held else np.roll(windows.controls, -1, 0)
    return windows.controls, ends, windows.gaps[..., None]


@functools.cache
def _compiled(size: int, units: tuple[int, ...], control_dim: int, num_steps: int) -> Any:
    field = blank_field(size, units, control_dim)

    def step(weights: Any, state: tf.Tensor, frame: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns this frame's values, and the next state."""
        features = field.features({**weights, "controls": frame[0]}, state)
        after = field.advance(weights, state, frame[:2], frame[2], num_steps)
        return product(features, weights["observation"]), after

    def run(weights: Any, starts: tf.Tensor, *frames: tf.Tensor) -> Any:
        def advance(state: tf.Tensor, frame: Any) -> tuple[Any, Any]:
            values, after = step(weights, state, frame)
            return after, (values, state)

        return _scan(advance, starts, frames)

    def differentiate(weights: Any, starts: tf.Tensor, *frames: tf.Tensor) -> Any:
        # Each output of each window gets a copy of the weights, so one gradient serves them all.
        count, signals = starts.shape[0], weights["observation"].shape[-1]
        outputs = signals + 2 * size
        copies = {name: tf.repeat(part, count * outputs, 0) for name, part in weights.items()}
        learned = [copies[name] for name in LEARNED]
        picks = tf.tile(tf.eye(outputs, dtype=tf.float64), [count, 1])[:, None]

        def advance(carried: Any, frame: Any) -> tuple[Any, Any]:
            state, *frame = (tf.repeat(part, outputs, 0)[:, None] for part in (carried[0], *frame))
            with tf.GradientTape() as tape:
                tape.watch([state, *learned])
                results = tf.concat(step(copies, state, frame), -1)
            slopes = tape.gradient(results, [state, *learned], picks, unconnected_gradients="zero")
            by_state, *direct = (tf.reshape(part, [count, outputs, -1]) for part in slopes)
            total = tf.concat([*direct, 0 * by_state], -1) + product(by_state, carried[1])
            return (results[::outputs, 0, signals:], total[:, signals:]), total[:, :signals]

        width = sum(part.shape[1] * part.shape[2] for part in learned)
        first = tf.pad(
            tf.eye(2 * size, batch_shape=[count], dtype=tf.float64), [[0, 0], [0, 0], [width, 0]]
        )
        return _scan(advance, (starts, first), frames)

    return [tf.function(part, jit_compile=True, autograph=False) for part in (run, differentiate)]


def _scan(advance: Callable[[Any, Any], tuple[Any, Any]], first: Any, frames: Any) -> Any:
    """Returns the second results of `advance`, stacked. `tf.scan` would keep the first too."""
    length = frames[0].shape[0]
    traced = tf.function(advance, autograph=False)
    shapes = traced.get_concrete_function(first, [part[0] for part in frames]).structured_outputs[1]
    kept = tf.nest.map_structure(
        lambda like: tf.TensorArray(like.dtype, length, element_shape=like.shape), shapes
    )

    def body(index: tf.Tensor, carried: Any, kept: Any) -> tuple[Any, ...]:
        carried, found = traced(carried, [tf.gather(part, index) for part in frames])
        return (
            index + 1,
            carried,
            tf.nest.map_structure(lambda a, b: a.write(index, b), kept, found),
        )

    kept = tf.while_loop(lambda index, *_: index < length, body, (0, first, kept))[-1]
    return tf.nest.map_structure(lambda array: array.stack(), kept)
