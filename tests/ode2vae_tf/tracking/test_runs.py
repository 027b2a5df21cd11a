"""From a clip to its tracks, its law and its painted forecast."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

import ode2vae_tf
from ode2vae_tf import Config, InputError, Sequences
from ode2vae_tf.plots import forecasts
from tests import filmed
from tests.helpers import without_xla

TIMES, GIVEN, UNIT = np.arange(130) / 30, 100, 20.0
# A ball that drifts to the right and bounces, with a restitution of 0.9.
SPEEDS = 240 * 0.9 ** np.arange(9)
BOUNCES = np.cumsum([-0.5, *2 * SPEEDS / 300])
FLIGHT = np.searchsorted(BOUNCES, TIMES) - 1
SINCE = TIMES - BOUNCES[FLIGHT]
X, Y = 30 + 45 * TIMES, 125 - SPEEDS[FLIGHT] * SINCE + 150 * SINCE**2


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clip")
    frames = filmed.filmed(130, lambda frame, at: filmed.paint(frame, filmed.RED, X[at], Y[at], 9))
    filmed.write(folder / "whole.mp4", frames)
    clip = filmed.write(folder / "given.mp4", frames[:GIVEN])
    config = Config(data=clip, crop=(8, 16, 136, 240), image_size=(60,), pixels_per_unit=UNIT)
    with without_xla():
        ode2vae_tf.fit(None, config.replace(refit=False), folder / "run", verbose=False)
    return folder


def test_the_tracks_are_in_the_users_unit_from_the_files_corner(folder):
    table = pd.read_csv(folder / "run" / "tracks.csv")
    assert list(table) == ["time", "object", "x", "y"] and set(table["object"]) == {1}
    np.testing.assert_allclose(table["time"], TIMES[:GIVEN], atol=1e-6)
    np.testing.assert_allclose(UNIT * table[["x", "y"]], np.c_[X, Y][:GIVEN], atol=0.5)


def test_the_law_is_gravity_and_a_wall(folder):
    metrics = json.loads((folder / "run" / "metrics.json").read_text())
    values = {name: one["value"] for name, one in metrics["law"]["parameters"].items()}
    expected = {"y'': 1": 300 / UNIT, "upper limit of y": 125 / UNIT}
    assert values == pytest.approx(
        expected | {"restitution at the upper limit of y": 0.9}, rel=0.01
    )
    (ball,) = metrics["objects"]
    assert ball["coordinates"] == ["x", "y"] and ball["forecast_rmse"] < 1 / UNIT


def test_the_overlay_marks_the_ball(folder):
    with Image.open(folder / "run" / "figures" / "tracks.gif") as overlay:
        overlay.seek(40)
        marked = (np.asarray(overlay.convert("RGB")) == [0, 229, 255]).all(-1)
        x, y = np.round((np.array([X[40] - 16, Y[40] - 8]) + 0.5) * overlay.width / 240).astype(int)
    assert marked[y - 2 : y + 2, x - 2 : x + 2].mean() > 0.5 > 100 * marked.mean()


def test_the_saved_model_paints_the_ball_where_it_has_never_been(folder, uncompiled):
    whole = ode2vae_tf.read_sequences(
        folder / "whole.mp4", crop=(8, 16, 136, 240), image_size=(60,)
    )
    frames, times = np.float32(whole.observations), whole.times
    inputs = frames[:, :GIVEN], times[:, :GIVEN], times[:, GIVEN:]
    served = tf.saved_model.load(folder / "run" / "saved_model").signatures["serving_default"]
    names = ("context", "context_times", "times")
    mean = served(**dict(zip(names, map(tf.constant, inputs), strict=True)))["mean"].numpy()
    errors = [np.square(one - frames[:, GIVEN:]).mean() for one in (mean, inputs[0].mean(1))]
    assert errors[0] < 0.25 * errors[1]
    loaded = ode2vae_tf.load(folder / "run").mean_path(*inputs)["mean"]
    np.testing.assert_allclose(mean, loaded, atol=2e-3 * mean.max())


def test_requests_that_cannot_be_met_are_refused(folder, tmp_path):
    table = Sequences(np.sin(np.arange(60.0))[None, :, None])
    with pytest.raises(InputError, match="--objects needs video"):
        ode2vae_tf.fit(table, Config(objects=1), verbose=False)
    still = filmed.write(tmp_path / "still.mp4", filmed.filmed(30, lambda *_: None))
    for options, message in (
        ({"data": still}, "still.mp4: nothing moves"),
        ({"objects": 0, "pixels_per_unit": 3}, "--objects=0 has none"),
        ({"objects": 3}, "--objects=3, but only 1"),
    ):
        config = Config(**{"data": folder / "given.mp4"} | options)
        with pytest.raises(InputError, match=message):
            ode2vae_tf.fit(None, config, tmp_path / "run", verbose=False)
    assert not (tmp_path / "run" / "config.json").exists()


@pytest.mark.parametrize("shape", [(6, 128), (36, 128), (128, 12)])
def test_the_labels_of_frames_do_not_overlap(shape):
    clips = dict.fromkeys(("truth", "forecast"), np.zeros((2, 40, *shape, 3)))
    figure = forecasts.frames(None, clips, 20, 1.0)
    FigureCanvasAgg(figure).draw()
    labels = [one for ax in figure.axes for one in ax.get_xticklabels() + ax.get_yticklabels()]
    boxes = [one.get_window_extent() for one in labels]
    assert len(boxes) > 5 and not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
