"""What can be added to a machine, where it starts, and its priors. Signals have a spread of 1."""

import numpy as np

from ode2vae_tf.identify.machines import fitting, modes
from ode2vae_tf.identify.machines.machine import Machine
from ode2vae_tf.identify.machines.windows import Windows

_LINEAR_SPREAD, _TERM_SPREAD, _NETWORK_SPREAD, _RIDGE_SPREAD = 3.0, 1.0, 0.3, 1.0
_SHARPNESS = 10.0


def with_mode(machine: Machine, windows: Windows) -> Machine:
    errors = fitting.run(machine, windows)[0] if machine.size else windows.values
    found = modes.find(errors, windows, machine.num_steps)
    grown, mode = machine.widened(machine.size + 1, machine.units)[0], machine.size
    own, inputs = [mode, grown.size + mode], np.s_[2 * grown.size : grown.num_inputs]
    terms = np.r_[-found.friction * found.speed, -found.stiffness, found.drive]
    force = np.abs(terms).max()
    grown.put("speed", mode, found.speed)
    grown.put("force", mode, force)
    grown.put("kernel", (np.r_[own, inputs], mode), 0.0, _LINEAR_SPREAD)
    grown.value["kernel"][np.r_[own, grown.controls], mode] = terms / force
    grown.put("observation", own, 0.0, _LINEAR_SPREAD)
    grown.value["observation"][own] = found.seen_as
    grown.free("observation", inputs, 0.0, _LINEAR_SPREAD)
    if mode and grown.num_controls > 1:  # Apart, modes cannot give each control its own phase.
        grown.free("kernel", np.s_[: 2 * grown.size], 0.0, _TERM_SPREAD)
    grown.free("kernel", np.s_[grown.num_inputs :], 0.0, _TERM_SPREAD)
    return grown


def with_terms(machine: Machine, windows: Windows) -> Machine:
    """Adds what machines often have: a bent spring, dry friction, drag, and a bent actuator."""
    size, inputs = machine.size, _inputs(machine, windows)
    seen_as = machine.value["observation"][size : 2 * size]
    positions = np.zeros((machine.num_inputs, seen_as.shape[1]))
    positions[size : 2 * size] = np.where(seen_as.any(0), seen_as, 1)
    speeds = np.roll(positions, -size, 0)
    speeds[:size] *= machine.value["speed"][:, None]
    controls = np.eye(machine.num_inputs)[:, machine.controls]
    positions, speeds = (part / (inputs @ part).std(0).clip(1e-6) for part in (positions, speeds))
    ridges = [
        np.hstack([positions, controls]),
        np.hstack([positions, speeds, controls]),
        _SHARPNESS * speeds,
        speeds[:, :0],
    ]
    grown, places = machine.widened(
        size, np.add(machine.units, [part.shape[1] for part in ridges]).tolist()
    )
    for place, ridge in zip(places, ridges, strict=True):
        grown.put("ridges", np.s_[:, place], ridge)
        of_state = np.abs(ridge[: 2 * size]).max(0, initial=0)
        # With one mode, a direction among the states could only change a square's or a cube's size.
        turns = size > 1 or place is places[2]
        grown.spread["ridges"][: 2 * size, place] = (
            turns * of_state * (size > 1 or ridge[: 2 * size] != 0)
        )
        grown.put("kernel", grown.num_inputs + place, 0.0, _TERM_SPREAD)
        grown.put("observation", grown.num_inputs + place, 0.0, _NETWORK_SPREAD)
    grown.spread["ridges"][:, places[2]] *= _SHARPNESS
    grown.free("kernel", np.s_[: grown.num_inputs], 0.0, _TERM_SPREAD)
    return grown


def with_network(
    machine: Machine, windows: Windows, count: int, rng: np.random.Generator
) -> Machine:
    """Adds `count` steps and as many ramps, which bend at random places within the data."""
    inputs = _inputs(machine, windows)
    grown, places = machine.widened(
        machine.size, np.add(machine.units, [0, 0, count, count]).tolist()
    )
    place = np.concatenate(places)
    ridges = rng.normal(size=(machine.num_inputs, len(place))) * (
        rng.random((machine.num_inputs, len(place))) < 0.7
    )
    ridges[: machine.size] *= 0.3
    ridges[-1] = 0
    ridges *= 1.5 / (inputs @ ridges).std(0).clip(0.3)
    ridges[-1] = -(inputs[rng.integers(len(inputs), size=len(place))] * ridges.T).sum(1)
    grown.put("ridges", np.s_[:, place], 0.0, 2 * _RIDGE_SPREAD)
    grown.value["ridges"][:, place] = ridges
    for name in ("kernel", "observation"):
        grown.put(name, grown.num_inputs + place, 0.0, _NETWORK_SPREAD)
        grown.free(name, np.s_[: grown.num_inputs], 0.0, _TERM_SPREAD)
    return grown


def _inputs(machine: Machine, windows: Windows) -> np.ndarray:
    """Returns the field's inputs at the fitted frames, `[frame, input]`."""
    states = fitting.run(machine, windows)[1] / np.append(
        machine.value["speed"], np.ones(machine.size)
    )
    inputs = np.concatenate([states, windows.controls, 1 + 0 * states[..., :1]], -1)
    return np.asarray(inputs[windows.fitted.any(-1)])
