"""Whole commands, cold, in CPU seconds. Another checkout can take turns with this one.

python -m benchmarks.commands --data=duffing.csv --other=../older
"""

import collections
import dataclasses
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import ode2vae_tf
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option

_TRAIN, _FORECAST = "ode2vae_tf.train", "ode2vae_tf.forecast"
# As it is before this command makes its own settings, which would give the others its warm cache.
# Matplotlib keeps its list of fonts, which it makes only once after its installation.
_ENVIRONMENT = {"XDG_CACHE_HOME": str(Path.home() / ".cache"), **os.environ}


def cost(
    arguments: Sequence[str], checkout: Path = Path(__file__).parents[1]
) -> tuple[float, float]:
    """Returns the CPU seconds and the peak GB of `python -m`, with an empty compile cache."""
    with tempfile.TemporaryDirectory() as cache:
        process = subprocess.Popen(
            [sys.executable, "-m", *arguments],
            stdout=subprocess.DEVNULL,
            cwd=checkout,
            env=_ENVIRONMENT | {"HOME": cache},
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise ChildProcessError(f"{' '.join(arguments)} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def _commands(data: Path, folder: Path) -> dict[str, list[str]]:
    run = f"--run_dir={folder / 'table'}"
    return {
        "`train --dataset=projectile`": [_TRAIN, "--dataset=projectile", f"--run_dir={folder}/p"],
        f"`train --data={data.name}`": [_TRAIN, f"--data={data}", run],
        **{
            f"`forecast --horizon={rows}`": [
                *(_FORECAST, run, f"--horizon={rows}", f"--output={folder}/{rows}.csv")
            ]
            for rows in (500, 100_000)
        },
    }


def second_fit(data: Path, equations: str, folder: Path) -> float:
    """Returns the CPU seconds of a whole run, with its figures and export, after a first one."""
    sequences, config = ode2vae_tf.read_sequences(data), ode2vae_tf.Config(equations=equations)
    for name in ("first", "second"):
        began = time.process_time()
        ode2vae_tf.fit(sequences, config, folder / name, verbose=False)
    return time.process_time() - began


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    data: str = option("", "A table to train on, and to forecast.")
    equations: str = option("", "Typed equations for it, whose second fit is timed too.")
    other: str = option("", "Another checkout.")
    rounds: int = option(3, "Turns that each checkout takes. Figures are medians.", minimum=1)


def _run(given: cli.Given) -> None:
    cli.require(given, "data")
    flags = Flags(**given)
    data = Path(flags.data).resolve()
    checkouts = [Path(__file__).parents[1], *([Path(flags.other)] if flags.other else [])]
    costs = collections.defaultdict(list)
    for _ in range(flags.rounds):
        with tempfile.TemporaryDirectory() as folder:
            sides = [_commands(data, Path(folder, side)) for side in "ab"]
            for name in sides[0]:
                turns = zip(sides, checkouts, strict=False)
                costs[name].append([cost(side[name], checkout) for side, checkout in turns])
    other = " The other's | Its peak | Ratio (range) |" if flags.other else ""
    print(f"| Command | CPU seconds | Peak GB |{other}")
    print("| --- " * (3 + other.count("|")) + "|")
    for name, rounds in costs.items():
        cells = [f"{seconds:.1f} | {peak:.2f}" for seconds, peak in np.median(rounds, 0)]
        if flags.other:
            ratios = [theirs[0] / ours[0] for ours, theirs in rounds]
            cells.append(f"{np.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    for equations in dict.fromkeys(["", flags.equations]):
        with tempfile.TemporaryDirectory() as folder:
            seconds = second_fit(data, equations, Path(folder))
        print(f"A second fit of {equations or 'a found law'}: {seconds:.1f} CPU seconds")


if __name__ == "__main__":
    sys.exit(cli.run(_run, __doc__, Flags))
