"""ODE2VAE: a variational autoencoder whose latent state follows a second-order ODE."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ode2vae_tf.config import Config
    from ode2vae_tf.data.catalog import load_dataset
    from ode2vae_tf.data.sequences import Sequences, Splits
    from ode2vae_tf.experiment import fit, load
    from ode2vae_tf.forecasting import Forecast, Forecaster
    from ode2vae_tf.presets import preset
    from vae_zoo.core.errors import DivergenceError, InputError

# Names load on first use, so that --help and flag errors do not wait for TensorFlow.
_HOMES = {
    "Config": "ode2vae_tf.config",
    "DivergenceError": "vae_zoo.core.errors",
    "Forecast": "ode2vae_tf.forecasting",
    "Forecaster": "ode2vae_tf.forecasting",
    "InputError": "vae_zoo.core.errors",
    "Sequences": "ode2vae_tf.data.sequences",
    "Splits": "ode2vae_tf.data.sequences",
    "fit": "ode2vae_tf.experiment",
    "load": "ode2vae_tf.experiment",
    "load_dataset": "ode2vae_tf.data.catalog",
    "preset": "ode2vae_tf.presets",
}

__all__ = [
    "Config",
    "DivergenceError",
    "Forecast",
    "Forecaster",
    "InputError",
    "Sequences",
    "Splits",
    "fit",
    "load",
    "load_dataset",
    "preset",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
