import numpy as np
import pytest

from ode2vae_tf.fitting import descent, perceptrons
from ode2vae_tf.fitting.descent import Descent, Weights
from tests.simulated import series_of


def test_the_gradient_through_the_solver_matches_finite_differences(monkeypatch):
    monkeypatch.setattr(descent, "_MOST_PULL", 1e9)
    rng, times = np.random.default_rng(0), np.arange(50.0)
    series = series_of(times, np.sin(times))
    weights = Weights.initial(count=1, size=3, skip=1, members=2, seed=0)
    weights.field[-1][:] *= 8
    fitter = Descent(weights, series, series.values, 0)
    layers = fitter._field.layers
    layers[:] = [layer.astype(float) for layer in layers]
    first, lengths = rng.normal(size=(2, 5, 4)) / 2, rng.uniform(0.1, 0.3, (3, 2, 5, 1))
    by_states, by_shown = rng.normal(size=(4, 2, 5, 4)), rng.normal(size=(4, 2, 5, 1))

    def loss():
        states, shown, _ = fitter._forecast(first, lengths)
        return (by_states * states).sum() + (by_shown * shown).sum()

    by_first = fitter._backwards(by_states, by_shown, lengths, fitter._forecast(first, lengths)[2])
    for array, gradient in zip(
        [first, *layers], [by_first, *fitter._field.gradients()], strict=True
    ):
        direction, before = rng.normal(size=array.shape), loss()
        array += 1e-7 * direction
        assert (loss() - before) / 1e-7 == pytest.approx((gradient * direction).sum(), rel=1e-3)


def test_a_wild_gradient_does_not_stop_the_descent():
    optimiser, rng = perceptrons.Soap(), np.random.default_rng(0)
    weights = rng.normal(size=(1, 4, 3)).astype(np.float32)
    for step in range(200):
        gradient = weights * np.float32(1e30 if step == 20 else 1)
        weights -= 0.05 * (1 - step / 200) * optimiser.direction(gradient)
    assert np.abs(weights).max() < 0.05
