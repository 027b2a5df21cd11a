"""The likelihood of a table's rows, and its baselines, against SciPy."""

import itertools
import math

import numpy as np
import pytest
import scipy
import tensorflow as tf

from tests.vae_zoo.models.test_conformance import log_mean_exp, log_weights, widened
from tests.zoo_helpers import shaken, small_config
from vae_zoo.data import moments
from vae_zoo.data.spec import DataSpec
from vae_zoo.models import rows
from vae_zoo.models.bounds import Latents
from vae_zoo.models.vae import VAE

RNG = np.random.default_rng(0)
DATA = 7 + RNG.normal(size=(500, 4)) @ RNG.normal(size=(4, 4)) * [0.1, 1, 10, 1]
GAPS = np.where(np.tri(5, 4, -1)[:, [2, 0, 3, 1]], np.nan, DATA[:5])


def exact(row, mean, scatter, freedom):
    """Returns the log-density of the values that are there, and the row filled in."""
    seen = ~np.isnan(row)
    if not seen.any():
        return 0, mean
    block = scatter[np.ix_(seen, seen)]
    density = scipy.stats.multivariate_t(mean[seen], block, freedom).logpdf(row[seen])
    return density, mean + scatter[:, seen] @ np.linalg.solve(block, (row - mean)[seen])


@pytest.mark.parametrize(("likelihood", "freedom"), [("student", 10), ("gaussian", math.inf)])
def test_real_cells_with_any_of_them_missing(likelihood, freedom):
    model = shaken(VAE(small_config(), DataSpec((4,), likelihood, has_missing=True)), 0.3)
    model.adapt(DATA)
    latents = Latents(tf.ones([1, 5, 2]), tf.ones([1, 5, 0]))
    row, scale = model.decode(latents), model.scaler.scale.numpy()
    axes = row.scale[0, 0].numpy()[:, None] * np.linalg.inv(model.decoder.whitening.numpy()) * scale
    mean = model.decode_mean(latents).numpy()[0]
    densities, filled = zip(
        *(exact(one, mean, axes.T @ axes, freedom) for one in GAPS), strict=True
    )
    found = model.log_likelihood(np.float32(GAPS), latents)[0]
    np.testing.assert_allclose(found, densities, rtol=1e-3, atol=1e-3)
    expected = rows.expected([(row, tf.ones([1, 5]))], model.scaler.to_model(np.float32(GAPS)))
    np.testing.assert_allclose(model.scaler.to_data(expected), filled, rtol=1e-3)


def test_one_gaussian_is_a_special_case():
    config = small_config(noise="fixed", noise_scale=1.0, degrees_of_freedom=300)
    model = VAE(config, DataSpec((4,), "student"))
    model.adapt(DATA)
    latents = Latents(tf.zeros([1, 500, 2]), tf.zeros([1, 500, 0]))
    expected = scipy.stats.multivariate_normal(DATA.mean(0), np.cov(DATA.T)).logpdf(DATA)
    found = model.log_likelihood(np.float32(DATA), latents)
    assert np.mean(found) == pytest.approx(expected.mean(), abs=0.03)


def test_with_its_fallback_the_density_integrates_to_one_and_is_never_far_below_a_student_t():
    model = VAE(small_config(), DataSpec((2,), "student"))
    model.adapt(values := RNG.standard_t(4, (5000, 2)) * [2, 0.5])
    angles = np.linspace(-np.pi / 2, np.pi / 2, 62)[1:-1]
    grid = np.stack(np.meshgrid(2 * np.tan(angles), 0.5 * np.tan(angles)), -1).reshape(-1, 2)
    areas = np.outer(*[(angles[1] - angles[0]) / np.cos(angles) ** 2] * 2).ravel()
    noise = widened(model).sample_noise(100, len(grid), [0, 0])
    found = log_mean_exp(model.log_weights(np.float32(grid), noise).numpy())
    assert np.exp(found) @ areas == pytest.approx(1, abs=0.02)
    assert (found > moments.fit(values, 4).log_densities(grid) + np.log(0.1) - 0.02).all()


def test_mixed_rows_sum_to_one_and_a_gap_is_the_sum_over_its_levels():
    spec = DataSpec((3,), "student", levels=(("a", "b", "c"), (), ("0", "1")))
    model = widened(shaken(VAE(small_config(), spec), 0.3))
    cells = np.float32(list(itertools.product([0, 1, 2, np.nan], [np.nan], [0, 1])))
    chances = np.exp(log_mean_exp(log_weights(model, cells, 40_000))).reshape(4, 2)
    assert chances[:3].sum() == pytest.approx(1, abs=0.02)
    np.testing.assert_allclose(chances[:3].sum(0), chances[3], atol=0.02)


@pytest.mark.parametrize("freedom", [4, math.inf])
def test_em_finds_the_ellipse_behind_rows_with_gaps(freedom):
    scatter = np.array([[1, 0.8, 0, 0], [0.8, 1, 0.3, 0], [0, 0.3, 2, -1], [0, 0, -1, 1]])
    values = scipy.stats.multivariate_t([7] * 4, scatter, freedom, seed=0).rvs(20_000)
    values[np.random.default_rng(0).random(values.shape) < 0.2] = np.nan
    found = moments.fit(values, freedom)
    np.testing.assert_allclose(found.scatter, scatter, atol=0.06)
    densities, filled = zip(*(exact(row, *found) for row in GAPS), strict=True)
    np.testing.assert_allclose(found.log_densities(GAPS), densities, atol=1e-9)
    np.testing.assert_allclose(found.filled(GAPS), filled)
