import functools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from ode2vae_tf.solvers import (
    Compiled,
    DormandPrince,
    DormandPrinceApart,
    GridRungeKutta4,
    RungeKutta4,
)

SOLVERS = {"dopri5": DormandPrince(1e-6, 200), "rk4": RungeKutta4(0.05, capacity=400)}
each_solver = pytest.mark.parametrize("name", SOLVERS)
SOLVERS = SOLVERS | {"rk4_on_grid": GridRungeKutta4(0.05), "apart": DormandPrinceApart(1e-6, 200)}


def spring(state, frequency):
    return tf.stack([state[..., 1], -(frequency**2) * state[..., 0]], -1)


def exact_spring(times, frequency=1.5):
    return np.stack([np.cos(frequency * times), -frequency * np.sin(frequency * times)], -1)


def solve_spring(solver, gaps):
    state = tf.tile([[[1.0, 0.0]]], [1, gaps.shape[0], 1])
    return solver(spring, state, gaps, tf.constant(1.5))[0]


@functools.cache
def traced(name):
    return tf.function(functools.partial(solve_spring, SOLVERS[name]))


@pytest.mark.parametrize("name", SOLVERS)
@given(gaps=st.lists(st.sampled_from([0.0, 0.01, 0.3, 1.0, 2.7, -0.8]), min_size=8, max_size=8))
def test_each_sequence_follows_the_exact_solution_on_its_own_grid(name, gaps):
    gaps = np.reshape(gaps, (2, 4))
    states = traced(name)(tf.constant(gaps, tf.float32))
    np.testing.assert_allclose(states, exact_spring(gaps.cumsum(1)), atol=2e-4)


@each_solver
def test_two_sequences_on_different_grids_equal_each_solved_alone(name):
    gaps = tf.constant([[0.1, 0.7, 0.0, 1.3], [2.0, 0.03, 0.5, 0.0]])
    alone = [traced(name)(row[None])[0] for row in gaps]
    np.testing.assert_allclose(traced(name)(gaps), alone, atol=1e-6 if name == "rk4" else 1e-4)


def test_rk4_is_of_fourth_order():
    errors = [
        np.linalg.norm(solve_spring(RungeKutta4(step), tf.constant([[4.0]])) - exact_spring(4.0))
        for step in (0.4, 0.2, 0.1)
    ]
    np.testing.assert_allclose(-np.diff(np.log2(errors)), 4, atol=0.15)


def test_on_the_grid_an_output_does_not_depend_on_the_others():
    solver = GridRungeKutta4(0.5)
    alone = solve_spring(solver, tf.constant([[2.0, 0.25]]))
    times = np.array([[0, 3.1, -0.7, 0.1, 2.0, 1e9]])
    among = solve_spring(solver, tf.constant(np.diff(times), tf.float32))
    np.testing.assert_allclose(among[0, 3], alone[0, 0], atol=1e-5)
    assert np.isnan(among[0, 4]).all()
    np.testing.assert_allclose(
        alone, solve_spring(RungeKutta4(0.5), tf.constant([[2.0, 0.25]])), atol=1e-6
    )


def test_dormand_prince_meets_its_tolerance():
    for tolerance in (1e-2, 1e-4):
        found = tf.function(solve_spring)(DormandPrince(tolerance, 200), tf.constant([[4.0]]))
        assert tolerance / 100 < np.abs(found - exact_spring(4.0)).max() < 20 * tolerance


def test_rk4_gives_nan_beyond_its_capacity():
    states = solve_spring(RungeKutta4(0.5, capacity=4), tf.constant([[1.0, 1.0, 1.0]]))
    assert np.isnan(states[0]).any(-1).tolist() == [False, False, True]


def value_and_gradients(solver, derivative, start, constant, gaps):
    with tf.GradientTape() as tape:
        tape.watch([start, constant])
        total = tf.reduce_sum(solver(derivative, start, gaps, constant))
    return total, *tape.gradient(total, [start, constant])


@each_solver
@pytest.mark.parametrize("compiled", ["step", "solver"])
def test_compiled_gradients_match_the_closed_form(name, compiled):
    solver = Compiled(SOLVERS[name]) if compiled == "solver" else SOLVERS[name]
    function = tf.function(value_and_gradients, jit_compile=compiled == "step")
    gaps = np.array([[0.5, 0.0, 1.0], [0.2, 0.3, 0.0]], np.float32)
    _, by_start, by_rate = function(
        solver,
        lambda y, rate: rate * y,
        tf.fill([1, 2, 1], 2.0),
        tf.constant(-0.7),
        tf.constant(gaps),
    )
    times = gaps.cumsum(1)
    np.testing.assert_allclose(by_start[0, :, 0], np.exp(-0.7 * times).sum(1), rtol=1e-4)
    np.testing.assert_allclose(by_rate, (2 * times * np.exp(-0.7 * times)).sum(), rtol=1e-4)


@each_solver
@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_pole_or_a_nan_ends_in_non_finite_values_not_in_a_hang(name, jit_compile):
    function = tf.function(value_and_gradients, jit_compile=jit_compile)

    def square(y, factor):
        return factor * y * y

    def solve(start, gap):
        start, gaps = tf.fill([1, 1, 1], start), tf.constant([[gap, gap]])
        return function(SOLVERS[name], square, start, tf.constant(1.0), gaps)

    np.testing.assert_allclose(solve(1.0, 0.25)[0], 1 / 0.75 + 1 / 0.5, rtol=1e-4)
    for start in (1.0, np.nan):
        assert not any(np.isfinite(result).any() for result in solve(start, 2.0))


def test_dormand_prince_stops_at_its_budget():
    states = tf.function(solve_spring)(DormandPrince(1e-6, 10), tf.constant([[0.1, 1e6]]))
    assert np.isnan(states[0]).any(-1).tolist() == [False, True]


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_path_that_fails_leaves_the_others_right(jit_compile):
    """y' = y^2 has a pole at 1 / y(0). The last gap is beyond the budget."""

    @tf.function(jit_compile=jit_compile)
    def solve(start, gaps):
        def derivative(state, _):
            return tf.concat([state[..., :1] ** 2, spring(state[..., 1:], 1.5)], -1)

        return SOLVERS["apart"](derivative, start, gaps, ())[0]

    first = np.float32([0.2, 1.0, np.nan, -3.0, 0.0])
    start, gaps = np.stack([first, np.ones(5), np.zeros(5)], -1), np.full((5, 3), 0.75)
    gaps[-1, -1] = 1e5
    found, times = solve(np.float32(start[None]), np.float32(gaps)), gaps.cumsum(1)
    pole = first[:, None] / (1 - first[:, None] * times)
    expected = np.concatenate([pole[..., None], exact_spring(times)], -1)
    expected[1, 1:] = expected[2] = expected[-1, -1] = np.nan
    np.testing.assert_allclose(found, expected, atol=1e-4)
