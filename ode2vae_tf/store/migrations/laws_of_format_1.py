"""The filters and the machines of release 3b7b915, written as the laws that they were.

Their states were [velocity, position, static units], on a clock that ran `rate` times as fast as
the data's, and their signals were scaled.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.equations.expressions import (
    ONE,
    ZERO,
    Expression,
    call,
    clip,
    number,
    substituted,
    symbol,
    total,
)
from ode2vae_tf.equations.law import Law, Parameter, Signal, State
from ode2vae_tf.equations.naming import spelled
from ode2vae_tf.models.intervals import Calibration
from ode2vae_tf.models.lawful import Finding
from ode2vae_tf.posteriors.filtered import Pace
from ode2vae_tf.posteriors.kalman import Tuning
from ode2vae_tf.sensors.readout import Painting
from ode2vae_tf.store import findings
from vae_zoo.core.training.formats import Content, Weights

_HISTORY = 1024
# The logarithm of a deviation below this was switched off.
_OFF = -25.0
Formulas = Sequence[Expression]
# The accelerations, what the signals were linear in, and any energy.
Form = tuple[Formulas, Formulas, Expression | None]


def weights(stored: Weights, content: Content) -> Weights:
    options = content["options"]
    old = _Stored(stored, options, DataSpec.from_dict(content["data"]))
    finding, sensor = _machine(old) if options["dynamics"] == "machine" else _filter(old)
    kept = {
        name: part for name, part in stored.items() if name.startswith(("scaler/", "step", "score"))
    }
    sensor = {f"sensor/{name}": part for name, part in sensor.items()}
    return kept | sensor | findings.to_arrays(finding)


class _Stored:
    """Hands out the field's weights as parameters, whose values may differ between members."""

    def __init__(self, stored: Weights, options: Content, spec: DataSpec) -> None:
        self.arrays = {name.rpartition("/")[2]: part.astype(float) for name, part in stored.items()}
        self.options, self.spec, self._stored = options, spec, stored
        self.rate = options["time_per_frame"] / spec.frame_gap
        self.scale = stored["scaler/scale"].ravel().astype(float)
        self.level = spec.restored(stored["scaler/mean"].astype(float)).ravel()
        self.count = options["num_members"] if options["dynamics"] == "machine" else 1
        self._parameters: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        labels = spec.labels.columns or [f"feature_{at}" for at in range(min(len(self.scale), 99))]
        controls = spec.labels.control_columns or [
            f"control_{a}" for a in range(len(spec.controls))
        ]
        size = options["latent_dim"]
        names = spelled([*controls, *(f"z{at + 1}" for at in range(size)), *labels])
        self.controls, self.labels = names[: len(controls)], names[len(controls) + size :]
        self.positions = names[len(controls) : len(controls) + size]
        self.position = list(map(symbol, self.positions))
        self.velocity = [symbol(f"{name}'") / self.rate for name in self.positions]
        self.moving = [*(f"{name}'" for name in self.positions), *self.positions]
        self.units = np.repeat([self.rate, 1.0], size)

    def weight(self, name: str) -> Any:
        mean, variance = (
            self._stored[f"field/{name}/{part}"].astype(float)
            for part in ("mean", "mean_log_variance")
        )
        if self.options["dynamics"] != "machine":
            mean, variance = mean[None], variance[None]
        return self.numbers(name, mean, np.where(variance > 2 * _OFF, np.exp(variance), 0))

    def numbers(self, name: str, values: np.ndarray, variances: Any = 0.0) -> Any:
        """Takes `[member, ...]` to formulas `[...]`."""
        found: Any = np.empty(values.shape[1:], object)
        for place in np.ndindex(found.shape):
            own, doubt = (part[:, *place] for part in (values, variances + 0 * values))
            key = "_".join([name, *(str(index + 1) for index in place)])
            found[place] = symbol(key) if doubt.any() or np.ptp(own) else number(own[0])
            if found[place].kind == "symbol":
                self._parameters[key] = own, doubt
        return found

    def law(self, member: int, **parts: Any) -> Law:
        own = {name: np.array(pair)[:, member] for name, pair in self._parameters.items()}
        parameters = {
            name: Parameter(float(value), float(variance) ** 0.5, float(value))
            for name, (value, variance) in own.items()
        }
        covariance = np.diag([variance for _, variance in own.values() if variance])
        return Law(parameters=parameters, covariance=covariance, **parts)

    def rates(self, acceleration: Formulas) -> list[Expression]:
        velocities = map(symbol, self.moving[: len(self.positions)])
        return [*(self.rate**2 * one for one in acceleration), *velocities]


def _filter(old: _Stored) -> tuple[Finding, Weights]:
    arrays, size, stride = old.arrays, len(old.positions), old.options["stride"]
    start = np.exp(arrays["log_start"])
    walk = np.where(arrays["log_walk"] > _OFF, np.exp(arrays["log_walk"]), 0)
    is_used = np.maximum(arrays["log_start"], arrays["log_walk"]) > _OFF
    names = [*old.moving, *(f"c_{at + 1}" for at in range(len(start) - 2 * size))]
    static = [symbol(name) if used else ZERO for name, used in zip(names, is_used, strict=True)]
    static, units = static[2 * size :], np.append(old.units, np.ones(len(start) - 2 * size))
    form = _modal if old.options["dynamics"] == "modal" else _linkage
    acceleration, features, energy = form(old, static)
    rates = [*old.rates(acceleration), *[ZERO] * len(static)]
    amplitude = (old.velocity[0] / start[0]) ** 2 + (old.position[0] / start[size]) ** 2
    swings = [
        1 + math.exp(2 * log) * call("min", amplitude, 4) if log > _OFF else ONE
        for log in arrays["log_swing"]
    ]
    states = {
        names[at]: State(
            rates[at],
            0.0,
            units[at] * max(start[at], 1),
            (units[at] * walk[at]) ** 2 * old.rate * (swings[0] if at < 2 * size else ONE),
        )
        for at in range(len(names))
    }
    readout, shift = arrays["readout"].copy(), arrays["shift"].copy()
    direct, levels, signals, gains = 0 * readout.T, static[-len(shift) :], {}, []
    for at, level in enumerate(levels):
        name, gain, offset, columns = f"pc{at + 1}", 1.0, 0.0, np.flatnonzero(readout[:, at])
        if len(columns) == 1 and not old.spec.is_image:  # It is a value, and gets that one's units.
            (column,) = columns
            name, gain = old.labels[column], old.scale[column] / readout[column, at]
            offset, direct[at, column] = old.level[column] - gain * shift[at], 1 / old.scale[column]
            readout[column, at], shift[at] = old.scale[column], old.level[column]
        mean = gain * (_dot(features, arrays["observation"][:, at]) + level) + offset
        variance = (gain * math.exp(arrays["log_noise"][at])) ** 2 * swings[1]
        signals[name] = Signal(mean, variance, 2 * math.pi * gain * (at < len(old.spec.angles)))
        gains.append(gain)
    prior = np.diag((units * start) ** 2)
    law = old.law(0, states=states, signals=signals, start_covariance=prior, energy=energy)

    floor = arrays["floor"] + 1e-6
    sensor = {"readout": readout, "direct": direct, "residual": floor}
    painted: dict[str, Any] = {}
    if (old.spec.is_scored.ravel() & ~direct.any(0)).any():
        inputs = [substituted(one, law.values) for one in (*features, *levels)]
        order = [0, size, *(at for at in range(len(arrays["kernel"])) if at not in (0, size))]
        sensor["kernel"] = arrays["kernel"][order] * ~direct.any(0)
        bumps = old.options["decoder_units"][0]
        painted = {
            "features": tuple(inputs[at] for at in order[: len(inputs)]),
            "painting": Painting(bumps, float(arrays["reach"]), float(arrays["blur"])),
        }
    growth, power = (
        a.reshape(old.spec.event_shape) for a in (arrays["growth"] / floor, arrays["power"])
    )
    tempering = float(arrays["tempering"])
    return Finding(
        "oscillators" if form is _modal else "a linkage",
        (law,),
        old.options["steps_per_frame"],
        tuple(shift),
        Pace(stride, _HISTORY, _HISTORY),
        Tuning(curved=False, vague_noise=tuple(0.3 * np.array(gains)), shocks_first=True),
        calibration=Calibration(1.0, growth, power, (tempering, tempering, 0.0)),
        **painted,
    ), sensor


def _modal(old: _Stored, static: Formulas) -> Form:
    frequencies, dampings = old.weight("log_frequency"), old.weight("damping")
    corrections, size, accelerations, features = old.weight("correction"), len(dampings), [], []
    for mode, position in enumerate(old.position):
        frequency = call("exp", frequencies[mode] + clip(static[mode], -0.5, 0.5))
        speed = old.velocity[mode] / frequency
        u, s = clip(speed, -1.5, 1.5), clip(position, -1.5, 1.5)
        dry = u / call("sqrt", u**2 + 0.05**2)
        terms = [s**2, s**3, s**5, s * u, u**2, s**2 * u, u * call("abs", u), dry]
        ratio = dampings[mode] + static[size + mode]
        outside = clip((position**2 + speed**2) / 9 - 1, 0, 1)
        ratio += outside * (call("abs", ratio) + 0.25 - ratio)
        force = _dot(terms, corrections[:, mode]) - position - 2 * ratio * speed
        accelerations.append(frequency**2 * force)
        features.append([speed, position, s**2, s * u, u**2, s**3, s**2 * u, s * u**2, u**3])
    return accelerations, [one for kind in zip(*features, strict=True) for one in kind], None


def _linkage(old: _Stored, static: Formulas) -> Form:
    """Solves M a = force, by Gauss's elimination."""
    angles, speeds, links = old.position, old.velocity, range(len(old.position))
    inertia = [call("exp", one) for one in old.weight("log_inertia")]
    phase, gravity, side = map(old.weight, ("phase", "gravity", "side_gravity"))
    rows, friction = old.weight("coupling") + np.eye(len(links)), old.weight("friction")
    lengths = [call("sqrt", inertia[i] / _dot(rows[i], rows[i])) for i in links]
    system, energy = [], ZERO
    for i in links:
        force = inertia[i] * (
            side[i] * call("cos", angles[i]) - gravity[i] * call("sin", angles[i])
        )
        masses = []
        for j in links:
            coupling = lengths[i] * lengths[j] * _dot(rows[i], rows[j])
            apart = angles[i] + phase[i] - angles[j] - phase[j]
            masses.append(inertia[i] if i == j else coupling * call("cos", apart))
            force -= _dot(friction[i], friction[j]) * speeds[j]
            if i != j:
                force -= coupling * call("sin", apart) * speeds[j] ** 2
        system.append([*masses, force])
        height = gravity[i] * call("cos", angles[i]) + side[i] * call("sin", angles[i])
        energy += speeds[i] * _dot(masses, speeds) / 2 - inertia[i] * height
    for i in links:
        pivot = [one / system[i][i] for one in system[i]]
        system = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in system]
        system[i] = pivot
    waves = [call(name, angle) for name in ("sin", "cos") for angle in angles]
    return [row[-1] for row in system], [*speeds, *angles, *waves], old.rate**2 * energy


def _machine(old: _Stored) -> tuple[Finding, Weights]:
    arrays, scale, level = old.arrays, old.scale, old.level
    speeds = [a / b for a, b in zip(old.velocity, old.weight("speed")[0], strict=True)]
    controls = [
        (symbol(name) - mean) / spread
        for name, (mean, spread, *_) in zip(old.controls, old.spec.controls, strict=True)
    ]
    inputs = [*speeds, *old.position, *controls, ONE]
    kinds = np.repeat(np.arange(4), old.options["bends"] or 0).tolist()
    ridges = old.weight("ridges").T
    features = [
        *inputs,
        *(_bend(k, _dot(inputs, one)) for k, one in zip(kinds, ridges, strict=True)),
    ]
    forces = zip(old.weight("force")[0], old.weight("kernel").T, strict=True)
    rates = old.rates([force * _dot(features, column) for force, column in forces])
    priors = arrays["start_covariance"][:, 0] * old.units * old.units[:, None]
    variances = np.diagonal(priors, 0, 1, 2)
    diffusions = old.numbers("walk", arrays["walk"] ** 2 * variances * old.rate)
    observation, limits = old.numbers("shown", arrays["observation"]), arrays["limits"]
    signals = {
        old.labels[at]: Signal(
            level[at] + scale[at] * _dot(features, observation[:, at]),
            number((scale[at] * arrays["white"][at]) ** 2),
            0.0,
            *(level[at] + scale[at] * limits[:, at]),
        )
        for at in range(len(scale))
    }
    members = []
    for member, prior in enumerate(priors):
        centres, scales = old.units * arrays["start"][member, 0], np.sqrt(variances[member])
        states = dict(zip(old.moving, map(State, rates, centres, scales, diffusions), strict=True))
        parts = {"states": states, "signals": signals, "controls": tuple(old.controls)}
        members.append(old.law(member, **parts, start_covariance=prior))
    # The noise was a table, for leads of 1, 2, 4, ... rows.
    errors, history = arrays["errors"][:12], _HISTORY * old.options["stride"]
    excess = (errors / errors[0]) ** 2 - 1
    growth = np.sqrt((excess / 2 ** (np.arange(12)[:, None] / 2)).mean(0).clip(0))
    return Finding(
        "a machine",
        tuple(members),
        old.options["steps_per_frame"],
        tuple(level),
        Pace(0, history, history),
        Tuning(outlier=0.0, curved=False, shocks_first=True),
        calibration=Calibration(1.0, growth.reshape(old.spec.event_shape), 0.25, (1.0, 1.0, 0.0)),
    ), {"readout": np.diag(scale), "direct": np.diag(1 / scale), "residual": errors[0]}


def _bend(kind: int, value: Expression) -> Expression:
    """A square, a cube, a step or a ramp."""
    root = call("sqrt", 1 + value**2)
    return (clip(value, -8, 8) ** 2, clip(value, -8, 8) ** 3, value / root, (value + root) / 2)[
        kind
    ]


def _dot(formulas: Any, weights: Any) -> Expression:
    return total(one * weight for one, weight in zip(formulas, weights, strict=True))
