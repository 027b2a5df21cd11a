"""Writes the table of real recordings in docs/results.md.

python -m benchmarks.recordings --files=pendulum.csv,air_track.csv

A file has the time and then the values. `fit` sees its first 85%, `extend` forecasts the rest in
one piece, and the first value is scored. The autoregression has the order that does best there.
"""

import dataclasses
import sys
import time
from pathlib import Path

import numpy as np

import ode2vae_tf
from benchmarks.oscillators import rivals
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option


def _row(path: Path) -> str:
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    known, rest = np.split(table, [round(0.85 * len(table))])
    data, began = ode2vae_tf.Sequences(known[None, :, 1:], known[:, 0]), time.process_time()
    model = ode2vae_tf.fit(data, verbose=False)
    seconds, truth = time.process_time() - began, rest[:, 1:2]
    mean, lower, upper = (one[0, :, :1] for one in tuple(model.extend(data, times=rest[:, 0]))[1:])
    forecasts = mean, *rivals(known[:, 1:2], len(rest))
    ours, sinusoid, *linear = (np.square(one - truth).mean() for one in forecasts)
    return (
        f"| {path.stem} | {ours:.3g} | {sinusoid:.3g} | {min(linear):.3g} | "
        f"{np.mean((lower <= truth) & (truth <= upper)):.0%} | {seconds:.0f} | "
        f"{model.network.description} |"
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    files: tuple[str, ...] = option((), "CSV files with a header.")


def _run(given: cli.Given) -> None:
    print("| MSE | Ours | Damped sinusoid | Best autoregression | 90% coverage | Seconds | Law |")
    print("| --- " * 7 + "|")
    for name in Flags(**given).files:
        print(_row(Path(name)), flush=True)


if __name__ == "__main__":
    sys.exit(cli.run(_run, __doc__, Flags))
