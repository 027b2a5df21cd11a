"""The paths of a law, from the end of a context. Sampled ones carry its process noise.

A path is solved on knots: the controls' rows, or else an even grid. Each time then takes one short
step from the knot before it, or within the context from the filter's estimate before it.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.equations import networks
from ode2vae_tf.equations.expressions import Expression
from ode2vae_tf.fields.formulas import Formulas
from ode2vae_tf.fields.law import Draw, LawField, Piece
from ode2vae_tf.models.base import REACH, SAMPLING, TIMES, Sampling, Tensors
from ode2vae_tf.posteriors.filtered import TOLERATED, Filtered
from ode2vae_tf.solvers import scanning
from ode2vae_tf.solvers.drive import Drive

# In a state's scales. A draw of the weights may be unstable, and its path stays so near the mean's.
_FURTHEST = 30.0
_COMPILED_STEPS = 6000
# The paths behind a mean, and their share of the noise.
_AVERAGED, _AVERAGED_NETWORK = (128, 1.0), (32, networks.NOISE_IN_MEAN)
_DESCRIBED = ("position", "velocity", "acceleration")
_NAN = np.float64("nan")


class _Paths(NamedTuple):
    """Its samples are each member's mean path, and then any sampled ones.

    Attributes:
        states, inputs: At the times that were asked, with batch and time joined as rows.
        grid: The states at `knots`, `[sample, batch, knot, state]`.
        standard: The noise behind the first state.
    """

    draw: Draw
    states: tf.Tensor
    inputs: tf.Tensor
    knots: tf.Tensor
    grid: tf.Tensor
    standard: tf.Tensor


class LawFlow:
    """Args:
    features: What the sensor paints from, beside the signals, as formulas in the states.
    averaged: Whether the mean path is the mean of many sampled ones, whose noise is fixed.
    """

    traces_itself = True

    def __init__(
        self, field: LawField, filtered: Filtered, features: Sequence[Expression], averaged: bool
    ) -> None:
        count, self._share = _AVERAGED_NETWORK if field.law.has_network else _AVERAGED
        self._num_averaged = count if averaged else 0
        self.field, self.features, self._gap = field, tuple(features), filtered.gap
        self._order, self._num_members = filtered.order, len(field.members)
        self._stride, self._reach = filtered.stride, REACH * filtered.gap / filtered.stride
        self._solvers: dict[bool, Any] = {}
        self._features = Formulas(features, list(field.law.states), []) if features else None
        self.state_size, self.difference = field.size, field.nudge**0.5 * filtered.gap
        self.compiles_from = _COMPILED_STEPS * filtered.stride / field.num_steps

    def follow(
        self,
        belief: Tensors,
        times: tf.Tensor,
        drive: Drive | None,
        sampling: Sampling | None,
        described: bool,
        compiled: bool,
    ) -> Tensors:
        paths, count = self._paths(belief, times, drive, sampling, compiled), self._num_members
        shown = self._shown(belief, paths.draw, paths.states, paths.inputs, times)
        if sampling:
            latents = tf.where(tf.math.is_finite(shown), shown, _middle_mean(shown[:count], count))
            latents = latents[count:]
        else:
            latents = self._mean(shown)
        outputs = self._described(paths, times) if described else {}
        if described and sampling:
            outputs["log_density"] = self._log_density(belief, paths, times, drive, sampling)
        # The members of a network each have their own hidden states, which have no common mean.
        if self._num_averaged and not sampling and not self.field.law.has_network:
            outputs = {name: self._mean(value) for name, value in outputs.items()}
        rows = slice(count, None) if sampling else slice(1)
        outputs = {name: value[rows] for name, value in outputs.items()}
        return outputs | {"latents": latents, "content": _content(belief, latents)}

    def around(self, belief: Tensors, times: tf.Tensor, drive: Drive | None) -> Tensors:
        """The controls go on as they came, since they may end with the times."""
        paths, step = self._paths(belief, times, drive, None, compiled=False), self.difference
        before = self.field.pieces(times - step, times, drive)
        change = _rows(before.last - before.first)
        side = np.array([-1.0, 0.0, 1.0]).reshape(3, 1, 1)
        gap, first = step + tf.zeros_like(_rows(before.gap)), paths.inputs
        piece = Piece(*map(_rows, (side * gap, first + 0 * side, first + side * change)))
        states = self.field.stepped(paths.draw, tf.tile(paths.states, [1, 3, 1]), piece)
        tiled = {"turns": tf.tile(belief["turns"], [3, 1])}
        shown = self._shown(tiled, paths.draw, states, piece.last, tf.tile(times, [3, 1]))
        shape = [3, *tf.unstack(tf.shape(times)), shown.shape[-1]]
        latents = tf.reshape(self._mean(shown), shape)
        return {"latents": latents, "content": _content(belief, latents)}

    def _mean(self, shown: tf.Tensor) -> tf.Tensor:
        if self._num_averaged:
            return tf.reduce_mean(shown[self._num_members :], 0, keepdims=True)
        return _middle_mean(shown, self._num_members)

    def _paths(
        self,
        belief: Tensors,
        times: tf.Tensor,
        drive: Drive | None,
        sampling: Sampling | None,
        compiled: bool,
    ) -> _Paths:
        spreads = belief["doubt"] * tf.constant([0, self._share, self._share], tf.float64)
        fixed = Sampling(tf.constant(self._num_averaged), tf.zeros(2, tf.int32), spreads)
        is_fixed = tf.constant(sampling is None)
        start = {name: belief[name] for name in self._start_specs}
        return self._solver(compiled, drive)(start, times, drive, sampling or fixed, is_fixed)

    @functools.cached_property
    def _start_specs(self) -> dict[str, tf.TensorSpec]:
        """What a path needs of a belief."""
        count, size = self._num_members, self.field.size
        shapes: dict[str, list[int | None]] = {
            "times": [None, None],
            "means": [None, None, None, size],
            "factor": [count, None, size, size],
            "misfit": [None],
            "parameters": [len(self.field.parameters)],
            "doubt": [],
        }
        return {name: tf.TensorSpec(shape, tf.float64) for name, shape in shapes.items()}

    def _solver(self, compiled: bool, drive: Drive | None) -> Any:
        """Open shapes let one graph serve every forecast. Each further one would take a second."""
        if compiled not in self._solvers:
            if drive:
                controls = tf.TensorSpec([None, None, drive.controls.shape[-1]])
                drive = drive._replace(controls=controls, times=TIMES)
            specs = self._start_specs, TIMES, drive, SAMPLING, tf.TensorSpec([], tf.bool)
            solve = tf.function(lambda *given: self._solved(compiled, *given), autograph=False)
            self._solvers[compiled] = solve.get_concrete_function(*specs)
        return self._solvers[compiled]

    def _solved(
        self,
        compiled: bool,
        belief: Tensors,
        times: tf.Tensor,
        drive: Drive | None,
        sampling: Sampling,
        is_fixed: tf.Tensor,
    ) -> _Paths:
        field, start = self.field, belief["times"][:, -1:]
        reachable = tf.abs(times - start) <= self._reach
        times = tf.where(reachable, times, start)
        knots = self._knots(start, times, drive)
        members = tf.range(self._num_members + sampling.count)
        members %= self._num_members
        weights, standard, noise = self._noise(belief, members, knots, sampling, is_fixed)
        parameters = field.sample(members, weights)
        stated = belief["parameters"]
        draw = field.draw(members, tf.where(tf.math.is_nan(stated), parameters, stated))
        offset = tf.linalg.matvec(tf.gather(belief["factor"], members), standard)
        offset = tf.gather(offset, np.argsort(self._order), axis=2)
        offset *= _widening(belief) * sampling.spreads[1]

        def step(state: tf.Tensor, knot: Any, constants: Any) -> tuple[tf.Tensor, tf.Tensor]:
            return self._step(state, *knot, *constants), state

        pieces = field.pieces(knots, tf.concat([knots[:, 1:], knots[:, -1:]], 1), drive)
        pieces = Piece(*(tf.transpose(part, [1, 0, 2]) for part in pieces))
        first = tf.gather(tf.transpose(belief["means"][:, -1], [1, 0, 2]), members) + offset
        grid = scanning.scan(step, first, (pieces, noise), (draw, members), compiled)[1]
        grid = tf.ensure_shape(grid, [None, None, None, field.size])

        knot = tf.nn.relu(tf.searchsorted(knots, times, "right") - 1)
        frame = tf.maximum(times, belief["times"][:, :1])
        frame = tf.searchsorted(belief["times"], frame, "right") - 1
        later, noise = (_at(tf.transpose(part, [2, 0, 1, 3]), knot) for part in (grid, noise))
        earlier = tf.gather(_at(belief["means"], frame), members) + offset[:, :, None]
        within = times < start
        origins = tf.where(
            within,
            tf.gather(belief["times"], frame, batch_dims=1),
            tf.gather(knots, knot, batch_dims=1),
        )
        piece = field.pieces(origins, tf.maximum(times, origins - 2 * self._gap), drive)
        states = scanning.by_rows(
            functools.partial(self._step, draw=draw, members=members),
            _rows(tf.where(within[..., None], earlier, later)),
            Piece(*map(_rows, piece)),
            _rows(tf.where(within[..., None], tf.zeros_like(noise), noise)),
        )
        states = tf.where(_rows(reachable[..., None]), states, _NAN)
        inputs = _rows(field.inputs_at(times, drive))
        return _Paths(draw, states, inputs, knots, tf.transpose(grid, [1, 2, 0, 3]), standard)

    def _knots(self, start: tf.Tensor, times: tf.Tensor, drive: Drive | None) -> tf.Tensor:
        """They do not depend on the times, but for how far they go."""
        end = tf.maximum(start, tf.reduce_max(times, 1, keepdims=True))
        if not drive:
            end = start + self._gap * tf.floor((end - start) / self._gap)
            return scanning.subdivided(tf.concat([start, end], 1), self._gap)
        following = tf.where(drive.times >= end, drive.times, drive.times[:, -1:])
        end = tf.maximum(end, tf.reduce_min(following, 1, keepdims=True))
        corners = tf.clip_by_value(drive.times, start, end)
        return scanning.subdivided(tf.concat([start, corners, end], 1), self._gap)

    def _noise(
        self,
        belief: Tensors,
        members: tf.Tensor,
        knots: tf.Tensor,
        sampling: Sampling,
        is_fixed: tf.Tensor,
    ) -> list[tf.Tensor]:
        """Returns that of the weights, of the first state, and of each knot's shocks.

        Fixed noise is the same for each sequence, and its second half is the first's negative.
        """
        count, (batch_size, length) = tf.size(members), tf.unstack(tf.shape(knots))
        rows = tf.where(is_fixed, 1, batch_size)
        shapes = [
            [count, self.field.num_free],
            [count, rows, self.field.size],
            [length, count, rows, len(self.field.noisy)],
        ]
        weights, first, shocks = (
            tf.random.stateless_normal(shape, seed, dtype=tf.float64, alg="philox")
            for shape, seed in zip(
                shapes, tf.unstack(tf.random.split(sampling.seed, 3, "philox")), strict=True
            )
        )
        places, half = tf.range(count), self._num_averaged // 2
        is_mirror = is_fixed & (places >= self._num_members + half)
        sampled = tf.cast(places >= self._num_members, tf.float64)[:, None]
        signs = tf.where(is_mirror[:, None], -sampled, sampled)[..., None]
        signs += tf.zeros([batch_size, 1], tf.float64)
        places = tf.where(is_mirror, places - half, places)
        return [
            sampling.spreads[0] * sampled * weights,
            signs * tf.gather(first, places),
            sampling.spreads[2] * _widening(belief) * signs * tf.gather(shocks, places, axis=1),
        ]

    def _step(
        self, state: tf.Tensor, piece: Piece, noise: tf.Tensor, draw: Draw, members: tf.Tensor
    ) -> tf.Tensor:
        after = self.field.advance(draw, state, piece)
        after += self.field.shocks(draw, state, piece, noise[:, :, None])[:, :, 0]
        mean, reach = tf.gather(after, members), _FURTHEST * self.field.scale[0]
        after = mean + tf.clip_by_value(after - mean, -reach, reach)
        return tf.where(piece.gap == 0, state, tf.where(tf.math.is_nan(after), mean, after))

    def _shown(
        self, belief: Tensors, draw: Draw, states: tf.Tensor, inputs: tf.Tensor, times: tf.Tensor
    ) -> tf.Tensor:
        """Returns the sensor's latents. A row's noise is more than that of a frame's mean."""
        signals = self.field.law.signals.values()
        shown = scanning.by_rows(functools.partial(self.field.signals, draw), states, inputs)
        means, variances = tf.split(_unrowed(shown, times), 2, -1)
        low, high = np.array([(one.low, one.high) for one in signals], float).T
        means = tf.where(means < low, low, tf.where(means > high, high, means))
        parts = [means + belief["turns"][:, None], variances * self._stride]
        if self._features:
            constants = self._features.constants(tf.zeros([1, 0], tf.float64))
            parts.append(_unrowed(self._features(constants, states), times))
        return tf.concat(parts, -1)

    def _described(self, paths: _Paths, times: tf.Tensor) -> Tensors:
        field, step = self.field, self.difference

        def described(states: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
            rates = field.rates(paths.draw, states, inputs)
            # The inputs are held. For a position of second order, this difference is exact.
            later = field.rates(paths.draw, states + step * rates, inputs)
            parts = states, rates, (later - rates) / step
            return tf.concat([tf.gather(part, field.positions, axis=2) for part in parts], -1)

        found = _unrowed(scanning.by_rows(described, paths.states, paths.inputs), times)
        outputs = dict(zip(_DESCRIBED, tf.split(found, 3, -1), strict=True))
        if field.law.energy is not None:
            energy = field.energy(paths.draw, paths.states, paths.inputs)
            outputs["energy"] = _unrowed(energy, times)[..., 0]
        if not field.moving.all():
            static = tf.gather(paths.grid[:, :, 0], np.flatnonzero(~field.moving), axis=2)
            outputs["static"] = static
        return outputs

    def _log_density(
        self, belief: Tensors, paths: _Paths, times: tf.Tensor, drive: Any, sampling: Sampling
    ) -> tf.Tensor:
        """Of the moving states, given a sample's weights and shocks: d log q / dt = -Tr(df/dx)."""
        size, knots = int(self.field.moving.sum()), paths.knots
        # The factor is triangular, so the moving states' own density needs only their noise.
        members = tf.range(tf.shape(paths.standard)[0]) % self._num_members
        scales = tf.gather(tf.linalg.diag_part(belief["factor"]), members)
        scales *= _widening(belief) * sampling.spreads[1]
        logs = tf.square(paths.standard) / 2 + tf.math.log(math.sqrt(2 * math.pi) * scales)
        states = tf.concat([paths.grid, _unrowed(paths.states, times)], 2)
        both = tf.concat([knots, times], 1)
        rows = _rows(states), _rows(self.field.inputs_at(both, drive))
        traces = scanning.by_rows(functools.partial(self._trace, paths.draw), *rows)
        at_knots, at_times = tf.split(_unrowed(traces, both)[..., 0], [tf.shape(knots)[1], -1], 2)
        areas = (at_knots[..., 1:] + at_knots[..., :-1]) / 2 * (knots[:, 1:] - knots[:, :-1])
        so_far = tf.stack([tf.cumsum(tf.pad(areas, [[0, 0], [0, 0], [1, 0]]), 2), at_knots], -1)
        knot = tf.nn.relu(tf.searchsorted(knots, times, "right") - 1)
        area, trace = tf.unstack(_at(tf.transpose(so_far, [1, 2, 0, 3]), knot), 2, -1)
        area += (trace + at_times) / 2 * tf.nn.relu(times - tf.gather(knots, knot, batch_dims=1))
        return -tf.reduce_sum(logs[..., :size], -1)[..., None] - area

    def _trace(self, draw: Draw, states: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
        field, nudges = self.field, self.field.nudge * self.field.scale[0, 0].clip(1e-100)
        rates = field.rates(draw, states, inputs)

        def add_slope(index: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            unit = tf.one_hot(index, field.size, dtype=tf.float64)
            changes = field.rates(draw, states + unit * nudges, inputs) - rates
            slope = tf.reduce_sum(changes * unit / nudges, -1, keepdims=True)
            return index + 1, tf.ensure_shape(total + slope, total.shape)

        loop = 0, tf.zeros_like(states[..., :1])
        return tf.while_loop(lambda index, _: index < field.size, add_slope, loop)[1]


def _widening(belief: Tensors) -> tf.Tensor:
    """Returns `[batch, 1]`: a context that the law does not fit has all its doubts grow."""
    return tf.where(belief["misfit"] > TOLERATED, belief["misfit"], 1)[:, None]


def _content(belief: Tensors, latents: tf.Tensor) -> tf.Tensor:
    return _widening(belief) + tf.zeros_like(latents[:, :, 0, :1])


def _middle_mean(values: tf.Tensor, count: int) -> tf.Tensor:
    """Averages the middle half of the members, so that one which runs away does no harm."""
    trimmed = (count + 1) // 4
    if trimmed:
        values = tf.sort(tf.where(tf.math.is_nan(values), np.float64("inf"), values), 0)
    return tf.reduce_mean(values[trimmed : count - trimmed], 0, keepdims=True)


def _at(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """Maps `[batch, knot, sample, size]` to `[sample, batch, time, size]`."""
    return tf.transpose(tf.gather(values, indices, batch_dims=1), [2, 0, 1, 3])


def _rows(values: tf.Tensor) -> tf.Tensor:
    """Joins the two axes before the last."""
    *leading, batch_size, length, _ = tf.unstack(tf.shape(values))
    return tf.reshape(values, [*leading, batch_size * length, values.shape[-1]])


def _unrowed(rows: tf.Tensor, times: tf.Tensor) -> tf.Tensor:
    return tf.reshape(rows, [tf.shape(rows)[0], *tf.unstack(tf.shape(times)), rows.shape[-1]])
