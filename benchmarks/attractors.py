"""Exact terms on 20 chaotic polynomial systems, and on Lorenz's as the noise grows.

python -m benchmarks.attractors

They are Sprott's (1994) and Halvorsen's, seen at 3,000 times with 3% noise. On Lorenz's, the weak
form of pysindy runs too if it is installed, with the threshold that suits the truth best.
"""

import importlib.util
import sys

import numpy as np
import scipy

from benchmarks import odebench
from ode2vae_tf.equations import system
from vae_zoo.core import cli
from vae_zoo.core.options import Options

_NAMES, _ROWS, _TRANSIENT, _NOISE = ("x", "y", "z"), 3000, 1000, 0.03
_SPROTT = {
    "A": "y, -x + y*z, 1 - y**2",
    "B": "y*z, x - y, 1 - x*y",
    "C": "y*z, x - y, 1 - x**2",
    "D": "-y, x + z, x*z + 3*y**2",
    "E": "y*z, x**2 - y, 1 - 4*x",
    "F": "y + z, -x + 0.5*y, x**2 - z",
    "G": "0.4*x + z, x*z - y, -x + y",
    "H": "-y + z**2, x + 0.5*y, x - z",
    "I": "-0.2*y, x + z, x + y**2 - z",
    "J": "2*z, -2*y + z, -x + y + y**2",
    "K": "x*y - z, x - y, x + 0.3*z",
    "L": "y + 3.9*z, 0.9*x**2 - y, 1 - x",
    "M": "-z, -x**2 - y, 1.7 + 1.7*x + y",
    "N": "-2*y, x + z**2, 1 + y - 2*z",
    "O": "y, x - z, x + x*z + 2.7*y",
    "P": "2.7*y + z, -x + y**2, x + y",
    "Q": "-z, x - y, 3.1*x + y**2 + 0.5*z",
    "R": "0.9 - y, 0.4 + z, x*y - z",
    "S": "-x - 4*y, x + z**2, 1 + x",
}
_HALVORSEN = "-1.3*x - 4*y - 4*z - y**2, -1.3*y - 4*z - 4*x - z**2, -1.3*z - 4*x - 4*y - x**2"
_LORENZ = "10*(y - x), x*(28 - z) - y, x*y - 8/3*z"
_STARTS = {"A": (0, 5, 0), "Halvorsen": (-5, 0, 0)}


def _recorded(
    formulas: str, start: tuple[float, ...], gap: float, noise: float
) -> tuple[odebench.Rates, np.ndarray, np.ndarray]:
    """Returns the true rates, the times and the noisy values."""
    typed = "; ".join(map("{}' = {}".format, _NAMES, formulas.split(", ")))
    truth = odebench.rates_of(system.read(typed, _NAMES).law, _NAMES)
    assert truth
    times = gap * np.arange(_TRANSIENT + _ROWS)
    path = scipy.integrate.odeint(lambda s, _: truth(s), start, times, rtol=1e-10)[_TRANSIENT:]
    errors = noise * path.std(0) * np.random.default_rng(0).normal(size=path.shape)
    return truth, times[:_ROWS], path + errors


def _report(name: str, truth: odebench.Rates, times: np.ndarray, values: np.ndarray) -> bool:
    law = odebench.ours(times, values, _NAMES)
    is_exact = odebench.has_exact_terms(law, truth, values, _NAMES)
    print(f"{name}: {len(law.free)} terms, {'exact' if is_exact else 'not exact'}", flush=True)
    return is_exact


def _weak_form_misses(times: np.ndarray, values: np.ndarray) -> int:
    """Returns the fewest terms that are wrongly in or out of Lorenz's equations."""
    import pysindy as ps

    np.random.seed(0)  # noqa: NPY002 - it draws its windows from NumPy's global generator.
    library = ps.WeakPDELibrary(
        function_library=ps.PolynomialLibrary(2), spatiotemporal_grid=times, K=500, H_xt=0.3
    )
    wanted, misses = [{"x", "y"}, {"x", "y", "x z"}, {"z", "x y"}], []
    for threshold in (0.05, 0.1, 0.2, 0.4, 0.6, 0.8):
        model = ps.SINDy(ps.STLSQ(threshold), library).fit(values, times, feature_names=_NAMES)
        names = np.array(model.get_feature_names())
        found = (set(names[row != 0]) for row in model.coefficients())
        misses.append(sum(len(one ^ own) for one, own in zip(wanted, found, strict=True)))
    return min(misses)


def _run(_: cli.Given) -> None:
    count = 0
    for name, formulas in (_SPROTT | {"Halvorsen": _HALVORSEN}).items():
        start, gap = _STARTS.get(name, (0.05,) * 3), 0.12 if name in _SPROTT else 0.03
        count += _report(name, *_recorded(formulas, start, gap, _NOISE))
    print(f"{count} of {len(_SPROTT) + 1} have their exact terms.")
    for noise in (0.01, 0.05, 0.1, 0.2, 0.3):
        truth, times, values = _recorded(_LORENZ, (1, 2, 20), 0.02, noise)
        _report(f"Lorenz, {noise:.0%} noise", truth, times, values)
        if importlib.util.find_spec("pysindy"):
            print(f"  pysindy's weak form: {_weak_form_misses(times, values)} terms wrong")


if __name__ == "__main__":
    sys.exit(cli.run(_run, __doc__, Options))
