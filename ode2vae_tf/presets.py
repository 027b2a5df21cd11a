"""The tuned settings of each named dataset, and the figures published for it."""

from typing import Any

from ode2vae_tf.config import Config
from vae_zoo.core.options import require_choice

_IN_BOX: dict[str, Any] = {
    "solver": "rk4",
    "optimizer": "soap",
    "learning_rate": 5e-3,
    "encoder_pooling": 2,
    "field_activation": "silu",
    "time_per_frame": 0.25,
    "trajectory_kl": 0.005,
    "augment": ("flip_x", "flip_y", "transpose", "reverse"),
}
_SEVERAL_BALLS = _IN_BOX | {
    "encoder_units": (256, 256, 256),
    "field_units": (128, 128),
    "decoder_units": (128, 256, 256),
}

_PRESETS: dict[str, dict[str, Any]] = {
    "projectile": {"latent_dim": 4, "num_steps": 3000},
    "pendulum": {"latent_dim": 4, "num_steps": 3000},
    "balls1": _IN_BOX | {"latent_dim": 6, "num_steps": 6000},
    "balls2": _SEVERAL_BALLS | {"latent_dim": 12, "num_steps": 6000},
    "balls3": _SEVERAL_BALLS | {"latent_dim": 25, "num_steps": 6000},
    "balls_mixed": _SEVERAL_BALLS | {"latent_dim": 25, "num_steps": 6000},
    "balls_radii": _IN_BOX | {"model": "content", "latent_dim": 6, "num_steps": 4000},
    "dsprites": _IN_BOX | {"latent_dim": 6, "num_steps": 4000, "augment": ("flip_x", "reverse")},
    "bballs": _SEVERAL_BALLS | {"latent_dim": 25, "num_steps": 6000},
    "mocap_single": {"latent_dim": 3},
    "rotating_mnist": {
        "latent_dim": 16,
        "solver": "rk4",
        "num_steps": 3000,
        "encoder_units": (256,),
        "decoder_units": (256, 256),
        "field_units": (128, 128),
    },
    "rotating_mnist_gaps": {
        "latent_dim": 16,
        "solver": "rk4",
        "num_steps": 3000,
        "context_length": 1,
        "selection": "last",
        "encoder_units": (256,),
        "decoder_units": (256, 256),
        "field_units": (128, 128),
    },
    "mocap_many": {
        "latent_dim": 3,
        "solver": "rk4",
        "time_per_frame": 0.1,
        "scaling": "shared",
        "noise": "fixed",
        "noise_scale": 0.2,
        "encoder_units": (64, 64),
        "decoder_units": (64, 64),
        "window_length": 100,
        "num_steps": 2000,
    },
}

# What --model=NAME adds to a preset.
VARIANTS: dict[str, dict[str, Any]] = {
    "ode2vae": {},
    "beta": {"beta_position": 2.0, "beta_velocity": 4.0},
    "content": {},
}

# Test MSE, PSNR and NLL of Koyuncu (2021), tables 5.1 to 5.8.
_THESIS = {
    "projectile": (0.0016, 30.53, 27.83),
    "pendulum": (0.0007, 33.63, 26.56),
    "balls1": (0.0027, 28.26, 42.51),
    "balls2": (0.0100, 22.22, 96.43),
    "balls3": (0.0196, 18.44, 154.93),
    "balls_mixed": (0.0323, 16.51, 176.58),
    "balls_radii": (0.0172, 19.81, 97.01),
    "dsprites": (0.0384, 15.17, 142.29),
}
_PUBLISHED: dict[str, dict[str, dict[str, float]]] = {
    **{
        dataset: {"Koyuncu (2021)": dict(zip(("mse", "psnr", "nll"), figures, strict=True))}
        for dataset, figures in _THESIS.items()
    },
    "mocap_many": {"Yildiz et al. (2019)": {"mse_forecast": 8.09}},
}


def preset(dataset: str, **overrides: Any) -> Config:
    """Returns the tuned configuration for a named dataset, with `overrides` laid over it."""
    require_choice("dataset", dataset, _PRESETS)
    options = {**_PRESETS[dataset], "dataset": dataset}
    variant = VARIANTS.get(overrides.get("model", options.get("model", "ode2vae")), {})
    return Config.from_dict(options | variant | overrides)


def published(config: Config) -> dict[str, dict[str, float]]:
    """Returns test figures by source, if `config` follows the protocol that they were made with."""
    protocol = ("context_length", "sequence_length", "resolution")
    if any(getattr(config, name) != getattr(Config, name) for name in protocol):
        return {}
    return _PUBLISHED.get(config.dataset, {})
