"""Times our training step and the peers' in alternating rounds, and prints the ratios.

benchmarks/run --workloads=mocap,vae
"""

import contextlib
import dataclasses
import json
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
# Each peer's module, and any further arguments.
_PEERS = {
    "ode2vae_tf": {
        "PyTorch": ["torch_ode2vae"],
        "JAX, scan": ["jax_ode2vae", "scan"],
        "JAX, checkpointed scan": ["jax_ode2vae", "remat"],
        "JAX, diffrax": ["jax_ode2vae", "diffrax"],
    },
    "vae_zoo": {"PyTorch": ["pythae_zoo"], "JAX": ["jax_zoo"]},
}
_ONLY_IN_JAX = ("long", "driven")
_MATRIX_SIDE = 2048


def _ode2vae(shape: tuple[int, ...], *flags: str, num_controls: int = 0) -> dict[str, Any]:
    flags += ("--nocurriculum", "--optimizer=adam")
    given, original = cli.parse(flags, ode2vae_tf.Config, OriginalFlags)
    return from_flags(given, original)[0].to_dict() | {
        "package": "ode2vae_tf",
        "shape": shape,
        "num_controls": num_controls,
    }


def _zoo(model: str, num_samples: int = 1) -> dict[str, Any]:
    config = vae_zoo.preset("mnist", model=model, num_samples=num_samples, optimizer="adam")
    return config.to_dict() | {"package": "vae_zoo", "shape": (config.batch_size, 28, 28, 1)}


_FRAMES = (32, 10, 32, 32, 1)
WORKLOADS = {
    "mocap": _ode2vae((16, 300, 50), f"--flagfile={_ROOT}/flags/original/mocap_many.flags"),
    "thesis": _ode2vae(_FRAMES, f"--flagfile={_ROOT}/flags/thesis/projectile.flags"),
    "projectile": _ode2vae(_FRAMES, "--data=frames", "--latent_dim=4", "--solver=rk4"),
    "long": _ode2vae((32, 100, 32, 32, 1), f"--flagfile={_ROOT}/flags/long/pendulum.flags"),
    "driven": _ode2vae(
        (32, 200, 2),
        "--data=log",
        "--latent_dim=2",
        "--solver=rk4",
        "--noise=fixed",
        num_controls=1,
    ),
    "vae": _zoo("vae"),
    "iwae": _zoo("iwae", 5),
    "iaf": _zoo("iaf"),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    peer_python: str = option("", "An interpreter with benchmarks/peers/requirements.txt.")
    workloads: tuple[str, ...] = option(tuple(WORKLOADS), "What to time.", choices=tuple(WORKLOADS))
    peers: str = option("", "Only the peers whose names contain this.")
    rounds: int = option(5, "Turns that each side takes.", minimum=1)


class Contender(subprocess.Popen[str]):
    def __init__(self, python: str, module: str, workload: dict[str, Any], *more: str) -> None:
        command = [python, "-m", module, json.dumps(workload), *more]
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
    peers = {
        peer: call for peer, call in _PEERS[workload["package"]].items() if flags.peers in peer
    }
    if name in _ONLY_IN_JAX:
        peers.pop("PyTorch", None)
    with contextlib.ExitStack() as stack:
        sides = [stack.enter_context(Contender(sys.executable, "benchmarks.ours", workload))]
        for module, *more in peers.values():
            side = Contender(flags.peer_python, f"benchmarks.peers.{module}", workload, *more)
            sides.append(stack.enter_context(side))
        facts = [side.answer() for side in sides]
        rounds = np.array([[side.time_round() for side in sides] for _ in range(flags.rounds)])
    flops = max(one.get("flops", 0) for one in facts)
    rows = []
    for label, own, times in zip(["Ours", *peers], facts, rounds.T, strict=True):
        ratios, time = times / rounds[:, 0], np.median(times)
        rows.append(
            f"| {name} | {label} | {own['weights']:,} | {1e3 * time:.1f} "
            f"| {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f}) "
            f"| {f'{flops / rate / time:.0%}' if flops else ''} |"
        )
    return "\n".join(rows)


def _race(given: cli.Given) -> None:
    cli.require(given, "peer_python")
    flags, rate = Flags(**given), matrix_product_rate()
    print(f"A large matrix product runs at {rate / 1e9:.0f} GFLOP/s.\n")
    print("| Work | Side | Weights | Step, ms | Over ours (range) | Share of that rate |")
    print("| --- " * 6 + "|")
    for name in flags.workloads:
        print(race(name, flags, rate), flush=True)


if __name__ == "__main__":
    sys.exit(cli.run(_race, __doc__, Flags))
