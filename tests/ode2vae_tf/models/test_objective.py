import numpy as np
import pytest
import tensorflow as tf

from ode2vae_tf.data.batches import Batch, make_batch
from ode2vae_tf.data.spec import Statistics
from ode2vae_tf.models import modes, objective
from tests.helpers import (
    as_tensors,
    log_normal,
    moments,
    noise_for,
    normal_kl,
    random_batch,
    small_model,
)


def evaluate(model, batch, num_samples=2):
    mode = modes.for_inference(model.config)
    draw = model.draw(batch, noise_for(model, num_samples, len(batch.times)), mode)
    return draw, objective.terms(model, batch, draw, mode, consistency=True)


def test_each_term_matches_numpy():
    model, batch = small_model(model="content", noise="fixed", noise_scale=0.5), random_batch()
    offset, scale = np.array([0.5, -1, 0]), np.array([2.0, 0.5, 3.0])
    model.adapt(Statistics(offset, scale, offset))
    draw, terms = evaluate(model, batch)
    position, velocity, log_q = (part.numpy() for part in draw.path)

    def posterior_from(frame):
        frames = np.minimum(frame + np.arange(3), 5)
        window = batch.map(lambda part: tf.gather(part, frames, axis=1))
        return list(map(moments, model.infer(window, modes.for_inference(model.config)).factors()))

    posteriors = [posterior_from(frame) for frame in range(6)]
    log_encoder = [
        log_normal(position[:, :, t], *s) + log_normal(velocity[:, :, t], *v)
        for t, (s, v, _) in enumerate(posteriors)
    ]
    predicted = offset + scale * draw.frames.mean().numpy()
    weights = np.concatenate([np.ravel(v) for d in model.field.dense for v in (d.kernel, d.bias)])
    expected = {
        "reconstruction": -log_normal(batch.observations.numpy(), predicted, 0.5 * scale)
        .sum(-1)
        .mean(0),
        "position_kl": normal_kl(*posteriors[0][0]),
        "velocity_kl": normal_kl(*posteriors[0][1]),
        "content_kl": normal_kl(*posteriors[0][2]),
        "trajectory_kl": (log_q - log_normal(position) - log_normal(velocity))[..., 1:]
        .sum(-1)
        .mean(0),
        "encoder_consistency": sum(log_q[..., t] - log_encoder[t] for t in range(4)).mean(0),
        "content_consistency": sum(normal_kl(*posteriors[0][2], *q[2]) for q in posteriors[1:]),
        "weight_kl": normal_kl(weights, 0.1),
    }
    assert terms.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(terms[name], value, rtol=2e-4, atol=1e-4, err_msg=name)
    np.testing.assert_allclose(log_q[..., 0], log_encoder[0], atol=1e-4)
    latent = sum(expected[f"{name}_kl"] for name in ("position", "velocity", "content"))
    bound = -(expected["reconstruction"] + latent + expected["weight_kl"] / 50)
    np.testing.assert_allclose(objective.elbo(terms, 50), bound, rtol=2e-4)


def test_the_bernoulli_term_is_the_cross_entropy_of_grey_levels():
    model, batch = small_model((4, 5, 1), "bernoulli"), random_batch((4, 5, 1))
    draw, terms = evaluate(model, batch)
    x, p = batch.observations.numpy(), draw.frames.mean().numpy().astype(float)
    expected = -(x * np.log(p) + (1 - x) * np.log1p(-p)).sum((2, 3, 4, 5)).mean(0)
    np.testing.assert_allclose(terms["reconstruction"], expected, rtol=1e-4)


def test_beta_reports_the_two_densities_apart():
    draw, terms = evaluate(small_model(model="beta"), random_batch())
    position = draw.path.position.numpy()
    constant = log_normal(position[:, :, 0], *moments(draw.posterior.position))
    expected = (constant[..., None] - log_normal(position[:, :, 1:])).sum(-1).mean(0)
    np.testing.assert_allclose(terms["position_trajectory_kl"], expected, rtol=1e-4)
    total = terms["position_trajectory_kl"] + terms["velocity_trajectory_kl"]
    np.testing.assert_allclose(total, terms["trajectory_kl"], rtol=1e-4)


@pytest.mark.parametrize(
    ("variant", "option", "weighed"),
    [
        ("beta", "beta_position", ["position_kl"]),
        ("beta", "beta_velocity", ["velocity_kl"]),
        ("beta", "trajectory_kl", ["trajectory_kl"]),
        ("content", "gamma", ["encoder_consistency", "content_consistency"]),
        ("ode2vae", "weight_kl", ["weight_kl"]),
    ],
)
def test_the_loss_is_linear_in_each_weight(variant, option, weighed):
    _, terms = evaluate(small_model(model=variant), random_batch())
    zero, three = (objective.loss(small_model(model=variant, **{option: w}), terms) for w in (0, 3))
    np.testing.assert_allclose(three - zero, 3 * sum(terms[name] for name in weighed), rtol=1e-3)


def test_the_default_weights():
    model = small_model(trajectory_kl=1)
    _, terms = evaluate(model, random_batch())
    latent = terms["position_kl"] + terms["velocity_kl"] + terms["trajectory_kl"]
    rest = terms["reconstruction"] + terms["weight_kl"] * 2 / (5 * 6 + 7 * 5 + 6 * 2)
    np.testing.assert_allclose(objective.loss(model, terms, 0.25), rest + latent / 4, rtol=1e-5)


def loss_and_gradients(model, batch):
    with tf.GradientTape() as tape:
        loss = objective.loss(model, evaluate(model, batch)[1])
    return [loss, *tape.gradient(loss, [variable.value for variable in model.trainable_variables])]


def test_whatever_lies_under_a_mask_changes_neither_loss_nor_gradients():
    model = small_model(model="content", gamma=0.5, spec={"has_missing": True, "irregular": True})
    batch = random_batch()
    mask = np.random.default_rng(0).random(batch.mask.shape) > 0.3
    mask[0, 4] = False
    results = [
        loss_and_gradients(
            model, Batch(tf.where(mask, batch.observations, filler), batch.times, tf.constant(mask))
        )
        for filler in (0.0, np.nan, 1e30)
    ]
    for first, *others in zip(*results, strict=True):
        assert np.isfinite(first).all()
        np.testing.assert_array_equal(others, [first, first])


def test_a_curriculums_mask_equals_shorter_sequences():
    model, batch = small_model(model="content", gamma=0.5), random_batch()
    values, times = batch.observations.numpy(), batch.times.numpy()
    masked = loss_and_gradients(model, as_tensors(make_batch(values, times, horizon=4)))
    cut = loss_and_gradients(model, as_tensors(make_batch(values[:, :4], times[:, :4])))
    for found, expected in zip(masked, cut, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)
