"""Writes one part of a named dataset as an .npz file, with its true states if it is simulated.

python -m ode2vae_tf.generate --dataset=projectile --output=projectile.npz
"""

import dataclasses
import sys
from pathlib import Path

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data import catalog
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    output: str = option("", "The .npz file to write.")
    split: str = option("train", "The part to write.", choices=("train", "validation", "test"))


def _generate(flags: cli.Given, data: cli.Given) -> None:
    cli.require(flags | data, "dataset", "output")
    chosen = Flags(**flags)
    sequences = catalog.write_part(DataOptions(**data), chosen.split, Path(chosen.output))
    print(f"Wrote {len(sequences)} sequences of {sequences.length} frames to {chosen.output}")


def main(argv: list[str] | None = None) -> int:
    return cli.run(_generate, __doc__, Flags, DataOptions, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
