"""ODE2VAE: a variational autoencoder whose latent state follows a second-order ODE."""

from typing import TYPE_CHECKING

from vae_zoo.core import lazy

if TYPE_CHECKING:
    from ode2vae_tf.config import Config
    from ode2vae_tf.data.catalog import load_dataset
    from ode2vae_tf.data.files.readers import read_sequences
    from ode2vae_tf.data.sequences import Sequences
    from ode2vae_tf.data.splits import Splits
    from ode2vae_tf.fields.base import Field
    from ode2vae_tf.inference.forecaster import Forecaster
    from ode2vae_tf.inference.results import Forecast, Prediction
    from ode2vae_tf.jobs.fit import fit
    from ode2vae_tf.jobs.opening import load
    from ode2vae_tf.presets import preset
    from vae_zoo.core.errors import DivergenceError, InputError

# Names load on first use, so that --help and flag errors do not wait for TensorFlow.
_HOMES = {
    "Config": "ode2vae_tf.config",
    "DivergenceError": "vae_zoo.core.errors",
    "Field": "ode2vae_tf.fields.base",
    "Forecast": "ode2vae_tf.inference.results",
    "Forecaster": "ode2vae_tf.inference.forecaster",
    "InputError": "vae_zoo.core.errors",
    "Prediction": "ode2vae_tf.inference.results",
    "Sequences": "ode2vae_tf.data.sequences",
    "Splits": "ode2vae_tf.data.splits",
    "fit": "ode2vae_tf.jobs.fit",
    "load": "ode2vae_tf.jobs.opening",
    "load_dataset": "ode2vae_tf.data.catalog",
    "preset": "ode2vae_tf.presets",
    "read_sequences": "ode2vae_tf.data.files.readers",
}

__all__ = [
    "Config",
    "DivergenceError",
    "Field",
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
