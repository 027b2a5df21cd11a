"""What the networks infer from a context, and what they draw from that."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow_probability import distributions as tfd

from ode2vae_tf.fields.path import Path


class Posterior(NamedTuple):
    """Diagonal Gaussians with the same batch axes. Without a content code, `content` is empty.

    Without static units, `static` is None.
    """

    position: tfd.Distribution
    velocity: tfd.Distribution
    content: tfd.Distribution
    static: tfd.Distribution | None = None

    def factors(self) -> list[tfd.Distribution]:
        """Returns them all, in the order of the noise."""
        return [factor for factor in self if factor is not None]

    def moments(self) -> dict[str, tf.Tensor]:
        return {
            f"{name}/{moment}": getattr(factor.distribution, moment)
            for name, factor in zip(self._fields, self.factors(), strict=False)
            for moment in ("loc", "scale")
        }

    @classmethod
    def of_moments(cls, moments: Mapping[str, tf.Tensor]) -> "Posterior":
        names = [name for name in cls._fields if f"{name}/loc" in moments]
        normals = (tfd.Normal(moments[f"{name}/loc"], moments[f"{name}/scale"]) for name in names)
        return cls(*(tfd.Independent(normal, 1) for normal in normals))


class Draw(NamedTuple):
    """Samples of everything latent, and the frames that they predict.

    Attributes:
        content: The content code, then the static units: `[sample, batch, size]`.
        frames: Elementwise over scaled values, `[sample, batch, time, *event]`.
    """

    posterior: Posterior
    field: Any
    content: tf.Tensor
    path: Path
    frames: tfd.Distribution


def log_densities_apart(draw: Draw) -> tuple[tf.Tensor, tf.Tensor]:
    """Splits log q(z_t) as Koyuncu's (4.4) and (4.5) do: only the velocity's part changes."""
    initial = draw.posterior.position.log_prob(draw.path.position[:, :, 0])
    position = initial[..., None] + tf.zeros_like(draw.path.log_density)
    return position, draw.path.log_density - position
