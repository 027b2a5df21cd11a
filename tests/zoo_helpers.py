"""Small zoo models and data."""

import numpy as np

from vae_zoo import Config
from vae_zoo.data.spec import DataSpec
from vae_zoo.models.vae import VAE

SMALL = {
    "latent_dim": 2,
    "num_flows": 3,
    "hidden_units": (8,),
    "auxiliary_units": (6,),
    "flow_units": (6,),
    "filters": 2,
    "optimizer": "adam",
    "num_steps": 6,
    "num_validations": 2,
    "batch_size": 16,
    "test_samples": 10,
}


def small_config(**changes):
    return Config(**SMALL | changes)


def small_model(event_shape=(3,), likelihood="bernoulli", spread=0.15, **changes):
    model = VAE(small_config(**changes), DataSpec(event_shape, likelihood))
    return shaken(model, spread)


def shaken(layer, spread):
    """Moves the weights from their start, where flows are nearly the identity."""
    rng = np.random.default_rng(0)
    for weight in layer.trainable_weights:
        weight.assign_add(rng.normal(0, spread, weight.shape).astype(np.float32))
    return layer


def bars(count=200, side=8, seed=0):
    """uint8 images of one white row."""
    rows = np.random.default_rng(seed).integers(side, size=count)
    return np.repeat(255 * np.eye(side, dtype=np.uint8)[rows, :, None], side, 2)
