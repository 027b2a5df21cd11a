"""The field of Yildiz et al. (2019): a dense network with Gaussian weights."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from ode2vae_tf.fields.activations import ACTIVATIONS
from ode2vae_tf.fields.base import Field
from ode2vae_tf.fields.bayesian import Weights
from ode2vae_tf.solvers.layered import Networks


class FieldDraw(NamedTuple):
    """Drawn weights, and what the trace needs of them that does not depend on the state."""

    layers: tuple[Weights, ...]
    trace_factors: tuple[tf.Tensor, ...] = ()


class AccelerationField(Field):
    """Its input is ordered [velocity, position, content], where the content may be empty."""

    def create_weights(self) -> None:
        self._activation = ACTIVATIONS[self.activation]
        sizes = [2 * self.latent_dim + self.content_dim, *self.units, self.latent_dim]
        gains = [*[1.0] * len(self.units), self.output_gain]
        self.dense = [
            self.add_bayesian_dense(f"layer_{index}", shape, gains[index])
            for index, shape in enumerate(itertools.pairwise(sizes))
        ]

    def noise_shapes(self) -> tuple[Weights, ...]:
        return tuple(layer.noise_shape for layer in self.dense)

    def draw(self, noise: Sequence[Weights], content: tf.Tensor, with_trace: bool) -> FieldDraw:
        layers = [layer.draw(part) for layer, part in zip(self.dense, noise, strict=True)]
        if self.content_dim:
            # The content never changes, so it is a bias for each sequence.
            kernel, bias = layers[0]
            size = 2 * self.latent_dim
            layers[0] = Weights(kernel[:, :size], bias + content @ kernel[:, size:])
        if not with_trace or len(layers) != 3:
            return FieldDraw(tuple(layers))
        first, second, third = (layer.kernel for layer in layers)
        around = third @ first[:, : self.latent_dim]
        return FieldDraw(tuple(layers), (second * tf.linalg.matrix_transpose(around),))

    def acceleration(self, draw: FieldDraw, state: tf.Tensor) -> tf.Tensor:
        return self._forward(draw, state)[0]

    def acceleration_and_trace(
        self, draw: FieldDraw, state: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Also returns the exact Tr(df/dvelocity), `[sample, batch]`.

        With slopes d1, d2 and kernels W1, W2, W3, the Jacobian is W1v diag(d1) W2 diag(d2) W3,
        where W1v is the velocity's rows. Its trace is sum((d1 @ M) * d2), with
        M = W2 * transpose(W3 @ W1v) fixed for a draw. Other depths carry all tangents at once.
        """
        acceleration, hidden = self._forward(draw, state)
        slopes = [self._activation.slope(*pair) for pair in hidden]
        if draw.trace_factors:
            return acceleration, tf.reduce_sum((slopes[0] @ draw.trace_factors[0]) * slopes[1], -1)
        tangents = draw.layers[0].kernel[:, None, : self.latent_dim]
        for slope, layer in zip(slopes, draw.layers[1:], strict=True):
            tangents = tf.einsum("sbqi,sio->sbqo", tangents * slope[:, :, None], layer.kernel)
        trace = tf.reduce_sum(tangents * tf.eye(self.latent_dim), [-2, -1])
        return acceleration, trace + tf.zeros_like(state[..., 0])

    def acceleration_over_time(self, draw: FieldDraw, states: tf.Tensor) -> tf.Tensor:
        # A new time axis on the weights lets them broadcast, with a bias for each sequence if any.
        layers = tuple(Weights(kernel[:, None], bias[:, :, None]) for kernel, bias in draw.layers)
        return self.acceleration(FieldDraw(layers), states)

    def as_networks(self, draw: FieldDraw) -> Networks | None:
        # A subclass may have changed the acceleration.
        if type(self) is not AccelerationField or not draw.trace_factors:
            return None
        return Networks([list(draw.layers)], draw.trace_factors[0])

    def _forward(
        self, draw: FieldDraw, state: tf.Tensor
    ) -> tuple[tf.Tensor, list[tuple[tf.Tensor, tf.Tensor]]]:
        """Returns the output, and each hidden layer before and after its activation."""
        hidden = []
        for kernel, bias in draw.layers[:-1]:
            before = state @ kernel + bias
            state = self._activation.apply(before)
            hidden.append((before, state))
        return state @ draw.layers[-1].kernel + draw.layers[-1].bias, hidden
