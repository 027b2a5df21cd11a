import numpy as np
import tensorflow as tf

from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.jobs.study import assign
from ode2vae_tf.sensors import lighting

TIMES, GIVEN = np.arange(200) / 30, 150
SPEC = DataSpec((20, 30, 3), 1 / 30, "gaussian")
WALL = np.random.default_rng(0).uniform(60, 180, SPEC.event_shape)


def filmed(gains):
    """Returns frames that a bright square crosses, and what is fitted to the given ones."""
    frames = np.tile(WALL, (len(TIMES), 1, 1, 1))
    for at, frame in enumerate(frames):
        frame[8:11, at % 27 : at % 27 + 3] = 230
    frames = np.float32(frames * gains + np.random.default_rng(1).normal(0, 1, frames.shape))
    return frames, lighting.fit([Timeline("", frames[:GIVEN], TIMES[:GIVEN], GIVEN, GIVEN)], SPEC)


def test_a_beating_lamp_and_a_growing_slope_are_forecast_from_frames_with_gaps():
    times = TIMES[:, None, None, None]
    gains = 1 + 0.08 * np.sin(2 * times) + 0.02 * times * np.linspace(-1, 1, 30)[:, None]
    frames, (drifts, arrays) = filmed(gains)
    assign(layer := lighting.Lighting(SPEC, drifts), arrays)
    usual = np.median(layer.relit(frames[:GIVEN]), 0)
    frames[140:144] = np.nan
    belief = layer.infer(tf.constant(frames[None, :GIVEN]), tf.constant(TIMES[None, :GIVEN]))
    lit = layer.lit(tf.constant(usual[None, None, None]), belief, tf.constant(TIMES[None, GIVEN:]))
    misses = lit[0, 0].numpy() / WALL - gains[GIVEN:]
    assert np.abs(misses).mean() < 0.15 * np.abs(gains[GIVEN:] - gains[GIVEN - 1]).mean()


def test_flicker_is_no_drift():
    assert filmed(np.random.default_rng(2).normal(1, 0.02, (200, 1, 1, 1)))[1][0] == []
