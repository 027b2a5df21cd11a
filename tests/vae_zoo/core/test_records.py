from unittest import mock

import numpy as np
import tensorflow as tf

from ode2vae_tf.data.batches import Batch
from ode2vae_tf.models import modes, objective
from tests import helpers, zoo_helpers
from vae_zoo.core import records


def test_a_wider_batch_reaches_the_encoder_whole_and_changes_nothing():
    model, plain = helpers.small_model(), helpers.random_batch()
    wider = records.extended(plain, controls=plain.times[..., None] ** 2)
    assert isinstance(wider, Batch)
    assert (len(plain), len(wider)) == (3, 4)
    mode, noise, seen = modes.for_inference(model.config), helpers.noise_for(model, 1, 4), []

    def encode(context, *arguments, encode=model.encode):
        seen.append(context)
        return encode(context, *arguments)

    def terms(batch):
        return objective.terms(model, batch, model.draw(batch, noise, mode), mode, consistency=True)

    expected = terms(plain)
    with mock.patch.object(type(model), "encode", staticmethod(encode)):
        tf.nest.map_structure(np.testing.assert_array_equal, terms(wider), expected)
    assert len(seen) == 2
    for context in seen:
        np.testing.assert_array_equal(context.controls[..., 0], context.times**2)


def test_wider_latents_pass_through_keras_and_a_graph():
    model = zoo_helpers.small_model(model="sdgm")
    plain, _, features = model.infer(tf.ones([2, 3]), tf.ones([1, 2, 4]))

    def log_prior(latents):
        return model.prior(latents, features), latents

    found, passed = tf.function(log_prior)(records.extended(plain, labels=tf.constant([[3, 7]])))
    np.testing.assert_allclose(found, log_prior(plain)[0], rtol=1e-6)
    assert passed.labels.numpy().tolist() == [[3, 7]]
