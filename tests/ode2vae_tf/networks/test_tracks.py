import numpy as np
import pytest
import tensorflow as tf

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.simulators import simulated
from ode2vae_tf.networks.tracks import track


@pytest.mark.parametrize("count", [1, 3])
def test_centres_and_radius_are_measured_from_the_pixels(count):
    options = DataOptions(dataset=f"balls{count}", num_sequences=40, sequence_length=3)
    sequences, motion, _ = simulated.simulate(options, "train")
    places, radius = track(tf.constant(sequences.observations[..., 0]), count)
    x, y = np.moveaxis(motion.positions, (3, 2), (0, 2))
    truth = 0.4 * np.stack([5 - y, x - 5], -1)
    distance = np.linalg.norm(places.numpy()[:, :, None] - truth[:, None], axis=-1).max(-1).min(1)
    assert np.median(distance) < 0.005
    assert distance.max() < 0.1
    np.testing.assert_allclose(radius, 0.4 * 1.2, rtol=0.1)
