"""Scores a run's best weights, prints the table, and updates metrics.json and the figures.

python -m ode2vae_tf.evaluate --run_dir=runs/projectile
"""

import dataclasses
import sys

from ode2vae_tf.config import ReadingOptions
from ode2vae_tf.jobs import run_data
from ode2vae_tf.store import runs
from vae_zoo.core import cli
from vae_zoo.core.options import MAX_SEED, Options, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    run_dir: str = option("", "The run to score.")
    data: str = option("", "Score every sequence of this file, not the run's test part.")
    dataset: str = option("", "Score this dataset's test part, not the run's own.")
    data_dir: str = option("", "Where the run's dataset is now, if it has moved.")
    num_samples: int = option(10, "Draws of the weights and the initial state.", minimum=1)
    num_given: int | None = option(
        None,
        "Rows of a driven --data that set the state before its free run; 50 if not given.",
        minimum=1,
    )
    seed: int | None = option(
        None, "Seeds the draws; the run's seed if not given.", minimum=0, maximum=MAX_SEED
    )


def _evaluate(given: cli.Given, reading: cli.Given) -> None:
    cli.require(given, "run_dir")
    flags = Flags(**given)
    # A bad run or file fails before TensorFlow loads.
    loaded = run_data.to_score(runs.at(flags.run_dir), flags.data, flags.dataset, reading)
    from ode2vae_tf.jobs import assess

    assess.evaluate_run(**flags.to_dict(), reading=reading, loaded=loaded)


def main(argv: list[str] | None = None) -> int:
    return cli.run(_evaluate, __doc__, Flags, ReadingOptions, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
