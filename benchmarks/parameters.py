"""How often the 90% intervals of typed equations' parameters hold the truth, in seeded fits.

python -m benchmarks.parameters
"""

import dataclasses
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from ode2vae_tf import search
from ode2vae_tf.equations.printing import describe
from ode2vae_tf.fitting.series import Series
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option

_DEVIATIONS = scipy.stats.norm.ppf(0.95)


class Case(NamedTuple):
    """`rates` takes the state and then the parameters. The first states are the `columns`."""

    equations: str
    columns: str
    parameters: dict[str, float]
    rates: Callable[..., list[Any]]
    start: list[float]
    duration: float


CASES = {
    "pendulum": Case(
        "x'' = -g/L*sin(x) - c*x'; g = 9.81",
        "x",
        {"L": 0.8, "c": 0.2},
        lambda x, v, length, c: [v, -9.81 / length * np.sin(x) - c * v],
        [1.5, 0],
        12,
    ),
    "predators": Case(
        "x' = a*x - b*x*y; y' = d*x*y - c*y",
        "xy",
        {"a": 0.55, "b": 0.028, "c": 0.84, "d": 0.026},
        lambda x, y, a, b, c, d: [a * x - b * x * y, d * x * y - c * y],
        [30, 5],
        25,
    ),
    "epidemic": Case(
        "S' = -beta*S*I; I' = beta*S*I - gamma*I",
        "I",
        {"beta": 2e-3, "gamma": 0.4},
        lambda ill, well, beta, gamma: [beta * well * ill - gamma * ill, -beta * well * ill],
        [5, 760],
        16,
    ),
    "enzyme": Case(
        "x' = -V*x/(K + x)", "x", {"V": 0.3, "K": 1.0}, lambda x, v, k: [-v * x / (k + x)], [4], 25
    ),
    "lorenz": Case(
        "x' = s*(y - x); y' = x*(r - z) - y; z' = x*y - b*z",
        "x",
        {"s": 10, "r": 30, "b": 8 / 3},
        lambda x, y, z, s, r, b: [s * (y - x), x * (r - z) - y, x * y - b * z],
        [1, 5, 20],
        6,
    ),
}


def errors(case: Case, rng: np.random.Generator) -> pd.Series:
    """Simulates and fits once. Returns each parameter's error, in its own deviations."""
    truth = pd.Series(case.parameters) * rng.uniform(0.8, 1.25, len(case.parameters))
    times = np.linspace(0, case.duration, rng.integers(150, 400))
    numbers, names = truth.tolist(), tuple(case.columns)
    values = scipy.integrate.solve_ivp(
        lambda _, state: case.rates(*state, *numbers),
        (0, case.duration),
        case.start,
        "DOP853",
        times,
        rtol=1e-10,
        atol=1e-10,
    ).y.T[:, : len(names)]
    values = values + rng.uniform(0.01, 0.1) * values.std(0) * rng.normal(size=values.shape)
    stretch, turns = np.zeros(len(times), int), (0.0,) * len(names)
    whole = Series(
        values, np.ones_like(values), times, values[:, :0], stretch, stretch > 0, names, turns
    )
    request = search.Request(equations=case.equations)
    found = search.find(whole.replace(held_out=times > 0.85 * case.duration), request)
    table = describe(search.refitted(found, whole, request)[0].law).parameters.loc[truth.index]
    # A parameter that is given no deviation counts as missed.
    return ((table["value"] - truth) / table["std"].replace(np.inf, np.nan)).fillna(np.inf)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    num_fits: int = option(100, "How many recordings to simulate and fit.", minimum=len(CASES))
    seed: int = option(0, "Of the recordings.", minimum=0)


def _run(given: cli.Given) -> None:
    flags, rows = Flags(**given), []
    for index in range(flags.num_fits):
        name, start = list(CASES)[index % len(CASES)], time.process_time()
        found = errors(CASES[name], np.random.default_rng([flags.seed, index])).abs()
        seconds = time.process_time() - start
        rows += [(name, one < _DEVIATIONS, one > 4, seconds) for one in found]
    table = pd.DataFrame(rows, columns=["system", "covered", "beyond 4 deviations", "CPU seconds"])
    means = table.groupby("system", sort=False).mean()
    means.loc["all"] = table.drop(columns="system").mean()
    print(means.round(3).to_string())


if __name__ == "__main__":
    sys.exit(cli.run(_run, __doc__, Flags))
