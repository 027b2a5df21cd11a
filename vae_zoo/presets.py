"""The tuned settings of each named dataset."""

from typing import Any

from vae_zoo import kinds
from vae_zoo.config import FLOW_MODELS, Config
from vae_zoo.core.options import require_choice

_TUNED: dict[str, Any] = {
    "latent_dim": 24,
    "batch_size": 256,
    "learning_rate": 6e-3,
    "kl_warmup": 0.3,
    "num_validations": 5,
}
# In a warm-up z is free, and takes the class over from y.
_FEW_LABELS = {"kl_warmup": 0.0, "batch_size": 128, "learning_rate": 3e-3, "num_steps": 8000}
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
_NEW_PEOPLE: dict[str, Any] = {"likelihood": "student", "num_steps": 4000}
# On a CPU's budget, convolutions do not reach the error of PCA.
_FACES: dict[str, Any] = {
    "likelihood": "gaussian",
    "noise": "fixed",
    "noise_scale": 0.25,
    "num_components": 256,
    "hidden_units": (512,),
    "activation": "softplus",
    "latent_dim": 64,
    "num_steps": 800,
    "num_validations": 8,
    "test_samples": 5,
}
# Whoever sets one of these gets the preset of release 0.1.0 under it.
_DENSITY_CHOICES = {"network", "filters", "binarization", "noise", "whiten", "init_from"}


def preset(dataset: str = "", **overrides: Any) -> Config:
    """Returns the tuned configuration of a dataset and `model`, with `overrides` laid over it.

    Examples:
        >>> vae_zoo.preset("mnist", model="iaf").binarization
        'dynamic'
    """
    if dataset:
        require_choice("dataset", dataset, _PRESETS)
    settings: dict[str, Any] = _base(dataset, overrides) | {"dataset": dataset}
    if overrides.get("model") in FLOW_MODELS:
        settings["num_flows"] = kinds.MODELS[overrides["model"]].num_flows
    if dataset == "mnist" and overrides.get("num_labels"):
        settings |= _FEW_LABELS
    if (dataset, overrides.get("model")) == ("pose", "iwae"):
        settings["gradient"] = "standard"  # At this preset's learning rate, dreg diverges.
    if overrides.get("likelihood") in ("gaussian", "student"):
        settings["binarization"] = "none"
    return Config(**settings).replace(**overrides)


def _base(dataset: str, overrides: dict[str, Any]) -> dict[str, Any]:
    retuned = {("pose", "person"): _NEW_PEOPLE, ("celeba", "frame"): _FACES}.get(
        (dataset, overrides.get("split_by", "frame"))
    )
    if (
        retuned is None
        or _DENSITY_CHOICES & set(overrides)
        or overrides.get("likelihood") not in (None, retuned["likelihood"])
        or overrides.get("reader_version") == 1
    ):
        return _PRESETS.get(dataset, {})
    return retuned
