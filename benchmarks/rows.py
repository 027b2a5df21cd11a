"""How the whole command's time and memory grow with the rows of a recording.

python -m benchmarks.rows
"""

import dataclasses
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import cost
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option

_ROWS_IN_PERIOD = 20  # Too few to be thinned.


def measure(num_rows: int, folder: Path) -> tuple[float, float]:
    """Returns the CPU seconds and the peak GB of `train` on a noisy, decaying sine."""
    times = np.arange(num_rows) / _ROWS_IN_PERIOD
    values = np.exp(-times / times[-1]) * np.cos(2 * np.pi * times)
    values += np.random.default_rng(0).normal(0, 0.05, num_rows)
    path = folder / f"{num_rows}.csv"
    pd.DataFrame({"time": times, "x": values}).to_csv(path, index=False)
    return cost(["ode2vae_tf.train", f"--data={path}", f"--run_dir={path.with_suffix('')}"])


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    rows: tuple[int, ...] = option((2000, 20_000, 200_000), "The lengths to try.", minimum=200)


def _run(given: cli.Given) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for num_rows in Flags(**given).rows:
            seconds, peak = measure(num_rows, Path(folder))
            print(f"{num_rows:9,} rows: {seconds:4.0f} CPU s, {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    sys.exit(cli.run(_run, __doc__, Flags))
