"""An untrained model of a log with a latitude, a constant, microsecond stamps and a pause."""

import csv
import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from ode2vae_tf import Forecaster, InputError, Prediction, Sequences
from ode2vae_tf.data import spec
from ode2vae_tf.data.sequences import Labels
from ode2vae_tf.inference import contexts, predictor
from ode2vae_tf.models.ode2vae import ODE2VAE
from ode2vae_tf.reports import forecast_files
from ode2vae_tf.scoring import baselines
from tests.helpers import small_config, without_xla
from vae_zoo.core.errors import Notice

START, GAP = 1_700_000_000_123_456, 10
LABELS = Labels(columns=("lat", "=g"), time_column="stamp", sequence_column="trial")


def log(*frames):
    """Returns a sequence for each array of frame numbers."""
    values = [np.stack([60.1699 + 3e-5 * np.sin(n / 3), 9.81 + 0 * n], -1) for n in frames]
    data = Sequences.of_unequal_length(values, [START + GAP * n for n in frames])
    return data.labelled(LABELS, ["=a", "b", "c"][: len(frames)])


@pytest.fixture(scope="module")
def model():
    train, config = log(np.arange(60)), small_config()
    stored = json.loads(json.dumps(dataclasses.asdict(spec.describe(train, config))))
    with without_xla():
        network = ODE2VAE(config, spec.DataSpec.from_dict(stored))
        network.adapt(spec.measure(train, network.spec, "feature"))
        yield Forecaster(network)


@pytest.fixture(scope="module")
def served(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("served")
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})
    model.export(path)
    loaded = tf.saved_model.load(path)

    def call(context, given, times, name="serving_default", **sampling):
        outputs = loaded.signatures[name](
            context=tf.constant(context, tf.float64),
            context_times=tf.constant(START + GAP * np.array(given, float)),
            times=tf.constant(START + GAP * np.array(times, float)),
            **{key: tf.constant(value) for key, value in sampling.items()},
        )
        return {key: value.numpy() for key, value in outputs.items()}

    return call


def test_the_file_and_the_frame_have_exact_stamps_constants_and_precision(model, tmp_path):
    data = log(np.r_[:20, 9000:9020])
    prediction = model.extend(data, horizon=3)
    forecast_files.write(tmp_path / "next.csv", prediction, data, model.network.spec)
    header, *rows = csv.reader((tmp_path / "next.csv").read_text().splitlines())
    assert header == ["trial", "stamp", "lat", "'=g", "lat_lower", "lat_upper", *header[6:]]
    assert [row[1] for row in rows] == [str(START + GAP * n) for n in (9020, 9021, 9022)]
    assert {row[column] for row in rows for column in (3, 6, 7)} == {"9.81"}
    lat, lower, upper = (np.array([float(row[column]) for row in rows]) for column in (2, 4, 5))
    assert len(set(lat)) == 3 and np.float32(lat).tolist() != lat.tolist()
    assert ((lat - 1e-4 < lower) & (lower < upper) & (upper < lat + 1e-4)).all()

    frame = pickle.loads(pickle.dumps(prediction)).to_frame()
    assert list(frame) == [name.lstrip("'") for name in header]
    assert frame.to_numpy().tolist() == [["=a", int(row[1]), *map(float, row[2:])] for row in rows]
    alone = model.forecast(data.observations[:, -3:], data.times[:, -3:], prediction.times)
    pd.testing.assert_frame_equal(
        alone.to_frame().iloc[:, 1:], frame.iloc[:, 1:], rtol=0, atol=1e-10
    )
    np.testing.assert_array_equal(alone.plot().axes[0].lines[0].get_ydata(), alone.mean[0, :, 0])


def test_a_prediction_is_still_four_items_and_its_frame_has_real_dates(tmp_path):
    dates = pd.date_range("2024-03-01", periods=2, freq="MS", tz="Europe/Berlin", unit="us")
    times, values = np.array([[date.timestamp() for date in dates]]), np.ones((1, 2, 1))
    prediction = Prediction(times, values, 0 * values, upper=2 * values)
    assert len(prediction) == 4
    assert prediction.to_frame().to_numpy().tolist() == [[time, 1, 0, 2] for time in times[0]]
    source = Sequences(values, times).labelled(Labels(dates=True, time_zone="Europe/Berlin"))
    prediction = prediction.about(source)._replace(mean=values / 2)
    assert prediction.to_frame()["time"].tolist() == dates.tolist()
    prediction.to_rows().write_csv(tmp_path / "next.csv")
    assert "2024-04-01T00:00:00+02:00,0.5,0.0,2.0" in (tmp_path / "next.csv").read_text()
    old = Prediction(np.array([[-15e9]]), *[values[:, :1]] * 3).about(source)
    assert old.to_frame()["time"][0].year == 1494


def test_a_long_horizon_is_decoded_in_spans_with_the_same_result(model, monkeypatch):
    whole = model.extend(log(np.arange(9)), horizon=7)
    monkeypatch.setattr(predictor, "_SAMPLED_VALUES_AT_ONCE", 3 * 50 * 256)
    spans = model.extend(log(np.arange(9)), horizon=7)
    np.testing.assert_allclose(spans[1:], whole[1:], rtol=0, atol=1e-10)


def test_a_constant_that_has_changed_is_held_and_moves_nothing_else(model):
    data = log(np.arange(3))
    usual = model.mean_path(data.observations, data.times, data.times)["mean"]
    data.observations[..., 1] = [9.7, 9.6, np.nan]
    changed = model.mean_path(data.observations, data.times, data.times)["mean"]
    assert changed[0].tolist() == [[lat, 9.6] for lat in usual[0, :, 0]]


def test_a_constant_takes_no_part_in_any_score(model, monkeypatch):
    data, spoiled = (log(np.arange(8), np.arange(6)) for _ in range(2))
    spoiled.observations[0, 3:, 1] = 1e6
    figures = model.evaluate(data, 2)
    assert model.evaluate(spoiled, 2) == figures
    path = model.mean_path(data.observations[:, :3], data.times[:, :3], data.times)["mean"]
    error = np.nanmean(np.square(path - data.observations)[..., 0])
    assert figures["mse_mean_path"] == pytest.approx(error, rel=1e-4)
    scores = baselines.forecasting(spoiled, np.zeros(2), None, 3, scored=np.array([True, False]))
    drift = (data.observations[:, 3:] - data.observations[:, 2:3])[..., 0]
    assert scores["last_context_frame"]["mse_forecast"] == pytest.approx(
        np.nanmean(drift**2), abs=0
    )


def test_no_context_spans_a_pause(model):
    with pytest.raises(InputError, match="2 frames since its last pause"):
        model.extend(log(np.r_[:20, 9000:9002]), horizon=1)
    with pytest.warns(Notice, match="Left out 2 of 3 sequences as too short: '=a', 'c'"):
        kept = model.extend(log(np.r_[:20, 9000], np.arange(5), np.arange(2)), horizon=1)
    assert kept.to_frame().iloc[:, :2].to_numpy().tolist() == [["b", START + 5 * GAP]]

    data = log(np.r_[:5, 9000:9005], np.arange(4))
    data.observations[0, 5] = np.nan
    _, (_, times) = contexts.gap_contexts(data, 3, model.network.spec)
    assert ((times - START) / GAP).tolist() == [[9001, 9002, 9003]]
    filled = model.fill_gaps(data)
    seen = ~np.isnan(data.observations)
    np.testing.assert_array_equal(filled.lower[seen], data.observations[seen])
    assert filled.mean[0, 5].tolist() == [pytest.approx(60.1699, abs=1e-4), 9.81]
    pd.testing.assert_frame_equal(model.filled_rows(data).to_frame(), filled.to_frame())


BAD_TIMES = [[0, 2, 4], [0, 0.5, 1], [0, 1, 1], [2, 1, 0], [0, np.nan, 2], [0, 1, 9000]]


@pytest.mark.parametrize("given", BAD_TIMES)
def test_the_library_refuses_a_context_with_unusable_times(model, given):
    for method in (model.forecast, model.mean_path, model.sample):
        with pytest.raises(InputError, match="'context_times'"):
            method(log(np.arange(3)).observations, START + GAP * np.array(given), [START])


def test_a_nearly_even_encoder_is_held_to_the_gaps_that_it_has_seen():
    months = np.arange("2020-01", "2023-01", dtype="datetime64[M]")
    found = spec.describe(Sequences(np.ones((1, 36, 1)), months), small_config())
    assert found.irregular
    contexts.require_usable_gaps(86400.0 * np.array([[0, 28, 59]]), found)
    with pytest.raises(InputError, match="frames 0 and 1"):
        contexts.require_usable_gaps(86400.0 * np.array([[0, 61, 122]]), found)


def test_the_saved_model_gives_nan_for_unusable_rows_alone(model, served):
    context = log(np.arange(3)).observations
    expected = model.mean_path(context, START + GAP * np.arange(3), [START + 5 * GAP])
    inputs = context.repeat(7, 0), [[0, 1, 2], *BAD_TIMES], [[5]] * 7
    found = served(*inputs)
    np.testing.assert_allclose(found["position"][:1], expected["position"], atol=1e-5)
    np.testing.assert_allclose(found["mean"][:1], expected["mean"], 0, 1e-10, strict=True)
    assert all(np.isnan(value[1:]).all() for value in found.values())
    draws = served(*inputs, "sample", num_samples=2, seed=[0, 0])
    assert all(np.isfinite(v[:, 0]).all() and np.isnan(v[:, 1:]).all() for v in draws.values())
    assert (draws["noise_scale"][:, 0, 0] > 0).tolist() == [[True, False]] * 2


def test_the_saved_model_takes_far_times_and_none_but_no_other_width(served):
    inputs = log(np.arange(3)).observations, [[0, 1, 2]]
    found = served(*inputs, [[1e12, 30, np.nan, 40]])["position"]
    np.testing.assert_array_equal(found[:, 1::2], served(*inputs, [[30, 40]])["position"])
    assert np.isnan(found[:, ::2]).all()
    assert served(*inputs, [[]])["mean"].shape == (1, 0, 2)
    for width in (1, 3):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"shape \[batch, 3 or more, 2\]"):
            served(np.zeros((1, 3, width)), [[0, 1, 2]], [[5]])
