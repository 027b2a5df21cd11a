"""Learned priors, the second layer and classes, with every posterior."""

import itertools

import numpy as np
import pytest
import scipy
import tensorflow as tf

from tests.vae_zoo.models.test_conformance import log_mean_exp, log_weights, widened
from tests.zoo_helpers import shaken, small_config
from vae_zoo import Autoencoder
from vae_zoo.data.spec import DataSpec
from vae_zoo.models import bounds, classes
from vae_zoo.models.vae import VAE

PIXELS = np.array(list(itertools.product([0, 1], repeat=6)), np.float32)
CLASSES = ("a", "b", "c")


def build(labels=(), spread=0.15, **options):
    model = shaken(
        VAE(small_config(**options), DataSpec((6,), "bernoulli", classes=labels)), spread
    )
    if labels:
        model.prior.log_shares.assign(np.log([0.5, 0.3, 0.2]))
    if model.lower:
        model.lower.output_layer.bias.assign_add([0, 0, 0.7, 0.7])
    return widened(model)


@pytest.mark.parametrize(
    "options",
    [
        {"prior": "mixture"},
        {"prior": "flow"},
        {"lower_dim": 2},
        {"labels": CLASSES},
        {"model": "adgm", "labels": CLASSES, "prior": "flow"},
        {"model": "sdgm", "labels": CLASSES, "lower_dim": 2, "prior": "mixture"},
        {"model": "householder", "labels": CLASSES, "lower_dim": 2},
        {"model": "iaf", "labels": CLASSES, "lower_dim": 2, "prior": "flow"},
        {"model": "planar", "labels": CLASSES, "prior": "mixture"},
    ],
    ids=str,
)
def test_six_pixels_sum_to_one_and_samples_follow_them(options, uncompiled):
    model = build(**options)
    chances = np.exp(log_mean_exp(log_weights(model, PIXELS, 4000)))
    assert chances.sum() == pytest.approx(1, abs=0.03)
    means = Autoencoder(model).sample(50_000)
    expected = (PIXELS.T * chances) @ PIXELS / chances.sum()
    np.testing.assert_allclose(means.mean(0), expected.diagonal(), atol=0.01)


@pytest.mark.parametrize("prior", ["mixture", "flow"])
def test_a_learned_prior_integrates_to_one_and_draws_from_itself(prior):
    model, axis = build(prior=prior, spread=0.25), np.linspace(-25, 25, 601, dtype=np.float32)
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    mass = np.exp(model.prior.learned.log_prob(tf.constant(grid))) * (axis[1] - axis[0]) ** 2
    assert mass.sum() == pytest.approx(1, abs=2e-3)
    drawn = model.prior.sample(100_000, 2, tf.constant([1, 2])).latent
    for moment in (np.sin, np.cos):
        np.testing.assert_allclose(moment(drawn).mean(0), mass @ moment(grid), atol=0.01)


@pytest.mark.parametrize("name", ["vae", "sdgm"])
def test_the_sum_over_classes_is_the_mean_of_the_labelled_bounds(name):
    model, data = build(CLASSES, 0.4, model=name), PIXELS[::9]
    noise = model.sample_noise(1, len(data), [0, 0])

    def bound(known, count):
        draws = classes.summed(
            lambda noise, choose: model.draw(data, noise, choose=choose),
            noise,
            tf.fill([len(data)], known),
            count,
        )
        return bounds.log_weights(draws)[0].numpy()

    given = np.stack([bound(known, 1) for known in range(3)], -1)
    np.testing.assert_allclose(bound(1, 3), given[:, 1], atol=1e-4)
    q = np.exp(model.class_log_probabilities(model.infer(data, noise)[2], noise[0]))
    for count in (3, 2):
        kept = q * (q >= np.sort(q)[:, [-count]])
        kept /= kept.sum(-1, keepdims=True)
        expected = (kept * given + scipy.special.entr(kept)).sum(-1)
        np.testing.assert_allclose(bound(-1, count), expected, atol=1e-4)
