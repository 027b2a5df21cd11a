"""Builds the field that a run's options ask for."""

import pkgutil
from typing import Any

import numpy as np

from ode2vae_tf.config import Config
from ode2vae_tf.fields import own
from ode2vae_tf.fields.base import Field
from ode2vae_tf.fields.damped import Damped
from ode2vae_tf.fields.driven import Driven

_QUIET_GAIN = 0.1


def build(config: Config, own_name: str, rng: np.random.Generator, control_dim: int = 0) -> Field:
    """`own_name` is that of a user's class, which takes the place of `config.dynamics`."""
    settings = _settings(config, rng)
    if own_name:
        field = own.build(own_name, **settings)
    else:
        field = pkgutil.resolve_name(config.dynamics_kind.field)(**settings)
    field = Damped(field, **settings) if config.damping else field
    return Driven(field, control_dim, **settings) if control_dim else field


def for_law(config: Config, own_name: str, size: int) -> Field:
    """Returns a user's field of `size` positions, whose weights a law's parameters will be."""
    settings = _settings(config, np.random.default_rng(config.seed))
    return own.build(own_name, **settings | {"latent_dim": size, "kind": "deterministic"})


def _settings(config: Config, rng: np.random.Generator) -> dict[str, Any]:
    return {
        "latent_dim": config.latent_dim,
        "content_dim": config.content_size * config.content_drives_field + config.static_dim,
        "static_dim": config.static_dim,
        "num_objects": config.num_objects,
        "units": config.field_units,
        "activation": config.field_activation,
        "kind": config.field,
        "initial_variance": config.initial_weight_variance,
        "output_gain": _QUIET_GAIN if config.initialization == "quiet" else 1.0,
        "rng": rng,
    }
