"""Whole commands, cold, in CPU seconds. Another checkout can take turns with this one.

python -m benchmarks.commands --data=duffing.csv --other=../older
"""

import dataclasses
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from vae_zoo.core import cli
from vae_zoo.core.options import Options, option

_TRAIN, _FORECAST = "ode2vae_tf.train", "ode2vae_tf.forecast"


def cost(
    arguments: Sequence[str], checkout: Path = Path(__file__).parents[1]
) -> tuple[float, float]:
    """Returns the CPU seconds and the peak GB of `python -m`, with an empty compile cache."""
    with tempfile.TemporaryDirectory() as cache:
        process = subprocess.Popen(
            [sys.executable, "-m", *arguments],
            stdout=subprocess.DEVNULL,
            cwd=checkout,
            env=os.environ | {"HOME": cache},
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    data: str = option("", "A table to train on, and to forecast.")
    other: str = option("", "Another checkout.")


def _run(given: cli.Given) -> None:
    cli.require(given, "data")
    flags = Flags(**given)
    checkouts = [Path(__file__).parents[1], *([Path(flags.other)] if flags.other else [])]
    print("| Command |" + " CPU seconds | Peak GB |" * len(checkouts))
    print("| --- " * (1 + 2 * len(checkouts)) + "|")
    with tempfile.TemporaryDirectory() as folder:
        sides = [_commands(Path(flags.data).resolve(), Path(folder, side)) for side in "ab"]
        for name in sides[0]:
            costs = (cost(side[name], one) for side, one in zip(sides, checkouts, strict=False))
            print(f"| {name} |", *("{:.1f} | {:.1f} |".format(*one) for one in costs), flush=True)


if __name__ == "__main__":
    sys.exit(cli.run(_run, __doc__, Flags))
