"""What every acceleration field is: dv/dt = f_W(position, velocity), with Bayesian weights W."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ode2vae_tf.fields.activations import ACTIVATIONS
from ode2vae_tf.fields.bayesian import BayesianDense, BayesianWeight
from ode2vae_tf.solvers.layered import Networks
from vae_zoo.core.nn import networks


class Field(keras.Layer):
    """A kind of field adds its weights in `create_weights` and defines `acceleration`.

    The other methods have defaults. Solvers pass gradients only to the state and the draw, so
    `acceleration` must take whatever is learned from its `draw`, and never from `self`.
    The arguments, but for `kind` and `initial_variance`, become attributes.

    Args:
        latent_dim: The size of the position.
        content_dim: The size of all that the field sees and that never moves, which may be 0: any
            content code, then `static_dim` static units.
        units, activation: --field_units and --field_activation, for a kind that has a network.
        output_gain: What --initialization asks of the first accelerations' size.
        kind: --field: "bayesian", "tied" or "deterministic".
        rng: Seeds the initial weights.

    Examples:
        >>> class Spring(ode2vae_tf.Field):
        ...     def create_weights(self):
        ...         self.add_bayesian_weight("stiffness", [self.latent_dim], "ones")
        ...
        ...     def acceleration(self, draw, state):
        ...         return -draw["stiffness"] * state[..., self.latent_dim :]
    """

    has_energy = False

    def __init__(
        self,
        *,
        latent_dim: int,
        content_dim: int,
        units: Sequence[int],
        activation: str,
        kind: str,
        initial_variance: float,
        output_gain: float,
        rng: np.random.Generator,
        num_objects: int = 1,
        static_dim: int = 0,
        name: str = "field",
    ) -> None:
        super().__init__(name=name)
        self.latent_dim, self.content_dim = latent_dim, content_dim
        self.units, self.activation = tuple(units), activation
        self.output_gain, self.rng = output_gain, rng
        self.num_objects, self.static_dim = num_objects, static_dim
        self._log_variance = None if kind == "deterministic" else math.log(initial_variance)
        if kind == "tied":
            start = keras.initializers.Constant(self._log_variance)
            self._log_variance = self.add_weight((1,), start, name="log_variance")
        self._parts: list[BayesianWeight | BayesianDense] = []
        self.create_weights()
        self.built = True

    def create_weights(self) -> None:
        """Calls `add_bayesian_weight` and `add_bayesian_dense`."""

    def add_bayesian_weight(
        self, name: str, shape: Sequence[int], initializer: Any = "zeros"
    ) -> BayesianWeight:
        """`draw[name]` is then `[sample, *shape]`, or `[sample, 1, size]` for a vector."""
        with keras.name_scope(self.name):
            part = BayesianWeight(tuple(shape), initializer, self._log_variance, name)
        self._parts.append(part)
        return part

    def add_bayesian_network(self, name: str, inputs: int, outputs: int, gain: float) -> None:
        """Adds dense layers with `units` between. `network` applies them."""
        sizes = [inputs, *self.units, outputs]
        for index, shape in enumerate(itertools.pairwise(sizes)):
            self.add_bayesian_dense(
                f"{name}_{index}", shape, gain if index == len(self.units) else 1.0
            )

    def network(self, name: str, draw: Any, inputs: tf.Tensor) -> tf.Tensor:
        for index in range(len(self.units) + 1):
            kernel, bias = draw[f"{name}_{index}"]
            inputs = (
                ACTIVATIONS[self.activation].apply(inputs) if index else inputs
            ) @ kernel + bias
        return inputs

    def add_bayesian_dense(
        self, name: str, shape: tuple[int, int], gain: float = 1.0
    ) -> BayesianDense:
        """`draw[name]` is then a kernel and a bias, for `inputs @ kernel + bias`."""
        with keras.name_scope(self.name):
            part = BayesianDense(shape, networks.glorot(self.rng, gain), self._log_variance, name)
        self._parts.append(part)
        return part

    @property
    def named_weights(self) -> dict[str, Any]:
        return {part.name: part for part in self._parts}

    @property
    def num_weights(self) -> int:
        return sum(part.num_weights for part in self._parts)

    def kl_divergence(self) -> tf.Tensor:
        return tf.add_n([part.kl_divergence() for part in self._parts] or [tf.zeros([])])

    def noise_shapes(self) -> Any:
        """Returns nested `tf.TensorShape`s: the standard normal noise of one sample of W."""
        return {part.name: part.noise_shape for part in self._parts}

    def draw(self, noise: Any, content: tf.Tensor, with_trace: bool) -> Any:
        """Fixes the weights for whole trajectories, as nested tensors.

        Args:
            noise: Like `noise_shapes`, with a leading sample axis.
            content: `[sample, batch, content]`. It is `draw["content"]` if the field sees it.
            with_trace: Whether the draw will be used for `acceleration_and_trace`.
        """
        drawn = {part.name: part.draw(noise[part.name]) for part in self._parts}
        return drawn | ({"content": content} if self.content_dim else {})

    def acceleration(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        """Maps [velocity, position], `[sample, batch, 2 latent]`, to `[sample, batch, latent]`."""
        raise NotImplementedError(f"{type(self).__name__} must define acceleration(draw, state).")

    def acceleration_and_trace(self, draw: Any, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Also returns the exact Tr(df/dvelocity), `[sample, batch]`, by one gradient a unit."""
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(state)
            acceleration = self.acceleration(draw, state)
            units = tf.unstack(acceleration, self.latent_dim, -1)
        rows = [tape.gradient(unit, state, unconnected_gradients="zero") for unit in units]
        return acceleration, tf.add_n([row[..., index] for index, row in enumerate(rows)])

    def as_networks(self, draw: Any) -> Networks | None:
        """A field that is just a sum of dense networks may say so, for a faster gradient."""
        return None

    def energy(self, draw: Any, state: tf.Tensor) -> tf.Tensor:
        """Returns `[sample, batch]`. Only a kind that sets `has_energy` defines it."""
        raise NotImplementedError

    def inverse_mass(self, draw: Any, state: tf.Tensor) -> tf.Tensor | None:
        """Returns the matrices that turn a force into an acceleration, or None for unit mass."""
        return None

    @property
    def block_size(self) -> int:
        """The units that damping couples. Each block of so many gets the same weights."""
        return self.latent_dim

    def acceleration_over_time(self, draw: Any, states: tf.Tensor) -> tf.Tensor:
        """As `acceleration`, for states `[sample, batch, time, 2 latent]`."""
        return at_each_time(lambda state: self.acceleration(draw, state), states)


def at_each_time(function: Callable[[tf.Tensor], tf.Tensor], states: tf.Tensor) -> tf.Tensor:
    """Applies a function of `[sample, batch, size]` along the third of four axes."""
    values = tf.map_fn(function, tf.transpose(states, [2, 0, 1, 3]))
    return tf.transpose(values, [1, 2, 0, *range(3, values.shape.rank)])
