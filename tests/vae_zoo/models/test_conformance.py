"""What holds for every model of the zoo."""

import itertools
import shutil

import numpy as np
import pytest
import scipy.special
import scipy.stats
import tensorflow as tf

import vae_zoo
from tests.helpers import as_tensors, run_python, without_xla
from tests.zoo_helpers import bars, small_config, small_model
from vae_zoo import Autoencoder
from vae_zoo.core import display
from vae_zoo.core.training import loop
from vae_zoo.core.training.run_dir import RunDirectory
from vae_zoo.core.training.step import TrainingStep
from vae_zoo.data import examples
from vae_zoo.data.spec import DataSpec
from vae_zoo.jobs.task import make_task
from vae_zoo.models import bounds
from vae_zoo.models.vae import VAE

EVERY_MODEL = pytest.mark.parametrize("model", vae_zoo.MODELS)
# Between them, the seven also cover each network, likelihood, optimiser and flow-with-IWAE.
TRAINED = {
    "vae": {"network": "conv", "compile": "step"},
    "iwae": {"binarization": "dynamic"},
    "adgm": {"activation": "crelu", "batch_norm": True},
    "sdgm": {"likelihood": "gaussian", "whiten": True, "encoder_limit": 1.0},
    "householder": {"bound": "iwae", "binarization": "fixed"},
    "iaf": {"bound": "iwae", "optimizer": "soap"},
    "planar": {"bound": "iwae", "likelihood": "gaussian", "noise": "learned"},
}
ALL_PATTERNS = np.array(list(itertools.product([0, 1], repeat=3)), np.float32)

_SERVING = """
import sys

sys.modules.update(dict.fromkeys(["vae_zoo", "tensorflow_probability", "tf_keras"]))
import numpy as np
import tensorflow as tf

observations = np.load("observations.npy")
for name in sys.argv[1:]:
    model = tf.saved_model.load(name)
    run = model.signatures
    np.savez(
        name + ".npz",
        **run["serving_default"](observations=observations),
        **run["log_weights"](observations=observations, num_samples=4, seed=[7, 0]),
        **run["sample"](num_samples=3, seed=[7, 0]),
    )
"""


def log_weights(network, observations, num_samples, seed=0):
    noise = network.sample_noise(num_samples, len(observations), [seed, 0])
    return bounds.log_weights(network.draw(observations, noise)).numpy().astype(float)


def log_mean_exp(values):
    return scipy.special.logsumexp(values, 0) - np.log(len(values))


def widened(network):
    """Importance sampling needs a posterior that covers the true one."""
    for weight in network.posterior.trainable_weights:
        if weight.path.endswith("output/bias"):
            weight.assign_add(np.repeat([0.0, 1.0], weight.shape[0] // 2).astype("f"))
    return network


@EVERY_MODEL
def test_the_estimated_probabilities_of_all_images_sum_to_one(model):
    weights = log_weights(widened(small_model(model=model)), ALL_PATTERNS, 40_000)
    assert np.exp(log_mean_exp(weights)).sum() == pytest.approx(1, abs=0.01)
    assert np.exp(weights.mean(0)).sum() < 0.9


@EVERY_MODEL
def test_the_nll_of_a_linear_gaussian_model_is_the_closed_form(model):
    settings = {"hidden_units": (), "auxiliary_units": (), "noise": "fixed", "noise_scale": 1.0}
    network = small_model(likelihood="gaussian", model=model, compile="none", **settings)
    offset, scale = np.array([1.0, -2, 3]), np.array([0.1, 5, 1])
    network.scaler.offset.assign(offset)
    network.scaler.scale.assign(scale)
    weights = {weight.path: weight.numpy().astype(float) for weight in network.weights}
    kernel, mean = weights["decoder/location/kernel"], weights["decoder/location/bias"]
    covariance = np.eye(3)
    if model == "sdgm":
        # With a constant variance for a given z, x is Gaussian here too.
        link = network.prior.auxiliary.output_layer
        link.kernel.assign(link.kernel * np.array([1, 1, 0, 0], "f"))
        kernel, through_a = kernel[:2], kernel[2:]
        covariance += through_a.T * np.exp(link.bias.numpy()[2:]) @ through_a
        mean = mean + link.bias.numpy()[:2] @ through_a
        kernel = kernel + link.kernel.numpy()[:, :2] @ through_a
    covariance = (covariance + kernel.T @ kernel) * np.outer(scale, scale)
    exact = scipy.stats.multivariate_normal(offset + scale * mean, covariance)
    data = (offset + scale * np.random.default_rng(0).normal(0, 0.5, (3, 3))).astype("f")
    found = log_mean_exp(log_weights(widened(network), data, 200_000))
    np.testing.assert_allclose(found, exact.logpdf(data), atol=0.03)


@pytest.mark.parametrize("network", ["dense", "conv"])
def test_the_encoder_limit_shrinks_outliers_for_the_posterior_alone(network):
    free, limited = (
        small_model((4, 4, 1), "gaussian", network=network, encoder_limit=limit) for limit in (0, 2)
    )
    unit = np.random.default_rng(0).normal(size=(4, 4, 1)).astype("f")
    unit /= np.sqrt(np.mean(unit**2))
    data, seen = (
        np.stack([size * unit for size in sizes]) for sizes in ((0, 1.9, 2.5, 1e4), (0, 1.9, 2, 2))
    )
    noise = free.sample_noise(3, 4, [0, 0])
    draws, expected = limited.draw(data, noise), free.draw(seen, noise)
    np.testing.assert_allclose(draws.latents.latent, expected.latents.latent, atol=1e-5)
    np.testing.assert_allclose(draws.log_likelihood, free.log_likelihood(data, draws.latents))


@EVERY_MODEL
def test_the_iwae_bound_tightens_with_k(model):
    weights = log_weights(small_model(model=model, spread=0.4), ALL_PATTERNS, 10_000)
    means = [
        float(tf.reduce_mean(bounds.bound(weights.reshape(count, -1, 8), True)))
        for count in (1, 5, 50, 10_000)
    ]
    assert means[0] == pytest.approx(weights.mean())
    assert (np.diff(means) > 0).all()


@EVERY_MODEL
def test_no_result_depends_on_batch_mates(model):
    network = small_model(model=model, batch_norm=True, spread=0.4)
    noise = network.sample_noise(3, 8, [0, 0])
    together = tf.nest.flatten(network.draw(ALL_PATTERNS, noise))
    for row in (0, 5):
        alone = network.draw(ALL_PATTERNS[row : row + 1], noise[:, row : row + 1])
        for found, expected in zip(tf.nest.flatten(alone), together, strict=True):
            np.testing.assert_allclose(found[:, 0], expected[:, row], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("model", ["vae", "sdgm"])
def test_samples_follow_the_density_that_the_weights_estimate(model):
    network = widened(small_model(model=model, spread=0.3))
    probabilities = np.exp(log_mean_exp(log_weights(network, ALL_PATTERNS, 100_000)))
    samples = Autoencoder(network).sample(100_000)
    np.testing.assert_allclose(samples.mean(0), probabilities @ ALL_PATTERNS, atol=0.01)


def train(model, path):
    config = small_config(model=model, **TRAINED[model])
    splits = examples.split(examples.Examples(bars(60)), 0)
    gaussian = config.likelihood == "gaussian"
    network = VAE(config, DataSpec((8, 8), *(["gaussian"] if gaussian else ["bernoulli", 255.0])))
    network.adapt(splits.train.read())
    start = network.get_weights()
    trained = Autoencoder(network)
    task = make_task(network, splits, trained.evaluator)
    loop.train(task, config, RunDirectory(path, "tests"), display.make_console(False))
    return trained, start


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    with without_xla():
        return folder, {model: train(model, folder / model) for model in vae_zoo.MODELS}


@EVERY_MODEL
def test_a_step_is_one_xla_program(trained, model):
    network = trained[1][model][0].network
    task = make_task(network, examples.split(examples.Examples(bars(60)), 0), None)
    step = TrainingStep(network, task.loss, network.config.replace(optimizer="adam"), True)
    inputs = as_tensors((task.batch_at(0), np.zeros(2, np.int32), np.float32(0.1)))
    assert "ENTRY" in step._descent.experimental_get_compiler_ir(*inputs)(stage="hlo")


@EVERY_MODEL
def test_every_weight_trains(trained, model):
    autoencoder, start = trained[1][model]
    for weight, before in zip(autoencoder.network.weights, start, strict=True):
        # Batch normalisation cancels the bias in front of it.
        cancelled = weight.path.endswith("bias") and "trunk" in weight.path
        assert not weight.trainable or cancelled or (weight.numpy() != before).any(), weight.path


@EVERY_MODEL
def test_a_resumed_run_equals_an_unbroken_one(trained, model, tmp_path, uncompiled):
    copy = shutil.copytree(trained[0] / model, tmp_path / "run")
    last = "checkpoints/step_000000006.npz"
    (copy / last).unlink()
    train(model, copy)
    np.testing.assert_equal(dict(np.load(copy / last)), dict(np.load(trained[0] / model / last)))


def test_each_saved_model_matches_the_live_one_with_only_tensorflow(trained, tmp_path):
    observations = bars(5, seed=1).astype(np.float32)
    np.save(tmp_path / "observations.npy", observations)
    for name, (model, _) in trained[1].items():
        model.export(tmp_path / name)
    result = run_python("-c", _SERVING, *vae_zoo.MODELS, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    for name, (model, _) in trained[1].items():
        expected = {
            "latent": model.encode(observations),
            "reconstruction": model.reconstruct(observations),
            "log_weights": model.log_weights(observations, 4, seed=7),
            "mean": model.sample(3, seed=7),
        }
        served = dict(np.load(tmp_path / f"{name}.npz"))
        assert {key: value.shape for key, value in served.items()} == {
            "latent": (5, 2),
            "reconstruction": (5, 8, 8),
            "log_weights": (4, 5),
            "mean": (3, 8, 8),
        }
        for key, value in expected.items():
            np.testing.assert_allclose(served[key], value, rtol=1e-4, atol=1e-4)
