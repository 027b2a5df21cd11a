"""The tuned settings of each named dataset, and the figures published for it."""

from typing import Any

from ode2vae_tf.config import Config
from vae_zoo.core.options import require_choice

_PRESETS: dict[str, dict[str, Any]] = {
    "projectile": {"latent_dim": 4, "num_steps": 3000},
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
