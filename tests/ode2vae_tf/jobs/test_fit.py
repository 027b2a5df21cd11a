"""Training through the library, on tiny problems."""

import numpy as np
import pytest

import ode2vae_tf
from ode2vae_tf import DivergenceError, InputError, Sequences
from ode2vae_tf.data.splits import split
from ode2vae_tf.jobs import task as training
from ode2vae_tf.store import runs, weights
from tests.helpers import as_tensors, oscillators, small_config, without_xla
from vae_zoo.core import devices
from vae_zoo.core.training.step import TrainingStep


def fit(data, run_dir=None, **options):
    return ode2vae_tf.fit(data, small_config(**options), run_dir, verbose=False)


def mean_path(model, data):
    return model.mean_path(data.observations[:, :3], data.times[:, :3], data.times)["mean"]


def patchy_images():
    rng = np.random.default_rng(0)
    pixels = rng.random((12, 6, 8, 12, 1))
    pixels[rng.random(pixels.shape) < 0.1] = np.nan
    return Sequences(pixels, rng.uniform(0.5, 2, (12, 6)).cumsum(1))


@pytest.mark.parametrize(
    "options",
    [
        {"network": "conv", "solver": "dopri5", "model": "content", "content_drives_field": True},
        {
            "network": "conv",
            "compile": "step",
            "encoder": "separate",
            "field": "tied",
            "model": "beta",
        },
        {
            "likelihood": "gaussian",
            "field_units": (4, 4, 4),
            "optimizer": "soap",
            "encoder_pooling": 2,
        },
        {"network": "blobs", "num_objects": 2, "latent_dim": 6, "model": "content"},
    ],
    ids=["conv-dopri5-content", "conv-xla-rk4-beta", "dense-gaussian-soap", "blobs"],
)
def test_every_weight_trains(options, tmp_path, request):
    if options.get("network") != "conv":
        request.getfixturevalue("uncompiled")
    data = patchy_images()
    start = weights.initial(split(data, 0).train, small_config(**options), runs.at(tmp_path))
    trained = fit(data, gamma=0.1, **options).network
    for before, after in zip(start.variables, trained.variables, strict=True):
        assert np.isfinite(after.numpy()).all()
        if "scaler" not in after.path:
            assert (before.numpy() != after.numpy()).any(), after.path


def test_the_fit_is_the_same_in_any_unit_and_origin_of_time_and_value(uncompiled):
    data = oscillators()
    expected = mean_path(fit(data, num_steps=30), data)
    for times, factor in ((6000 * data.times, 1), (data.times + 1.7e9, 1000)):
        moved = Sequences(data.observations * factor, times)
        found = mean_path(fit(moved, num_steps=30), moved) / factor
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


def test_float_pixels_up_to_255_and_a_constant_column_work_or_name_their_cause(uncompiled):
    pixels = 255 * np.random.default_rng(0).random((10, 5, 3, 3, 1))
    pixels[:, :, 0] = 7
    data = Sequences(pixels)
    predicted = mean_path(fit(data, num_steps=60), data)
    np.testing.assert_allclose(predicted.mean((0, 1)), pixels.mean((0, 1)), atol=25)
    with pytest.raises(InputError, match=r"within \[0, 1\].*--likelihood=gaussian"):
        fit(data, likelihood="bernoulli")


def test_a_blow_up_stops_with_its_name_and_leaves_a_checkpoint(tmp_path):
    options = {"solver": "dopri5", "field_activation": "relu", "learning_rate": 1e6}
    with pytest.raises(
        DivergenceError, match=r"(?s)non-finite values in latent_path.*learning_rate"
    ):
        fit(oscillators(), tmp_path, num_steps=100, max_skipped_steps=3, **options)
    (state,) = (tmp_path / "checkpoints").iterdir()
    assert all(
        np.isfinite(array).all() for name, array in np.load(state).items() if name != "score"
    )


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("finished")
    with without_xla():
        return run_dir, fit(oscillators(), run_dir)


def test_an_interrupted_run_resumes_to_the_same_weights(
    finished, tmp_path, interrupted_at, uncompiled, untested
):
    with interrupted_at(4):
        fit(oscillators(), tmp_path)
    fit(oscillators(), tmp_path)
    paths = (root / "checkpoints" / "step_000000006.npz" for root in (tmp_path, finished[0]))
    np.testing.assert_equal(*(dict(np.load(path)) for path in paths))


def test_other_settings_or_data_are_refused(finished):
    with pytest.raises(InputError, match="seed is 0 there and 1 here"):
        fit(oscillators(), finished[0], seed=1)
    with pytest.raises(InputError, match="different data"):
        fit(oscillators(seed=1), finished[0])


def test_init_from_takes_the_weights_and_the_scaling(finished, tmp_path):
    run_dir, model = finished
    other = oscillators(seed=1)
    child = weights.initial(other, small_config(init_from=run_dir, seed=5), runs.at(tmp_path))
    np.testing.assert_array_equal(
        mean_path(ode2vae_tf.Forecaster(child), other), mean_path(model, other)
    )
    with pytest.raises(InputError, match="latent_dim is 2 there and 3 here"):
        fit(other, init_from=run_dir, latent_dim=3)


def test_a_forecast_is_in_the_datas_units_and_its_interval_holds_the_noise(finished):
    model, data = ode2vae_tf.load(finished[0]), oscillators()
    inputs = data.observations[:2, :3], data.times[0, :3], [0.1, 0.9]
    forecast = model.forecast(*inputs, num_samples=2000)
    assert forecast.samples.shape == (2000, 2, 2, 2)
    assert np.abs(forecast.mean[..., 1] - 50).max() < 15
    noise = model.sample(*inputs)["noise_scale"][0]
    np.testing.assert_allclose(noise[0, 0], 0.2 * data.observations.std((0, 1)), rtol=0.1)
    spread = np.sqrt(noise**2 + forecast.samples.var(0))
    np.testing.assert_allclose(forecast.upper - forecast.lower, 2 * 1.645 * spread, rtol=0.08)
    np.testing.assert_array_equal(
        finished[1].forecast(*inputs, num_samples=2000).upper, forecast.upper
    )


def test_velocity_and_acceleration_are_rates_in_the_datas_time(finished):
    data = oscillators()
    path = finished[1].mean_path(data.observations[:, :3], data.times[:, :3], [0.49, 0.5, 0.51])
    for quantity, rate in (("position", "velocity"), ("velocity", "acceleration")):
        slope = (path[quantity][:, 2] - path[quantity][:, 0]) / 0.02
        np.testing.assert_allclose(path[rate][:, 1], slope, atol=2e-3)


def test_bad_forecast_inputs_are_named(finished):
    model, context = finished[1], np.zeros((1, 3, 2))
    with pytest.raises(InputError, match=r"\[batch, 3, 2\], but it is \[3, 2\]"):
        model.forecast(context[0], [0, 1, 2], [3])
    with pytest.raises(InputError, match="'context_times' must strictly increase"):
        model.forecast(context, [0, 2, 1], [3])
    with pytest.raises(InputError, match="'num_samples'"):
        model.forecast(context, [0, 1, 2], [3], num_samples=0)
    with pytest.raises(InputError, match=r"0\.25 apart, but these are 1 apart"):
        model.evaluate(Sequences(np.zeros((1, 5, 2)), np.arange(5)))
    with pytest.raises(InputError, match="--model=content"):
        model.swap_content(context, [0, 1, 2], [3], context)


def test_the_curriculum_grows_from_one_forecast_frame_to_all():
    config = small_config(num_steps=100)
    horizons = [training.horizon_at(step, config, 10, 50) for step in (0, 9, 19, 99)]
    assert horizons == [4, 7, 10, 10]
    assert training.horizon_at(0, config.replace(curriculum=False), 10, 50) == 10


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"model": model, "solver": solver, "network": "conv"}
            for model in ("ode2vae", "beta", "content")
            for solver in ("dopri5", "rk4")
        ),
        {"dynamics": "linear", "solver": "dopri5"},
        {"dynamics": "potential", "solver": "leapfrog", "static_dim": 1},
        {
            "dynamics": "pairwise",
            "solver": "leapfrog",
            "network": "tracks",
            "max_gradient_growth": 9,
        },
        {"dynamics": "lagrangian", "solver": "rk4", "damping": True},
    ],
    ids=lambda options: "-".join(map(str, list(options.values())[:2])),
)
def test_on_a_gpu_every_model_is_one_xla_program(options, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    splits = split(patchy_images(), 0)
    config = small_config(**options, gamma=0.1)
    if config.dynamics == "pairwise":
        config = config.replace(num_objects=2, latent_dim=4)
    network = weights.initial(splits.train, config, runs.at(tmp_path))
    task = training.make_task(network, splits, None)
    step = TrainingStep(network, task.loss, config, task.jit_compile)
    # The curriculum's first and last batches share the program.
    for index in (0, config.num_steps):
        inputs = as_tensors((task.batch_at(index), np.zeros(2, np.int32), np.float32(0.1)))
        program = step._descent.experimental_get_compiler_ir(*inputs)
    assert "ENTRY" in program(stage="hlo")
    assert step._descent.experimental_get_tracing_count() == 1
