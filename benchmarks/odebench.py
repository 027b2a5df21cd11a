"""Found equations on ODEBench (d'Ascoli et al. 2024), beside a tuned pysindy if it is installed.

python -m benchmarks.odebench --systems=odebench.json

Each system is seen at 512 times on [0, 10] from its first start, with multiplicative noise. The
found equations are solved from both true starts, and count if R^2 passes 0.9.
"""

import dataclasses
import importlib.util
import itertools
import json
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy

from ode2vae_tf import search
from ode2vae_tf.equations import system
from ode2vae_tf.equations.expressions import symbol
from ode2vae_tf.equations.law import Law
from ode2vae_tf.equations.programs import Program
from ode2vae_tf.fitting.series import Series
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option

TIMES = np.linspace(0, 10, 512)
Rates = Callable[[np.ndarray], Any]
_MAX_EVALUATIONS = 30_000


def rates_of(law: Law, names: Sequence[str]) -> Rates | None:
    """Returns None unless the law is of first order in the columns alone."""
    if list(law.states) != list(names) or any(law.signals[x].mean is not symbol(x) for x in names):
        return None
    program, values = Program([state.rate for state in law.states.values()]), law.values
    return lambda state: program({**values, "t": 0.0, **dict(zip(names, state, strict=True))})


@np.errstate(all="ignore")
def solved(rates: Rates | None, start: Sequence[float]) -> np.ndarray:
    """It is NaN from where the solver gives up."""
    path, count = np.full((len(TIMES), len(start)), np.nan), itertools.count()

    def bounded(_: float, state: np.ndarray) -> Any:
        if rates is None or next(count) > _MAX_EVALUATIONS or not np.isfinite(state).all():
            raise OverflowError
        return rates(state)

    try:
        found = scipy.integrate.solve_ivp(
            bounded, (0, 10), start, "LSODA", TIMES, rtol=1e-8, atol=1e-10
        )
    except OverflowError:
        return path
    path[: len(found.t)] = np.transpose(found.y)
    return path


def r_squared(path: np.ndarray, truth: np.ndarray) -> float:
    found = 1 - np.square(path - truth).sum() / np.square(truth - truth.mean(0)).sum()
    return float(np.nan_to_num(found, nan=-np.inf))


def ours(times: np.ndarray, values: np.ndarray, names: tuple[str, ...]) -> Law:
    """The stages of `train`: choose on the validation rows, then refit twice."""
    rows = np.arange(len(times))
    whole = Series(
        values,
        np.ones_like(values),
        times,
        values[:, :0],
        0 * rows,
        rows < 0,
        names,
        (0.0,) * len(names),
    )
    known, request = whole[rows < 0.85 * len(rows)], search.Request()
    found = search.find(known.replace(held_out=known.times > 0.7 * times[-1]), request)
    found = search.refitted(search.refitted(found, known, request), whole, request)
    return search.choose(found).law


def pysindy(values: np.ndarray) -> Rates:
    """Keeps the degree, smoothing and threshold whose solution is nearest to the data."""
    import pysindy as ps

    found = []
    for degree, window, threshold in itertools.product((1, 2, 3), (15, 51), (0.01, 0.05, 0.2)):
        library = ps.PolynomialLibrary(degree)
        smoother = ps.SmoothedFiniteDifference(smoother_kws={"window_length": window})
        model = ps.SINDy(ps.STLSQ(threshold), library, smoother).fit(values, t=TIMES)
        weights, powers = model.coefficients(), np.asarray(model.feature_library.powers_)

        def rates(state: np.ndarray, weights: Any = weights, powers: Any = powers) -> Any:
            return weights @ np.prod(state**powers, 1)

        start = scipy.signal.savgol_filter(values, 15, 3, axis=0)[0]
        found.append((r_squared(solved(rates, start), values), rates))
    return max(found, key=lambda pair: pair[0])[1]


def has_exact_terms(law: Law, truth: Rates, path: np.ndarray, names: Sequence[str]) -> bool:
    """Whether its terms can make the true rates all around the path, and none of them is spare."""
    rng = np.random.default_rng(0)
    points = (path.mean(0) + np.ptp(path, axis=0) * rng.uniform(-0.5, 0.5, (200, len(names)))).T
    if rates_of(law, names) is None or not law.free:
        return False
    program = Program([state.rate for state in law.states.values()])

    def stacked(rates: Any) -> np.ndarray:
        return np.concatenate([np.broadcast_to(rate, points.shape[1]) for rate in rates])

    def misses(weights: np.ndarray) -> np.ndarray:
        symbols = law.values | dict(zip(law.free, weights, strict=True)) | {"t": 0.0}
        found = stacked(program(symbols | dict(zip(names, points, strict=True))))
        return np.asarray(np.nan_to_num(found - stacked(truth(points))))

    start = np.array([law.values[name] for name in law.free])
    best = scipy.optimize.least_squares(misses, start, method="lm", x_scale=np.abs(start) + 1e-12)
    size = np.abs(np.nan_to_num(stacked(truth(points)))).max()
    return bool(np.abs(best.fun).max() < 1e-6 * size and (np.abs(best.x / start) > 1e-3).all())


@np.errstate(all="ignore")
def score(entry: Mapping[str, Any], noise: float, seed: int) -> dict[str, float]:
    names = tuple(f"x_{index}" for index in range(entry["dim"]))
    typed = "; ".join(f"{x}' = {rate}" for x, rate in zip(names, entry["substituted"], strict=True))
    typed = typed.replace("Abs(", "abs(").replace("cot(", "1/tan(")
    truth = rates_of(system.read(typed, names).law, names)
    assert truth
    paths = [solved(truth, start) for start in entry["initial_conditions"]]
    rng, began = np.random.default_rng([seed, entry["id"]]), time.process_time()
    values = paths[0] * (1 + noise * rng.normal(size=paths[0].shape))
    law = ours(TIMES, values, names)
    row = {"seconds": time.process_time() - began}
    row["exact terms"] = has_exact_terms(law, truth, paths[0], names)
    methods = {"ours": rates_of(law, names)}
    if importlib.util.find_spec("pysindy"):
        methods["pysindy"] = pysindy(values)
    for (method, rates), (at, path) in itertools.product(methods.items(), enumerate(paths, 1)):
        row[f"{method}, start {at}"] = r_squared(solved(rates, path[0]), path) > 0.9
    return row


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    systems: str = option("odebench.json", "Its systems, with their 'substituted' equations.")
    noise: float = option(0.05, "As a share of each value.", minimum=0)
    seed: int = option(0, "Of the noise.", minimum=0)


def _run(given: cli.Given) -> None:
    flags, rows = Flags(**given), []
    for entry in json.loads(Path(flags.systems).read_text())["systems"]:
        rows.append(score(entry, flags.noise, flags.seed))
        print(
            entry["id"], *(f"{name}: {value:.0f};" for name, value in rows[-1].items()), flush=True
        )
    print(pd.DataFrame(rows).mean().round(3).to_string())


if __name__ == "__main__":
    sys.exit(cli.run(_run, __doc__, Flags))
