"""A `Law` in TensorFlow: draws of its parameters, its flow across one gap, and its signals.

All is float64, with the axes `[sample, row, unit]`. The samples take the law's members in turn.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.equations import networks
from ode2vae_tf.equations.expressions import ZERO, Expression, symbol
from ode2vae_tf.equations.law import TIME, Law, State
from ode2vae_tf.fields import own
from ode2vae_tf.fields.base import Field
from ode2vae_tf.fields.formulas import Formulas
from ode2vae_tf.solvers import rules, scanning
from ode2vae_tf.solvers.drive import Drive

Draw = dict[str, Any]
_MANY_STATES = 8
# Of a gap. So little more or less, as from rounded times, takes one step of Euler's.
_JITTER = 5e-3
_NUDGE, _NETWORK_NUDGE = 1e-6, 3e-3


class Piece(NamedTuple):
    """A stretch of time: its length `[row, 1]`, and the law's inputs at its two ends."""

    gap: tf.Tensor
    first: tf.Tensor
    last: tf.Tensor


class LawField:
    """Attributes:
    law: The first of `members`, which share their formulas.
    inputs: What the law is given beside its state: its controls, then the time if it uses that.
    centre, scale: Of each member's states, `[member, 1, state]`.
    moving: Which states have a rate. The others are static.
    noisy: The indices of those that have process noise, or else of the first.
    nudge: Of a state's scale: a step for differences, which stands out from the rounding.
    positions: The indices of those that move and are no other's velocity.

    Args:
        gap, num_steps: The length of a usual piece, and the steps of RK4 in any.
        own_field: The user's `Field`, if the law calls one.
    """

    def __init__(
        self, members: Sequence[Law], gap: float, num_steps: int, own_field: Field | None
    ) -> None:
        self.gap = gap
        self.members, self.num_steps, self._own_field = tuple(members), num_steps, own_field
        if not members[0].states:  # Tensors of no size are not worth their special cases.
            members = [one.replace(states={"level": State(ZERO, 0.0, 1.0)}) for one in members]
        self.law = law = members[0]
        self.size, self.parameters = len(law.states), list(law.values)
        timed = any(TIME in formula.symbols for formula in law.formulas)
        self.inputs = [*law.controls, TIME] if timed else list(law.controls)

        def each(name: str) -> np.ndarray:
            return np.array([[[getattr(s, name) for s in one.states.values()]] for one in members])

        self.centre, self.scale = each("centre").astype(float), each("scale").astype(float)
        self.start_covariance = np.array(
            [
                np.diag(scale[0] ** 2) if one.start_covariance is None else one.start_covariance
                for one, scale in zip(members, self.scale, strict=True)
            ]
        )[:, None]
        self.moving = np.array([state.rate is not ZERO for state in law.states.values()])
        velocities = [f"{name}'" for name in law.positions]
        shown = self.moving & ~np.isin(list(law.states), velocities)
        self.positions = np.flatnonzero(shown | ~shown.any())
        noisy = np.array([state.diffusion is not ZERO for state in law.states.values()])
        self.noisy = np.flatnonzero(noisy) if noisy.any() else np.zeros(1, int)
        layers = (one.field.layers for one in members if one.field)
        self._layers = [np.array(one, np.float32) for one in zip(*layers, strict=True)]
        self._network = scanning.traced_once(_network)
        self.nudge = _NETWORK_NUDGE if law.has_network else _NUDGE
        self._calling: set[str] = set()
        self._formulas = self._compiled(law)
        self._traced = {
            key: scanning.traced_once(one.__call__) for key, one in self._formulas.items()
        }
        self.is_linear = self._formulas["rates"].is_linear and not law.walls and not law.field
        self.shows_linearly = self._formulas["signals"].is_linear and not law.field
        self._values = np.array([[one.values[name] for name in law.values] for one in members])
        self._factor = np.array([_factor(one, self.parameters) for one in members])
        shocks = [np.eye(self.size) if one.shocks is None else one.shocks for one in members]
        self._shocks = np.array(shocks).swapaxes(1, 2)[:, self.noisy]

    def _compiled(self, law: Law) -> dict[str, Formulas]:
        names, states = [*law.states, *self.inputs], list(law.states.values())
        signals = law.signals.values()
        formulas: dict[str, Sequence[Expression]] = {
            "rates": [*(state.rate for state in states), *[ZERO] * len(self.inputs)],
            "diffusions": [states[at].diffusion for at in self.noisy],
            "signals": [*(one.mean for one in signals), *(one.variance for one in signals)],
        }
        if law.energy is not None:
            formulas["energy"] = [law.energy]
        for index, bounce in enumerate(law.bounces()):
            formulas[f"wall {index}"] = [bounce.get(name, symbol(name)) for name in names]
        outputs = law.field.outputs if law.field else ()
        if law.field:
            formulas["field"] = law.field.inputs
        found = {}
        for key, part in formulas.items():
            calls = any(one.symbols.intersection(outputs) for one in part)
            self._calling |= {key} if calls else set()
            found[key] = Formulas(part, [*names, *outputs] if calls else names, self.parameters)
        return found

    @property
    def num_free(self) -> int:
        return int(self._factor.shape[-1])

    def sample(self, members: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Maps standard normal `[sample, free]` to `[sample, parameter]`, within their bounds."""
        chosen = tf.one_hot(members, len(self.members), dtype=tf.float64, axis=0)[..., None]
        values = self._values[:, None] + tf.matmul(noise[None], self._factor, transpose_b=True)
        bounds = [(one.low, one.high) for one in self.law.parameters.values()]
        bounds += [(-math.inf, math.inf)] * len(self.law.noises)
        low, high = np.array(bounds).reshape(-1, 2).T
        return tf.minimum(tf.maximum(tf.reduce_sum(chosen * values, 0), low), high)

    def draw(self, members: Any, parameters: tf.Tensor) -> Draw:
        drawn: Draw = {key: part.constants(parameters) for key, part in self._formulas.items()}
        drawn["shocks"] = tf.gather(self._shocks, members)
        if self.is_linear and not self.inputs and self.size >= _MANY_STATES:
            # The flow across a usual gap is then one matrix, and an offset.
            units = np.eye(self.size + 1)[:, 1:] * self.scale[0, 0]
            none = tf.zeros([self.size + 1, 0], tf.float64)
            piece = Piece(tf.fill([self.size + 1, 1], np.float64(self.gap)), none, none)
            moved = self.stepped(drawn, tf.repeat(units[None], tf.shape(parameters)[0], 0), piece)
            drawn["flow"] = (moved[:, 1:] - moved[:, :1]) / self.scale[0, 0, :, None], moved[:, :1]
        if self._layers:
            drawn["layers"] = [tf.gather(layer, members) for layer in self._layers]
        if self.law.field and self._own_field:
            places = tf.constant(list(map(self.parameters.index, self.law.field.weights)), tf.int32)
            drawn["own"] = own.draw_of(self._own_field, tf.gather(parameters, places, axis=1))
        return drawn

    def mean_draw(self) -> Draw:
        return self.draw(np.arange(len(self.members)), tf.constant(self._values, tf.float64))

    def inputs_at(self, times: tf.Tensor, drive: Drive | None) -> tf.Tensor:
        """Maps `[batch, time]` to `[batch, time, input]`."""
        parts = [tf.cast(drive.at(times), tf.float64)] if drive and self.law.controls else []
        return tf.concat([*parts, times[..., None]], -1)[..., : len(self.inputs)]

    def pieces(self, starts: tf.Tensor, ends: tf.Tensor, drive: Drive | None) -> Piece:
        """Takes times `[batch, time]`, between which the controls have no corner."""
        first, last = self.inputs_at(starts, drive), self.inputs_at(ends, drive)
        if drive and drive.held:
            last = tf.where(np.isin(self.inputs, TIME), last, first)
        return Piece((ends - starts)[..., None], first, last)

    def joined(self, state: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
        if not self.inputs:
            return state
        return tf.concat([state, inputs + tf.zeros_like(state[..., :1])], -1)

    def rates(self, draw: Draw, state: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
        return self._evaluated("rates", draw, self.joined(state, inputs))[..., : self.size]

    def signals(self, draw: Draw, state: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
        """Returns their means, then their variances."""
        return self._evaluated("signals", draw, self.joined(state, inputs))

    def energy(self, draw: Draw, state: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
        return self._evaluated("energy", draw, self.joined(state, inputs))

    def shocks(self, draw: Draw, state: tf.Tensor, piece: Piece, noise: tf.Tensor) -> tf.Tensor:
        """Maps standard normal `[sample, row, count, noisy]` to the process noise of `piece`."""
        diffusions = self._evaluated("diffusions", draw, self.joined(state, piece.first))
        shocks = noise * tf.sqrt(tf.nn.relu(diffusions * piece.gap))[..., None, :]
        *leading, _ = tf.unstack(tf.shape(shocks))
        rows = tf.reshape(shocks, [leading[0], -1, len(self.noisy)])
        return tf.reshape(rows @ draw["shocks"], [*leading, self.size])

    def advance(self, draw: Draw, state: tf.Tensor, piece: Piece) -> tf.Tensor:
        if "flow" not in draw:
            return self.stepped(draw, state, piece)
        is_whole = piece.gap > self.gap / 2
        rest = tf.where(is_whole, piece.gap - self.gap, piece.gap)

        def at_once() -> tf.Tensor:
            after = tf.where(is_whole, state @ draw["flow"][0] + draw["flow"][1], state)
            return after + rest * self.rates(draw, after, piece.last)

        are_usual = tf.reduce_all(tf.abs(rest) < _JITTER * self.gap)
        after = tf.cond(are_usual, at_once, lambda: self.stepped(draw, state, piece))
        return tf.ensure_shape(after, state.shape)

    def stepped(self, draw: Draw, state: tf.Tensor, piece: Piece) -> tf.Tensor:
        """The inputs ride in the state, so the solver needs no clock."""
        length = piece.gap / self.num_steps
        slopes = tf.math.divide_no_nan(piece.last - piece.first, piece.gap)
        slopes = tf.pad(slopes, [[0, 0], [self.size, 0]])

        def derivative(point: tf.Tensor, _: Any) -> tf.Tensor:
            rates = self._evaluated("rates", draw, point)
            return rates + slopes if self.inputs else rates

        def step(index: Any, point: tf.Tensor) -> tuple[Any, tf.Tensor]:
            after = rules.rk4(derivative, point, length, None)
            for wall in range(len(self.law.walls)):
                after = self._evaluated(f"wall {wall}", draw, after)
            return index + 1, tf.ensure_shape(after, point.shape)

        loop = 0, self.joined(state, piece.first)
        if self.num_steps == 1:
            point = step(*loop)[1]
        else:
            point = tf.while_loop(lambda index, _: index < self.num_steps, step, loop)[1]
        return point[..., : self.size] if self.inputs else point

    def _evaluated(self, name: str, draw: Draw, point: tf.Tensor) -> tf.Tensor:
        if "layers" in draw and name in self._calling:
            inputs = self._traced["field"](draw["field"], point)
            point = tf.concat([point, self._network(draw["layers"], inputs)], -1)
        elif self._own_field and name in self._calling:
            state = self._formulas["field"](draw["field"], point)
            point = tf.concat([point, self._own_field.acceleration(draw["own"], state)], -1)
        return self._traced[name](draw[name], point)


def _network(layers: Sequence[tf.Tensor], inputs: tf.Tensor) -> tf.Tensor:
    """It was trained in float32, which is several times as fast."""
    return tf.cast(networks.evaluated(layers, tf.cast(inputs, tf.float32), tf.math), tf.float64)


def _factor(law: Law, names: Sequence[str]) -> np.ndarray:
    """Returns F, `[name, parameter]`, for which F F' is the full covariance."""
    factor, free = np.zeros((len(names), len(law.parameters))), law.free
    if law.covariance is not None and free:
        covariance = np.nan_to_num(law.covariance, posinf=0.0, neginf=0.0)
        scale = np.sqrt(np.diag(covariance).clip(1e-300))
        variances, axes = np.linalg.eigh(covariance / scale / scale[:, None])
        places = list(map(names.index, free))
        factor[places, : len(free)] = scale[:, None] * axes * np.sqrt(variances.clip(0))
    return factor
