"""The laws of tracked bodies. The paths come from closed forms."""

import numpy as np
import pytest

from ode2vae_tf import search
from ode2vae_tf.equations import storage
from ode2vae_tf.equations.printing import describe
from ode2vae_tf.fitting import smoothing
from tests.simulated import noisy, series_of

TIMES = np.arange(120) / 30


def found(values, *bodies):
    series = series_of(TIMES, noisy(values, 0.1), " ".join(bodies), held_out=0.2)
    request = search.Request(bodies=tuple(tuple(one.split()) for one in bodies), painted=True)
    return search.choose(search.find(series, request)), series


def terms(candidate):
    return {name: candidate.law.values[name] for name in candidate.law.free}


def collided(normal, before, ratio, kept):
    """Returns two bodies' complex places. They touch at t = 1.52, 40 apart along `normal`."""
    kick = (1 + kept) * ((before[0] - before[1]) / normal).real / (1 + ratio) * normal
    after, since = before + kick * np.array([-ratio, 1]), TIMES[:, None] - 1.52
    return 200 + 150j + np.array([0, 40 * normal]) + since * np.where(since < 0, before, after)


def test_a_throw_has_only_gravity():
    path = np.stack([30 + 100 * TIMES, 400 - 300 * TIMES + 80 * TIMES**2], 1)
    assert terms(found(path, "x y")[0]) == pytest.approx({"y'': 1": 160}, rel=2e-3)


def test_two_carts_give_the_ratio_of_their_masses():
    best, _ = found(collided(1, np.array([120, -30]), 2.5, 0.8).real, "x1", "x2")
    expected = {"mass ratio m2/m1": 2.5, "restitution of 1 and 2": 0.8, "contact of 1 and 2": 40}
    assert terms(best) == pytest.approx(expected, rel=0.01)
    # Run as Python, the printed statements keep the momentum, and 0.8 of the closing speed.
    state = {"x1": 0, "x2": 39, "x1_": 120, "x2_": -30}
    exec("\n".join(describe(best.law).equations).replace("'", "_"), state)
    assert state["x1_"] + 2.5 * state["x2_"] == pytest.approx(45, abs=1)
    assert state["x2_"] - state["x1_"] == pytest.approx(120, abs=1)


def test_discs_that_meet_off_centre_are_forecast_through_it_by_a_stored_law():
    places = collided(np.exp(0.5j), np.array([120, -60 + 20j]), 0.6, 0.9)
    path = np.stack([places.real, places.imag], -1).reshape(-1, 4)
    best, series = found(path, "x1 y1", "x2 y2")
    assert terms(best)["mass ratio m2/m1"] == pytest.approx(0.6, rel=0.01)
    (law,) = storage.unpacked(*storage.packed(best.members, "law"), "law")
    states = smoothing.forecast(law, series, best.num_steps, TIMES < 1.3)
    columns = [list(law.states).index(name) for name in series.names]
    np.testing.assert_allclose(states[:, columns], path, atol=3)


def test_carts_that_never_touch_get_no_collision():
    path = np.stack([100 + 40 * np.cos(3 * TIMES), 300 + 50 * np.sin(5 * TIMES)], 1)
    best, _ = found(path, "x1", "x2")
    expected = {"x1'': x1": -9, "x1'': 1": 900, "x2'': x2": -25, "x2'': 1": 7500}
    assert not best.law.walls and terms(best) == pytest.approx(expected, rel=0.01)


def test_a_wall_that_one_disc_met_awaits_the_other():
    first = 300 - np.abs(200 - 130 * TIMES)
    path = np.stack([first, 50 + 5 * TIMES, 40 + 50 * TIMES, 200 + 9 * TIMES], 1)
    law = found(path, "x1 y1", "x2 y2")[0].law
    places = {wall.position: law.values[wall.place.leaf] for wall in law.walls}
    assert places == pytest.approx({"x1": 300, "x2": 300}, abs=0.2)
