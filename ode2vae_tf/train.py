"""Trains ODE2VAE, then evaluates and exports its best weights. Run it again to resume.

  python -m ode2vae_tf.train --dataset=projectile

Flags override the dataset's preset, which overrides the defaults below.
"""

import dataclasses
import sys

from ode2vae_tf.config import Config
from ode2vae_tf.jobs import run_data, small_runs
from ode2vae_tf.jobs.from_flags import from_flags
from ode2vae_tf.original.flags import OriginalFlags
from ode2vae_tf.store import runs
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    run_dir: str = option("", "Where the run is kept; runs/NAME if not given.")


def _train(flags: cli.Given, given: cli.Given, original: cli.Given) -> None:
    config, run_dir = from_flags(given, original, Flags(**flags).run_dir)
    loaded = run_data.to_train_on(config, runs.at(run_dir))  # Fails before TensorFlow loads.
    small_runs.hasten(config)
    from ode2vae_tf.jobs.fit import fit

    fit(None, config, run_dir, loaded=loaded)


def main(argv: list[str] | None = None) -> int:
    return cli.run(_train, __doc__, Flags, Config, OriginalFlags, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
