"""The tuned settings of each named dataset. An override counts by its value, not its presence."""

from collections import ChainMap
from typing import Any

from vae_zoo import kinds
from vae_zoo.config import FLOW_MODELS, Config
from vae_zoo.core.options import require_choice

# In a warm-up z is free, and takes the class over from y.
_FEW_LABELS = {"kl_warmup": 0.0, "batch_size": 128, "learning_rate": 3e-3, "num_steps": 8000}
_PRESETS: dict[str, dict[str, Any]] = {
    "mnist": {
        "latent_dim": 24,
        "batch_size": 256,
        "learning_rate": 6e-3,
        "kl_warmup": 0.3,
        "num_validations": 5,
        "binarization": "dynamic",
        "hidden_units": (256, 192, 192),
        "num_steps": 3000,
    },
    "pose": {"likelihood": "student", "num_steps": 4000},
    # On a CPU's budget, convolutions do not reach the error of PCA.
    "celeba": {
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
    },
}


def preset(dataset: str = "", **overrides: Any) -> Config:
    """Returns the tuned configuration of a dataset and `model`, with `overrides` laid over it.

    Examples:
        >>> vae_zoo.preset("mnist", model="iaf").binarization
        'dynamic'
    """
    if dataset:
        require_choice("dataset", dataset, _PRESETS)
    settings = _PRESETS.get(dataset, {}) | {"dataset": dataset}
    wanted = ChainMap(overrides, settings, Config().to_dict())
    if wanted["model"] in FLOW_MODELS:
        settings["num_flows"] = kinds.MODELS[wanted["model"]].num_flows
    if dataset == "mnist" and wanted["num_labels"]:
        settings |= _FEW_LABELS
    if (dataset, wanted["model"]) == ("pose", "iwae"):
        settings["gradient"] = "standard"  # On poses, dreg diverges at high learning rates.
    # A setting gives way to a value that rules it out.
    if overrides.get("likelihood") in ("gaussian", "student"):
        settings["binarization"] = "none"
    if wanted["binarization"] != "none":
        settings["likelihood"] = "auto"
    if wanted["network"] != "dense" or wanted["likelihood"] != "gaussian" or wanted["whiten"]:
        settings["num_components"] = 0
    return Config.from_dict(settings).replace(**overrides)
