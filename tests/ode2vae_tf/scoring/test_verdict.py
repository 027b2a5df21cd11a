import numpy as np
import pytest

from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.scoring import curves, verdict

LEADS = np.arange(1.0, 41)
# The squared errors of a signal that forgets itself in ten rows.
BEST = 1 - np.exp(-LEADS / 5)
RIVALS = {
    "training_mean": np.ones(40),
    "last_context_frame": 2 - 2 * np.exp(-LEADS / 10),
    "autoregression": BEST,
}


def said(errors, **more):
    spec, counts = DataSpec((1,), 1.0, "gaussian"), np.full(40, 300)
    return verdict.judge(LEADS, {"model": errors, **RIVALS}, counts, spec, **more)["verdict"]


def test_no_advice_is_given_at_the_limit_that_noise_sets():
    assert "as good as the noise allows" in said(1.02 * BEST) and "try" not in said(1.02 * BEST)
    assert "so try" in said(BEST * np.linspace(1, 2.2, 40))
    assert said(np.ones(40)).startswith("Nothing was learned")


@pytest.mark.parametrize(
    ("shares", "words"),
    [
        ([0.9, 0.6, None], "too narrow"),
        ([1, 0.99, 1], "wider than"),
        ([0.88, 0.9, 0.93], "88%, 90%, 93%."),
    ],
)
def test_coverage_is_judged(shares, words):
    assert words in said(BEST, coverage_by_part=shares)


def test_the_nearest_analogue_goes_on_with_what_repeats():
    values = np.tile(np.random.default_rng(0).normal(size=(17, 2)), (9, 1))
    forecast = curves.Analogue([values[:40]], 4).forecast(values[:60], np.arange(1.0, 81))
    np.testing.assert_allclose(forecast, values[60:140])
