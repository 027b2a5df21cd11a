import numpy as np
import pytest
import tensorflow as tf

from ode2vae_tf import solvers
from ode2vae_tf.models import modes
from tests.helpers import small_config


@pytest.mark.parametrize(
    "solver",
    [
        solvers.GridRungeKutta4(0.05),
        solvers.DormandPrince(1e-6, 1000),
        solvers.DormandPrinceApart(1e-6, 1000),
    ],
)
def test_no_time_spoils_another(solver, uncompiled):
    offsets = np.array([[1e12, 3, -2.02, 0, 4], [-12, 0.51, np.nan, 0.51, -1]])

    @tf.function(autograph=False)
    def solve():
        outwards = solvers.Outwards(solver, tf.constant(offsets), reach=100)
        return outwards(
            lambda state, rate: rate * state, tf.ones([1, 2, 1]), None, tf.constant(-1.0)
        )

    expected = np.where(offsets < 100, np.exp(-offsets), np.nan)
    np.testing.assert_allclose(solve()[0, ..., 0], expected, rtol=2e-4)


def test_the_longest_horizon_is_within_reach_even_on_weekdays():
    config = small_config(steps_per_frame=3)
    frames = 100_000 * 7 / 5 + config.context_length
    outwards = modes.for_any_times(config, None).solver
    assert outwards.reach > frames * config.time_per_frame
    assert outwards.solver.max_steps > 3 * frames
