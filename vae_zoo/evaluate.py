"""Scores a run's best weights: ELBO, its own bound, NLL and active units, also for each example.

python -m vae_zoo.evaluate --run_dir=runs/mnist_vae
"""

import dataclasses
import sys

from vae_zoo.core import cli
from vae_zoo.core.options import MAX_SEED, Options, option
from vae_zoo.store import runs


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    run_dir: str = option("", "The run to score.")
    data: str = option("", "Score every example of this file or folder, not the test part.")
    data_dir: str = option("", "Where the run's dataset is now, if it has moved.")
    num_samples: int = option(5000, "Importance samples for each example.", minimum=1)
    num_examples: int | None = option(None, "Score only this many, evenly spread.", minimum=1)
    seed: int | None = option(
        None, "Seeds the draws, if not the run's.", minimum=0, maximum=MAX_SEED
    )


def _evaluate(given: cli.Given) -> None:
    flags = Flags(**given)
    runs.at(flags.run_dir).require_given()
    from vae_zoo.jobs import assess

    assess.evaluate_run(**flags.to_dict())


def main(argv: list[str] | None = None) -> int:
    return cli.run(_evaluate, __doc__, Flags, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
