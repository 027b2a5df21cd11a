import numpy as np
import pytest
import scipy
import tensorflow as tf

from ode2vae_tf.models import noise
from tests.helpers import small_model


@pytest.mark.parametrize("jit_compile", [False, True])
def test_training_noise_is_standard_normal_and_unrelated_between_seeds(jit_compile):
    field = small_model().field

    @tf.function(jit_compile=jit_compile, autograph=False)
    def draw(seed):
        return tf.reshape(noise.sample_at_once(field, 4, 2500, seed).initial, [-1])

    draws = np.array([draw(tf.constant(seed)) for seed in ([0, 0], [0, 1], [1, 0])])
    assert scipy.stats.kstest(draws.ravel(), "norm").pvalue > 1e-3
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(3), atol=0.04)
    np.testing.assert_array_equal(draw(tf.constant([0, 1])), draws[1])
