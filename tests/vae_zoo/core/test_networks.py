import numpy as np
import pytest
import tensorflow as tf

from ode2vae_tf.networks.rows import apply_to_rows
from vae_zoo.core.nn import convolutions, likelihoods, networks


@pytest.mark.parametrize("shape", [(32, 32, 1), (28, 28, 1), (28, 20, 3), (9, 30, 1), (4, 4, 2)])
def test_convolutional_networks_take_any_image_size(shape):
    rng = np.random.default_rng(0)
    features = networks.ConvEncoder(2, 5, rng, "encoder")(tf.zeros([2, *shape]))
    assert networks.ConvDecoder(shape, 2, 5, rng, "decoder")(features).shape == (2, *shape)


@pytest.mark.parametrize("skip_padding", [False, True])
def test_padding_stays_out_of_batch_statistics(skip_padding):
    network = networks.ConvDecoder((8, 8, 1), 2, 3, np.random.default_rng(0), "decoder")
    inputs = np.random.default_rng(1).normal(size=(2, 4, 3)).astype(np.float32)
    valid = np.array([[1, 1, 1, 0], [1, 1, 0, 0]], bool)
    expected = network(inputs[valid], training=True)
    inputs[~valid] = 100
    outputs = apply_to_rows(
        network,
        (tf.constant(inputs),),
        tf.constant(valid),
        training=True,
        skip_padding=skip_padding,
    )
    np.testing.assert_allclose(outputs.numpy()[valid], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("noise", "start", "lowest"), [("fixed", 0.5, 0.5), ("bounded", 1.0, 0.5), ("learned", 0.5, 0)]
)
def test_observation_noise(noise, start, lowest):
    likelihood = likelihoods.GaussianLikelihood((2,), noise, 0.5, "likelihood")
    np.testing.assert_allclose(likelihood.distribution(tf.zeros(2)).stddev(), start, rtol=1e-6)
    assert len(likelihood.trainable_variables) == (noise != "fixed")
    for variable in likelihood.trainable_variables:
        variable.assign([-50.0, -50.0])
    np.testing.assert_allclose(likelihood.distribution(tf.zeros(2)).stddev(), lowest, atol=1e-6)


@pytest.mark.parametrize("side", [1, 4, 5])
def test_the_decoders_last_layer_is_a_transposed_convolution(side):
    rng = np.random.default_rng(0)
    last = networks.ConvDecoder((8, 8, 2), 3, side, rng, "decoder").last
    inputs = tf.constant(rng.normal(size=(2, 6, 7, 3)), tf.float32)
    found = last(inputs)
    expected = tf.nn.conv2d_transpose(inputs, last.kernel, found.shape, 1, "SAME")
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_fused_normalisation_is_the_masked_one_with_every_row_valid():
    inputs = tf.constant(np.random.default_rng(0).normal(size=(3, 20, 20, 1)), tf.float32)
    fused, plain = (networks.ConvEncoder(2, 3, np.random.default_rng(1), "trunk") for _ in "ab")
    expected = plain(inputs, tf.ones(3, tf.bool), training=True)
    np.testing.assert_allclose(fused(inputs, training=True), expected, atol=1e-4)
    for first, second in zip(fused.get_weights(), plain.get_weights(), strict=True):
        np.testing.assert_allclose(first, second, atol=1e-5)


@pytest.mark.parametrize("kind", [convolutions.Halving, convolutions.Doubling])
@pytest.mark.parametrize("side", range(1, 7))
@pytest.mark.parametrize("size", [(2, 6), (3, 4)])
def test_strided_convolutions_train_with_the_values_and_gradients_of_keras(kind, side, size):
    rng = np.random.default_rng(0)
    inputs = tf.constant(rng.normal(size=(2, *size, 3)), tf.float32)
    layer = kind(4, side, strides=2, padding="same", bias_initializer="ones")
    weights = rng.normal(size=layer(inputs).shape).astype(np.float32)

    def differentiate(call):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = call(inputs)
            loss = tf.reduce_sum(weights * outputs)
        return [outputs, *tape.gradient(loss, [inputs, *layer.trainable_weights])]

    found = differentiate(lambda x: layer(x, training=True))
    expected = differentiate(lambda x: kind.__base__.call(layer, x))
    for first, second in zip(found, expected, strict=True):
        np.testing.assert_allclose(first, second, atol=1e-4)


def test_a_bernoulli_and_its_slope_hold_at_zero_and_far_out():
    logits = tf.constant([-200, -20, -1, 0, 1e-3, 3, 20, 200], tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(logits)
        found = likelihoods.BernoulliLikelihood().distribution(logits).log_prob(0.25)
    exact = logits.numpy().astype(float)
    np.testing.assert_allclose(found, 0.25 * exact - np.logaddexp(0, exact), 1e-6)
    slope = 0.25 - 1 / (1 + np.exp(-exact))
    np.testing.assert_allclose(tape.gradient(found, logits), slope, 1e-6)
