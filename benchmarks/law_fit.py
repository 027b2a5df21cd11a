"""The fit of typed equations, beside a Kalman filter with L-BFGS in JAX from the same start.

python -m benchmarks.law_fit --peer_python=.venv-peers/bin/python
"""

import dataclasses
import json
import subprocess
import sys
import time

import numpy as np
import scipy

from ode2vae_tf.fitting.series import Series
from ode2vae_tf.search import Request
from ode2vae_tf.search.typed import fitting
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option

_GAP, _ROWS, _NOISE, _START = 0.05, 3000, 0.02, (0.7, 1.3, 0.1)
_EQUATIONS = "x'' = a*x - b*x**3 - c*x'; a ~ {}; b ~ {}; c ~ {}".format(*_START)


def _duffing() -> Series:
    times = _GAP * np.arange(_ROWS)
    path = scipy.integrate.odeint(
        lambda s, _: [s[1], s[0] - s[0] ** 3 - 0.02 * s[1]], [2.1, 0], times, rtol=1e-10, atol=1e-10
    )
    values = path[:, :1] + _NOISE * np.random.default_rng(0).normal(size=(_ROWS, 1))
    none = np.zeros(_ROWS, int)
    return Series(values, 1 + 0 * values, times, values[:, :0], none, none > 0, ("x",), (0.0,))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    peer_python: str = option("", "An interpreter with benchmarks/peers/requirements.txt.")


def _run(given: cli.Given) -> None:
    cli.require(given, "peer_python")
    series, seconds = _duffing(), []
    for _ in range(2):
        began = time.process_time()
        law = fitting.fitted(series, Request(equations=_EQUATIONS)).law
        seconds.append(time.process_time() - began)
    task = json.dumps({"gap": _GAP, "values": series.values[:, 0].tolist(), "start": _START})
    command = [Flags(**given).peer_python, "-m", "benchmarks.peers.jax_kalman"]
    peer = json.loads(subprocess.check_output(command, input=task, text=True))
    print("| Side | First fit, CPU s | Second | a | b | c |\n" + "| --- " * 6 + "|")
    ours = {"seconds": seconds, "constants": [law.values[name] for name in "abc"]}
    for name, side in (("Ours", ours), ("JAX", peer)):
        form = "| {} | {:.2f} | {:.2f} | {:.5f} | {:.5f} | {:.6f} |"
        print(form.format(name, *side["seconds"], *side["constants"]))


if __name__ == "__main__":
    sys.exit(cli.run(_run, __doc__, Flags))
