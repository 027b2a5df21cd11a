"""Seeded recordings of noisy oscillators, of the kinds that a lab produces."""

from typing import NamedTuple

import numpy as np
import scipy

KINDS = ("linear", "drifting level", "wide swing", "two modes", "drifting frequency")


class Recording(NamedTuple):
    description: str
    times: np.ndarray
    values: np.ndarray


def simulate(index: int, seed: int) -> Recording:
    rng = np.random.default_rng([seed, index])
    kind = KINDS[index % len(KINDS)]
    rows, periods, noise = np.exp(rng.uniform(np.log([10, 6, 0.005]), np.log([600, 50, 0.2])))
    left, phase = rng.uniform([0.1, 0], [1, 2 * np.pi])
    times = np.arange(round(rows * periods)) / rows
    damping, progress = -np.log(left) / periods, times / periods
    envelope, angle = np.exp(-damping * times), 2 * np.pi * times + phase
    values = envelope * np.cos(angle)
    if kind == "drifting level":
        values += rng.uniform(-1, 1) * progress
    elif kind == "drifting frequency":
        values = envelope * np.cos(angle + np.pi * rng.uniform(-0.03, 0.03) * progress * times)
    elif kind == "two modes":
        ratio, share, lag = rng.uniform([1.2, 0.2, 0], [2.8, 0.8, 2 * np.pi])
        values += share * envelope ** rng.uniform(0.5, 1.5) * np.cos(ratio * angle + lag)
    elif kind == "wide swing":
        start = rng.uniform(1, 2.6)

        def pendulum(state: np.ndarray, _: float) -> list[float]:
            return [state[1], -4 * np.pi**2 * np.sin(state[0]) - 2 * damping * state[1]]

        values = scipy.integrate.odeint(pendulum, [start, 0], times, rtol=1e-9)[:, 0] / start
    description = (
        f"{kind}, {rows:.0f} rows a period, {periods:.0f} periods, noise {noise:.1%}, "
        f"decay to {left:.2f}"
    )
    values += noise * rng.normal(size=len(times))
    return Recording(description, times * rng.uniform(0.1, 10), rng.normal(0, 3) + values[:, None])
