"""The mixture's quantiles, coverage, CRPS and calibration, against SciPy and quadrature."""

import numpy as np
import pytest
import scipy.stats

from ode2vae_tf import Forecaster
from ode2vae_tf.models import intervals
from tests.helpers import small_model

RNG = np.random.default_rng(0)


def test_quantiles_and_coverage_are_the_mixtures():
    means, scales = RNG.normal(0, 3, (7, 20)), RNG.uniform(0.1, 2, (7, 20))
    lower, upper = (intervals.quantile(level, means, scales) for level in intervals.LEVELS)
    found = [scipy.stats.norm(means, scales).cdf(side).mean(0) for side in (lower, upper)]
    np.testing.assert_allclose(found, [[0.05] * 20, [0.95] * 20], atol=1e-4)
    truth = RNG.normal(0, 6, 20)
    inside = (lower < truth) & (truth < upper)
    np.testing.assert_array_equal(intervals.covers(truth, means, scales), inside)


@pytest.mark.parametrize(("count", "spread", "tolerance"), [(1, 0, 1e-3), (20_000, 1.5, 0.02)])
def test_the_crps_is_the_integral_of_the_squared_error_in_the_cdf(count, spread, tolerance):
    grid, truth = np.arange(-15, 15, 1e-3), 0.7
    cdf = scipy.stats.norm(0.2, np.hypot(0.8, spread)).cdf(grid)
    expected = 1e-3 * np.square(cdf - (grid > truth)).sum()
    found = intervals.crps(truth, RNG.normal(0.2, spread, count), np.full(count, 0.8))
    assert found == pytest.approx(expected, abs=tolerance)


def test_calibration_finds_how_the_error_grows_and_needs_many_values_to_narrow():
    frames = RNG.uniform(1, 40, 20_000)
    noise = np.full_like(frames, 0.1)
    inputs = RNG.normal(0, 0.1 * np.hypot(0.5, 0.1 * frames)), 0 * noise, noise, frames
    assert intervals.calibrate(*inputs, 20_000)[:2] == pytest.approx((0.5, 0.1), rel=0.25)
    assert intervals.calibrate(*inputs, 50).factor == 1


def test_the_served_noise_is_calibrated_and_a_nan_is_put_on_its_line():
    network = small_model((2,), noise="fixed", noise_scale=0.1)
    network.calibration = intervals.Calibration(0.6, 0.2)
    model, context = Forecaster(network), np.array([[[1.0, 4], [2, 2], [3, 0]]])
    noise = model.sample(context, [0, 1, 2], [1, 6, -4, 200])["noise_scale"][0, 0, :, 0]
    np.testing.assert_allclose(noise, [0.06, 0.1, 0.1, np.sqrt(2)], rtol=1e-5)
    holed = context.copy()
    holed[0, 1, 0] = holed[0, 2, 1] = np.nan
    paths = (model.mean_path(part, [0, 1, 2], [5])["mean"] for part in (context, holed))
    np.testing.assert_allclose(*paths, atol=1e-5)
