"""The estimators, their gradients and the reported figures."""

import functools

import numpy as np
import pytest
import scipy.special
import scipy.stats
import tensorflow as tf

from tests.helpers import log_normal
from tests.zoo_helpers import small_config, small_model
from vae_zoo import Autoencoder
from vae_zoo.data.examples import Examples
from vae_zoo.data.spec import DataSpec
from vae_zoo.models import bounds
from vae_zoo.scoring import baselines


def linear_model(gain, posterior, **changes):
    """z ~ N(0, 1), x ~ N(gain z, 1), and q = N(slope x, exp(log_variance))."""
    settings = {"hidden_units": (), "latent_dim": 1, "noise": "fixed", "noise_scale": 1.0}
    model = small_model((1,), "gaussian", spread=0, **settings, **changes)
    slope, log_variance = posterior
    model.decoder.location.kernel.assign([[gain]])
    model.posterior.base.output_layer.kernel.assign([[slope, 0.0]])
    model.posterior.base.output_layer.bias.assign([0.0, log_variance])
    return model


def exact_posterior(gain):
    return gain / (1 + gain**2), -np.log(1 + gain**2)


def gradients(model, observations, noise, kl_weight, dreg):
    """Returns those of the mean bound in the gain, q's mean and q's log-variance."""
    draw = functools.partial(model.draw, observations, noise, True)
    with tf.GradientTape() as tape:
        draws = bounds.with_dreg(draw, kl_weight) if dreg else draw()
        value = tf.reduce_mean(bounds.bound(bounds.log_weights(draws, kl_weight), True))
    weights = [model.decoder.location.kernel, model.posterior.base.output_layer.bias]
    return np.concatenate([np.ravel(part) for part in tape.gradient(value, weights)])


def test_with_the_exact_posterior_every_figure_is_the_evidence():
    model = Autoencoder(linear_model(2.0, exact_posterior(2.0), model="iwae", compile="none"))
    data = np.linspace(-3, 3, 7, dtype=np.float32)[:, None]
    evidence = log_normal(data, 0, np.sqrt(5))
    for num_samples in (1, 300, 2500):  # One batch; several, with a short last one; several rounds.
        scores = model.score(data, num_samples)
        for values in (scores.elbo, scores.bound, -scores.nll):
            np.testing.assert_allclose(values, evidence, atol=1e-5)
    figures = scores.summary()
    assert figures["elbo_sem"] == pytest.approx(scipy.stats.sem(evidence), rel=1e-4)
    assert (figures["active_units"], figures["bound_samples"], figures["num_samples"]) == (
        1,
        5,
        2500,
    )


def test_with_the_prior_as_posterior_the_figures_are_ordered_as_they_must_be():
    model = Autoencoder(linear_model(1.0, (0.0, 0.0), model="iwae", compile="none"))
    figures = model.evaluate(np.ones((20, 1), np.float32), 5000)
    assert figures["elbo"] == pytest.approx(log_normal(np.ones(1)) - 0.5, abs=0.02)
    assert figures["nll"] == pytest.approx(-log_normal(np.ones(1), 0, np.sqrt(2)), abs=0.01)
    assert figures["elbo"] + 0.2 < figures["bound"] < -figures["nll"] - 0.02
    assert figures["active_units"] == 0


def test_dreg_is_the_papers_estimator():
    gain, mean, scale, x = 1.5, 0.2, 0.8, 1.0
    model = linear_model(gain, (mean, 2 * np.log(scale)), model="iwae")
    noise = np.random.default_rng(0).normal(size=(4, 1, 1)).astype(np.float32)
    z = mean + scale * noise[:, 0].astype(float)
    log_w = log_normal(z) + log_normal(x, gain * z) - log_normal(z, mean, scale)
    w, z = scipy.special.softmax(log_w), z[:, 0]
    slope = -z + gain * (x - gain * z) + (z - mean) / scale**2
    expected = [w @ ((x - gain * z) * z), w**2 @ slope, w**2 @ (slope * (z - mean) / 2)]
    np.testing.assert_allclose(
        gradients(model, tf.constant([[x]]), noise, 1.0, True), expected, rtol=1e-4
    )


@pytest.mark.parametrize("kl_weight", [1.0, 0.3])
def test_dreg_is_unbiased_in_the_warm_up_too(kl_weight):
    model = linear_model(1.5, (-0.3, 0.4), model="iwae")
    inputs = np.ones((200_000, 1), np.float32), model.sample_noise(3, 200_000, [0, 0]), kl_weight
    standard = gradients(model, *inputs, dreg=False)
    np.testing.assert_allclose(gradients(model, *inputs, dreg=True), standard, atol=0.01)
    assert np.abs(standard).min() > 0.03


def test_dreg_has_no_noise_at_the_exact_posterior():
    model = linear_model(2.0, exact_posterior(2.0), model="iwae")
    inputs = tf.ones([1, 1]), model.sample_noise(5, 1, [0, 0]), 1.0
    assert np.abs(gradients(model, *inputs, dreg=True)[1:]).max() < 1e-5
    assert np.abs(gradients(model, *inputs, dreg=False)[1:]).max() > 1e-2


def test_the_baselines_are_scipys():
    rng = np.random.default_rng(0)
    train, test = (rng.normal(size=(n, 3)) @ np.triu(np.ones((3, 3))) + 5 for n in (300, 50))
    config = small_config()
    found = baselines.mean_log_likelihoods(
        Examples(train), Examples(test), config, DataSpec((3,), "gaussian")
    )
    fitted = scipy.stats.multivariate_normal(train.mean(0), np.cov(train.T, bias=True))
    assert found == {"full_covariance_gaussian": pytest.approx(fitted.logpdf(test).mean(), 1e-4)}
    train, test = train > 5.5, test > 5.5
    found = baselines.mean_log_likelihoods(
        Examples(train), Examples(test), config, DataSpec((3,), "bernoulli")
    )
    expected = scipy.stats.bernoulli(train.mean(0)).logpmf(test).sum(1).mean()
    assert found == {"independent_pixels": pytest.approx(expected)}
