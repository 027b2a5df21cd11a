"""Runs a training command for a few steps, and prints its start-up time, step time and memory.

python -m benchmarks.probe ode2vae_tf --dataset=projectile --num_sequences=100000
"""

import contextlib
import importlib
import io
import resource
import sys
import tempfile
import time
from typing import Any
from unittest import mock

_NUM_STEPS = 41


class _EnoughSteps(Exception):
    pass


def main() -> None:
    launched = time.perf_counter()
    package, *flags = sys.argv[1:]
    from vae_zoo.core import cli

    cli.silence_tensorflow()
    from vae_zoo.core.display import TrainingProgress

    ends: list[float] = []

    def note_step(*_: Any) -> None:
        ends.append(time.perf_counter())
        if len(ends) == _NUM_STEPS:
            raise _EnoughSteps

    with (
        tempfile.TemporaryDirectory() as run_dir,
        mock.patch.object(TrainingProgress, "advance", note_step),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.suppress(_EnoughSteps),
    ):
        sys.exit(importlib.import_module(f"{package}.train").main([*flags, f"--run_dir={run_dir}"]))
    step = (ends[-1] - ends[0]) / (len(ends) - 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts KiB.
    print(f"first step {ends[0] - launched:.0f} s, then {1e3 * step:.1f} ms each, {peak:.2f} GiB")


if __name__ == "__main__":
    main()
