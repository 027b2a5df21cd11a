"""Slices of a learned potential, through the places that mean paths visit."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import tensorflow as tf

from ode2vae_tf.plots import energy as energy_plots

if TYPE_CHECKING:
    from ode2vae_tf.models.ode2vae import ODE2VAE

_POINTS = 61
_MARGIN = 0.1
_NUM_SHOWN = 4


class Slice(NamedTuple):
    """V less its least value, in the data's unit of time, on a grid over one or two `axes`."""

    axes: list[np.ndarray]
    potential: np.ndarray


def slices(model: "ODE2VAE", position: np.ndarray, content: Any) -> list[Slice]:
    """Moves the first two units, or the only one, and holds the others where they started.

    Args:
        position: Mean paths, `[sequence, time, latent]`. Each gets a slice.
        content: What the field sees of each, `[sequence, size]`.
    """
    low, high = position[..., :2].min((0, 1)), position[..., :2].max((0, 1))
    margin = _MARGIN * (high - low) + 1e-6
    axes = list(np.linspace(low - margin, high + margin, _POINTS).T)
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))
    field, found = model.field, []
    noise = tf.nest.map_structure(lambda shape: tf.zeros([1, *shape]), field.noise_shapes())
    for start, own in zip(position[:, 0], content, strict=True):
        at_rest = np.tile(np.concatenate([0 * start, start]), (1, len(grid), 1))
        at_rest[..., len(start) : len(start) + len(axes)] = grid
        draw = field.draw(noise, tf.tile(own[None, None], [1, len(grid), 1]), with_trace=False)
        values = model.time_factor**2 * field.energy(draw, tf.constant(at_rest)).numpy()
        found.append(Slice(axes, (values - values.min()).reshape([_POINTS] * len(axes))))
    return found


def draw_figures(model: "ODE2VAE", path: Mapping[str, Any], directory: Path) -> None:
    """Draws energy.png and potential.png for the outputs of `Forecaster.mean_path`."""
    position, velocity, energy = (
        path[name][:_NUM_SHOWN] for name in ("position", "velocity", "energy")
    )
    energy_plots.over_time(directory / "energy.png", energy, velocity)
    # A content code is not among the outputs, so the field sees its prior's mean.
    content = np.zeros((len(position), model.field.content_dim), np.float32)
    if model.config.static_dim:
        content[:, -model.config.static_dim :] = path["static"][:_NUM_SHOWN]
    top = float(np.square(velocity).sum(-1).max()) or 1.0
    energy_plots.potential(
        directory / "potential.png", slices(model, position, content), position, top
    )
