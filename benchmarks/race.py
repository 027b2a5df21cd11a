"""Times our training step and a peer's in alternating rounds, and prints the ratios.

benchmarks/run --workloads=mocap,vae
"""

import contextlib
import dataclasses
import json
import statistics
import subprocess
import sys
import timeit
from pathlib import Path
from typing import Any

import numpy as np

import ode2vae_tf
import vae_zoo
from ode2vae_tf.jobs.from_flags import from_flags
from ode2vae_tf.original.flags import OriginalFlags
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option

_ROOT = Path(__file__).absolute().parents[1]
_PEERS = {"ode2vae_tf": "benchmarks.peers.torch_ode2vae", "vae_zoo": "benchmarks.peers.pythae_zoo"}
_MATRIX_SIDE = 2048


def _ode2vae(shape: tuple[int, ...], *flags: str) -> dict[str, Any]:
    given, original = cli.parse([*flags, "--nocurriculum"], ode2vae_tf.Config, OriginalFlags)
    return from_flags(given, original)[0].to_dict() | {
        "package": "ode2vae_tf",
        "shape": shape,
    }


def _zoo(model: str, num_samples: int = 1) -> dict[str, Any]:
    config = vae_zoo.preset("mnist", model=model, num_samples=num_samples, optimizer="adam")
    return config.to_dict() | {"package": "vae_zoo", "shape": (config.batch_size, 28, 28, 1)}


_FRAMES = (32, 10, 32, 32, 1)
WORKLOADS = {
    "mocap": _ode2vae((16, 300, 50), f"--flagfile={_ROOT}/flags/original/mocap_many.flags"),
    "thesis": _ode2vae(_FRAMES, f"--flagfile={_ROOT}/flags/thesis/projectile.flags"),
    "projectile": _ode2vae(_FRAMES, "--dataset=projectile", "--solver=rk4"),
    "vae": _zoo("vae"),
    "iwae": _zoo("iwae", 5),
    "iaf": _zoo("iaf"),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    peer_python: str = option("", "An interpreter with benchmarks/peers/requirements.txt.")
    workloads: tuple[str, ...] = option(tuple(WORKLOADS), "What to time.", choices=tuple(WORKLOADS))
    rounds: int = option(5, "Turns that each side takes.", minimum=1)


class Contender(subprocess.Popen[str]):
    def __init__(self, python: str, module: str, workload: dict[str, Any]) -> None:
        command = [python, "-m", module, json.dumps(workload)]
        super().__init__(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=_ROOT
        )

    def answer(self) -> Any:
        assert self.stdout
        if line := self.stdout.readline():
            return json.loads(line)
        raise ChildProcessError("A contender ended early. Its error is above.")

    def time_round(self) -> float:
        print(file=self.stdin, flush=True)
        return float(self.answer())


def matrix_product_rate() -> float:
    """Returns the best operations a second in a large float32 product."""
    matrix = np.ones((_MATRIX_SIDE, _MATRIX_SIDE), np.float32)
    return 2 * _MATRIX_SIDE**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=8))


def race(name: str, flags: Flags, rate: float) -> str:
    workload = WORKLOADS[name]
    entries = (sys.executable, "benchmarks.ours"), (flags.peer_python, _PEERS[workload["package"]])
    with contextlib.ExitStack() as stack:
        sides = [stack.enter_context(Contender(*entry, workload)) for entry in entries]
        own, peer = (side.answer() for side in sides)
        rounds = [[side.time_round() for side in sides] for _ in range(flags.rounds)]
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    ratios = [second / first for first, second in rounds]
    floor = peer["flops"] / rate
    return (
        f"| {name} | {own['weights']:,} / {peer['weights']:,} "
        f"| {1e3 * ours:.1f} | {1e3 * theirs:.1f} "
        f"| {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) "
        f"| {floor / ours:.0%} / {floor / theirs:.0%} |"
    )


def _race(given: cli.Given) -> None:
    cli.require(given, "peer_python")
    flags, rate = Flags(**given), matrix_product_rate()
    print(f"A large matrix product runs at {rate / 1e9:.0f} GFLOP/s.\n")
    print(
        "| Work | Weights, ours / peer | Ours, ms | Peer, ms | Ratio (range) | Share of that rate |"
    )
    print("| --- " * 6 + "|")
    for name in flags.workloads:
        print(race(name, flags, rate), flush=True)


if __name__ == "__main__":
    sys.exit(cli.run(_race, __doc__, Flags))
