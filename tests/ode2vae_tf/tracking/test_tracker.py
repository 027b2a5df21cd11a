import numpy as np
import pytest

from ode2vae_tf.data.files.video import Footage
from ode2vae_tf.tracking import tracker
from tests.filmed import BLUE, RED, SKIN, WIDTH, filmed, paint, wall

STEPS = np.arange(60)


def tracks_of(frames, count=None):
    return tracker.track([Footage(len(frames), lambda rows: iter(frames[rows]))], count)


def misses(tracks, at, x, y):
    return np.hypot(tracks.poses[:, at, 0] - x, tracks.poses[:, at, 1] - y)


def test_a_ball_is_followed_through_shake_and_flicker_and_its_shadow_is_no_object():
    x, y = 30 + 3.3 * STEPS, 30 + 0.07 * (STEPS - 28) ** 2

    def draw(frame, at):
        paint(frame, (0, 0, 0), x[at] + 5, 125, 9, opacity=0.3)
        paint(frame, RED, x[at], y[at], 8)

    tracks = tracks_of(filmed(len(x), draw, shake=0.8))
    assert tracks.turns == (False,)
    assert np.sqrt(np.square(misses(tracks, 0, x, y)).mean()) < 0.25


def test_a_rod_gets_its_angle():
    x, angle = 50 + 2.5 * STEPS, 0.13 * STEPS
    tracks = tracks_of(
        filmed(60, lambda frame, at: paint(frame, BLUE, x[at], 70, 4, 44, angle[at]))
    )
    assert tracks.turns == (True,) and misses(tracks, 0, x, 70).max() < 0.5
    assert np.std(tracks.poses[:, 0, 2] - angle) < 0.01


def test_twins_keep_their_identities_through_contact_and_behind_a_post():
    gap = 8 + 2.6 * abs(STEPS - 35.5)
    left, right = 128 - gap, 128 + 0.8 * (gap - 8) + 8

    def draw(frame, at):
        paint(frame, RED, left[at], 70, 8)
        paint(frame, RED, right[at], 70, 8)
        frame[:, 55:77] = 60

    tracks = tracks_of(filmed(60, draw))
    assert len(tracks.turns) == 2 and misses(tracks, 1, right, 70).max() < 0.6
    assert misses(tracks, 0, left, 70)[abs(left - 66) > 20].max() < 0.6
    assert np.isnan(tracks.poses[abs(left - 65.5) < 3, 0]).all()


def test_a_passing_hand_is_no_object_and_the_count_can_be_set():
    x, y = 60 + 30 * np.cos(0.3 * STEPS), 70 + 40 * np.sin(0.17 * STEPS)

    def draw(frame, at):
        paint(frame, RED, x[at], 100, 10)
        paint(frame, BLUE, 215, y[at], 6)
        paint(frame, SKIN, 110 + at, 5 - 0.5 * (at - 20) ** 2, 14, 90, 1.4)

    frames = filmed(60, draw)
    both, one = tracks_of(frames), tracks_of(frames, 1)
    assert len(both.turns) == 2 and misses(both, 1, 215, y).max() < 0.5
    assert len(one.turns) == 1 and misses(one, 0, x, 100).max() < 0.5


def test_a_cart_that_mostly_rests_leaves_no_ghost():
    x = 40 + 0.4 * (STEPS - 40).clip(0) ** 2
    tracks = tracks_of(filmed(60, lambda frame, at: paint(frame, BLUE, x[at], 70, 7, 20)))
    assert len(tracks.turns) == 1 and misses(tracks, 0, x, 70).max() < 0.5


def test_a_still_clip_and_a_pan_are_refused():
    with pytest.raises(tracker.UnusableClip, match="nothing moves"):
        tracks_of(filmed(30, lambda *_: None, shake=0.5))
    wide = np.uint8(wall(2 * WIDTH))
    with pytest.raises(tracker.UnusableClip, match="the camera pans"):
        tracks_of(np.stack([wide[:, 2 * at : 2 * at + WIDTH] for at in STEPS]))


def test_a_wave_over_the_whole_frame_is_no_object():
    def draw(frame, at):
        frame += 60 * np.sin(np.arange(WIDTH) / 9)[:, None] * np.sin(0.4 * at)

    assert tracks_of(filmed(40, draw)) is None
