"""The defaults against the best curve fit, on seeded recordings of noisy oscillators.

python -m benchmarks.oscillators
"""

import dataclasses
import sys
from typing import NamedTuple

import numpy as np
import scipy

import ode2vae_tf
from ode2vae_tf.scoring import curves
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option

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


def rivals(past: np.ndarray, count: int) -> list[np.ndarray]:
    """Returns the next rows by a damped sinusoid, and by each order of autoregression."""
    centred, steps = past - past.mean(), np.arange(count) + 1.0
    linear = (curves.fit_autoregression([centred], order) for order in curves.ORDERS)
    found = [
        curves.damped_oscillation(centred, steps),
        *(a.forecast(centred, steps) for a in linear),
    ]
    return [past.mean() + one for one in found]


def score(recording: Recording) -> dict[str, float]:
    """Trains with the defaults on the first 85%, and forecasts the rest in one piece."""
    cut = round(0.85 * len(recording.times))
    past, truth = recording.values[:cut], recording.values[cut:]
    data = ode2vae_tf.Sequences(past[None], recording.times[:cut])
    _, mean, lower, upper = ode2vae_tf.fit(data, verbose=False).extend(data, len(truth))
    baselines = [past.mean(), past[-1], *rivals(past, len(truth))]
    best = min(np.square(forecast - truth).mean() for forecast in baselines)
    return {
        "ratio": float(np.square(mean[0] - truth).mean() / best),
        "coverage": float(np.mean((lower[0] <= truth) & (truth <= upper[0]))),
    }


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    count: int = option(20, "How many recordings.", minimum=1)
    seed: int = option(0, "Seeds them. The defaults were tuned on seed 100.", minimum=0)


def _run(given: cli.Given) -> None:
    flags, rows = Flags(**given), []
    for index in range(flags.count):
        recording = simulate(index, flags.seed)
        rows.append(score(recording))
        print("{ratio:5.2f}  {coverage:4.0%}".format(**rows[-1]), recording.description, flush=True)
    ratios, coverage = ([row[name] for row in rows] for name in ("ratio", "coverage"))
    print(
        f"MSE over the best baseline's: median {np.median(ratios):.2f}, worst {max(ratios):.2f}. "
        f"The 90% intervals cover {np.mean(coverage):.1%}."
    )


if __name__ == "__main__":
    sys.exit(cli.run(_run, __doc__, Flags))
