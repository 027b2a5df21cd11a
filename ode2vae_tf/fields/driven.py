"""Adds the force of controls u to any field: u B + N(position, u), with N a network.

It does not depend on the velocity, so the trace is that of the field within.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from ode2vae_tf.fields.base import Field, at_each_time
from ode2vae_tf.solvers.layered import Networks


class Driven(Field):
    """The solver puts the controls of the moment in `draw["controls"]`."""

    def __init__(self, inner: Field, control_dim: int, **settings: Any) -> None:
        super().__init__(**settings, name="drive")
        self.inner, self.has_energy = inner, inner.has_energy
        self.add_bayesian_weight("gain", [control_dim, self.latent_dim])
        inputs = self.latent_dim + control_dim
        self.add_bayesian_network("force", inputs, self.latent_dim, self.output_gain)

    @property
    def num_weights(self) -> int:
        return self.inner.num_weights + super().num_weights

    def kl_divergence(self) -> tf.Tensor:
        return self.inner.kl_divergence() + super().kl_divergence()

    def noise_shapes(self) -> Any:
        return self.inner.noise_shapes(), super().noise_shapes()

    def draw(self, noise: Any, content: tf.Tensor, with_trace: bool) -> Any:
        own = {name: part.draw(noise[1][name]) for name, part in self.named_weights.items()}
        return own | {"inner": self.inner.draw(noise[0], content, with_trace)}

    def energy(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        return self.inner.energy(draw["inner"], state)

    def acceleration(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        return self.inner.acceleration(draw["inner"], state) + self._push(draw, state)

    def acceleration_and_trace(self, draw: Any, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        acceleration, trace = self.inner.acceleration_and_trace(draw["inner"], state)
        return acceleration + self._push(draw, state), trace

    def acceleration_over_time(self, draw: Any, states: tf.Tensor) -> tf.Tensor:
        """Here the controls are `[batch, time, control]`."""
        size = 2 * self.latent_dim
        both = tf.concat([states, draw["controls"] + tf.zeros_like(states[..., :1])], -1)
        return at_each_time(
            lambda one: self.acceleration(draw | {"controls": one[..., size:]}, one[..., :size]),
            both,
        )

    def as_networks(self, draw: Any) -> Networks | None:
        inner = self.inner.as_networks(draw["inner"])
        if inner is None:
            return None
        size, gain = self.latent_dim, draw["gain"]

        def blind_to(before: int, after: int, layers: Sequence[Any]) -> list[Any]:
            kernel, bias = layers[0]
            return [(tf.pad(kernel, [[0, 0], [before, after], [0, 0]]), bias), *layers[1:]]

        stacks = [
            *(blind_to(0, gain.shape[1], stack) for stack in inner.stacks),
            blind_to(size, 0, [draw[f"force_{index}"] for index in range(len(self.units) + 1)]),
            blind_to(2 * size, 0, [(gain, tf.zeros_like(gain[:, :1]))]),
        ]
        return inner._replace(stacks=stacks)

    def _push(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        inputs = tf.concat([state[..., self.latent_dim :], draw["controls"]], -1)
        force = draw["controls"] @ draw["gain"] + self.network("force", draw, inputs)
        inverse = self.inner.inverse_mass(draw["inner"], state)
        return force if inverse is None else tf.linalg.matvec(inverse, force)
