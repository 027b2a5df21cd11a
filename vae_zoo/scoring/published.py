"""The test figures that others have published for the named datasets."""

from vae_zoo.config import Config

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


def bound_for(config: Config, likelihood: str) -> float | None:
    """Returns the thesis's bound for this model, if `config` treats the data as it does."""
    protocol = ("binarization", "image_size", "grey")
    same = all(getattr(config, name) == getattr(Config, name) for name in protocol)
    if config.dataset == "pose" and config.split_by != "frame":
        return None
    if not same or (likelihood != "bernoulli") != (config.dataset == "pose"):
        return None
    return _THESIS.get(config.dataset, {}).get(config.label)
