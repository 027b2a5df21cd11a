"""ODE2VAE: a variational autoencoder whose latent state follows a second-order ODE."""

from typing import TYPE_CHECKING

from vae_zoo.core import lazy

if TYPE_CHECKING:
    from ode2vae_tf.config import Config
    from ode2vae_tf.continuation import Prediction
    from ode2vae_tf.data.catalog import load_dataset
    from ode2vae_tf.data.readers import read_sequences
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
    "Prediction": "ode2vae_tf.continuation",
    "Sequences": "ode2vae_tf.data.sequences",
    "Splits": "ode2vae_tf.data.sequences",
    "fit": "ode2vae_tf.experiment",
    "load": "ode2vae_tf.experiment",
    "load_dataset": "ode2vae_tf.data.catalog",
    "preset": "ode2vae_tf.presets",
    "read_sequences": "ode2vae_tf.data.readers",
}

__all__ = [
    "Config",
    "DivergenceError",
    "Forecast",
    "Forecaster",
    "InputError",
    "Prediction",
    "Sequences",
    "Splits",
    "fit",
    "load",
    "load_dataset",
    "preset",
    "read_sequences",
]

__getattr__ = lazy.loader(__name__, _HOMES)
