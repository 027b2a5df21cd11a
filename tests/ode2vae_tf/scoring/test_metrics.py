import numpy as np
import pytest
import scipy.stats
import tensorflow as tf

from ode2vae_tf import Sequences
from ode2vae_tf.data.spec import Statistics
from ode2vae_tf.scoring import baselines
from ode2vae_tf.scoring.evaluator import Evaluator
from tests.helpers import oscillators, small_model

LENGTH, NOISE, GAIN, UNIT = 4, 0.7, 1.3, 5.0


def linear_gaussian(widen):
    """x_t = UNIT (GAIN (s0 + v0 t) + noise), with a posterior `widen` times the exact one's width.

    The times sum to zero, which makes the exact posterior diagonal.
    """
    model = small_model(
        (1,),
        latent_dim=1,
        context_length=LENGTH,
        encoder_units=(),
        decoder_units=(),
        field_units=(),
        field="deterministic",
        noise="fixed",
        noise_scale=NOISE,
        time_per_frame=1.0,
    )
    model.adapt(Statistics(np.zeros(1), np.full(1, UNIT), np.zeros(1)))
    times = np.array([0.0, -1, 1, 0])
    design = GAIN * np.stack([np.ones(LENGTH), times], 1)
    variance = 1 / (1 + (design**2).sum(0) / NOISE**2)
    (encoder,) = model.encoder.parts
    encoder.mean.kernel.assign(design * variance / NOISE**2)
    encoder.log_variance.kernel.assign(np.zeros((LENGTH, 2)))
    encoder.log_variance.bias.assign(np.log(variance * widen**2))
    model.field.dense[0].kernel.assign(np.zeros((2, 1)))
    model.decoder.location.kernel.assign([[GAIN]])
    covariance = UNIT**2 * (design @ design.T + NOISE**2 * np.eye(LENGTH))
    return model, times, scipy.stats.multivariate_normal(cov=covariance, seed=0)


@pytest.mark.parametrize(("widen", "num_samples", "tolerance"), [(1, 3, 1e-4), (1.5, 500, 0.01)])
def test_the_nll_matches_a_linear_gaussian_models_closed_form(widen, num_samples, tolerance):
    model, times, marginal = linear_gaussian(widen)
    values = marginal.rvs(6)
    data = Sequences(values[..., None])
    data.times = np.tile(times, (6, 1))
    with np.errstate(invalid="ignore"):  # No frame follows the context.
        figures = Evaluator(model)(data, num_samples=num_samples)
    assert figures["nll"] == pytest.approx(-marginal.logpdf(values).mean() / LENGTH, abs=tolerance)
    assert figures["num_samples"] == num_samples


def test_the_figures_do_not_depend_on_the_batch_size():
    evaluate, data = Evaluator(small_model((2,), gamma=1.0)), oscillators(count=40)
    small, large = (tf.nest.flatten(evaluate(data, batch_size=size)) for size in (7, 32))
    np.testing.assert_allclose(small, large, rtol=1e-4)


def test_errors_match_numpy_and_leave_out_missing_values():
    model = small_model((2, 2, 1), "bernoulli", spec={"has_missing": True})
    model.decoder.location.kernel.assign(np.zeros((8, 4)))  # Every pixel is predicted as 0.5.
    values = np.random.default_rng(0).random((5, 6, 2, 2, 1))
    values[0, 4, 0] = np.nan
    figures = Evaluator(model)(Sequences(values), num_samples=2)
    error = (values - 0.5) ** 2
    by_frame = np.nanmean(error, (2, 3, 4))
    psnr = -10 * np.log10(by_frame)
    expected = {
        "mse": np.nanmean(error),
        "mse_std": by_frame.std(),
        "mse_mean_path": np.nanmean(error),
        "mse_forecast": np.nanmean(error[:, 3:]),
        "psnr": psnr.mean(),
        "psnr_std": psnr.std(),
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    np.testing.assert_allclose(figures["over_time"]["psnr"], psnr.mean(0), rtol=1e-5)

    data = Sequences(values)
    imputed = Evaluator(model)(data[:, [5]], context=data[:, :3])
    assert imputed["mse"] == pytest.approx(error[:, 5].mean(), rel=1e-5)


def test_baselines():
    data = Sequences(np.array([[1.0, 2, np.nan, 4, 6]])[..., None])
    scores = baselines.forecasting(data, np.array([3.0]), None, context_length=3)
    assert scores == {
        "training_mean": {"mse": 15 / 4, "mse_forecast": 5},
        "last_context_frame": {"mse": 5, "mse_forecast": 10},
        "zero": {"mse": 57 / 4, "mse_forecast": 26},
    }
    whole = Sequences(np.array([[0.0, 3, 2]])[..., None])
    assert baselines.imputation(whole, 1, np.array([np.nan])).keys() == {"mean_of_neighbours"}
    assert baselines.imputation(whole, 1, np.zeros(1))["mean_of_neighbours"]["mse"] == 4
