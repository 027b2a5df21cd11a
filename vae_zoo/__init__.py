"""Seven variational autoencoders: VAE, IWAE, ADGM, SDGM, Householder, IAF and planar."""

from typing import TYPE_CHECKING

from vae_zoo.config import MODELS, Config
from vae_zoo.core import lazy
from vae_zoo.core.errors import DivergenceError, InputError
from vae_zoo.presets import preset

if TYPE_CHECKING:
    from vae_zoo.data.catalog import load_dataset
    from vae_zoo.data.examples import Examples, Splits
    from vae_zoo.inference.autoencoder import Autoencoder
    from vae_zoo.jobs.fit import fit, load
    from vae_zoo.study.plan import run_comparison

__all__ = [
    "MODELS",
    "Autoencoder",
    "Config",
    "DivergenceError",
    "Examples",
    "InputError",
    "Splits",
    "fit",
    "load",
    "load_dataset",
    "preset",
    "run_comparison",
]

__getattr__ = lazy.loader(
    __name__,
    {
        "Autoencoder": "vae_zoo.inference.autoencoder",
        "Examples": "vae_zoo.data.examples",
        "Splits": "vae_zoo.data.examples",
        "fit": "vae_zoo.jobs.fit",
        "load": "vae_zoo.jobs.fit",
        "load_dataset": "vae_zoo.data.catalog",
        "run_comparison": "vae_zoo.study.plan",
    },
)
