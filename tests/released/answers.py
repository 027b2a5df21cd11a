"""The questions that each stored run is asked, by `record` and by the tests alike."""

import keras
import numpy as np

import ode2vae_tf
import vae_zoo


@keras.saving.register_keras_serializable("released")
class Gain(keras.Layer):
    def build(self, shape):
        self.gain = self.add_weight(shape[-1:], "ones", name="gain")

    def call(self, inputs):
        return self.gain * inputs


def of_ode2vae(run, observations, times):
    model, inputs = ode2vae_tf.load(run), (observations[:2, :3], times[:2, :3], times[:2, :8])
    samples = model.sample(*inputs, num_samples=2, seed=1)
    return model.mean_path(*inputs) | {f"sample_{name}": value for name, value in samples.items()}


def of_zoo(run, observations):
    model = vae_zoo.load(run)
    return {
        "latent": model.encode(observations[:3]),
        "log_weights": model.log_weights(observations[:3], num_samples=2, seed=1),
        "sample": model.sample(2, seed=1),
    }


def last_state(run):
    return dict(np.load(max(run.glob("checkpoints/step_*.npz"))))
