import numpy as np
import pytest
import scipy.integrate
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data import augmentation
from ode2vae_tf.data.simulators import balls, pendulum, projectile, rendering, simulated, sprites


def simulate(dataset, part="train", **options):
    return simulated.simulate(
        DataOptions(dataset=dataset, **{"num_sequences": 600} | options), part
    )


@given(forward=st.floats(1, 4), upward=st.floats(0, 1), height=st.floats(1, 3))
def test_the_projectile_falls_rests_and_rebounds_as_a_numerical_solution_does(
    forward, upward, height
):
    times = np.linspace(0, 3, 301)
    motion = projectile.throw(*np.array([[forward], [upward], [height]]), times)

    def floor(_, state):
        return state[1]

    floor.terminal, floor.direction = True, -1
    expected, start, state = np.empty((len(times), 2)), 0.0, [0, height, upward]
    while start <= times[-1]:
        flight = scipy.integrate.solve_ivp(
            lambda _, s: [forward, s[2], -9.81], (start, 99), state, events=floor, dense_output=True
        )
        later = times >= start
        expected[later] = flight.sol(np.minimum(times[later], flight.t[-1]))[:2].T
        start, state = flight.t[-1] + 0.1, flight.y[:, -1] * [1, 0, -0.8]
    np.testing.assert_allclose(motion.positions[0, :, 0], expected + 1, atol=1e-6)


def test_the_projectile_keeps_its_energy_in_flight_and_loses_36_percent_at_a_bounce():
    motion = simulate("projectile").motion
    energy = 9.81 * (motion.positions[:, :, 0, 1] - 1) + motion.velocities[:, :, 0, 1] ** 2 / 2
    expected = energy[:, :1] * 0.64 ** motion.events.cumsum(1)
    np.testing.assert_allclose(energy[~motion.events], expected[~motion.events])
    assert not motion.velocities[motion.events].any()
    assert set(motion.events.argmax(1)) <= set(range(4, 10))


@given(length=st.floats(3, 6), amplitude=st.floats(np.pi / 36, np.pi / 9))
def test_the_pendulums_period_rod_and_speed(length, amplitude):
    period = 2 * np.pi * np.sqrt(length / 9.91)
    times = period * np.array([0, 0.25, 0.5, 1, 0.3, 0.3 + 1e-7])
    motion = pendulum.swing(np.array([length]), np.array([amplitude]), times)
    bob, velocity = motion.positions[0, :, 0] - [5, 10], motion.velocities[0, :, 0]
    reach = length * np.sin(amplitude)
    np.testing.assert_allclose(bob[:4, 0], [reach, 0, -reach, reach], atol=1e-9)
    np.testing.assert_allclose(np.linalg.norm(bob, axis=-1), length)
    np.testing.assert_allclose((bob[5] - bob[4]) / (period * 1e-7), velocity[4], atol=1e-5)
    assert velocity[1] @ velocity[1] / 2 == pytest.approx(9.91 * length * amplitude**2 / 2)
    assert motion.events[0, :4].tolist() == [True, False, True, True]


@pytest.mark.parametrize("dataset", ["balls1", "balls2", "balls3", "balls_mixed", "balls_radii"])
def test_balls_keep_their_energy_and_stay_in_the_box(dataset):
    motion = simulate(dataset, sequence_length=30, resolution=4).motion
    np.testing.assert_allclose(np.nansum(motion.velocities**2, (2, 3)), 0.25)
    assert np.nanmin(motion.positions) > 0.4
    assert np.nanmax(motion.positions) < 9.6
    changed = np.nan_to_num(np.abs(np.diff(motion.velocities, axis=1))).any((2, 3))
    np.testing.assert_array_equal(motion.events[:, 1:], changed)


def test_balls_start_clear_of_walls_and_of_each_other():
    start = simulate("balls3", resolution=4).motion.positions[:, 0]
    assert 2 <= start.min() < start.max() <= 8.8
    assert np.linalg.norm(start - np.roll(start, 1, 1), axis=-1).min() >= 2.4


def test_a_collision_swaps_normal_velocities_and_a_wall_reflects():
    positions = np.array([[[3.5, 5.0], [6.0, 5.0], [8.7, 8.0]]])
    velocities = np.array([[[0.4, 0.1], [-0.2, 0.1], [0.4, -0.1]]])
    motion = balls.bounce(positions, velocities, 1.2, 2)
    np.testing.assert_allclose(motion.velocities[0, 1], [[-0.2, 0.1], [0.4, 0.1], [-0.4, -0.1]])
    np.testing.assert_allclose(motion.positions[0, 1, 2], [8.7, 7.9])


@pytest.mark.parametrize(
    ("dataset", "nats"),
    [
        ("projectile", 14.7),
        ("pendulum", 14.7),
        ("balls1", 21.1),
        ("balls2", 42.2),
        ("balls3", 63.2),
    ],
)
def test_the_entropy_of_a_frame(dataset, nats):
    frames = simulate(dataset).sequences.observations
    entropy = scipy.special.entr(frames) + scipy.special.entr(1 - frames)
    assert entropy.sum((2, 3, 4)).mean() == pytest.approx(nats, abs=0.15)


def test_a_ball_is_drawn_with_y_upwards():
    frame = rendering.draw_balls(np.array([[[[2.0, 7.0]]]]), 1.5, 32)[0, 0, :, :, 0]
    row, column = np.indices((32, 32))
    distance = np.hypot((column + 0.5) * 10 / 32 - 2, 10 - (row + 0.5) * 10 / 32 - 7)
    np.testing.assert_allclose(frame, np.exp(-((distance / 1.5) ** 8)), atol=1e-5)


@given(x=st.floats(3, 7), y=st.floats(3, 7))
def test_sprites_have_their_area_and_place(x, y):
    square, heart = (
        sprites.draw(np.array([[[x, y]]]), 32, s)[0, 0, :, :, 0] for s in ("square", "heart")
    )
    edges = np.arange(32)

    def covered(centre):
        return np.clip(np.minimum(edges + 1, centre + 4.8) - np.maximum(edges, centre - 4.8), 0, 1)

    np.testing.assert_allclose(square, np.outer(covered(32 - 3.2 * y), covered(3.2 * x)), atol=0.04)
    assert heart.sum() == pytest.approx(180 * np.pi * 0.315**2, rel=0.01)
    widths = heart.sum(1)[heart.sum(1) > 0]
    assert widths.argmax() < len(widths) / 2


@pytest.mark.parametrize("dataset", simulated.SIMULATORS)
def test_parts_and_seeds_are_independent_and_length_only_extends(dataset):
    def frames(part="test", **options):
        return simulate(dataset, part, num_sequences=120, **options).sequences.observations

    np.testing.assert_array_equal(frames(sequence_length=30)[:, :10], frames())
    for other in (frames("validation"), frames(data_seed=1), frames("train")[:6]):
        assert (other != frames()).any((1, 2, 3, 4)).all()


def test_kinds_come_in_equal_numbers_and_match_their_states():
    sequences, motion, kinds = simulate("balls_mixed", "test", num_sequences=None)
    assert np.bincount(kinds).tolist() == [165] * 3
    np.testing.assert_array_equal(np.isfinite(motion.positions[:, 0, :, 0]).sum(1), kinds + 1)
    mass = sequences.observations[:, 0].sum((1, 2, 3))
    np.testing.assert_array_equal(np.round(mass / mass[0]), kinds + 1)


def test_augmentation_gives_every_symmetry_and_keeps_time_increasing():
    frames = np.tile(np.arange(12.0).reshape(1, 3, 2, 2, 1), (400, 1, 1, 1, 1))
    times = np.tile([0.0, 1, 5], (400, 1))
    names = ("flip_x", "flip_y", "transpose", "reverse")
    augmentation.augment(frames, times, names, np.random.default_rng(0))
    assert len(np.unique(frames, axis=0)) == 16
    backwards = frames[:, 0].min((1, 2, 3)) > 0
    np.testing.assert_array_equal(np.diff(times), np.where(backwards[:, None], [4, 1], [1, 4]))
