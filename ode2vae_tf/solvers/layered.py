"""RK4 for an acceleration that is a sum of dense networks, with a gradient written by hand.

A loop of tiny products spends its time on calling them. So the loops here hold only what must come
in order: the state on the way out, and its adjoint on the way back. They keep each layer's values,
from which the trace and the weights' gradients follow in a few large products.

Arrays that have been kept are `[step, sample, batch, size]`.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from ode2vae_tf.solvers.interface import Derivative

# Where each stage of RK4 lies in its step, and its share of the result.
OFFSETS = (0.0, 0.5, 0.5, 1.0)
_SHARES = (1 / 6, 1 / 3, 1 / 3, 1 / 6)
# Past this many hidden values, repeating each step is the better use of memory.
_MAX_KEPT = 2**25
_FEW_TERMS = 6

Elementwise = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class Networks(NamedTuple):
    """Attributes:
    stacks: Each network's kernels and biases. All take [velocity, position, controls].
    trace_factor: M, where the trace is sum((d1 @ M) * d2) for the first network's two slopes.
    """

    stacks: Sequence[Sequence[tuple[tf.Tensor, tf.Tensor]]]
    trace_factor: tf.Tensor


@dataclasses.dataclass(frozen=True)
class Layered:
    """A derivative of [velocity, position, log-density] that shows its networks to the solver.

    Attributes:
        networks: Finds the `Networks` in the solver's constants.
        slope, curvature: The activation's two derivatives, from its input and its output.
    """

    derivative: Derivative
    networks: Callable[[Any], Any]
    activation: Callable[[tf.Tensor], tf.Tensor]
    slope: Elementwise
    curvature: Elementwise

    def __call__(self, state: tf.Tensor, constants: Any) -> tf.Tensor:
        return self.derivative(state, constants)

    def can_keep(self, state: tf.Tensor, constants: Any, capacity: int) -> bool:
        stacks = self.networks(constants).stacks
        units = sum(kernel.shape[-1] for stack in stacks for kernel, _ in stack)
        rows = state.shape[:-1].num_elements()
        return rows is not None and len(OFFSETS) * capacity * rows * units <= _MAX_KEPT


class _Stage(NamedTuple):
    """The networks' input, and each network's hidden layers before and after their activation."""

    inputs: tf.Tensor
    hidden: list[list[tuple[tf.Tensor, tf.Tensor]]]


@dataclasses.dataclass(frozen=True)
class Problem:
    """Takes the steps of `marching.Problem`, with the same path and gradients.

    Attributes:
        controls: At each stage, `[step, stage, batch, control]`, if there are any.
    """

    layered: Layered
    schedule: tf.Tensor
    num_steps: tf.Tensor
    max_growth: float
    controls: tf.Tensor | None = None

    def march(self, start: tf.Tensor, constants: Any) -> tf.Tensor:
        """Returns `[1 + step, sample, batch, size]`."""
        structure = self.layered.networks(constants)

        @tf.custom_gradient
        def march(start: tf.Tensor, *flat: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
            start, flat = tf.nest.map_structure(tf.stop_gradient, (start, flat))
            networks = tf.nest.pack_sequence_as(structure, flat)
            states, stages = self._forward(start[..., :-1], networks)
            slopes = [[self.layered.slope(*pair) for pair in one.hidden[0]] for one in stages]
            onwards = [_times(first, networks.trace_factor) for first, _ in slopes]
            trace = tf.add_n(
                [
                    share * tf.reduce_sum(onward * second, -1, keepdims=True)
                    for share, onward, (_, second) in zip(_SHARES, onwards, slopes, strict=True)
                ]
            )
            density = start[..., -1:] - tf.cumsum(self.schedule[:, None, :, None] * trace)

            def pull_back(upstream: tf.Tensor) -> list[tf.Tensor]:
                factor = tf.linalg.matrix_transpose(networks.trace_factor)
                by_slope = [
                    (_times(second, factor), onward)
                    for (_, second), onward in zip(slopes, onwards, strict=True)
                ]
                upstream = tf.convert_to_tensor(upstream)
                adjoint, found = self._backward(upstream, networks, stages, by_slope)
                return [adjoint, *_weight_gradients(networks, stages, slopes, found)]

            return tf.concat([start[None], tf.concat([states, density], -1)], 0), pull_back

        return march(start, *tf.nest.flatten(structure))

    def _forward(self, start: tf.Tensor, networks: Networks) -> tuple[tf.Tensor, list[_Stage]]:
        def step(index: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, Any]:
            size, stages = tf.gather(self.schedule, index)[:, None], []
            changes: list[tf.Tensor] = []
            for number, offset in enumerate(OFFSETS):
                inputs = state + offset * size * changes[-1] if offset else state
                velocity = inputs[..., : state.shape[-1] // 2]
                if self.controls is not None:
                    controls = tf.gather(self.controls, index)[number]
                    inputs = tf.concat([inputs, controls + tf.zeros_like(state[..., :1])], -1)
                acceleration, stage = self._apply(networks, inputs)
                changes.append(tf.concat([acceleration, velocity], -1))
                stages.append(stage)
            state += size * tf.add_n([a * b for a, b in zip(_SHARES, changes, strict=True)])
            return state, (state, stages)

        def like(size: int) -> tf.TensorShape:
            return start.shape[:-1].concatenate(size)

        hidden = [[(like(w.shape[-1]),) * 2 for w, _ in stack[:-1]] for stack in networks.stacks]
        stage = _Stage(like(networks.stacks[0][0][0].shape[-2]), hidden)
        return self._scan(step, start, (start.shape, [stage] * len(OFFSETS)), False)[1]

    def _apply(self, networks: Networks, inputs: tf.Tensor) -> tuple[tf.Tensor, _Stage]:
        outputs, stage = [], _Stage(inputs, [[] for _ in networks.stacks])
        for stack, hidden in zip(networks.stacks, stage.hidden, strict=True):
            values = _product(inputs, stack[0][0]) + stack[0][1]
            for kernel, bias in stack[1:]:
                hidden.append((values, self.layered.activation(values)))
                values = hidden[-1][1] @ kernel + bias
            outputs.append(values)
        return tf.add_n(outputs), stage

    def _backward(
        self, upstream: tf.Tensor, networks: Networks, stages: list[_Stage], by_slope: Any
    ) -> tuple[tf.Tensor, Any]:
        """Returns the first adjoint, and each stage's gradients by its trace and its layers' sums.

        `by_slope` holds each stage's derivatives of the trace by its two slopes.
        """
        limit = self.max_growth * tf.reduce_sum(tf.norm(upstream, axis=-1, keepdims=True), 0)
        latent = upstream.shape[-1] // 2
        kernels = [[tf.linalg.matrix_transpose(w) for w, _ in stack] for stack in networks.stacks]

        def step(index: tf.Tensor, adjoint: tf.Tensor) -> tuple[tf.Tensor, Any]:
            size = tf.gather(self.schedule, index)[:, None]
            by_states: list[tf.Tensor] = []
            found: list[Any] = []
            for number in reversed(range(len(OFFSETS))):
                own = _SHARES[number] * size * adjoint
                by_change, by_trace = own[..., :-1], -own[..., -1:]
                if by_states:
                    by_change += OFFSETS[number + 1] * size * by_states[-1]
                kept = stages[number].hidden, by_slope[number]
                hidden, bends = tf.nest.map_structure(lambda rows: tf.gather(rows, index), kept)
                by_acceleration, by_velocity = tf.split(by_change, 2, -1)
                bends = [by_trace * bend for bend in bends]
                by_inputs, sums = self._pull_through(kernels, hidden, by_acceleration, bends)
                by_velocity = tf.pad(by_velocity, [[0, 0], [0, 0], [0, latent]])
                by_states.append(by_inputs[..., : 2 * latent] + by_velocity)
                found.insert(0, (by_trace, sums))
            earlier = adjoint + tf.pad(tf.add_n(by_states), [[0, 0], [0, 0], [0, 1]])
            if self.max_growth:
                norm = tf.norm(earlier, axis=-1, keepdims=True)
                earlier *= tf.where(norm > limit, limit / norm, 1.0)
            return earlier + tf.gather(upstream, index), found

        rows = upstream.shape[1:-1]
        sums = [[rows + kernel.shape[-2] for kernel in stack] for stack in kernels]
        last = tf.gather(upstream, self.num_steps)
        return self._scan(step, last, [(rows + 1, sums)] * len(OFFSETS), True)

    def _pull_through(
        self, kernels: Any, hidden: Any, by_outputs: tf.Tensor, by_slopes: Sequence[tf.Tensor]
    ) -> tuple[tf.Tensor, list[list[tf.Tensor]]]:
        """Takes transposed kernels. Returns the gradients by the inputs and by each layer's sum."""
        by_inputs, sums = [], []
        for number, (stack, layers) in enumerate(zip(kernels, hidden, strict=True)):
            own = [by_outputs]
            for depth in reversed(range(len(layers))):
                slope = self.layered.slope(*layers[depth])
                own.insert(0, _product(own[0], stack[depth + 1]) * slope)
                if number == 0:
                    own[0] += by_slopes[depth] * self.layered.curvature(*layers[depth])
            by_inputs.append(_product(own[0], stack[0]))
            sums.append(own)
        return tf.add_n(by_inputs), sums

    def _scan(self, step: Callable[..., Any], start: tf.Tensor, shapes: Any, reverse: bool) -> Any:
        """Returns the last value, and all that the steps kept, with zeros for those not taken."""

        def body(done: tf.Tensor, value: tf.Tensor, arrays: list[Any]) -> tuple[Any, ...]:
            index = self.num_steps - 1 - done if reverse else done
            value, kept = step(index, value)
            pairs = zip(arrays, tf.nest.flatten(kept), strict=True)
            return (
                done + 1,
                tf.ensure_shape(value, start.shape),
                [a.write(index, b) for a, b in pairs],
            )

        capacity, flat = self.schedule.shape[0], tf.nest.flatten(shapes)
        empty = [tf.TensorArray(start.dtype, capacity, element_shape=shape) for shape in flat]
        _, last, arrays = tf.while_loop(
            lambda done, *_: done < self.num_steps, body, (0, start, empty)
        )
        kept = [
            tf.ensure_shape(a.stack(), [capacity, *b]) for a, b in zip(arrays, flat, strict=True)
        ]
        return last, tf.nest.pack_sequence_as(shapes, kept)


def _weight_gradients(
    networks: Networks, stages: list[_Stage], slopes: Any, found: Any
) -> list[tf.Tensor]:
    """Returns them in the order of the flattened `networks`."""
    by_stage = []
    for stage, (first, second), (by_trace, sums) in zip(stages, slopes, found, strict=True):
        parts = []
        for stack, hidden, own in zip(networks.stacks, stage.hidden, sums, strict=True):
            inputs = [stage.inputs, *(after for _, after in hidden)]
            for (_, bias), values, by_sum in zip(stack, inputs, own, strict=True):
                axes = (0, 2) if bias.shape[1] == 1 else 0  # A bias may be one for each sequence.
                parts += [
                    _outer(values, by_sum),
                    tf.reshape(tf.reduce_sum(by_sum, axes), bias.shape),
                ]
        by_stage.append([*parts, _outer(first, by_trace * second)])
    return [tf.add_n(list(parts)) for parts in zip(*by_stage, strict=True)]


def _product(values: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """A sum of a few terms fuses with what follows it, where a matrix product is a call."""
    if kernel.shape[1] > _FEW_TERMS:
        return values @ kernel
    columns, rows = tf.split(values, kernel.shape[1], -1), tf.split(kernel, kernel.shape[1], 1)
    return tf.add_n([column * row for column, row in zip(columns, rows, strict=True)])


def _times(kept: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    steps, samples, batch, _ = kept.shape
    product = tf.reshape(_as_rows(kept) @ kernel, [samples, steps, batch, kernel.shape[-1]])
    return tf.transpose(product, [1, 0, 2, 3])


def _outer(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.matmul(_as_rows(first), _as_rows(second), transpose_a=True)


def _as_rows(kept: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.transpose(kept, [1, 0, 2, 3]), [kept.shape[1], -1, kept.shape[-1]])
