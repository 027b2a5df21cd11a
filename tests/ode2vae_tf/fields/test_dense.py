import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp

from ode2vae_tf.config import ACTIVATIONS
from ode2vae_tf.fields.dense import Weights
from tests.helpers import noise_for, normal_kl, small_model


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("units", [(), (5,), (6, 5), (4, 6, 5)])
def test_the_trace_is_that_of_the_jacobian(units, activation):
    model = small_model(
        latent_dim=3,
        field_units=units,
        field_activation=activation,
        model="content",
        content_drives_field=True,
    )
    rng = np.random.default_rng(0)
    state, content = (tf.constant(rng.normal(size=(2, 4, size)), tf.float32) for size in (6, 2))
    draw = model.field.draw(noise_for(model, 2, 4).weights, content, with_trace=True)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(state)
        outputs = tf.unstack(model.field.acceleration(draw, state), axis=-1)
    expected = sum(tape.gradient(output, state)[..., i] for i, output in enumerate(outputs))
    acceleration, trace = model.field.acceleration_and_trace(draw, state)
    np.testing.assert_allclose(trace, expected, atol=1e-5)
    np.testing.assert_allclose(acceleration, tf.stack(outputs, -1))
    assert np.abs(expected).max() > 0.01


def test_the_field_is_a_network_on_velocity_position_and_content():
    model = small_model(model="content", content_drives_field=True, field="deterministic")
    inputs = np.random.default_rng(0).normal(size=(1, 3, 6)).astype(np.float32)
    draw = model.field.draw(noise_for(model, 1, 3).weights, inputs[..., 4:], with_trace=False)
    first, second, third = (layer.kernel.numpy() for layer in model.field.dense)
    expected = np.tanh(np.tanh(inputs @ first) @ second) @ third
    np.testing.assert_allclose(model.field.acceleration(draw, inputs[..., :4]), expected, atol=1e-6)
    assert model.field.kl_divergence() == 0


def test_the_bayesian_layer_agrees_with_tfp():
    layer = small_model().field.dense[0]
    rng = np.random.default_rng(0)
    for variable in layer.trainable_variables:
        variable.assign(rng.normal(size=variable.shape))
    noise = Weights(*(np.float32(rng.normal(size=v.shape)) for v in (layer.kernel, layer.bias)))

    def settings(name):
        mean, log_variance = (getattr(layer, key).numpy() for key in (name, f"{name}_log_variance"))
        normal = tfp.distributions.Normal(mean, np.exp(log_variance / 2))
        return {
            f"{name}_posterior_fn": lambda *_: tfp.distributions.Independent(normal, mean.ndim),
            f"{name}_posterior_tensor_fn": lambda q: q.mean() + q.stddev() * getattr(noise, name),
            f"{name}_prior_fn": tfp.layers.default_multivariate_normal_fn,
        }

    reference = tfp.layers.DenseReparameterization(6, **settings("kernel"), **settings("bias"))
    inputs = np.float32(rng.normal(size=(3, 4)))
    kernel, bias = layer.draw(noise)
    np.testing.assert_allclose(inputs @ kernel + bias, reference(inputs), atol=1e-5)
    np.testing.assert_allclose(layer.kl_divergence(), sum(reference.losses), rtol=1e-5)


def test_a_tied_field_has_one_variance():
    field = small_model(field="tied").field
    means = np.concatenate([np.ravel(v) for d in field.dense for v in (d.kernel, d.bias)])
    assert (
        sum(np.size(variable.numpy()) for variable in field.trainable_variables) == len(means) + 1
    )
    assert field.num_weights == len(means)
    np.testing.assert_allclose(field.kl_divergence(), normal_kl(means, 0.1), rtol=1e-5)
