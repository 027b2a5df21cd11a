"""Trains the chosen models with several seeds, then ranks and times them. Run it again to resume.

  python -m vae_zoo.compare --dataset=mnist --data_dir=DIR

The flags of vae_zoo.train apply to every run.
"""

import dataclasses
import sys

from vae_zoo.config import MODELS, Config
from vae_zoo.core import cli
from vae_zoo.core.options import MAX_SEED, Options, option
from vae_zoo.study import plan


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    run_dir: str = option("", "Holds the runs and the results; runs/compare_DATA if not given.")
    models: tuple[str, ...] = option(MODELS, "The models to train.", choices=MODELS)
    num_samples: tuple[int, ...] = option(
        (), "Values of K for vae and iwae, or for all with --bound=iwae.", minimum=1
    )
    num_flows: tuple[int, ...] = option((), "Flow lengths, if not the presets'.", minimum=1)
    seeds: tuple[int, ...] = option((0, 1, 2), "A run for each.", minimum=0, maximum=MAX_SEED)


def _compare(flags: cli.Given, overrides: cli.Given) -> None:
    for name in ("model", "seed"):
        if name in overrides:
            flags.setdefault(f"{name}s", [overrides.pop(name)])
    plan.run_comparison(**Flags(**flags).to_dict(), **overrides)


def main(argv: list[str] | None = None) -> int:
    return cli.run(_compare, __doc__, Flags, Config, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
