"""The questions that each stored run is asked, by `record` and by the tests alike."""

import keras
import numpy as np
import tensorflow as tf

import ode2vae_tf
import vae_zoo


@keras.saving.register_keras_serializable("released")
class Gain(keras.Layer):
    def build(self, shape):
        self.gain = self.add_weight(shape[-1:], "ones", name="gain")

    def call(self, inputs):
        return self.gain * inputs


@keras.saving.register_keras_serializable("released")
class Spring(ode2vae_tf.Field):
    def create_weights(self):
        self.add_bayesian_weight("stiffness", [self.latent_dim], "ones")

    def acceleration(self, draw, state):
        return -draw["stiffness"] * tf.split(state, 2, -1)[1]


def of_ode2vae(model, question, with_samples=False):
    found = model.mean_path(**question)
    if with_samples:
        samples = model.sample(**question, num_samples=2, seed=1)
        found |= {f"sample_{name}": value for name, value in samples.items()}
    return found


def from_other_contexts(model, question):
    """Yields questions for a filter: from a few rows, from rows with a gap, and from all."""
    leads = model.network.spec.frame_gap * np.array([[-1.5, 0, 0.5, 1, 4, 15.3, 40]])
    for length in (3, 8, 30, 200):
        asked = {name: value[:1] for name, value in question.items()}
        asked["context"] = asked["context"][:, :length].astype(np.float32)
        asked["context_times"] = asked["context_times"][:, :length]
        if length == 30:
            asked["context"][0, 12:17] = np.nan
        last = asked["control_times"][:, -1:] if "controls" in asked else np.inf
        yield length, asked | {"times": np.minimum(asked["context_times"][:, -1:] + leads, last)}


def of_zoo(model: vae_zoo.Autoencoder, question):
    found = {
        "latent": model.encode(question["observations"]),
        "log_weights": model.log_weights(question["observations"], num_samples=2, seed=1),
        "sample": model.sample(2, seed=1),
    }
    if model.classes.size:
        found["class_probabilities"] = model.class_probabilities(question["observations"])
    return found


def last_state(run):
    return dict(np.load(max(run.glob("checkpoints/step_*.npz"))))
