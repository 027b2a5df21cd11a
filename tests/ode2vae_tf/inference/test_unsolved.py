"""A batch in which one sequence's latent path blows up."""

import numpy as np
import pytest
import tensorflow as tf

from ode2vae_tf import DivergenceError, Forecaster, Sequences
from tests.helpers import oscillators, small_model, without_xla
from vae_zoo.core.errors import Notice

CONTEXT = oscillators(3, 3).observations - [0, 50]
GIVEN = np.tile([0.0, 1.0, 2.0], (3, 1))
TIMES = np.array([[3.0, 4.0], [3.0, 9000.0], [3.5, 5.0]])


@pytest.fixture(scope="module")
def model():
    with without_xla():
        network = small_model((2,), solver="dopri5")
        # Any velocity grows as e^t, and so passes float32's range before the far time.
        network.field.acceleration = lambda draw, state: state[..., :2]
        network.field.acceleration_and_trace = lambda draw, state: (
            state[..., :2],
            2 + 0 * state[..., 0],
        )
        yield Forecaster(network)


def test_the_library_returns_the_other_sequences(model):
    others = model.forecast(CONTEXT[::2], GIVEN[::2], TIMES[::2], num_samples=3).mean
    for predict in (
        lambda: model.forecast(CONTEXT, GIVEN, TIMES, num_samples=3),
        lambda: model.extend(Sequences(CONTEXT, GIVEN), times=TIMES, num_samples=3),
    ):
        with pytest.warns(Notice, match="gave up on 1 of 3 forecasts, first on number 1"):
            found = predict()
        np.testing.assert_allclose(found.mean[::2], others, atol=1e-5)
        assert np.isnan(found.mean[1, 1]).all() and np.isfinite(found.upper[::2]).all()
    with pytest.raises(DivergenceError, match="gave up"):
        model.forecast(CONTEXT[1:2], GIVEN[1:2], TIMES[1:2], num_samples=3)


def test_the_saved_model_returns_the_other_sequences(model, tmp_path):
    model.export(tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    found = loaded.signatures["serving_default"](
        context=tf.constant(CONTEXT, tf.float32),
        context_times=tf.constant(GIVEN),
        times=tf.constant(TIMES),
    )["velocity"].numpy()
    growth = np.exp(model.network.time_factor * np.diff(TIMES[::2]))
    np.testing.assert_allclose(found[::2, 1], growth * found[::2, 0], rtol=1e-4)
    assert np.isfinite(found[:, 0]).all() and np.isnan(found[1, 1]).all()
