import numpy as np
import pytest

from ode2vae_tf.tracking import coordinates
from ode2vae_tf.tracking.tracks import Tracks, launch

TIMES = np.arange(200) / 30
SWING = 0.7 * np.cos(3 * TIMES)


def charted(*paths, angle=None, typed=()):
    """Paths are complex, x + i y. Checks that the coordinates give them back."""
    places = np.stack(paths, 1)
    poses = np.dstack([places.real, places.imag, 0 * places.real])
    poses[..., :2] += np.random.default_rng(0).normal(0, 0.05, poses[..., :2].shape)
    poses[:, 0, 2] = 0 if angle is None else angle
    shape = 8.0 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    turns, views = (angle is not None,) * len(paths), np.tile(np.eye(2, 3), (len(poses), 1, 1))
    tracks = Tracks(poses, turns, (shape,) * len(paths), views, (640, 480))
    tracks, chart, values = coordinates.choose(tracks, TIMES < 5, typed)
    np.testing.assert_allclose(chart.poses(values)[..., :2], tracks.poses[..., :2], atol=0.5)
    return chart, values


def hanging(length, angle):
    return length * (np.sin(angle) + 1j * np.cos(angle))


@pytest.mark.parametrize(("way", "name"), [(1, "x"), (1j, "y"), (np.exp(0.4j), "s")])
def test_a_line_has_one_coordinate(way, name):
    chart, values = charted(300 + 200j + 100 * way * SWING)
    assert chart.names == (name,)
    np.testing.assert_allclose(values[:, 0] - values[0, 0], 100 * (SWING - SWING[0]), atol=0.3)


def test_an_arc_gives_the_angle_and_the_arm_unless_the_equations_name_x_and_y():
    path = 300 + 20j + hanging(250, SWING)
    chart, values = charted(path)
    assert chart.names == ("theta",) and chart.pivots[0] == pytest.approx(250, rel=2e-3)
    np.testing.assert_allclose(values[:, 0], SWING, atol=3e-3)
    assert charted(path, typed={"x", "y"})[0].names == ("x", "y")


def test_a_throw_is_no_arc():
    assert charted(50 * TIMES + 20j * (TIMES - 3) ** 2)[0].names == ("x", "y")


def test_a_link_comes_after_the_one_that_carries_it():
    joint, second = 300 + 20j + hanging(120, SWING), 1.5 * np.sin(4.3 * TIMES)
    chart, values = charted(joint + hanging(90, second), joint)
    assert chart.names == ("theta1", "theta2")
    np.testing.assert_allclose(values, np.stack([SWING, second], 1), atol=0.01)


def test_a_wheel_that_rolls_needs_no_angle_of_its_own():
    x = 5 * TIMES**2
    chart, values = charted(x + 100j, angle=-x / 8)
    assert chart.names == ("x",)
    np.testing.assert_allclose(chart.poses(values)[:, 0, 2], -x / 8, atol=0.05)


def test_a_law_begins_once_the_object_is_let_go():
    noise = np.random.default_rng(0).normal(0, 0.05, len(TIMES))
    assert launch((100 * SWING + noise)[:, None]) == 0
    assert 40 <= launch((70 * np.cos(3 * (TIMES - TIMES[40]).clip(0)) + noise)[:, None]) < 46
