"""A field from outside the package, with nothing but the base class's defaults."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import ode2vae_tf
from ode2vae_tf import InputError
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.fields.path import acceleration_along, integrate
from ode2vae_tf.models.ode2vae import ODE2VAE
from ode2vae_tf.solvers import DormandPrince, RungeKutta4
from tests.helpers import noise_for, normal_kl, oscillators, small_config

pytestmark = pytest.mark.usefixtures("in_tmp_path", "uncompiled")


@keras.saving.register_keras_serializable("tests")
class Spring(ode2vae_tf.Field):
    def create_weights(self):
        self.add_bayesian_weight("stiffness", [self.latent_dim], keras.initializers.Constant(0.6))
        self.add_bayesian_weight("friction", [], keras.initializers.Constant(0.1))

    def acceleration(self, draw, state):
        velocity, position = tf.split(state, 2, -1)
        return -draw["stiffness"] * position - draw["friction"] * velocity


def model_with(name, **changes):
    config = small_config(initial_weight_variance=1e-2, **changes)
    return ODE2VAE(config, DataSpec((2,), 1.0, "gaussian"), {"field": name})


def test_it_trains_exports_and_samples():
    data = oscillators(60)
    config = small_config(num_steps=300, num_validations=1, learning_rate=0.02, latent_dim=2)
    trained = ode2vae_tf.fit(data, config, "run", verbose=False, field=Spring)
    inputs = data.observations[:, :3], data.times[:, :3], data.times
    mean = trained.mean_path(*inputs)["mean"]
    assert np.mean(np.square((mean - data.observations) / data.observations.std((0, 1)))) < 0.05

    served = tf.saved_model.load("run/saved_model").signatures["sample"]
    names = ("context", "context_times", "times", "num_samples", "seed")
    draws = served(**dict(zip(names, map(tf.constant, (*inputs, 4, [0, 0])), strict=True)))
    assert draws["mean"].shape == (4, 60, 8, 2)
    assert np.std(draws["position"], 0).min() > 0
    loaded = ode2vae_tf.load("run")
    assert isinstance(loaded.network.field, Spring)
    np.testing.assert_allclose(loaded.sample(*inputs, 4)["mean"], draws["mean"], atol=1e-4)


@pytest.mark.parametrize("solver", [DormandPrince(1e-6, 200), RungeKutta4(0.05)])
def test_its_path_density_and_gradient_follow_the_closed_form(solver):
    model, time = model_with("tests>Spring", field="deterministic"), 2.0
    field, start = model.field, tf.ones([1, 1, 2])

    @tf.function(autograph=False)
    def follow():
        with tf.GradientTape() as tape:
            draw = field.draw(noise_for(model, 1, 1).weights, None, with_trace=True)
            state = {"position": start, "velocity": 0 * start, "log_density": tf.zeros([1, 1])}
            path = integrate(field, draw, solver, gaps=tf.constant([[time]]), **state)
            total = path.position[0, 0, -1, 0] + path.log_density[0, 0, -1]
        gradients = tape.gradient(total, [weight.value for weight in field.trainable_weights])
        return path, acceleration_along(field, draw, path), gradients

    def position(stiffness=0.6, friction=0.1):
        pace = np.sqrt(stiffness - friction**2 / 4)
        wave = np.cos(pace * time) + friction / 2 / pace * np.sin(pace * time)
        return np.exp(-friction * time / 2) * wave

    path, acceleration, (by_stiffness, by_friction) = follow()
    np.testing.assert_allclose(path.position[0, 0, -1], position(), atol=1e-5)
    np.testing.assert_allclose(path.log_density[0, 0, -1], 2 * 0.1 * time, atol=1e-5)
    np.testing.assert_allclose(acceleration, -0.6 * path.position - 0.1 * path.velocity, atol=1e-6)
    slopes = (np.array([position(0.6 + 1e-6), position(0.6, 0.1 + 1e-6)]) - position()) / 1e-6
    np.testing.assert_allclose(by_stiffness, [slopes[0], 0], atol=1e-3)
    np.testing.assert_allclose(by_friction, slopes[1] + 2 * time, atol=1e-3)


@pytest.mark.parametrize(("kind", "num_variables"), [("bayesian", 4), ("tied", 3)])
def test_its_weights_have_the_usual_posterior(kind, num_variables):
    field = model_with("tests>Spring", field=kind).field
    assert (field.num_weights, len(field.trainable_weights)) == (3, num_variables)
    expected = normal_kl(np.array([0.6, 0.6, 0.1]), 0.1)
    np.testing.assert_allclose(field.kl_divergence(), expected, rtol=1e-5)


@keras.saving.register_keras_serializable("tests")
class Bypassing(ode2vae_tf.Field):
    def create_weights(self):
        self.gain = self.add_weight((), "ones", name="gain")

    def acceleration(self, draw, state):
        return self.gain * state[..., self.latent_dim :]


@keras.saving.register_keras_serializable("tests")
class TooWide(ode2vae_tf.Field):
    def acceleration(self, draw, state):
        return state


@pytest.mark.parametrize(
    ("field", "message"),
    [
        (Bypassing, "read it from the draw"),
        (TooWide, r"must give \[sample, batch, latent\]"),
        (type("Unknown", (Spring,), {}), "register_keras_serializable"),
        (keras.layers.Dense, "subclass of ode2vae_tf.Field"),
    ],
)
def test_an_unfit_field_is_named(field, message):
    with pytest.raises(InputError, match=message):
        ode2vae_tf.fit(oscillators(), small_config(), verbose=False, field=field)


def test_a_run_whose_field_is_not_imported_says_so():
    with pytest.raises(InputError, match="Import its class"):
        model_with("elsewhere>Spring")
