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
    settings: dict[str, Any] = {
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
    if config.dynamics_kind.driven:
        settings |= {
            "units": config.bends,
            "control_dim": control_dim,
            "num_members": config.num_members,
        }
        return pkgutil.resolve_name(config.dynamics_kind.field)(**settings)
    if own_name:
        field = own.build(own_name, **settings)
    else:
        field = pkgutil.resolve_name(config.dynamics_kind.field)(**settings)
    field = Damped(field, **settings) if config.damping else field
    return Driven(field, control_dim, **settings) if control_dim else field
