"""The tuned settings of each named dataset. An override counts by its value, not its presence."""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from ode2vae_tf.config import Config
from vae_zoo.core.options import require_choice

# Two latent units learn faster, but some seeds then fold the paths and miss the bounce.
_PROJECTILE: dict[str, Any] = {
    "latent_dim": 3,
    "encoder_pooling": 2,
    "encoder_units": (64, 64),
    "field_units": (32, 32),
    "decoder_units": (64, 64, 128),
    "activation": "relu",  # With silu, frames far past the trained ones turn white.
    "time_per_frame": 0.35,
    "trajectory_kl": 0.005,
    "weight_kl": 3e-4,
    "initial_weight_variance": 1e-7,
    "optimizer": "soap",
    "learning_rate": 0.01,
    "batch_size": 20,
    "num_steps": 700,
    "kl_warmup": 0.05,
    "curriculum_share": 0.1,
    "num_validations": 2,
}
_IN_BOX: dict[str, Any] = {
    "solver": "rk4",
    "optimizer": "soap",
    "num_steps": 2000,
    "batch_size": 64,
    "learning_rate": 7e-3,
    "encoder_pooling": 2,
    "field_activation": "silu",
    "time_per_frame": 0.25,
    "trajectory_kl": 0.005,
    "augment": ("flip_x", "flip_y", "transpose", "reverse"),
}
_SEVERAL_BALLS = _IN_BOX | {
    "network": "blobs",
    "num_objects": 3,
    "latent_dim": 9,
    "encoder_units": (128, 128),
    "field_units": (128, 128),
    "decoder_units": (16,),
    "time_per_frame": 0.125,
}
_COLLIDING = _SEVERAL_BALLS | {
    "network": "tracks",
    "dynamics": "pairwise",
    "encoder_units": (64, 64),
    "batch_size": 32,
    "num_validations": 5,
}
# What the pairwise field of `_COLLIDING` brings with it. Any other field would fail with these.
_PAIRWISE: dict[str, Any] = {
    "field_units": (),
    "solver": "leapfrog",
    "time_per_frame": 1.0,
    "steps_per_frame": 8,
    "max_gradient_growth": 10.0,
    "trajectory_kl": 1e-4,
    "weight_kl": 1e-4,
    "initial_weight_variance": 1e-8,
    "learning_rate": 0.02,
}
# Two units of position leave no room for the object's look, which so ends up in the content code.
_TWO_LOOKS = _IN_BOX | {
    "model": "content",
    "latent_dim": 2,
    "trajectory_kl": 0.5,
    "num_steps": 1500,
}
_MOCAP: dict[str, Any] = {
    "solver": "rk4",
    "num_steps": 1000,
    "learning_rate": 5e-3,
    "latent_dim": 3,
    "encoder_units": (64, 64),
    "decoder_units": (64, 64),
    "time_per_frame": 0.1,
    "scaling": "shared",
    "noise": "fixed",
    "noise_scale": 0.3,
    "window_length": 150,
    # Error on the three validation walks is mostly drift in phase, and picks weights by luck.
    "selection": "last",
}
# Unseen walks differ from the training ones mostly in pace; all three validation walks are slower.
_MANY_WALKS = _MOCAP | {
    "slow_down": 0.12,
    "speed_up": 0.05,
    "latent_dim": 6,
    "window_length": 200,
    "curriculum_share": 0.5,
    "optimizer": "soap",
    "batch_size": 16,
    "num_steps": 1600,
    "num_validations": 5,
    "calibrate": True,
}
_DIGITS: dict[str, Any] = {
    "solver": "rk4",
    "latent_dim": 16,
    "encoder_units": (256,),
    "field_units": (128, 128),
    "decoder_units": (256, 256),
}

_PRESETS: dict[str, dict[str, Any]] = {
    "projectile": _PROJECTILE,
    "pendulum": {"latent_dim": 4, "num_steps": 2000, "solver": "rk4"},
    "balls1": _IN_BOX,
    "balls2": _COLLIDING | {"num_objects": 2, "latent_dim": 4},
    "balls3": _COLLIDING | {"latent_dim": 6},
    "balls_mixed": _SEVERAL_BALLS | {"num_steps": 5000},
    "balls_radii": _TWO_LOOKS | {"content_drives_field": True},
    # An upright heart has only one mirror image.
    "dsprites": _TWO_LOOKS | {"augment": ("flip_x", "reverse")},
    "bballs": _SEVERAL_BALLS | {"network": "dense", "latent_dim": 25, "decoder_units": (256, 256)},
    "mocap_many": _MANY_WALKS,
    "mocap_single": _MOCAP,
    "rotating_mnist": _DIGITS | {"optimizer": "soap", "trajectory_kl": 0.005, "num_steps": 1500},
    # The task is to fit the training digits, which unseen validation digits cannot judge.
    "rotating_mnist_gaps": _DIGITS | {"context_length": 1, "selection": "last"},
}

# The betas that --model=NAME brings with it.
VARIANTS = {"ode2vae": (1.0, 1.0), "beta": (2.0, 4.0), "content": (1.0, 1.0)}


def preset(dataset: str, **overrides: Any) -> Config:
    """Returns the tuned configuration for a named dataset, with `overrides` laid over it.

    Examples:
        >>> ode2vae_tf.preset("projectile", seed=1).solver
        'dopri5'
    """
    config = base(dataset, overrides)
    return as_variant(config, overrides.get("model", config.model)).replace(**overrides)


def base(dataset: str, overrides: Mapping[str, Any]) -> Config:
    """Returns the preset, ready for `overrides` to be laid over it."""
    require_choice("dataset", dataset, _PRESETS)
    settings = _PRESETS[dataset]
    if settings.get("dynamics") == "pairwise":
        settings = _with_parts_that_fit(settings, overrides)
    return Config(**settings, dataset=dataset).settled()


def _with_parts_that_fit(settings: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Replaces each part of `_COLLIDING` that cannot work with the values of `overrides`."""
    settings = dict(settings)
    wanted = ChainMap(dict(overrides), settings, Config().to_dict())
    if wanted["latent_dim"] != 2 * wanted["num_objects"] or wanted["context_length"] == 1:
        settings["network"] = "blobs"
    if wanted["network"] != "tracks":
        settings["dynamics"] = "dense"
    if wanted["dynamics"] == "pairwise":
        settings |= _PAIRWISE | {"dynamics": "pairwise"}
    if wanted["damping"]:
        settings["solver"] = "rk4"
    return settings


def as_variant(config: Config, model: str) -> Config:
    require_choice("model", model, VARIANTS)
    position, velocity = VARIANTS[model]
    return config.replace(model=model, beta_position=position, beta_velocity=velocity)
