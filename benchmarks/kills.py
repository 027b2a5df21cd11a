"""Kills a training command at 20 random moments, and compares its weights with an unbroken run's.

python -m benchmarks.kills vae_zoo --data=examples.npy --num_steps=3000 --num_validations=100
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from vae_zoo.core.io import arrays

_NUM_KILLS = 20


def train(command: list[str], run_dir: Path, seconds: float | None = None) -> tuple[int, float]:
    """Kills it `seconds` after its first validation. Returns its status and the time since then."""
    with subprocess.Popen([*command, f"--run_dir={run_dir}"], stdout=subprocess.PIPE) as process:
        assert process.stdout
        next((line for line in process.stdout if line.startswith((b"step", b"Keeping"))), None)
        start = time.monotonic()
        try:
            process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            process.kill()
        return process.wait(), time.monotonic() - start


def main() -> int:
    package, *flags = sys.argv[1:]
    command = [sys.executable, "-u", "-m", f"{package}.train", *flags]
    with tempfile.TemporaryDirectory() as root:
        unbroken, killed = Path(root, "unbroken"), Path(root, "killed")
        status, seconds = train(command, unbroken)
        if status:
            return status
        # On average the kills use up the run, so that they also fall in its evaluation and export.
        delays = np.random.default_rng(0).uniform(0, 1.6 * seconds / _NUM_KILLS, _NUM_KILLS)
        statuses = [train(command, killed, delay)[0] for delay in delays]
        statuses.append(train(command, killed)[0])
        pairs = [
            [arrays.read_npz(run / "checkpoints" / name, [], None) for run in (unbroken, killed)]
            for name in ("best.npz", max((unbroken / "checkpoints").glob("step_*")).name)
        ]
    same = all(np.array_equal(first[key], second[key]) for first, second in pairs for key in first)
    print(
        f"{statuses.count(-9)} kills. Best and last weights are {'' if same else 'NOT '}identical."
    )
    return int(not same or not set(statuses) <= {0, -9})


if __name__ == "__main__":
    sys.exit(main())
