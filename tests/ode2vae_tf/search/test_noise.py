"""Laws of what noise drives, on seeded Euler-Maruyama paths."""

import numpy as np
import pytest
import scipy

from ode2vae_tf import search
from ode2vae_tf.equations.expressions import symbol
from ode2vae_tf.search import editing, finishing, parts, starts
from ode2vae_tf.search.judging import Judge
from tests.simulated import noisy, series_of


def diffused(drift, diffusion, start, count, gap):
    values, shocks = [start], np.random.default_rng(0).normal(size=count - 1) * gap**0.5
    for shock in shocks:
        values.append(values[-1] + gap * drift(values[-1]) + diffusion(values[-1]) * shock)
    return np.array(values)


def found(values, gap):
    series = series_of(gap * np.arange(len(values)), values, held_out=0.2)
    return search.choose(search.find(series, search.Request(max_steps=20)))


def test_a_camera_s_blur_does_not_hide_a_trapped_bead_s_law():
    fine = diffused(lambda x: -x, lambda x: 2.0, 0.0, 100_000, 0.002)
    law = found(fine.reshape(-1, 5).mean(1), 0.01).law
    assert law.free == ["x': x"] and law.values["x': x"] == pytest.approx(-1, rel=0.3)
    assert law.noises["noise of x'"] == pytest.approx(2, rel=0.1)


def test_a_double_well_gets_its_cubic_and_the_mean_of_many_paths():
    values = diffused(lambda x: x - x**3 / 900, lambda x: 18.0, 30.0, 60_000, 0.02)[::5]
    chosen, design = found(values, 0.1), np.c_[values, values**3][:-1]
    terms = {name: chosen.law.values[name] for name in chosen.law.free}
    drift = np.linalg.lstsq(design, np.diff(values) / 0.1)[0]
    assert terms == pytest.approx({"x': x": drift[0], "x': x**3": drift[1]}, rel=0.15)
    assert chosen.averaged


def test_noise_that_grows_with_the_state_is_found():
    values = diffused(lambda x: 1 - x, lambda x: 0.6 * x, 1.0, 12_500, 0.02)
    assert found(values[::5], 0.1).law.noises["relative noise of x'"] == pytest.approx(0.6, rel=0.2)


@pytest.mark.parametrize("noise", [0, 0.003, 0.03, 0.1, 0.3])
@pytest.mark.parametrize("period", [100, 1000])
def test_smooth_motion_is_not_taken_for_diffusion(noise, period):
    times = np.arange(20_000.0)
    values = noisy(np.sin(2 * np.pi * times / period), noise)
    assert parts.diffusive_skip(series_of(times, values)) == 1


def test_an_oscillator_that_noise_drives_keeps_a_friction_that_the_data_barely_show():
    pole, rng = np.exp((-0.1 + 6j) * 0.04), np.random.default_rng(0)
    values = scipy.signal.lfilter([1], [1, -2 * pole.real, abs(pole) ** 2], rng.normal(size=900))
    series = series_of(0.04 * np.arange(600), noisy(values[300:], 1.0, 1))
    fit = editing.with_terms(starts.unforced(series, 2), [(editing.Term("x'", symbol("x")), -36)])
    (chosen,) = finishing.candidates([fit], Judge(series), search.Request())
    assert chosen.law.values["x'': x'"] < 0
