"""The tuned settings of each named dataset, and the figures published for it."""

from typing import Any

from ode2vae_tf.config import Config
from vae_zoo.core.options import require_choice

_IN_BOX = {"solver": "rk4", "augment": ("flip_x", "flip_y", "transpose", "reverse")}
_SEVERAL_BALLS = _IN_BOX | {
    "encoder_units": (256, 256),
    "field_units": (128, 128),
    "learning_rate": 2e-3,
}

_PRESETS: dict[str, dict[str, Any]] = {
    "projectile": {"latent_dim": 4, "num_steps": 3000},
    "pendulum": {"latent_dim": 4, "num_steps": 3000},
    "balls1": _IN_BOX | {"latent_dim": 6, "num_steps": 6000},
    "balls2": _SEVERAL_BALLS | {"latent_dim": 12, "num_steps": 6000},
    "balls3": _SEVERAL_BALLS | {"latent_dim": 25, "num_steps": 6000},
    "balls_mixed": _SEVERAL_BALLS | {"latent_dim": 25, "num_steps": 6000},
    "balls_radii": _IN_BOX | {"latent_dim": 6, "num_steps": 4000},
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

_THESIS = "Koyuncu (2021)"

# Test figures by dataset and source, under the names of metrics.json.
PUBLISHED: dict[str, dict[str, dict[str, float]]] = {
    "projectile": {_THESIS: {"mse": 0.0016, "psnr": 30.53, "nll": 27.83}},
    "mocap_many": {"Yildiz et al. (2019)": {"mse_forecast": 8.09}},
}


def preset(dataset: str, **overrides: Any) -> Config:
    """Returns the tuned configuration for a named dataset, with `overrides` laid over it."""
    require_choice("dataset", dataset, _PRESETS)
    return Config.from_dict({**_PRESETS[dataset], "dataset": dataset, **overrides})
