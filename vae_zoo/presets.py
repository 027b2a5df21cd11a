"""The tuned settings of each named dataset, and the figures published for it."""

from typing import Any

from vae_zoo.config import Config
from vae_zoo.core.options import require_choice

_TUNED: dict[str, Any] = {
    "latent_dim": 24,
    "batch_size": 256,
    "learning_rate": 6e-3,
    "kl_warmup": 0.3,
    "num_validations": 5,
}
_PRESETS: dict[str, dict[str, Any]] = {
    "mnist": {
        **_TUNED,
        "binarization": "dynamic",
        "hidden_units": (256, 192, 192),
        "num_steps": 3000,
    },
    "pose": {
        **_TUNED,
        "whiten": True,
        "encoder_limit": 5.0,  # A few frames lie 20 to 30 spreads from the rest.
        "noise_scale": 1e-3,
        "num_steps": 2500,
        "test_samples": 10,
    },
    "celeba": {
        "network": "conv",
        "filters": 32,
        "latent_dim": 128,
        "batch_size": 64,
        "learning_rate": 1e-3,
        "num_steps": 20_000,
        "test_samples": 5,
    },
}

# Test bounds of D'Cruz (2017), by `Config.label`. Its images are grey levels.
_THESIS = {
    "mnist": {
        "vae": -98.96,
        "iwae_K5": -96.15,
        "adgm": -98.07,
        "sdgm": -95.74,
        "householder_T10": -99.12,
    },
    "pose": {
        "vae": 126.03,
        "iwae_K5": 122.91,
        "adgm": 127.08,
        "sdgm": 142.96,
        "householder_T10": 133.03,
        "iaf_T8": 146.21,
    },
    "celeba": {
        "vae": -6331.26,
        "iwae_K5": -6312.24,
        "adgm": -6331.93,
        "sdgm": -6311.40,
        "householder_T10": -6333.25,
    },
}
_FLOW_LENGTHS = {"householder": 10, "iaf": 4, "planar": 8}


def preset(dataset: str = "", **overrides: Any) -> Config:
    """Returns the tuned configuration of a dataset and `model`, with `overrides` laid over it."""
    if dataset:
        require_choice("dataset", dataset, _PRESETS)
    settings: dict[str, Any] = _PRESETS.get(dataset, {}) | {"dataset": dataset}
    if overrides.get("model") in _FLOW_LENGTHS:
        settings["num_flows"] = _FLOW_LENGTHS[overrides["model"]]
    if (dataset, overrides.get("model")) == ("pose", "iwae"):
        settings["gradient"] = "standard"  # At this preset's learning rate, dreg diverges.
    if overrides.get("likelihood") == "gaussian":
        settings["binarization"] = "none"
    return Config(**settings).replace(**overrides)


def published(config: Config, likelihood: str) -> float | None:
    """Returns the thesis's bound for this model, if `config` treats the data as it does."""
    protocol = ("binarization", "split_by", "image_size", "grey")
    same = all(getattr(config, name) == getattr(Config, name) for name in protocol)
    if not same or (likelihood == "gaussian") != (config.dataset == "pose"):
        return None
    return _THESIS.get(config.dataset, {}).get(config.label)
