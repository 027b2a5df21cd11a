"""Trains one model of the zoo, then evaluates and exports its best weights. Run it again to resume.

  python -m vae_zoo.train --model=iaf --dataset=mnist --data_dir=DIR

Flags override the dataset's preset, which overrides the defaults below.
"""

import dataclasses
import sys
from pathlib import Path

from vae_zoo.config import FLOW_MODELS, Config
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option
from vae_zoo.data import catalog
from vae_zoo.jobs.from_flags import from_flags
from vae_zoo.store import runs


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    run_dir: str = option("", "Where the run is kept; runs/DATA_MODEL if not given.")


def _train(flags: cli.Given, given: cli.Given) -> None:
    config, run_dir = from_flags(given, Flags(**flags).run_dir)
    if config.num_flows != Config.num_flows and config.model not in FLOW_MODELS:
        print(f"--num_flows has no effect on --model={config.model}.")
    # A bad table is refused before TensorFlow loads.
    is_table = config.data and catalog.is_table(Path(config.data))
    loaded = runs.to_train_on(config, runs.at(run_dir)) if is_table else None
    from vae_zoo.jobs.fit import fit

    fit(None, config, run_dir, loaded=loaded)


def main(argv: list[str] | None = None) -> int:
    return cli.run(_train, __doc__, Flags, Config, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
