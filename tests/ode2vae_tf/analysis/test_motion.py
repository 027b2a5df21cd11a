import numpy as np
import pytest

from ode2vae_tf.analysis import motion


def test_a_mode_near_a_harmonic_does_not_bias_the_damping():
    times = np.arange(128) / 32
    swing, other = np.exp((2j * np.pi - 0.05) * times), np.exp((5.6j * np.pi - 0.4) * times)
    states = [swing + 0.02 * swing**3, 1j * swing + 0.06j * swing**3, other, 1j * other]
    period, damping = motion._turns(times, motion._phasor(np.real(states).T))[0]
    assert (period, damping) == pytest.approx((1, 0.05), rel=0.06)
