"""Seven variational autoencoders: VAE, IWAE, ADGM, SDGM, Householder, IAF and planar."""

from typing import TYPE_CHECKING

from vae_zoo.config import MODELS, Config
from vae_zoo.core import lazy
from vae_zoo.core.errors import DivergenceError, InputError
from vae_zoo.presets import preset

if TYPE_CHECKING:
    from vae_zoo.autoencoder import Autoencoder
    from vae_zoo.comparison import run_comparison
    from vae_zoo.data.catalog import load_dataset
    from vae_zoo.data.examples import Examples, Splits
    from vae_zoo.experiment import fit, load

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
        "Autoencoder": "vae_zoo.autoencoder",
        "Examples": "vae_zoo.data.examples",
        "Splits": "vae_zoo.data.examples",
        "fit": "vae_zoo.experiment",
        "load": "vae_zoo.experiment",
        "load_dataset": "vae_zoo.data.catalog",
        "run_comparison": "vae_zoo.comparison",
    },
)
