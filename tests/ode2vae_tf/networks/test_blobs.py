import numpy as np
import pytest
import tensorflow as tf

from ode2vae_tf.networks import blobs
from tests.helpers import small_model

ROWS, COLUMNS = np.indices((24, 40))


def place_of(row, column):
    return np.array([4 * (row + 0.5) / 24 - 2, 4 * (column + 0.5) / 40 - 2], np.float32)


def test_a_glimpse_samples_around_its_place_and_holds_the_changes():
    down, across = place_of(ROWS, COLUMNS)
    frames = np.stack([down, down + 2 * across])[None, ..., None]
    places = np.array([[[0.3, -0.5], [-0.6, 0.1]]], np.float32)
    found = blobs.glimpses(tf.constant(frames), tf.constant(places)).numpy()
    offsets = np.linspace(-0.9, 0.9, 10)
    for glimpse, (y, x) in zip(found, places[0], strict=True):
        np.testing.assert_allclose(glimpse[..., 0].T, np.tile(y + offsets, (10, 1)), atol=0.02)
        np.testing.assert_allclose(glimpse[..., 1], np.tile(2 * (x + offsets), (10, 1)), atol=0.02)


@pytest.mark.parametrize("spots", [((5, 30), (18, 8)), ((12, 3), (2, 36))])
def test_each_slot_is_drawn_at_its_place(spots):
    model = small_model((24, 40, 1), "bernoulli", network="blobs", num_objects=2, latent_dim=6)
    latents = np.concatenate([[*place_of(*spot), 0.5] for spot in spots])[None]
    logits = model.decoder(np.float32(latents))[0][0, ..., 0].numpy()
    for row, column in spots:
        near = np.hypot(ROWS - row, COLUMNS - column) < 5
        assert logits[row, column] == logits[near].max() > 0
    assert np.median(logits) < -1
