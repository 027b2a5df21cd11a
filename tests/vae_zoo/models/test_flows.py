"""Each flow against its full Jacobian."""

import hypothesis
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import strategies

from tests.zoo_helpers import shaken
from vae_zoo.models import flows

SIZE = 5
FLOWS = {
    "householder": lambda steps, rng: flows.Householder(SIZE, steps, rng),
    "planar": lambda steps, rng: flows.Planar(SIZE, steps, rng),
    "iaf": lambda steps, rng: flows.InverseAutoregressive(SIZE, steps, (12, 11), rng),
}


def make(name, steps, spread=0.4):
    rng = np.random.default_rng(0)
    flow = FLOWS[name](steps, rng)
    latent, features = (rng.normal(size=shape).astype("f") for shape in ((1, 6, SIZE), (6, 4)))
    flow(latent, features)
    return shaken(flow, spread), latent, features


def jacobians(flow, latent, features):
    """Returns `[batch, output, input]`, one backward pass for each output."""
    latent = tf.constant(latent)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(latent)
        outputs = tf.unstack(flow(latent, features)[0], axis=-1)
    return np.stack([tape.gradient(output, latent)[0] for output in outputs], 1).astype(float)


@pytest.mark.parametrize("steps", [1, 4])
@pytest.mark.parametrize("name", FLOWS)
def test_the_log_determinant_is_that_of_the_full_jacobian(name, steps):
    flow, latent, features = make(name, steps)
    moved, log_det = flow(latent, features)
    expected = np.linalg.slogdet(jacobians(flow, latent, features))[1]
    np.testing.assert_allclose(log_det[0], expected, atol=2e-4)
    assert np.abs(moved - latent).max() > 0.1
    assert name == "householder" or np.abs(expected).max() > 0.1


def test_an_iaf_step_is_triangular_and_the_next_has_the_other_order():
    for index, (full, empty) in enumerate([(np.tril, np.triu), (np.triu, np.tril)]):
        flow, latent, features = make("iaf", 2)
        flow.steps.pop(1 - index)
        found = jacobians(flow, latent, features)
        off_diagonal = 1 - np.eye(SIZE)
        assert not (empty(found) * off_diagonal).any()
        assert np.count_nonzero(full(found[0])) == SIZE * (SIZE + 1) // 2


def test_the_context_reaches_every_unit_of_an_iaf_step():
    flow, latent, features = make("iaf", 1)
    assert (flow(latent, features)[0] != flow(latent, features + 1)[0]).numpy().all()


def test_reflections_are_orthogonal_and_a_zero_vector_reflects_nothing():
    flow, latent, features = make("householder", 3)
    found = jacobians(flow, latent, features)
    np.testing.assert_allclose(found @ found.swapaxes(1, 2), [np.eye(SIZE)] * 6, atol=1e-5)
    np.testing.assert_allclose(np.linalg.det(found), -1, atol=1e-5)
    fresh, latent, features = make("householder", 3, spread=0)
    np.testing.assert_array_equal(fresh(latent, 0 * features)[0], latent)


@hypothesis.given(strategies.floats(-6, 0.2))
def test_a_planar_step_stays_invertible_and_bounded_at_any_scale(log_spread):
    flow, latent, features = make("planar", 1, spread=0)
    shaken(flow, 10**log_spread)
    moved, log_det = flow(latent, features)
    assert np.isfinite(log_det).all()
    assert (np.linalg.det(jacobians(flow, latent, features)) > -1e-5).all()
    assert np.abs(moved - latent).max() < 1 + 30 * 10**log_spread
