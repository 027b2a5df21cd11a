"""Seeded recordings of known laws, made by SciPy."""

import numpy as np
import scipy

from ode2vae_tf.fitting.series import Series


def solution(rates, start, times):
    solved = scipy.integrate.solve_ivp(
        lambda time, state: rates(*state),
        times[[0, -1]],
        start,
        "DOP853",
        times,
        rtol=1e-10,
        atol=1e-12,
    )
    return solved.y.T


def noisy(values, noise, seed=0):
    return values + noise * np.random.default_rng(seed).normal(size=values.shape)


def series_of(times, values, names="x", stretch=None, held_out=0.0, turns=None):
    values, count = np.reshape(values, (len(times), -1)), len(times)
    return Series(
        values=values,
        weight=np.ones_like(values),
        times=np.asarray(times, float),
        controls=np.zeros((count, 0)),
        stretch=np.zeros(count, int) if stretch is None else stretch,
        held_out=np.arange(count) >= (1 - held_out) * count,
        names=tuple(names.split()),
        turns=turns or (0.0,) * values.shape[1],
    )
