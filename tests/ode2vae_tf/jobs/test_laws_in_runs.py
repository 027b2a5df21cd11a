"""The fields with a law, and static units, in whole runs."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import ode2vae_tf
from ode2vae_tf import Config, Forecaster, InputError
from ode2vae_tf.analysis import horizon
from ode2vae_tf.solvers import RungeKutta4
from ode2vae_tf.store import runs
from ode2vae_tf.store.weights import best_of
from ode2vae_tf.study.plan import long_plan
from tests.helpers import small_config, small_model

pytestmark = pytest.mark.usefixtures("in_tmp_path", "uncompiled")
TWO_BALLS = {
    "dataset": "balls2",
    "num_sequences": 20,
    "resolution": 16,
    "sequence_length": 5,
    "network": "tracks",
    "dynamics": "pairwise",
    "num_objects": 2,
    "latent_dim": 4,
    "static_dim": 2,
    "solver": "leapfrog",
}


def test_a_run_resumes_exactly_and_its_weights_serve_another_count(untested, interrupted_at):
    config = small_config(**TWO_BALLS, num_validations=2, selection="last")
    data = ode2vae_tf.load_dataset(config)
    whole = ode2vae_tf.fit(data, config, verbose=False)
    with interrupted_at(4):
        ode2vae_tf.fit(data, config, "run", verbose=False)
    assert not runs.at("run").is_finished() and runs.at("run").can_resume()
    ode2vae_tf.fit(data, config, "run", verbose=False)
    three = best_of(runs.at("run"), config.replace(num_objects=3, latent_dim=6, static_dim=3))
    np.testing.assert_equal(three.get_weights(), whole.network.get_weights())
    figures = horizon.follow(whole, config, Path("run"))
    assert figures["speed_change"] < 1 and len(figures["mse_over_time"]) == 100
    drawn = {path.name for path in Path("run").iterdir()}
    assert drawn >= {"energy.png", "potential.png", "long_forecast.gif"}


@pytest.mark.parametrize(
    ("dynamics", "solver"), [("linear", "rk4"), ("potential", "dopri5"), ("lagrangian", "rk4")]
)
def test_the_saved_model_gives_the_energy_and_the_static_units(dynamics, solver):
    options = {"dynamics": dynamics, "solver": solver, "static_dim": 1, "steps_per_frame": 8}
    Forecaster(small_model(**options, field_units=(4,))).export("saved")
    served = tf.saved_model.load("saved").signatures["serving_default"]
    outputs = served(
        context=tf.constant(np.random.default_rng(0).normal(size=(2, 3, 3)), tf.float32),
        context_times=tf.constant([[0.0, 1, 2]] * 2, tf.float64),
        times=tf.constant([[0.0, 3, 9]] * 2, tf.float64),
    )
    assert outputs["static"].shape == (2, 1)
    assert ("energy" in outputs) == (dynamics != "linear")
    if "energy" in outputs:
        assert np.ptp(outputs["energy"], 1).max() < 1e-2 * np.ptp(outputs["velocity"] ** 2, 1).max()


def test_valid_frames_is_the_median_count_before_the_first_large_error():
    errors = np.array([[0, 0.4, 0.6, 0, 0], [0, 0, 0, 0, 0], [0.6, 0, 0, 0, 0]])
    assert horizon.valid_frames(errors, baseline=1.0) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "leapfrog"}, "--solver=leapfrog needs --dynamics=potential"),
        ({"dynamics": "pairwise", "num_objects": 2, "latent_dim": 3}, "multiple"),
        ({"network": "tracks", "latent_dim": 3}, "--latent_dim must be 2"),
    ],
)
def test_options_that_do_not_fit_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Config(**options)


def test_the_long_flagfiles_learn_from_30_frames_and_a_context_of_3():
    configs = [one.config for one in long_plan(Path("runs"), {})]
    assert [one.dataset for one in configs] == [
        "balls1",
        "balls2",
        "balls3",
        "pendulum",
        "projectile",
    ]
    assert {(one.sequence_length, one.context_length) for one in configs} == {(30, 3)}


def test_the_gradient_limit_holds_only_a_sequence_that_blows_up():
    def gradient(limit):
        start, rate = tf.ones([1, 2, 1]), tf.constant([[[-0.1], [3.0]]])
        with tf.GradientTape() as tape:
            tape.watch(start)
            solver = RungeKutta4(0.1, max_growth=limit)
            end = solver(lambda state, rate: rate * state, start, tf.fill([2, 1], 2.0), rate)
        return tape.gradient(end, start).numpy().ravel()

    np.testing.assert_allclose(gradient(0), np.exp([-0.2, 6]), rtol=1e-3)
    np.testing.assert_allclose(gradient(10), [np.exp(-0.2), 10], rtol=1e-3)
