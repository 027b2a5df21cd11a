"""The field of a driven machine: linear, plus a few units that each bend along one direction.

inputs   = [v / speed, s, u, 1]
features = [inputs, bend(inputs @ ridges)]
dv/dt    = force * features @ kernel

`units` counts the squares, cubes, steps and ramps among the bends. A spring is a cube of a
position, dry friction is a step of a speed, and a limit is a ramp. Squares and cubes level off far
outside the data, so the field grows no faster than a linear one.
"""

from typing import Any

import tensorflow as tf

from ode2vae_tf.fields.base import Field
from ode2vae_tf.solvers import rules

BENDS = ("square", "cube", "step", "ramp")
_LEVEL_OFF = 8.0


class MachineField(Field):
    """It reads `draw["controls"]`, and computes in the type of its state and draw.

    Its posterior is an even mixture of `members` fits, which the samples take in turn.
    """

    def __init__(self, *, control_dim: int, num_members: int = 1, **settings: Any) -> None:
        self.control_dim, self.num_members = control_dim, num_members
        super().__init__(**settings)

    def create_weights(self) -> None:
        count = self.num_members
        self.add_bayesian_weight("speed", [count, 1, self.latent_dim], "ones")
        self.add_bayesian_weight("force", [count, 1, self.latent_dim], "ones")
        self.add_bayesian_weight("ridges", [count, self.num_inputs, sum(self.units)])
        self.add_bayesian_weight("kernel", [count, self.num_features, self.latent_dim])

    def members_of(self, num_samples: Any) -> tf.Tensor:
        return tf.range(num_samples) % self.num_members

    def draw(self, noise: Any, content: Any, with_trace: bool) -> Any:
        members = self.members_of(tf.shape(noise["speed"])[0])
        drawn = super().draw(noise, content, with_trace)
        return {name: tf.gather(part, members, batch_dims=1) for name, part in drawn.items()}

    @property
    def num_inputs(self) -> int:
        return 2 * self.latent_dim + self.control_dim + 1

    @property
    def num_features(self) -> int:
        return self.num_inputs + sum(self.units)

    def features(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        """Returns what the acceleration and the measured values are linear in."""
        one = tf.ones_like(state[..., :1])
        velocity, position = state[..., : self.latent_dim], state[..., self.latent_dim :]
        inputs = tf.concat([velocity / draw["speed"], position, draw["controls"] * one, one], -1)
        if not any(self.units):
            return inputs
        parts = tf.split(product(inputs, draw["ridges"]), self.units, -1)
        bent = [
            _bend(kind, part) for kind, part in zip(BENDS, parts, strict=True) if part.shape[-1]
        ]
        return tf.concat([inputs, *bent], -1)

    def acceleration(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        return draw["force"] * product(self.features(draw, state), draw["kernel"])

    def advance(
        self, draw: Any, state: tf.Tensor, ends: tuple[Any, Any], gap: tf.Tensor, num_steps: Any
    ) -> tf.Tensor:
        """Takes RK4 steps across `gap`, as the controls go from one of `ends` to the other.

        Args:
            num_steps: A number, or a tensor like `gap`.
        """
        size, count = self.latent_dim, tf.cast(num_steps, state.dtype)
        change = ends[1] - ends[0]

        def step(index: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            shares = iter((0.0, 0.5, 0.5, 1.0))

            def derivative(state: tf.Tensor, _: Any) -> tf.Tensor:
                share = (tf.cast(index, state.dtype) + next(shares)) / count
                own = {**draw, "controls": ends[0] + share * change}
                return tf.concat([self.acceleration(own, state), state[..., :size]], -1)

            length = tf.cast(index < num_steps, state.dtype) * gap / count
            return index + 1, rules.rk4(derivative, state, length, None)

        if not isinstance(num_steps, int):
            most = tf.reduce_max(num_steps)
            return tf.while_loop(lambda index, _: index < most, step, (0, state))[1]
        for index in range(num_steps):
            state = step(index, state)[1]
        return state


def product(rows: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """As `rows @ matrix`. XLA fuses this form, which is far faster for matrices so small."""
    return tf.reduce_sum(rows[..., None] * matrix[:, None], -2)


def _bend(kind: str, values: tf.Tensor) -> tf.Tensor:
    if kind == "step":
        return values * tf.math.rsqrt(1 + values * values)
    if kind == "ramp":
        return (values + tf.sqrt(1 + values * values)) / 2
    values = tf.clip_by_value(values, -_LEVEL_OFF, _LEVEL_OFF)
    return values * values if kind == "square" else values * values * values
